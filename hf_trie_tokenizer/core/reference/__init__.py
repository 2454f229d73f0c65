"""Specifies the kernel in plain Python, and stands in for it where it was not compiled.

The names and signatures are those of `core/backend.py`, which states each contract. Start reading
at `trie.py`, and then `encoder.py`.
"""

from .decoder import Decoder
from .encoder import Encoder, are_utf8
from .json_lines import read_json_lines
from .normalizer import CharacterMap, CodePointRules, Normalizer
from .pair_table import PairTable
from .pricer import Pricer
from .rows import Column, RowWriter, number_words, to_lists, to_pair_lists, trim_offsets
from .substrings import find_substrings, join_units
from .trie import Trie
from .unit_counter import UnitCounter
from .wordpiece import CharClasses, WordPiece

__all__ = [
    "CharClasses",
    "CharacterMap",
    "CodePointRules",
    "Column",
    "Decoder",
    "Encoder",
    "Normalizer",
    "PairTable",
    "Pricer",
    "RowWriter",
    "Trie",
    "UnitCounter",
    "WordPiece",
    "are_utf8",
    "find_substrings",
    "join_units",
    "number_words",
    "read_json_lines",
    "to_lists",
    "to_pair_lists",
    "trim_offsets",
]
