"""The ids of many texts, in one array."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .backend import default_backend


@dataclass(frozen=True, eq=False)
class TokenBatch:
    """The ids of many texts, from `tokenize_batch`. Indexing or iterating gives a view of each row.

    Args:
        ids: Those of all rows, end to end.
        bounds: One more than there are rows: row `i` is `ids[bounds[i]:bounds[i + 1]]`.

    Example:
        >>> batch = build(["play", "ing"]).tokenize_batch(["playing", "ing"])
        >>> len(batch), batch[0]
        (2, array([0, 1], dtype=int32))
    """

    ids: NDArray[np.int32]
    bounds: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, row: int) -> NDArray[np.int32]:
        if isinstance(row, slice):
            raise TypeError("a batch gives one row at a time; slice list(batch), or its ids")
        if not -len(self) <= operator.index(row) < len(self):
            raise IndexError(f"row {row} is outside a batch of {len(self)}")
        row %= len(self)
        return self.ids[self.bounds[row] : self.bounds[row + 1]]

    def __iter__(self) -> Iterator[NDArray[np.int32]]:
        return map(self.__getitem__, range(len(self)))

    def tolist(self) -> list[list[int]]:
        """Give each row as a list.

        Example:
            >>> build(["play", "ing"]).tokenize_batch(["playing", ""]).tolist()
            [[0, 1], []]
        """
        return default_backend().to_lists(self.ids, self.bounds)
