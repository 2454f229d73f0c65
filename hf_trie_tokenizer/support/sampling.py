"""Samples and batches a stream in bounded memory."""

import heapq
import random
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

Element = TypeVar("Element")


class Reservoir(Generic[Element]):
    """A uniform sample of a stream, in memory that depends on `budget` alone.

    Each element gets a random key from `seed`, and those with the lowest keys are kept, as long as
    their sizes fit. If three get the keys 0.7, 0.2 and 0.5 and two fit, the last two are kept.
    """

    def __init__(self, budget: float, seed: int | str) -> None:
        self.budget, self.used, self._offered = budget, 0, 0
        # Only `random()` is called, since Python keeps its sequence the same in every release.
        self._keys = random.Random(seed)
        # Each entry is (negated key, position in the stream, size, element), so the element with
        # the highest key is popped first.
        self._heap: list[tuple[float, int, int, Element]] = []
        self.cutoff = 1.0  # An element is refused unless its key is below every evicted key.

    def offer(self, element: Element, size: int) -> None:
        """Considers the stream's next element, which uses `size` of the budget if it is kept."""
        self._offered += 1
        if (key := self._keys.random()) < self.cutoff:
            heapq.heappush(self._heap, (-key, self._offered, size, element))
            self.used += size
            self.shrink(self.budget)

    def shrink(self, budget: float) -> None:
        """Sets the budget, and evicts elements until the rest fit or only one is left."""
        self.budget = budget
        while self.used > budget and len(self._heap) > 1:
            highest, _, freed, _ = heapq.heappop(self._heap)
            self.cutoff, self.used = -highest, self.used - freed

    def shuffled(self) -> list[Element]:
        """Returns the sample in the random order of its keys."""
        return [entry[-1] for entry in sorted(self._heap, reverse=True)]

    def in_order(self) -> list[Element]:
        """Returns the sample in the order of the stream."""
        return [entry[-1] for entry in sorted(self._heap, key=lambda entry: entry[1])]


def batches(
    elements: Iterable[Element], size: Callable[[Element], int], full: int
) -> Iterator[list[Element]]:
    """Groups the elements into lists, in order.

    Each list ends with the element that brings its total size to `full` or more. The last list may
    be smaller.
    """
    batch, used = [], 0
    for element in elements:
        batch.append(element)
        if (used := used + size(element)) >= full:
            yield batch
            batch, used = [], 0
    if batch:
        yield batch
