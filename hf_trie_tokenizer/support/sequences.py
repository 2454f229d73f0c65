"""Comparing sequences of any kind, such as bytes, paths and rows of ids."""

from collections.abc import Iterable, Sequence


def shared_length(sequences: Iterable[Sequence[object]]) -> int:
    """Counts the items at the start in which all the sequences agree."""
    length = 0
    for items in zip(*sequences, strict=False):
        if items.count(items[0]) < len(items):
            break
        length += 1
    return length
