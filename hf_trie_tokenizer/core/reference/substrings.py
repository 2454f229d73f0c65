"""The most frequent substrings of weighted units.

A string weighs as much as the units of all its occurrences together. A longer string never weighs
more than its start, so the heaviest ones form a trie, which can be grown from the heaviest down.
"""

import heapq
import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..plan import ANY_DOCUMENT, SEVERAL_DOCUMENTS
from .pair_table import BARRIER
from .traced import char_at, decode, encode

MAX_BYTES = 128


class _Place(NamedTuple):
    start: int
    weight: int
    document: int


def join_units(
    text: NDArray[np.uint8], bounds: NDArray[np.int64], order: NDArray[np.int64]
) -> NDArray[np.uint8]:
    """Gives the units that `order` names, each with a barrier after it."""
    units = (text[bounds[number] : bounds[number + 1]].tobytes() + BARRIER for number in order)
    return np.frombuffer(b"".join(units), np.uint8)


def find_substrings(
    text: NDArray[np.uint8],
    bounds: NDArray[np.int64],
    weights: NDArray[np.int64],
    documents: NDArray[np.int64],
    can_start: NDArray[np.uint8],
    most: int,
    max_characters: int,
) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
    """Finds the `most` heaviest strings of whole characters. Ties go to the shorter string.

    A string of several characters must be *shared*, which means that two documents have it.
    `documents` has the one document of each unit, or else a stand-in from `plan.py`.

    Returns:
        A table and an array. The table has a column for the empty string and then for each other,
        in alphabetical order. Its rows are the number of the string without its last character,
        its first start, its size, its last code point, its weight, and whether it is shared. The
        array has, for each byte of the text, the number of the longest string that starts there.
    """
    data = text.tobytes()
    everywhere = []
    for unit, (start, end) in enumerate(itertools.pairwise(bounds.tolist())):
        for char in decode(data[start:end]):
            if can_start[start]:
                everywhere.append(_Place(start, int(weights[unit]), int(documents[unit])))
            start += len(encode(char))

    found: dict[bytes, list[_Place]] = {}
    waiting = [(0, 0, b"", everywhere)]
    while waiting and len(found) <= most:
        _, size, string, places = heapq.heappop(waiting)
        found[string] = places
        children = defaultdict[str, list[_Place]](list)
        for place in places if len(string.decode()) < max_characters else ():
            children[char_at(data, place.start + size)].append(place)
        for char, own in children.items():
            longer, is_valid = string + encode(char), not "\ud800" <= char <= "\udfff"
            if is_valid and len(longer) <= MAX_BYTES and (not string or _is_shared(own)):
                heapq.heappush(waiting, (-_weight(own), len(longer), longer, own))

    numbers = {string: number for number, string in enumerate(sorted(found))}
    table, longest = np.zeros((6, len(found)), np.int64), np.zeros(len(data), np.uint32)
    for string, number in itertools.islice(numbers.items(), 1, None):
        places, chars = found[string], string.decode()
        table[:3, number] = numbers[chars[:-1].encode()], places[0].start, len(string)
        table[3:, number] = ord(chars[-1]), _weight(places), _is_shared(places)
        longest[[place.start for place in places]] = number
    return table, longest


def _weight(places: list[_Place]) -> int:
    return sum(place.weight for place in places)


def _is_shared(places: list[_Place]) -> bool:
    documents = {place.document for place in places}
    if ANY_DOCUMENT in documents and len(places) > 1:
        return True
    return SEVERAL_DOCUMENTS in documents or len(documents) > 1
