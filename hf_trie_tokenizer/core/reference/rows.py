"""Flat ids as rows."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def to_lists(ids: NDArray[np.int32], bounds: NDArray[np.int64]) -> list[list[int]]:
    return [ids[begin:end].tolist() for begin, end in itertools.pairwise(bounds)]


def to_table(
    ids: NDArray[np.int32],
    bounds: NDArray[np.int64],
    before: Sequence[int],
    constant: int | None,
    after: Sequence[int],
    filler: int,
    width: int,
    pads_left: bool,
) -> NDArray[np.int64]:
    """Each row's ids, or as many of `constant`, between `before` and `after`, and padded."""
    table = np.empty((len(bounds) - 1, width), np.int64)
    for number, row in enumerate(to_lists(ids, bounds)):
        cells = [*before, *(row if constant is None else [constant] * len(row)), *after]
        padding = [filler] * (width - len(cells))
        table[number] = padding + cells if pads_left else cells + padding
    return table
