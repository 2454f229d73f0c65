"""The characters that get an id before the search for longer pieces starts."""

import math
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from .candidates import Substrings
from .units import Units

_COVERAGE = Fraction(9995, 10_000)  # As in SentencePiece.
# What that leaves out can be half of a small language's alphabet. So a character also counts if it
# occurs this often, and is not far rarer than the words that get the last ids.
_FEWEST_USES = 3
_RARITY_AN_ID, _GREATEST_RARITY = 32, 10**6
_MOST_STRINGS = 2**21


def wanted_characters(
    sources: Iterable[Units], ids: int, is_wordpiece: bool, has_bytes: bool
) -> list[bytes]:
    """Gives the keys of the characters that any source really uses, the most used first.

    `ids` is how many are to be learned in all.

    Without bytes to fall back on, an unknown token loses text. Then ASCII is wanted however rare
    it is, and so is whatever two documents have.
    """
    least_share = Fraction(1, min(_RARITY_AN_ID * max(1, ids), _GREATEST_RARITY))
    shares: dict[bytes, float] = {}
    for units in sources:
        weights, shared = _weights(units, is_wordpiece)
        total, covered = weights.total(), 0
        if not total:
            continue
        enough = math.ceil(_COVERAGE * total)
        least = max(math.ceil(least_share * total), _FEWEST_USES * int(units.weights.min()))
        for key, weight in sorted(weights.items(), key=lambda item: (-item[1], item[0])):
            would_be_lost = not has_bytes and (key in shared or key.isascii())
            if covered < enough or weight >= least or would_be_lost:
                shares[key] = max(shares.get(key, 0), weight / total)
            covered += weight
    return sorted(shares, key=lambda key: (-shares[key], key))


def _weights(units: Units, is_wordpiece: bool) -> tuple[Counter[bytes], set[bytes]]:
    """The weight of each key, and the keys that two documents have."""
    everywhere = np.ones(len(units.text), bool)
    found = Substrings.find(units, everywhere, _MOST_STRINGS, 2 if is_wordpiece else 1)
    numbers = np.arange(1, len(found.sizes))
    if is_wordpiece:
        # A character has one key for the start of a word, after a space, and one for elsewhere.
        parents = found.parents[numbers]
        numbers = numbers[(parents == 0) | (found.last_codes[parents] == ord(" "))]
    keys = found.strings(numbers)
    weights = Counter(dict(zip(keys, found.weights[numbers].tolist(), strict=True)))
    for key in [key for key in keys if is_wordpiece and key.startswith(b" ")]:
        weights[key[1:] or key] -= weights[key]
    shared = {key for key, flag in zip(keys, found.are_shared[numbers], strict=True) if flag}
    return +weights, shared
