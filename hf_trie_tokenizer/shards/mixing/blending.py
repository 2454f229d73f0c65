"""Decides which source, and which of its tokens, each sample comes from.

Resumed training runs rely on this order, so it must not change between releases.
"""

import itertools
from collections.abc import Sequence
from fractions import Fraction

from .shuffling import permuted, subkey


def apportion(tokens: int, weights: Sequence[Fraction]) -> list[int]:
    """Divides `tokens` by weight into whole numbers, each within 1 of its exact share.

    The numbers add up to exactly `tokens`.
    """
    total = sum(weights)
    marks = [tokens * so_far // total for so_far in itertools.accumulate(weights)]
    return [stop - start for start, stop in itertools.pairwise([0, *marks])]


class Blend:
    """Cuts each source's quota of tokens into samples, and interleaves the sources evenly.

    `quotas` holds the number of tokens to take from each source, and `sizes` holds the number in
    one epoch of each. `length` is the size of a sample. `key` seeds the shuffle, and None keeps
    each source in order.

    A quota need not be a multiple of `length`. The remainders are joined to fill the last few
    samples, so every quota is met exactly.
    """

    def __init__(self, quotas: list[int], sizes: list[int], length: int, key: int | None) -> None:
        self._quotas, self._sizes, self._length, self._key = quotas, sizes, length, key
        # These are prefix sums over the sources, of whole samples and of remaining tokens.
        self._whole = [0, *itertools.accumulate(quota // length for quota in quotas)]
        self._left_over = [0, *itertools.accumulate(quota % length for quota in quotas)]

    def parts(self, index: int) -> list[tuple[int, int, int]]:
        """Returns the parts of the sample `index`, each as a source, a position and a token count.

        The position counts tokens through the source's epochs, laid end to end. Only the last few
        samples, which are made of remainders, can have more than one part.
        """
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
        """Returns the source of the sample `index`, and how many samples that source gave before.

        The range of sources is halved until one is left. At each step the samples are divided into
        equal intervals, one for each sample of the half that has fewer. That half takes one slot in
        each interval, and the other half takes the rest.

        With a key, the slot is random. A fixed slot would make a periodic pattern, and a loader
        that deals samples to ranks in turn could then give each rank a single source.
        """
        low, high = 0, len(self._quotas)
        while high - low > 1:
            middle = (low + high) // 2
            total = self._whole[high] - self._whole[low]
            count = self._whole[middle] - self._whole[low]
            minority, majority = (low, middle), (middle, high)
            if 2 * count > total:
                count, minority, majority = total - count, majority, minority
            if not count:
                low, high = majority
                continue
            interval = ((index + 1) * count - 1) // total
            start, stop = interval * total // count, (interval + 1) * total // count
            draw = 0 if self._key is None else subkey(self._key + middle, interval)
            slot = start + draw % (stop - start)
            if index == slot:
                low, high = minority
                index = interval
            else:
                low, high = majority
                # The index within the majority does not count the minority's earlier slots.
                index -= interval + 1 if index > slot else interval
        return low, index

    def _shuffled(self, source: int, sample: int) -> int:
        """Shuffles sample numbers within one epoch of a source.

        This keeps the samples of a long document from being served in a row. No sample leaves its
        epoch, so no token repeats before the source is used up.
        """
        if self._key is None:
            return sample
        size, length = self._sizes[source], self._length
        epoch = sample * length // size
        first = -(-epoch * size // length)
        stop = min((epoch + 1) * size, self._quotas[source]) // length
        if sample >= stop:  # A sample that straddles two epochs keeps its place.
            return sample
        return first + permuted(sample - first, stop - first, subkey(self._key - source, epoch))
