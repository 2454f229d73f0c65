"""Defines which strings may be pieces, and what a token costs in the search.

The rules limit only which pieces exist. They never split a text when it is tokenized, so matching
stays pure longest match. The patterns here match outlines, whose letters `kinds.py` explains.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..core.backend import SupportsPairs
from .kinds import KindPairs, outlines, pair_table

# A token normally costs 1. It costs more if it starts inside a word or inside a character, so that
# the search prefers pieces that keep those whole.
_COST_IN_WORD = 4
_COST_IN_WORD_FOR_PHRASES = 2
_COST_IN_CHARACTER = 16
# These positions count as inside a word. The position between a space and an ASCII letter does not,
# so the search may leave a space alone to keep the next word whole. That helps in code, where the
# same name follows spaces, indents and symbols. In other scripts it would only add tokens.
_IN_WORD: KindPairs = ((b"auj", b"auj"), (b"_", b"u"), (b"q,.", b"j"))

# A symbol-led piece such as `.name` gives a word a second id, and cuts `.names` in two. So its
# value is divided by the handicap. A piece as short as `.n` would cut many words, and is never
# learned.
SYMBOL_LED_HANDICAP = 8
MIN_SYMBOL_LED_BYTES = 4


@dataclass(frozen=True)
class Shape:
    """Describes one class of pieces.

    Attributes:
        outline: The pattern that the whole outline of such a piece matches.
        neighbours: Every pair of kinds that can be adjacent in such a piece. Text can be cut into
            units between any other pair.
    """

    outline: re.Pattern[bytes]
    neighbours: KindPairs


# A word is what a GPT-4-style split keeps together. Marks count as letters, and joiners count both
# as letters and as symbols.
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
# WordPiece has already split the text into words, and has put a space before each word.
WORDPIECE = Shape(re.compile(rb"(?!.*[d0]{4})_?[aujd0q,.]+"), ((b"_aujd0q,.", b"aujd0q,."),))
# A phrase is up to four words with their punctuation. It has no numbers, operators or line breaks,
# so those keep tokens of their own.
PHRASE = Shape(
    re.compile(rb"[q,]{0,2}_?[auj]++(?:(?:[q,]{0,2}_|[q,])[auj]++){0,3}[q,]{0,2}"),
    ((b"aujq,", b"_q,"),),
)


@dataclass(frozen=True)
class PieceRules:
    """Says which pieces one search may learn.

    Attributes:
        word: The shape of a word, which is `WORD` or `WORDPIECE`.
        digits: The size of a digit group, or 0 for no rule. With a rule, every group is a piece
            already, and no learned piece may have an ASCII digit.
        max_length: The most characters in a piece.
        phrases: Whether this search learns phrases instead of words.
    """

    word: Shape
    digits: int
    max_length: int
    phrases: bool = False

    def fits(self, outline: bytes) -> bool:
        """Returns whether a piece may have this outline.

        A run of letters fits wherever a single letter does, so a caller may collapse such runs.
        """
        if self.digits and b"d" in outline:
            return False
        is_word = self.word.outline.fullmatch(outline) is not None
        if not self.phrases:
            return is_word
        return not is_word and PHRASE.outline.fullmatch(outline) is not None

    def is_symbol_led(self, outline: bytes) -> bool:
        """Returns whether the outline is a symbol followed by letters, like that of `.name`.

        An apostrophe does not count as a symbol, since it is a part of words, as in `'s`.
        """
        return self.word is WORD and not self.phrases and bool(re.match(rb"[,.][au]", outline))

    def cuts(self) -> SupportsPairs:
        """Returns a table that gives 1 at each position that no allowed piece can span."""
        pairs = self.word.neighbours + (PHRASE.neighbours if self.phrases else ())
        if self.digits and self.word is not WORDPIECE:
            pairs = tuple(
                (left.replace(b"d", b""), right.replace(b"d", b"")) for left, right in pairs
            )
        return pair_table(pairs, listed=0, other=1, in_character=0)

    def costs(self) -> SupportsPairs:
        """Returns a table that gives the cost of a token that starts at each position."""
        in_word = _COST_IN_WORD_FOR_PHRASES if self.phrases else _COST_IN_WORD
        return pair_table(_IN_WORD, listed=in_word, other=1, in_character=_COST_IN_CHARACTER)


def has_phrases(pieces: Sequence[bytes]) -> bool:
    """Returns whether more than 1 in 500 of the pieces span a space between two words.

    The threshold is above 0 because imported vocabularies without phrases have a few such pieces.
    """
    spans_space = re.compile(rb"[au]_[au]").search
    return 500 * sum(bool(spans_space(outline)) for outline in outlines(pieces)) > len(pieces)
