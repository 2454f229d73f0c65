"""The sequences of ids that can cover the text that healing took back.

A sequence covers the text once its last token reaches the end of that text, or runs past it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .backend import Ids


class Branch(NamedTuple):
    """The ids of `stem`, and then any one of `last_ids`, of which `overlap` bytes are old text."""

    stem: list[int]
    last_ids: Ids
    overlap: int


@dataclass
class _Node:
    # Nodes are named by their place in a list, so that a long path needs no deep recursion.
    children: dict[int, int] = field(default_factory=dict)
    # Each item has the `last_ids` and the `overlap` of a branch. The arrays are views of one table.
    endings: list[tuple[Ids, int]] = field(default_factory=list)

    def last_ids(self) -> list[int]:
        return sorted({id_ for ids, _ in self.endings for id_ in ids.tolist()})

    def overlap(self, id_: int) -> int | None:
        return max((overlap for ids, overlap in self.endings if id_ in ids), default=None)

    def child(self, id_: int) -> int | None:
        """An id that can cover the text ends its sequence, so no sequence starts with another."""
        return self.children.get(id_) if self.overlap(id_) is None else None


class Coverings:
    """A tree of the sequences that cover a text.

    Attributes:
        own: The ids that the text has if nothing follows it.
        depth: The most ids that a sequence has.
    """

    def __init__(self, own: list[int], branches: Iterable[Branch]) -> None:
        self.own, self.depth = own, 0
        self._nodes = [_Node()]
        for stem, last_ids, overlap in branches:
            node = self._nodes[0]
            for id_ in stem:
                if id_ not in node.children:
                    node.children[id_] = len(self._nodes)
                    self._nodes.append(_Node())
                node = self._nodes[node.children[id_]]
            node.endings.append((last_ids, overlap))
            self.depth = max(self.depth, len(stem) + 1)

    def allowed(self, ids: Sequence[int]) -> list[int] | None:
        """Lists the ids that may follow, or gives None if `ids` cover the text or leave it."""
        count, node = self._follow(ids)
        if count < len(ids):
            return None
        return sorted({*node.children, *node.last_ids()}) or None

    def covered_by(self, ids: Sequence[int]) -> tuple[int, int] | None:
        """Gives the place of the id that covers the text, and how many of its bytes are old."""
        place, node = self._follow(ids)
        overlap = node.overlap(ids[place]) if place < len(ids) else None
        return None if overlap is None else (place, overlap)

    def stems(self) -> Iterator[tuple[int, ...]]:
        """Gives each sequence that one more id can complete."""
        waiting: list[tuple[tuple[int, ...], _Node]] = [((), self._nodes[0])]
        while waiting:
            stem, node = waiting.pop()
            if node.endings:
                yield stem
            for id_ in node.children:
                if (child := node.child(id_)) is not None:
                    waiting.append(((*stem, id_), self._nodes[child]))

    def last_ids(self, stem: Sequence[int]) -> list[int]:
        """Lists the ids that complete one of `stems`."""
        return self._follow(stem)[1].last_ids()

    def _follow(self, ids: Sequence[int]) -> tuple[int, _Node]:
        """Gives how many of the ids stay inside the text, and the node at which they arrive."""
        node = self._nodes[0]
        for count, id_ in enumerate(ids):
            if (child := node.child(id_)) is None:
                return count, node
            node = self._nodes[child]
        return len(ids), node


def branch(stem: list[int], last_ids: Sequence[int], overlap: int) -> Branch:
    return Branch(stem, np.array(last_ids, np.int32), overlap)
