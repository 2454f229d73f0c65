"""Reads the Unicode tables in the package, so that ids never depend on Python's own version.

scripts/make_unicode_tables.py writes the two JSON files. `ucd` comes from the Unicode Character
Database, and `stock` records what the `tokenizers` library does.
"""

import functools
import json
import re
from enum import IntEnum
from importlib import resources
from typing import Any, Literal

from ..config import UNICODE_FORMS, BertNormalization, Config

UNICODE_VERSION = "15.0.0"

TableName = Literal["ucd", "stock"]
CharRanges = list[tuple[int, int, int]]


class CharClass(IntEnum):
    """The class of a character, for splitting text into words.

    A run of `WORD` characters is a word, and so is a run of `OTHER` characters. Each `ALONE`
    character is a word of its own, and `SPACE` only separates words.
    """

    OTHER = 0
    SPACE = 1
    WORD = 2
    ALONE = 3


def is_bert(config: Config) -> bool:
    return config.normalization == "bert" or isinstance(config.normalization, BertNormalization)


def uses_database(config: Config) -> bool:
    """Tells whether a config's ids depend on the `ucd` tables, and so on `UNICODE_VERSION`."""
    return config.normalization in UNICODE_FORMS or (config.lowercase and not is_bert(config))


@functools.cache
def _table(source: TableName) -> Any:
    return json.loads(resources.files(__name__).joinpath(f"{source}.json").read_bytes())


def _codes(hexadecimal: str) -> tuple[int, ...]:
    """Parses hexadecimal code points that are separated by spaces."""
    return tuple(int(code, 16) for code in hexadecimal.split())


def mapping(source: TableName, name: str) -> dict[int, tuple[int, ...]]:
    """Returns a named table that maps code points to the code points which replace them."""
    return {int(code, 16): _codes(target) for code, target in _table(source)[name].items()}


def combining_classes(source: TableName) -> dict[int, int]:
    """Maps each combining mark to its canonical combining class."""
    return {int(code, 16): value for code, value in _table(source)["classes"].items()}


def compositions() -> list[tuple[int, int, int]]:
    """Lists each canonical composition as its first, second and composed code points."""
    pairs = ((_codes(pair), int(code, 16)) for pair, code in _table("ucd")["compositions"].items())
    return [(first, second, composed) for (first, second), composed in pairs]


def ranges(source: TableName, name: str) -> list[tuple[int, ...]]:
    """Lists the first and the last code point of each range in a named set."""
    return [_codes(bounds) for bounds in _table(source)[name]]


def stock_set(name: str) -> list[int]:
    """Lists every code point in a named set of the `stock` tables."""
    return [code for first, last in ranges("stock", name) for code in range(first, last + 1)]


def char_ranges(split: str) -> CharRanges:
    """Returns the (first, last, class) ranges for a value of `WordRule.split`.

    The flags of added tokens use the ranges of "word-characters".
    """
    tables = {"space": CharClass.SPACE}
    if split == "bert":
        tables["punctuation"] = CharClass.ALONE
    if split == "word-characters":
        tables["word"] = CharClass.WORD
    return [
        (first, last, int(kind))
        for name, kind in tables.items()
        for first, last in ranges("stock", name)
    ]


@functools.cache
def whitespace() -> str:
    """Returns the characters that `lstrip` and `rstrip` take, and that separate words."""
    return "".join(map(chr, stock_set("space")))


def is_word_character(char: str) -> bool:
    """Tells whether a `single_word` token fails to match beside this character."""
    return bool(_word_character().match(char))


@functools.cache
def _word_character() -> re.Pattern[str]:
    members = "".join(rf"\U{first:08x}-\U{last:08x}" for first, last in ranges("stock", "word"))
    return re.compile(f"[{members}]")


@functools.cache
def word_pattern(split: str) -> re.Pattern[str]:
    """Returns a pattern that matches one word under a value of `WordRule.split`."""
    members = dict.fromkeys(CharClass, "")
    for first, last, kind in char_ranges(split):
        members[CharClass(kind)] += rf"\U{first:08x}-\U{last:08x}"
    kinds = [f"[^{''.join(members.values())}]+"]
    kinds += [f"[{members[CharClass.WORD]}]+"] if members[CharClass.WORD] else []
    kinds += [f"[{members[CharClass.ALONE]}]"] if members[CharClass.ALONE] else []
    return re.compile("|".join(kinds))
