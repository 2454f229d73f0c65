"""The ids of many texts, in one array."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .backend import default_backend


@dataclass(frozen=True, eq=False)
class TokenBatch:
    """Row `i` is `ids[bounds[i]:bounds[i + 1]]`."""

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
        return default_backend().to_lists(self.ids, self.bounds)
