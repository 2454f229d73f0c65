"""The counts of one source's units, in bounded memory."""

import itertools

import numpy as np
from numpy.typing import NDArray

from ..core.backend import Positions, SupportsCount
from ..core.plan import ANY_DOCUMENT, SEVERAL_DOCUMENTS
from .units import Counts, uniform

_HASH, _COUNT, _DOCUMENTS, _LAST_STRETCH, _EXTRA_WEIGHT, _SIZE = range(6)
_BYTES_A_UNIT = 12  # A unit is charged so much besides its text.


class UnitTable:
    def __init__(self, counter: SupportsCount, seed: int) -> None:
        self.counter = counter
        self._salts = itertools.count(seed + 2**32)

    @property
    def load(self) -> int:
        """A measure of its memory, which is the same for every backend and number of threads."""
        return self.counter.text_bytes() + _BYTES_A_UNIT * self.counter.size()

    def thin(self) -> None:
        """Halves the load. A light unit that stays takes on the weight of those that go."""
        rows = self.counter.rows()
        weights = _damped_counts(rows) + _column(rows, _EXTRA_WEIGHT)
        priorities = weights / uniform(rows[:, _HASH], next(self._salts))
        order = np.argsort(-priorities)
        loads = np.cumsum(_column(rows, _SIZE)[order] + _BYTES_A_UNIT)
        threshold = priorities[order[np.searchsorted(loads, self.load // 2)]]
        # Each weight is to be right on average, and a whole number.
        gains = np.maximum(0, np.ceil(threshold).astype(np.int64) - weights)
        _column(rows, _EXTRA_WEIGHT)[:] += gains
        rows[priorities <= np.ceil(threshold), _COUNT] = 0
        self.counter.rewrite(rows)

    def shrink(self, share: float) -> None:
        """Makes the counts like those of a random `share` of the text that was counted."""
        rows = self.counter.rows()
        before = _column(rows, _DOCUMENTS)
        after = np.floor(before * share + uniform(rows[:, _HASH], next(self._salts)))
        rounding = uniform(rows[:, _HASH], next(self._salts))
        for column in (_COUNT, _EXTRA_WEIGHT):
            rows[:, column] = np.floor(rows[:, column] * after / before + rounding)
        rows[:, _DOCUMENTS] = after
        self.counter.rewrite(rows)

    def counts(self, *, by_documents: bool) -> Counts:
        """Without `by_documents`, every occurrence of a string counts as a document."""
        rows = self.counter.rows()
        if by_documents:
            is_in_one = _column(rows, _DOCUMENTS) == 1
            stretches = _column(rows, _LAST_STRETCH)
            weights = _damped_counts(rows) + _column(rows, _EXTRA_WEIGHT)
            # A repetitive stretch has an odd number. What occurs nowhere else teaches nothing.
            weights[is_in_one & (stretches % 2 == 1)] = 0
            documents = np.where(is_in_one, stretches, SEVERAL_DOCUMENTS)
        else:
            weights = _column(rows, _COUNT) + _column(rows, _EXTRA_WEIGHT)
            documents = np.where(_column(rows, _COUNT) == 1, ANY_DOCUMENT, SEVERAL_DOCUMENTS)
        sizes, hashes = _column(rows, _SIZE).copy(), rows[:, _HASH].copy()
        return Counts(self.counter.texts(), sizes, hashes, weights, documents)


def _column(rows: NDArray[np.uint64], column: int) -> Positions:
    return rows.view(np.int64)[:, column]


def _damped_counts(rows: NDArray[np.uint64]) -> Positions:
    """What few documents repeat many times says little about other text."""
    documents = _column(rows, _DOCUMENTS)
    damped: Positions = np.minimum(_column(rows, _COUNT), documents * documents)
    return damped
