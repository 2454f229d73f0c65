"""What each candidate is worth under greedy matching.

A chosen candidate is worth the cost that is added, at each of its uses, if the next longest piece
is taken there instead. Any other is worth the cost that is saved if it is taken wherever it is
longer than the match. Both can be negative: ` of the` costs more in ` of theory`, whose `ory` may
be two tokens. A token's cost depends on where it starts, and counts by the weight of its unit.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .trie import Trie


class Pricer:
    def __init__(
        self,
        fixed: Trie,
        text: NDArray[np.uint8],
        bounds: NDArray[np.int64],
        costs: NDArray[np.uint8],
        longest: NDArray[np.uint32],
        parents: NDArray[np.uint32],
        sizes: NDArray[np.uint8],
        whole_words: bool,
    ) -> None:
        """`fixed` holds the pieces that stay.

        For each byte of the units, `costs` has the cost of a token that starts there, and `longest`
        the longest candidate that does. A candidate's parent is the longest one that it starts
        with, and candidate 0 is the empty string. With `whole_words`, a candidate earns nothing
        where it ends at a place that costs more than 1.
        """
        self.bounds, self.costs, self.longest = bounds.tolist(), costs.tolist(), longest.tolist()
        self.parents, self.sizes, self.whole_words = parents.tolist(), sizes.tolist(), whole_words
        self.fixed_sizes: list[int] = []
        for unit in np.split(text, bounds[1:-1]):
            data = unit.tobytes()
            for at in range(len(data)):
                ends = [end for _, end in fixed.prefixes(data, at)]
                self.fixed_sizes.append(max(ends, default=at + 1) - at)

    def price(
        self,
        is_chosen: NDArray[np.uint8],
        weights: NDArray[np.int64],
        first: int,
        last: int,
        counts_uses: bool,
    ) -> NDArray[np.int64]:
        """Gives each candidate's value in the units from `first` to `last`, or else its uses."""
        values, chosen = [0] * len(self.sizes), set(np.flatnonzero(is_chosen).tolist())
        for unit in range(first, last):
            start, end = self.bounds[unit : unit + 2]
            for number, at, saved in self._savings(start, end, chosen):
                if counts_uses:
                    saved = int(number in chosen)
                if self.whole_words and self.costs[at + self.sizes[number]] > 1:
                    saved = min(saved, 0)
                values[number] += int(weights[unit]) * saved
        return np.array(values, np.int64)

    def _savings(self, start: int, end: int, chosen: set[int]) -> Iterator[tuple[int, int, int]]:
        """Gives each candidate that has a say at a token's start, that place, and its saving."""
        matches = {}  # For each place, the sizes of the pieces there, the longest first.
        cost_from = {end: 0}
        for at in reversed(range(start, end)):
            sizes = [self.sizes[number] for number in self._candidates(at) if number in chosen]
            matches[at] = sorted([*sizes, self.fixed_sizes[at]], reverse=True)
            cost_from[at] = self.costs[at] + cost_from[at + matches[at][0]]
        at = start
        while at < end:
            size = matches[at][0]
            for number in self._candidates(at):
                if self.sizes[number] > size:
                    yield number, at, cost_from[at + size] - cost_from[at + self.sizes[number]]
                elif self.sizes[number] == size > self.fixed_sizes[at]:
                    yield number, at, cost_from[at + matches[at][1]] - cost_from[at + size]
            at += size

    def _candidates(self, at: int) -> Iterator[int]:
        number = self.longest[at]
        while number:
            yield number
            number = self.parents[number]
