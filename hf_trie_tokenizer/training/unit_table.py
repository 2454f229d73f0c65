"""Keeps the unit counts of one pool of text within a limit on memory."""

import itertools

import numpy as np
from numpy.typing import NDArray

from ..core.backend import Positions, SupportsCount
from ..core.plan import ANY_DOCUMENT, SEVERAL_DOCUMENTS
from .units import Counts, uniform

# These are the columns of a counter's rows. `core/reference/unit_counter.py` defines them, and the
# stretches into which it divides a document.
_HASH, _COUNT, _DOCUMENTS, _LAST_STRETCH, _EXTRA_WEIGHT, _SIZE = range(6)
_UNIT_OVERHEAD = 12  # A unit is charged this many bytes on top of its text.


class UnitTable:
    """Wraps a backend's unit counter, and adds two ways to reduce its counts by sampling."""

    def __init__(self, counter: SupportsCount, seed: int) -> None:
        self.counter = counter
        self._salts = itertools.count(seed + 2**32)

    @property
    def memory(self) -> int:
        """Returns a nominal size in bytes, which depends on neither the backend nor threads."""
        return self.counter.text_bytes() + _UNIT_OVERHEAD * self.counter.size()

    def halve(self) -> None:
        """Forgets about half of the table's memory by priority sampling, as `Units` describes it.

        A light unit that stays gains weight, so that it also represents the units that were
        dropped.
        """
        rows = self.counter.rows()
        weights = _damped_counts(rows) + _column(rows, _EXTRA_WEIGHT)
        priorities = weights / uniform(rows[:, _HASH], next(self._salts))
        order = np.argsort(-priorities)
        cumulative_memory = np.cumsum(_column(rows, _SIZE)[order] + _UNIT_OVERHEAD)
        threshold = priorities[order[np.searchsorted(cumulative_memory, self.memory // 2)]]
        # A unit stays with the probability weight / threshold. Raising its weight to the threshold
        # keeps the expected weight unchanged. The threshold is rounded up to keep weights integers.
        gains = np.maximum(0, np.ceil(threshold).astype(np.int64) - weights)
        _column(rows, _EXTRA_WEIGHT)[:] += gains
        # The counter forgets each unit whose count is 0.
        rows[priorities <= np.ceil(threshold), _COUNT] = 0
        self.counter.rewrite(rows)

    def subsample(self, share: float) -> None:
        """Scales the counts down, as if only a random `share` of the text had been counted.

        The results are rounded up or down at random, so that rare units are right on average.
        """
        rows = self.counter.rows()
        before = _column(rows, _DOCUMENTS)
        after = np.floor(before * share + uniform(rows[:, _HASH], next(self._salts)))
        rounding = uniform(rows[:, _HASH], next(self._salts))
        for column in (_COUNT, _EXTRA_WEIGHT):
            rows[:, column] = np.floor(rows[:, column] * after / before + rounding)
        rows[:, _DOCUMENTS] = after
        self.counter.rewrite(rows)

    def counts(self, *, by_documents: bool) -> Counts:
        """Returns the units with their weights, and with the documents that they occur in.

        With `by_documents`, a unit that few documents repeat weighs less than its count. Without
        it, a unit weighs its count, and every occurrence of a string is treated as another
        document.
        """
        rows = self.counter.rows()
        if by_documents:
            is_in_one = _column(rows, _DOCUMENTS) == 1
            stretches = _column(rows, _LAST_STRETCH)
            weights = _damped_counts(rows) + _column(rows, _EXTRA_WEIGHT)
            # The counter gives an odd number to a stretch that mostly repeats earlier text, as in a
            # log. A unit that occurs only in such a stretch gets no weight.
            weights[is_in_one & (stretches % 2 == 1)] = 0
            documents = np.where(is_in_one, stretches, SEVERAL_DOCUMENTS)
        else:
            weights = _column(rows, _COUNT) + _column(rows, _EXTRA_WEIGHT)
            documents = np.where(_column(rows, _COUNT) == 1, ANY_DOCUMENT, SEVERAL_DOCUMENTS)
        sizes, hashes = _column(rows, _SIZE).copy(), rows[:, _HASH].copy()
        return Counts(self.counter.texts(), sizes, hashes, weights, documents)


def _column(rows: NDArray[np.uint64], column: int) -> Positions:
    """Returns a writable view of one column, as signed integers."""
    return rows.view(np.int64)[:, column]


def _damped_counts(rows: NDArray[np.uint64]) -> Positions:
    """Returns each unit's count, capped at the square of the number of its documents.

    A unit that a few documents repeat many times says little about other text.
    """
    documents = _column(rows, _DOCUMENTS)
    damped: Positions = np.minimum(_column(rows, _COUNT), documents * documents)
    return damped
