"""Finds the most frequent substrings of weighted units, which are the trainer's candidates.

A string's weight is the sum, over its occurrences, of the weight of the unit that it occurs in. A
string never weighs more than its prefix. So the heaviest strings form a trie, which can be grown by
always adding the heaviest string that is left.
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


class _Occurrence(NamedTuple):
    """The offset at which a string occurs, with the weight and the document of that unit."""

    start: int
    weight: int
    document: int


def join_units(
    text: NDArray[np.uint8], bounds: NDArray[np.int64], order: NDArray[np.int64]
) -> NDArray[np.uint8]:
    """Returns the units whose indices are in `order`, each with a barrier after it."""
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
    `documents` has the one document of each unit, or else one of the stand-ins in `plan.py`. An
    occurrence counts only if `can_start` flags its first byte.

    Returns:
        A table and an array. The table has a column for the empty string and then one for each
        other string, in the order of their bytes. Its six rows are the index of the string without
        its last character, the offset of its first occurrence, its size in bytes, its last code
        point, its weight, and whether it is shared. The array has, for each byte of the text, the
        index of the longest string that starts there.
    """
    data = text.tobytes()
    all_starts = []
    for unit, (start, end) in enumerate(itertools.pairwise(bounds.tolist())):
        for char in decode(data[start:end]):
            if can_start[start]:
                all_starts.append(_Occurrence(start, int(weights[unit]), int(documents[unit])))
            start += len(encode(char))

    found: dict[bytes, list[_Occurrence]] = {}
    heap = [(0, 0, b"", all_starts)]
    while heap and len(found) <= most:
        _, size, string, occurrences = heapq.heappop(heap)
        found[string] = occurrences
        children = defaultdict[str, list[_Occurrence]](list)
        if len(string.decode()) < max_characters:
            for occurrence in occurrences:
                children[char_at(data, occurrence.start + size)].append(occurrence)
        for char, extended in children.items():
            longer, is_valid = string + encode(char), not "\ud800" <= char <= "\udfff"
            if is_valid and len(longer) <= MAX_BYTES and (not string or _is_shared(extended)):
                heapq.heappush(heap, (-_weight(extended), len(longer), longer, extended))

    numbers = {string: number for number, string in enumerate(sorted(found))}
    table, longest = np.zeros((6, len(found)), np.int64), np.zeros(len(data), np.uint32)
    for string, number in itertools.islice(numbers.items(), 1, None):
        occurrences, chars = found[string], string.decode()
        table[:3, number] = numbers[chars[:-1].encode()], occurrences[0].start, len(string)
        table[3:, number] = ord(chars[-1]), _weight(occurrences), _is_shared(occurrences)
        longest[[occurrence.start for occurrence in occurrences]] = number
    return table, longest


def _weight(occurrences: list[_Occurrence]) -> int:
    return sum(occurrence.weight for occurrence in occurrences)


def _is_shared(occurrences: list[_Occurrence]) -> bool:
    """Tells whether these occurrences lie in at least two documents."""
    documents = {occurrence.document for occurrence in occurrences}
    if ANY_DOCUMENT in documents and len(occurrences) > 1:
        return True
    return SEVERAL_DOCUMENTS in documents or len(documents) > 1
