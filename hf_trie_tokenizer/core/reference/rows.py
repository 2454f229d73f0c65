"""Turns the tokens of texts into the truncated and padded rows that a model takes."""

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..plan import NO_TEXT, ColumnTemplate, Source, Window, longest_first, padded_length
from ..unicode import CharClass
from .encoder import Encoder
from .wordpiece import CharClasses

Positions = NDArray[np.int64]


def to_lists(ids: NDArray[np.int32], bounds: Positions) -> list[list[int]]:
    return [ids[begin:end].tolist() for begin, end in itertools.pairwise(bounds)]


def to_pair_lists(offsets: Positions, bounds: Positions) -> list[list[tuple[int, int]]]:
    pairs = [(start, end) for start, end in offsets.tolist()]
    return [pairs[begin:end] for begin, end in itertools.pairwise(bounds)]


class Column(NamedTuple):
    """One output of a call, such as the ids or the attention mask."""

    source: int
    templates: tuple[ColumnTemplate, ColumnTemplate]  # The second of these is for pairs.
    filler: int
    pads_left: bool

    def row(self, window: Window, width: int, tokens: NDArray[Any]) -> list[Any]:
        """Returns one row, padded to `width` if it is shorter. `tokens` are ids, or offsets."""

        def cell(value: int) -> object:
            return (value, value) if tokens.ndim == 2 else value

        cells = []
        is_pair = window[4]
        for text, value in self.templates[is_pair]:
            start, count = (0, 1) if text == NO_TEXT else window[2 * text : 2 * text + 2]
            if text == NO_TEXT or self.source == Source.CONSTANT:
                cells += [cell(value)] * count
            else:
                taken = tokens[start : start + count].tolist()
                cells += map(tuple, taken) if tokens.ndim == 2 else taken
        padding = [cell(self.filler)] * (width - len(cells))
        return padding + cells if self.pads_left else cells + padding

    def join(self, windows: Sequence[Window], width: int, tokens: NDArray[Any]) -> NDArray[Any]:
        """Returns the rows of all windows end to end."""
        cells = [cell for window in windows for cell in self.row(window, width, tokens)]
        return np.array(cells, tokens.dtype).reshape(-1, *tokens.shape[1:])


class RowWriter(NamedTuple):
    """Turns texts into the finished columns of a call. `plan.RowRules` explains its rules."""

    encoder: Encoder
    recognize: int  # This `plan.Recognize` value says which added tokens are found in the text.
    columns: Sequence[tuple[str, Column]]
    budgets: tuple[int | None, int | None]
    cuts_left: bool
    padding: tuple[int | None, int] | None
    wants_arrays: bool
    trimmed: CharClasses | None  # The spaces of these classes are left out of offsets.
    thread_count: Callable[[], int]  # Only the kernel calls this, as the reference has one thread.

    def write(self, firsts: Any, seconds: Any) -> tuple[dict[str, Any], int] | None:
        """Returns the columns by name, and the length of the longest row.

        `firsts` is one `str` or a tuple of them, and `seconds` is None or of the same form. Any
        other input gives None, and is left to the caller, as is input whose budget is None. One
        `str` gives a bare row, unless arrays are wanted. Rows of unequal lengths stay lists, even
        if arrays are wanted.
        """
        is_batch, is_pair = isinstance(firsts, tuple), seconds is not None
        given = [firsts, seconds] if is_pair else [firsts]
        groups = [each if is_batch else (each,) for each in given]
        budget, count = self.budgets[is_pair], len(groups[0])
        if budget is None or not all(_are_strings(group, count) for group in groups):
            return None

        texts = tuple(itertools.chain(*groups))
        ids, bounds, offsets = self.encoder.arrays(texts, self.recognize, threads=1, offsets=True)
        assert offsets is not None
        if self.trimmed:
            offsets = trim_offsets(texts, offsets, bounds, self.trimmed)
        windows = list(self._windows(bounds.tolist(), count, is_pair, budget))
        longest = max((len(self.columns[0][1].row(each, 0, ids)) for each in windows), default=0)
        width = padded_length(longest, *self.padding) if self.padding else 0
        longest = max(longest, width)

        made: dict[str, Any] = {}
        for name, column in self.columns:
            tokens = offsets if column.source == Source.OFFSETS else ids
            rows = [column.row(window, width, tokens) for window in windows]
            if self.wants_arrays and all(len(row) == longest for row in rows):
                made[name] = np.array(rows, np.int64).reshape(count, longest, *tokens.shape[1:])
            else:
                made[name] = rows if is_batch or self.wants_arrays else rows[0]
        return made, longest

    def _windows(
        self, bounds: list[int], count: int, is_pair: bool, budget: int
    ) -> Iterator[Window]:
        """Yields the tokens that each of `count` samples keeps after truncation.

        `bounds` has those of all first texts, and then those of all second texts.
        """
        for row in range(count):
            first, first_end = bounds[row : row + 2]
            second, second_end = bounds[count + row : count + row + 2] if is_pair else (0, 0)
            kept = longest_first(first_end - first, second_end - second, budget)
            if self.cuts_left:
                first, second = first_end - kept[0], second_end - kept[1]
            yield first, kept[0], second, kept[1], is_pair


def _are_strings(texts: object, count: int) -> bool:
    """Tells whether the argument is a tuple of exactly `count` strings."""
    if not isinstance(texts, tuple) or len(texts) != count:
        return False
    return all(isinstance(text, str) for text in texts)


def trim_offsets(
    texts: tuple[str, ...], offsets: Positions, bounds: Positions, classes: CharClasses
) -> Positions:
    """Moves both ends of each span past the characters that `classes` counts as spaces.

    A span of spaces alone becomes empty, at its end.
    """
    trimmed = []
    for text, spans in zip(texts, to_pair_lists(offsets, bounds), strict=True):
        for start, end in spans:
            kept = [at for at in range(start, end) if classes[text[at]] != CharClass.SPACE]
            trimmed.append((kept[0], kept[-1] + 1) if kept else (end, end))
    return np.array(trimmed, np.int64).reshape(-1, 2)


def number_words(
    texts: tuple[str, ...], offsets: Positions, bounds: Positions, classes: CharClasses
) -> NDArray[np.int32]:
    """Returns each token's word number in its text, where the spaces of `classes` separate words.

    A token belongs to the first word that ends after the token's start, or else to the last word.
    """
    words = []
    for text, spans in zip(texts, to_pair_lists(offsets, bounds), strict=True):
        is_space = [*(classes[char] == CharClass.SPACE for char in text), True]
        ends = [at for at in range(1, len(is_space)) if is_space[at] and not is_space[at - 1]]
        words += [bisect.bisect_right(ends, start, hi=max(len(ends) - 1, 0)) for start, _ in spans]
    return np.array(words, np.int32)
