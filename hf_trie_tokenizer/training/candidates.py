"""The strings that the search chooses from: the most frequent ones that the rules allow."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..core.backend import Bytes, Positions, default_backend
from .kinds import KINDS, kind_numbers
from .rules import FEWEST_SYMBOL_LED_BYTES, WORDPIECE, PieceRules
from .units import Units

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Substrings:
    """A trie of the units' most frequent strings, in alphabetical order. The first is empty."""

    text: bytes
    parents: Positions
    starts: Positions  # Of one occurrence in `text`.
    sizes: Positions
    last_codes: Positions
    weights: Positions
    are_shared: Positions  # Whether two documents have each. Only a character can be found without.
    longest: NDArray[np.uint32]  # For each byte of `text`, the longest string that starts there.

    @classmethod
    def find(cls, units: Units, can_start: Flags, most: int, max_characters: int) -> Self:
        columns, longest = default_backend().find_substrings(
            units.text,
            units.bounds,
            units.weights,
            units.documents,
            can_start.view(np.uint8),
            most,
            max_characters,
        )
        parents, starts, sizes, last_codes, weights, are_shared = columns
        text = units.text.tobytes()
        return cls(text, parents, starts, sizes, last_codes, weights, are_shared, longest)

    def strings(self, numbers: Positions) -> list[bytes]:
        starts, text = self.starts[numbers], self.text
        ends = starts + self.sizes[numbers]
        return [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    @functools.cached_property
    def levels(self) -> list[Positions]:
        """The numbers of the strings by their size in bytes, so each comes after its parent."""
        order = np.argsort(self.sizes.astype(np.uint8), kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.sizes))[:-1])[1:]


@dataclass(frozen=True)
class Candidates:
    """Those that are worth a price, numbered anew. The first is the empty string."""

    numbers: Positions  # Among the substrings.
    parents: NDArray[np.uint32]
    sizes: Bytes
    longest: NDArray[np.uint32]

    @classmethod
    def among(cls, found: Substrings, are_wanted: Flags) -> Self:
        numbers = np.concatenate([[0], np.flatnonzero(are_wanted)])
        # For each substring, this is the longest candidate that it starts with or is.
        nearest = np.zeros(len(are_wanted), np.uint32)
        nearest[numbers] = np.arange(len(numbers))
        for level in found.levels:
            others = level[~are_wanted[level]]
            nearest[others] = nearest[found.parents[others]]
        sizes = found.sizes[numbers].astype(np.uint8)
        return cls(numbers, nearest[found.parents[numbers]], sizes, nearest[found.longest])


def judge(found: Substrings, rules: PieceRules) -> tuple[Flags, Flags]:
    """Gives whether each string may be a piece, and whether it is a symbol and then a word."""
    outlines, numbers, lengths = _outlines(found)

    def by_outline(test: Callable[[bytes], bool]) -> Flags:
        return np.array(list(map(test, outlines)))[numbers]

    if rules.word is WORDPIECE:  # There, the space before a word is no part of the piece.
        lengths -= by_outline(lambda outline: outline.startswith(b"_"))
    are_symbol_led = by_outline(rules.is_symbol_led)
    are_allowed = by_outline(rules.fits) & (found.are_shared != 0) & (lengths <= rules.max_length)
    are_allowed &= found.sizes >= np.where(are_symbol_led, FEWEST_SYMBOL_LED_BYTES, 2)
    return are_allowed, are_symbol_led


def _outlines(found: Substrings) -> tuple[list[bytes], Positions, Positions]:
    """Gives the distinct outlines, each string's place among them, and its length in characters.

    The rules treat any run of letters like the letter `a`. Writing it so leaves few outlines.
    """
    last_kinds = kind_numbers()[found.last_codes]
    outlines = {b"": 0}
    numbers, lengths = np.zeros((2, len(found.sizes)), np.int64)
    for level in found.levels:
        parents, known = found.parents[level], list(outlines)
        steps = numbers[parents] * len(KINDS) + last_kinds[level]
        results = np.bincount(steps)
        for step in np.flatnonzero(results).tolist():
            outline = known[step // len(KINDS)] + bytes([KINDS[step % len(KINDS)]])
            outline = outline.replace(b"u", b"a").replace(b"aa", b"a")
            results[step] = outlines.setdefault(outline, len(outlines))
        numbers[level], lengths[level] = results[steps], lengths[parents] + 1
    return list(outlines), numbers, lengths


def are_outdone(found: Substrings, allowed: Flags) -> Flags:
    """Whether an allowed string that is one character longer occurs wherever each does."""
    outdone = np.zeros(len(allowed), bool)
    outdone[found.parents[allowed & (found.weights == found.weights[found.parents])]] = True
    return outdone
