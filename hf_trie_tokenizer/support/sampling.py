"""Taking a bounded part of a stream."""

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
        self._keys = random.Random(seed)  # Python keeps `random()` the same in every release.
        self._heap: list[tuple[float, int, int, Element]] = []
        self.cutoff = 1.0  # The lowest key that did not fit.

    def offer(self, element: Element, size: int) -> None:
        self._offered += 1
        if (key := self._keys.random()) < self.cutoff:
            heapq.heappush(self._heap, (-key, self._offered, size, element))
            self.used += size
            self.shrink(self.budget)

    def shrink(self, budget: float) -> None:
        self.budget = budget
        while self.used > budget and len(self._heap) > 1:
            highest, _, freed, _ = heapq.heappop(self._heap)
            self.cutoff, self.used = -highest, self.used - freed

    def shuffled(self) -> list[Element]:
        return [entry[-1] for entry in sorted(self._heap, reverse=True)]

    def in_order(self) -> list[Element]:
        return [entry[-1] for entry in sorted(self._heap, key=lambda entry: entry[1])]


def batches(
    elements: Iterable[Element], size: Callable[[Element], int], full: int
) -> Iterator[list[Element]]:
    """Each ends with the element that brings its size to `full`."""
    batch, used = [], 0
    for element in elements:
        batch.append(element)
        if (used := used + size(element)) >= full:
            yield batch
            batch, used = [], 0
    if batch:
        yield batch
