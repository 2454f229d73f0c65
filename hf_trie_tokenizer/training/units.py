"""Holds the distinct units of a corpus with their weights, which are all that the search reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..core.backend import Bytes, Positions, default_backend

# `Units.mixed` scales the weights so that weight times size adds up to about this number. It is far
# above the bytes of any corpus, so integer weights can express any share, and far below overflow.
_TOTAL_WEIGHT = 2**46


def uniform(hashes: NDArray[np.uint64], salt: int) -> NDArray[np.float64]:
    """Maps each hash to a pseudo-random number strictly between 0 and 1.

    The number depends only on the hash and the salt, and so not on the order of the units.
    """
    bits = hashes ^ np.uint64((salt + 1) * 0xD1342543DE82EF95 % 2**64)
    for _ in range(2):
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(32)
    return ((bits >> np.uint64(12)) + 0.5) / 2**52


@dataclass(frozen=True)
class Counts:
    """The distinct units of one pool of text, in no particular order.

    Attributes:
        text: The units, end to end.
        sizes: The size of each unit in bytes.
        hashes: The hash of each unit.
        weights: How much each unit counts.
        documents: The number of the only document that has each unit, or else one of the negative
            constants `SEVERAL_DOCUMENTS` and `ANY_DOCUMENT` of `core/plan.py`.
    """

    text: Bytes
    sizes: Positions
    hashes: NDArray[np.uint64]
    weights: Positions
    documents: Positions


@dataclass(frozen=True)
class Units:
    """The units of all sources, sorted so that every prefix is a fair sample of the whole.

    A unit's priority is its weight divided by a random number below 1, and the highest priority
    comes first. This is the priority sampling of Duffield, Lund and Thorup. A prefix has every
    heavy unit, and each light unit in it represents others by taking a higher weight.

    Attributes:
        text: The units, end to end, each followed by the byte 0xFF.
        bounds: The offset of each unit in `text`, and then the size of `text`.
        weights: How much each unit counts.
        documents: The document of each unit, as in `Counts`.
        priorities: The priority of each unit.
    """

    text: Bytes
    bounds: Positions
    weights: Positions
    documents: Positions
    priorities: NDArray[np.float64]

    @classmethod
    def mixed(cls, sources: Sequence[tuple[Counts, Fraction]], seed: int) -> Self:
        """Merges the sources, and scales their weights so that each has its share of the text."""
        weights = np.concatenate([_scaled(counts, share) for counts, share in sources])
        sizes = np.concatenate([counts.sizes for counts, _ in sources])
        randoms, documents = [], []
        for number, (counts, _) in enumerate(sources):
            randoms.append(uniform(counts.hashes, seed + number))
            # Each source numbers its own documents, so an offset keeps the numbers distinct. The
            # negative constants must stay as they are.
            documents.append(counts.documents + np.where(counts.documents >= 0, number << 32, 0))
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
        """Returns the first units, about `size` bytes, with weights that represent all units."""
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
    """Returns the weights times the integer that gives the source its `share` of the total."""
    total = int(counts.weights @ counts.sizes)
    return counts.weights * max(1, round(share * _TOTAL_WEIGHT / max(1, total)))


def _bounds(sizes: Positions) -> Positions:
    bounds = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=bounds[1:])
    return bounds
