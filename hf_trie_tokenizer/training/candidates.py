"""Finds the candidates of the search: the frequent substrings that the rules allow as pieces."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..core.backend import Bytes, Positions, default_backend
from .kinds import KINDS, kind_numbers
from .rules import MIN_SYMBOL_LED_BYTES, WORDPIECE, PieceRules
from .units import Units

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Substrings:
    """A trie of the heaviest substrings of the units, stored as parallel arrays.

    A substring's *number* is its index in the arrays. The substrings are in alphabetical order, and
    number 0 is the empty string. Every substring consists of whole characters.

    Attributes:
        text: The units, end to end.
        parents: The number of each substring without its last character.
        starts: The offset in `text` of one occurrence of each substring.
        sizes: The size of each substring in bytes.
        last_codes: The last code point of each substring.
        weights: The weights of the units, summed over all occurrences of each substring.
        are_shared: Whether each substring occurs in at least two documents. Only single characters
            are in the trie without that.
        longest: For each byte of `text`, the number of the longest substring that starts there.
    """

    text: bytes
    parents: Positions
    starts: Positions
    sizes: Positions
    last_codes: Positions
    weights: Positions
    are_shared: Positions
    longest: NDArray[np.uint32]

    @classmethod
    def find(cls, units: Units, can_start: Flags, limit: int, max_characters: int) -> Self:
        """Finds the `limit` heaviest substrings that have at most `max_characters` characters.

        `can_start` has a flag for each byte of the units, which says whether a substring may start
        there.
        """
        columns, longest = default_backend().find_substrings(
            units.text,
            units.bounds,
            units.weights,
            units.documents,
            can_start.view(np.uint8),
            limit,
            max_characters,
        )
        parents, starts, sizes, last_codes, weights, are_shared = columns
        text = units.text.tobytes()
        return cls(text, parents, starts, sizes, last_codes, weights, are_shared, longest)

    def strings(self, numbers: Positions) -> list[bytes]:
        """Returns the text of the substrings with the given numbers."""
        starts, text = self.starts[numbers], self.text
        ends = starts + self.sizes[numbers]
        return [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    @functools.cached_property
    def levels(self) -> list[Positions]:
        """Returns the numbers of the nonempty substrings, grouped by their size in bytes.

        A parent is shorter than its children, so a loop over the groups visits parents first.
        """
        order = np.argsort(self.sizes.astype(np.uint8), kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.sizes))[:-1])[1:]


@dataclass(frozen=True)
class Candidates:
    """The substrings that the search prices, numbered again from 0, which is the empty string.

    Attributes:
        numbers: Each candidate's number in `Substrings`.
        parents: For each candidate, the longest other candidate that is a prefix of it.
        sizes: The size of each candidate in bytes.
        longest: For each byte of the units, the longest candidate that starts there.
    """

    numbers: Positions
    parents: NDArray[np.uint32]
    sizes: Bytes
    longest: NDArray[np.uint32]

    @classmethod
    def among(cls, found: Substrings, are_wanted: Flags) -> Self:
        """Makes candidates of the substrings that `are_wanted` flags."""
        numbers = np.concatenate([[0], np.flatnonzero(are_wanted)])
        # `nearest` maps each substring to its longest prefix that is a candidate, which may be the
        # substring itself.
        nearest = np.zeros(len(are_wanted), np.uint32)
        nearest[numbers] = np.arange(len(numbers))
        for level in found.levels:
            others = level[~are_wanted[level]]
            nearest[others] = nearest[found.parents[others]]
        sizes = found.sizes[numbers].astype(np.uint8)
        return cls(numbers, nearest[found.parents[numbers]], sizes, nearest[found.longest])


def apply_rules(found: Substrings, rules: PieceRules) -> tuple[Flags, Flags]:
    """Returns two flags for each substring: whether it may be a piece, and if it is symbol-led.

    A symbol-led string is a symbol followed by letters, such as `.append`.
    """
    outlines, numbers, lengths = _outlines(found)

    def by_outline(test: Callable[[bytes], bool]) -> Flags:
        return np.array(list(map(test, outlines)))[numbers]

    if rules.word is WORDPIECE:
        # The space that starts a WordPiece key is not a part of the piece, so it does not count.
        lengths -= by_outline(lambda outline: outline.startswith(b"_"))
    are_symbol_led = by_outline(rules.is_symbol_led)
    are_allowed = by_outline(rules.fits) & (found.are_shared != 0) & (lengths <= rules.max_length)
    are_allowed &= found.sizes >= np.where(are_symbol_led, MIN_SYMBOL_LED_BYTES, 2)
    return are_allowed, are_symbol_led


def _outlines(found: Substrings) -> tuple[list[bytes], Positions, Positions]:
    """Computes the outline of every substring from the outline of its parent.

    The rules treat any run of letters like the single letter `a`. Collapsing the runs leaves few
    distinct outlines, so the rules need to be tested only a few times.

    Returns:
        The distinct outlines, the index of each substring's outline in that list, and the length of
            each substring in characters.
    """
    last_kinds = kind_numbers()[found.last_codes]
    outlines = {b"": 0}
    numbers, lengths = np.zeros((2, len(found.sizes)), np.int64)
    for level in found.levels:
        parents, known = found.parents[level], list(outlines)
        # A step encodes a parent's outline and the next kind as one number. `results` first shows
        # which steps occur, and then maps each of them to the outline that it leads to.
        steps = numbers[parents] * len(KINDS) + last_kinds[level]
        results = np.bincount(steps)
        for step in np.flatnonzero(results).tolist():
            outline = known[step // len(KINDS)] + bytes([KINDS[step % len(KINDS)]])
            outline = outline.replace(b"u", b"a").replace(b"aa", b"a")
            results[step] = outlines.setdefault(outline, len(outlines))
        numbers[level], lengths[level] = results[steps], lengths[parents] + 1
    return list(outlines), numbers, lengths


def find_redundant(found: Substrings, allowed: Flags) -> Flags:
    """Flags each substring that is always followed by the same character.

    Such a substring weighs the same as its child in the trie. If the child is `allowed`, it covers
    every occurrence, so the shorter string is not worth pricing.
    """
    redundant = np.zeros(len(allowed), bool)
    redundant[found.parents[allowed & (found.weights == found.weights[found.parents])]] = True
    return redundant
