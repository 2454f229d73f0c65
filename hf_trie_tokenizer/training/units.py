"""The distinct units of a corpus with their weights, which is all that the search reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..core.backend import Bytes, Positions, default_backend

# In every mix the weights times the sizes add up to this. It is far more than the bytes of a
# corpus, so that whole numbers can stand for any share, and far too little to overflow.
_TOTAL_WEIGHT = 2**46


def uniform(hashes: NDArray[np.uint64], salt: int) -> NDArray[np.float64]:
    """A number above 0 and below 1 for each hash. Another salt gives unrelated numbers."""
    bits = hashes ^ np.uint64((salt + 1) * 0xD1342543DE82EF95 % 2**64)
    for _ in range(2):
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(32)
    return ((bits >> np.uint64(12)) + 0.5) / 2**52


@dataclass(frozen=True)
class Counts:
    """The units of one source, in no particular order."""

    text: Bytes
    sizes: Positions
    hashes: NDArray[np.uint64]
    weights: Positions
    documents: Positions  # As `find_substrings` takes them.


@dataclass(frozen=True)
class Units:
    """In order of priority, which is a unit's weight over a random number below 1.

    So the first units are a fair sample of all (Duffield, Lund and Thorup's priority sampling): it
    has every heavy unit, and a light one stands in for others by taking a higher weight.
    """

    text: Bytes  # Each unit is followed by the byte 0xFF.
    bounds: Positions
    weights: Positions
    documents: Positions
    priorities: NDArray[np.float64]

    @classmethod
    def mixed(cls, sources: Sequence[tuple[Counts, Fraction]], seed: int) -> Self:
        """Scales the weights of each source, so that it has its share of the text."""
        weights = np.concatenate([_scaled(counts, share) for counts, share in sources])
        sizes = np.concatenate([counts.sizes for counts, _ in sources])
        randoms, documents = [], []
        for number, (counts, _) in enumerate(sources):
            randoms.append(uniform(counts.hashes, seed + number))
            documents.append(counts.documents + (counts.documents >= 0) * (number << 32))
        priorities = weights / np.concatenate(randoms)
        order = np.argsort(-priorities)[: np.count_nonzero(weights)]
        text = np.concatenate([counts.text for counts, _ in sources])
        return cls(
            default_backend().join_units(text, _bounds(sizes), order),
            _bounds(sizes[order] + 1),
            weights[order],
            np.concatenate(documents)[order],
            priorities[order],
        )

    def sample(self, size: int) -> "Units":
        """The first units, of about `size` bytes, with weights that stand for all."""
        count = int(np.searchsorted(self.bounds, size))
        if count >= len(self.weights):
            return self
        threshold = self.priorities[count]
        return Units(
            self.text[: self.bounds[count]],
            self.bounds[: count + 1],
            np.maximum(self.weights[:count], int(threshold)),
            self.documents[:count],
            self.priorities[:count],
        )


def _scaled(counts: Counts, share: Fraction) -> Positions:
    total = int(counts.weights @ counts.sizes)
    return counts.weights * max(1, round(share * _TOTAL_WEIGHT / max(1, total)))


def _bounds(sizes: Positions) -> Positions:
    bounds = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=bounds[1:])
    return bounds
