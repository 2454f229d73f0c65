"""The specification of the kernel, in plain Python, and its stand-in where it was not compiled.

The names and signatures are those of `core/backend.py`. Start reading at `trie.py`.
"""

from .decoder import Decoder
from .encoder import Encoder
from .normalizer import CharacterMap, CodePointRules, Normalizer
from .pricer import Pricer
from .rows import to_lists, to_table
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
    "Trie",
    "WordPiece",
    "to_lists",
    "to_table",
]
