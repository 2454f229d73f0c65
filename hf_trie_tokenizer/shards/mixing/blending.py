"""Which source gives the tokens of each sample. Resumed runs rely on this order."""

import itertools
from collections.abc import Sequence
from fractions import Fraction

from .shuffling import permuted, subkey


def apportion(tokens: int, weights: Sequence[Fraction]) -> list[int]:
    """Whole numbers that add up to `tokens`, each within one of its share."""
    total = sum(weights)
    marks = [tokens * so_far // total for so_far in itertools.accumulate(weights)]
    return [stop - start for start, stop in itertools.pairwise([0, *marks])]


class Blend:
    """Cuts each source's quota of tokens into samples, and spreads those evenly.

    What the quotas have left over fills the last few samples, so the shares are exact.
    """

    def __init__(self, quotas: list[int], sizes: list[int], length: int, key: int | None) -> None:
        self._quotas, self._sizes, self._length, self._key = quotas, sizes, length, key
        self._whole = [0, *itertools.accumulate(quota // length for quota in quotas)]
        self._left_over = [0, *itertools.accumulate(quota % length for quota in quotas)]

    def parts(self, index: int) -> list[tuple[int, int, int]]:
        """Each is a source, a position in its epochs laid end to end, and a number of tokens."""
        if index < self._whole[-1]:
            source, sample = self._interleaved(index)
            return [(source, self._shuffled(source, sample) * self._length, self._length)]
        first, parts = (index - self._whole[-1]) * self._length, []
        for source, (low, high) in enumerate(itertools.pairwise(self._left_over)):
            start, stop = max(low, first), min(high, first + self._length)
            if start < stop:
                parts.append((source, self._quotas[source] - (high - start), stop - start))
        return parts

    def _interleaved(self, index: int) -> tuple[int, int]:
        """The source of a sample, and how many it has given before.

        The sources are halved until one is left. The half with fewer samples has one in each of
        that many equal stretches. With a key its place there is random, or else a loader that
        deals samples in turn could give each rank a single source.
        """
        low, high = 0, len(self._quotas)
        while high - low > 1:
            middle = (low + high) // 2
            total, few = self._whole[high] - self._whole[low], (low, middle)
            count, many = self._whole[middle] - self._whole[low], (middle, high)
            if 2 * count > total:
                count, few, many = total - count, many, few
            if not count:
                low, high = many
                continue
            stretch = ((index + 1) * count - 1) // total
            start, stop = stretch * total // count, (stretch + 1) * total // count
            draw = 0 if self._key is None else subkey(self._key + middle, stretch)
            place = start + draw % (stop - start)
            if index == place:
                (low, high), index = few, stretch
            else:
                (low, high), index = many, index - stretch - (index > place)
        return low, index

    def _shuffled(self, source: int, sample: int) -> int:
        """Parts a long document's samples. None leaves its epoch, so nothing repeats early."""
        if self._key is None:
            return sample
        size, length = self._sizes[source], self._length
        epoch = sample * length // size
        first = -(-epoch * size // length)
        stop = min((epoch + 1) * size, self._quotas[source]) // length
        if sample >= stop:  # It runs on into the next epoch.
            return sample
        return first + permuted(sample - first, stop - first, subkey(self._key - source, epoch))
