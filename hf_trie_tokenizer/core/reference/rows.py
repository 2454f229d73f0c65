"""Flat ids as rows."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..plan import OutputColumn


def to_lists(ids: NDArray[np.int32], bounds: NDArray[np.int64]) -> list[list[int]]:
    return [ids[begin:end].tolist() for begin, end in itertools.pairwise(bounds)]


def to_pair_lists(
    numbers: NDArray[np.int64], bounds: NDArray[np.int64]
) -> list[list[tuple[int, int]]]:
    pairs = list(zip(numbers[::2].tolist(), numbers[1::2].tolist(), strict=True))
    return [pairs[begin:end] for begin, end in itertools.pairwise(bounds)]


class RowFormat(NamedTuple):
    columns: Sequence[OutputColumn]
    pads_left: bool
    wants_arrays: bool

    def apply(
        self, rows: list[list[int]], pad_to: Callable[[int], int] | None
    ) -> tuple[list[Any], int]:
        """The columns, and the length of the longest row. Ragged rows stay lists."""
        added = len(self.columns[0].before + self.columns[0].after)
        longest = max((len(row) + added for row in rows), default=0)
        width = pad_to(longest) if pad_to else 0
        longest = max(longest, width)
        made: list[Any] = [[self._cells(each, row, width) for row in rows] for each in self.columns]
        if self.wants_arrays and all(len(row) == longest for row in made[0]):
            made = [np.array(each, np.int64).reshape(len(rows), longest) for each in made]
        return made, longest

    def _cells(self, column: OutputColumn, ids: list[int], width: int) -> list[int]:
        inner = ids if column.constant is None else [column.constant] * len(ids)
        cells = column.before + inner + column.after
        padding = [column.filler] * (width - len(cells))
        return padding + cells if self.pads_left else cells + padding
