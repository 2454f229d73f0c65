"""Chooses the characters that get an id before the search for longer pieces starts."""

import math
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from .candidates import Substrings
from .units import Units

# The most frequent characters get ids until they cover this share of the text, which is also
# SentencePiece's default.
_COVERAGE = Fraction(9995, 10_000)
# The uncovered rest can be half of a small language's alphabet. So a character also gets an id if
# it occurs `_MIN_USES` times, and is not much rarer than the words that get the last ids. Its
# rarity is the N of "one character in N", and the rarity allowed grows with the number of ids.
_MIN_USES = 3
_RARITY_PER_ID = 32
_MAX_RARITY = 10**6
_MAX_SUBSTRINGS = 2**21


def wanted_characters(
    sources: Iterable[Units], ids: int, is_wordpiece: bool, has_bytes: bool
) -> list[bytes]:
    """Returns the keys of the characters that deserve an id, the most frequent first.

    Args:
        sources: The units of each source. A character needs to be frequent in only one of them.
        ids: How many ids are to be learned in all.
        is_wordpiece: Whether a character has a second key for the start of a word.
        has_bytes: Whether the tokenizer falls back to bytes. If not, a character without an id is
            lost. So every ASCII character that occurs is then wanted, and so is every character
            that occurs in two documents.
    """
    min_share = Fraction(1, min(_RARITY_PER_ID * max(1, ids), _MAX_RARITY))
    shares: dict[bytes, float] = {}
    for units in sources:
        weights, shared = _character_weights(units, is_wordpiece)
        total, covered = weights.total(), 0
        if not total:
            continue
        weight_to_cover = math.ceil(_COVERAGE * total)
        # The weights are scaled, so the lightest unit serves as the weight of one occurrence.
        min_weight = max(math.ceil(min_share * total), _MIN_USES * int(units.weights.min()))
        for key, weight in sorted(weights.items(), key=lambda item: (-item[1], item[0])):
            would_be_lost = not has_bytes and (key in shared or key.isascii())
            if covered < weight_to_cover or weight >= min_weight or would_be_lost:
                shares[key] = max(shares.get(key, 0), weight / total)
            covered += weight
    return sorted(shares, key=lambda key: (-shares[key], key))


def _character_weights(units: Units, is_wordpiece: bool) -> tuple[Counter[bytes], set[bytes]]:
    """Returns the weight of each character's key, and the keys that occur in two documents."""
    everywhere = np.ones(len(units.text), bool)
    found = Substrings.find(units, everywhere, _MAX_SUBSTRINGS, 2 if is_wordpiece else 1)
    numbers = np.arange(1, len(found.sizes))
    if is_wordpiece:
        # A character has one key for the start of a word, after a space, and one for elsewhere.
        parents = found.parents[numbers]
        numbers = numbers[(parents == 0) | (found.last_codes[parents] == ord(" "))]
    keys = found.strings(numbers)
    weights = Counter(dict(zip(keys, found.weights[numbers].tolist(), strict=True)))
    if is_wordpiece:
        # The weight of `a` includes the occurrences of ` a`, which belong to the other key. A space
        # alone is no key, so its weight becomes 0.
        for key in keys:
            if key.startswith(b" "):
                weights[key[1:] or key] -= weights[key]
    shared = {key for key, flag in zip(keys, found.are_shared[numbers], strict=True) if flag}
    # The unary plus drops the keys that have no weight left.
    return +weights, shared
