"""Which strings may be pieces.

Rules limit which pieces exist, and never where a text is cut, so matching stays pure longest match.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .kinds import KINDS, outlines

MAX_BYTES = 128


@dataclass(frozen=True)
class Shape:
    outline: re.Pattern[bytes]
    # Pairs of sets of kinds: any of the first can stand before any of the second.
    neighbours: tuple[tuple[bytes, bytes], ...]


# What a GPT-4-style split keeps together, with marks as letters, and joiners as both those and
# symbols.
WORD = Shape(
    re.compile(rb"[_t,.]?[aj]+|[d0]{1,3}|_?[,.j]+n*|[_tn]*n|[_t]+"),
    ((b"_t,.aj", b"aj"), (b"d0", b"d0"), (b"_,.j", b",."), (b",.j_tn", b"n"), (b"_tn", b"_t")),
)
# WordPiece has split the text already, and a space stands before each word.
WORDPIECE = Shape(re.compile(rb"(?!.*[d0]{4})_?[ajd0,.]+"), ((b"_ajd0,.", b"ajd0,."),))
# Up to four words and their punctuation. Numbers, operators and layout keep tokens of their own.
PHRASE = Shape(
    re.compile(rb",{0,2}_?[aj]++(?:(?:,{0,2}_|,)[aj]++){0,3},{0,2}"),
    ((b"aj,", b"_,"),),
)


@dataclass(frozen=True)
class PieceRules:
    """What a search may learn."""

    word: Shape
    digits: int  # The size of a group. Every such group is a piece already, unless this is 0.
    max_length: int  # In characters.
    phrases: bool = False  # In place of words.

    def fits(self, strings: Sequence[bytes], are_whole_words: Sequence[bool]) -> list[bool]:
        return list(map(functools.cache(self._fits), outlines(strings), are_whole_words))

    def _fits(self, outline: bytes, is_whole: bool) -> bool:
        length = len(outline.lstrip(b"_") if self.word is WORDPIECE else outline)
        if length > self.max_length or (self.digits and b"d" in outline):
            return False
        is_word = self.word.outline.fullmatch(outline) is not None
        if not self.phrases:
            return is_word
        return is_whole and not is_word and PHRASE.outline.fullmatch(outline) is not None

    @functools.cached_property
    def neighbours(self) -> NDArray[np.bool_]:
        """By place in `KINDS`: whether a piece can have one kind and then the other."""
        table = np.zeros((len(KINDS), len(KINDS)), bool)
        # Bytes that are not UTF-8 may be parts of a character, which could be of any kind.
        pairs = [(b"!", KINDS), (KINDS, b"!"), *self.word.neighbours]
        for pair in [*pairs, *PHRASE.neighbours * self.phrases]:
            table[np.ix_(*([KINDS.index(kind) for kind in kinds] for kinds in pair))] = True
        return table


def has_phrases(pieces: Sequence[bytes]) -> bool:
    """Whether over 1 in 500 of them span a space between words. Imports have a few strays."""
    return 500 * sum(b"a_a" in outline for outline in outlines(pieces)) > len(pieces)
