"""Compares sequences of any kind, such as bytes, paths and rows of ids."""

from collections.abc import Iterable, Sequence


def shared_length(sequences: Iterable[Sequence[object]]) -> int:
    """Returns the length of the longest prefix that all the sequences have in common."""
    length = 0
    for items in zip(*sequences, strict=False):
        if items.count(items[0]) < len(items):
            break
        length += 1
    return length
