"""Which strings may be pieces, and what a token costs.

Rules limit which pieces exist, and never where a text is cut, so matching stays pure longest match.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..core.backend import SupportsPairs
from .kinds import KindPairs, outlines, pair_table

# A token costs the search 1, or this much if it starts inside a word or a character.
_COST_IN_WORD, _COST_IN_WORD_FOR_PHRASES = 4, 2
_COST_IN_CHARACTER = 16
# The search may leave a space alone to keep the word after it whole. That pays in code, where one
# name stands after spaces, indents and symbols. In other scripts it only costs tokens.
_IN_WORD: KindPairs = ((b"auj", b"auj"), (b"_", b"u"), (b"q,.", b"j"))

# A piece such as `.name` gives a word a second id, and cuts `.names`. So it must save this many
# times as much as another piece. One as short as `.n` would cut many words, and is never learned.
SYMBOL_LED_HANDICAP = 8
FEWEST_SYMBOL_LED_BYTES = 4


@dataclass(frozen=True)
class Shape:
    outline: re.Pattern[bytes]
    neighbours: KindPairs  # All that can stand side by side in such an outline.


# What a GPT-4-style split keeps together, with marks as letters, and joiners as both those and
# symbols.
WORD = Shape(
    re.compile(rb"[_tq,.]?[auj]+|[d0]{1,3}|_?[q,.j]+n*|[_tn]*n|[_t]+"),
    (
        (b"_tq,.auj", b"auj"),
        (b"d0", b"d0"),
        (b"_q,.j", b"q,.j"),
        (b"q,.j_tn", b"n"),
        (b"_tn", b"_t"),
    ),
)
# WordPiece has split the text already, and a space stands before each word.
WORDPIECE = Shape(re.compile(rb"(?!.*[d0]{4})_?[aujd0q,.]+"), ((b"_aujd0q,.", b"aujd0q,."),))
# Up to four words and their punctuation. Numbers, operators and layout keep tokens of their own.
PHRASE = Shape(
    re.compile(rb"[q,]{0,2}_?[auj]++(?:(?:[q,]{0,2}_|[q,])[auj]++){0,3}[q,]{0,2}"),
    ((b"aujq,", b"_q,"),),
)


@dataclass(frozen=True)
class PieceRules:
    """What a search may learn."""

    word: Shape
    digits: int  # The size of a group. Every such group is a piece already, unless this is 0.
    max_length: int  # In characters.
    phrases: bool = False  # In place of words.

    def fits(self, outline: bytes) -> bool:
        """Whether a piece may have this outline. A run of letters fits if any one letter does."""
        if self.digits and b"d" in outline:
            return False
        is_word = self.word.outline.fullmatch(outline) is not None
        if not self.phrases:
            return is_word
        return not is_word and PHRASE.outline.fullmatch(outline) is not None

    def is_symbol_led(self, outline: bytes) -> bool:
        """Whether it is a symbol and then a word. An apostrophe is a part of words, as in `'s`."""
        return self.word is WORD and not self.phrases and bool(re.match(rb"[,.][au]", outline))

    def cuts(self) -> SupportsPairs:
        """Gives 1 for each place in a text that no piece under these rules can span."""
        pairs = self.word.neighbours + (PHRASE.neighbours if self.phrases else ())
        if self.digits and self.word is not WORDPIECE:
            pairs = tuple(
                (left.replace(b"d", b""), right.replace(b"d", b"")) for left, right in pairs
            )
        return pair_table(pairs, listed=0, other=1, in_character=0)

    def costs(self) -> SupportsPairs:
        """Gives the cost of a token that starts at each place in a text."""
        in_word = _COST_IN_WORD_FOR_PHRASES if self.phrases else _COST_IN_WORD
        return pair_table(_IN_WORD, listed=in_word, other=1, in_character=_COST_IN_CHARACTER)


def has_phrases(pieces: Sequence[bytes]) -> bool:
    """Whether over 1 in 500 of them span a space between words. Imports have a few strays."""
    spans_space = re.compile(rb"[au]_[au]").search
    return 500 * sum(bool(spans_space(outline)) for outline in outlines(pieces)) > len(pieces)
