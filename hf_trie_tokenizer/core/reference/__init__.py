"""The specification of the kernel, in plain Python, and its stand-in where it was not compiled.

The names and signatures are those of `core/backend.py`. Start reading at `trie.py`.
"""

from .decoder import Decoder
from .encoder import Encoder
from .json_string import read_json_string
from .normalizer import CharacterMap, CodePointRules, Normalizer
from .pricer import Pricer
from .rows import RowFormat, to_lists, to_pair_lists
from .trie import Trie
from .wordpiece import CharClasses, WordPiece

__all__ = [
    "CharClasses",
    "CharacterMap",
    "CodePointRules",
    "Decoder",
    "Encoder",
    "Normalizer",
    "Pricer",
    "RowFormat",
    "Trie",
    "WordPiece",
    "read_json_string",
    "to_lists",
    "to_pair_lists",
]
