"""Computes how much cost each of the trainer's candidate pieces saves under greedy matching.

A candidate is *chosen* if it is in the vocabulary. A chosen candidate is worth the cost that would
be added, at each of its uses, if the next longest piece were taken there instead. Any other
candidate is worth the cost that would be saved if it were taken wherever it is longer than the
match.

Both values can be negative. Taking ` of the` in ` of theory` leaves `ory`, which may be two tokens.
A token's cost depends on where it starts, and is multiplied by the weight of its unit.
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
        """Stores the units and the candidates.

        Args:
            fixed: The pieces that are in the vocabulary whatever is chosen.
            text: The units, end to end.
            bounds: The offset at which each unit starts, and then the size of the text.
            costs: For each byte, the cost of a token that starts there.
            longest: For each byte, the index of the longest candidate that starts there.
            parents: For each candidate, the longest candidate that is its prefix. Candidate 0 is
                the empty string.
            sizes: The size of each candidate in bytes.
            whole_words: Whether a candidate earns nothing where it ends at a position that costs
                more than 1.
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
        """Returns each candidate's value in the units from `first` up to `last`.

        With `counts_uses`, it returns each chosen candidate's weighted number of uses instead.
        """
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
        """Yields (candidate, offset, saving) for each candidate that matters in one unit.

        A candidate matters at the start of a token if it is that token, or is longer than it.
        """
        matches = {}  # This maps an offset to the sizes of the pieces there, longest first.
        cost_from = {end: 0}  # This maps an offset to the cost of greedy matching from there on.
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
        """Yields the index of each candidate that starts at an offset, longest first."""
        number = self.longest[at]
        while number:
            yield number
            number = self.parents[number]
