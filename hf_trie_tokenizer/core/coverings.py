"""Stores, as a tree, the sequences of ids that can cover the text which healing took back.

A sequence *covers* the text once its last token reaches the end of that text, or runs past it. The
ids before that last token are the sequence's *stem*.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .backend import Ids


class Branch(NamedTuple):
    """A set of covering sequences that share a stem.

    Attributes:
        stem: The ids that lie wholly inside the text.
        last_ids: The ids of which any one may follow the stem and cover the text.
        overlap: How many bytes at the start of that last token are text of the prompt.
    """

    stem: list[int]
    last_ids: Ids
    overlap: int


@dataclass
class _Node:
    """The point in the tree that one stem leads to.

    Attributes:
        children: The index of the node that each further id leads to. Nodes refer to each other by
            index, so that copying or pickling a long path needs no deep recursion.
        endings: The `last_ids` and the `overlap` of each branch that has this stem. Most of the
            arrays are views of the healer's table of pieces.
    """

    children: dict[int, int] = field(default_factory=dict)
    endings: list[tuple[Ids, int]] = field(default_factory=list)

    def last_ids(self) -> list[int]:
        return sorted({id_ for ids, _ in self.endings for id_ in ids.tolist()})

    def overlap(self, id_: int) -> int | None:
        """Returns how many bytes of this id are prompt text, or None if it is no last id here."""
        return max((overlap for ids, overlap in self.endings if id_ in ids), default=None)

    def child(self, id_: int) -> int | None:
        """Returns the index of the node that an id leads to, or None if it leads to none.

        An id that can cover the text ends its sequence, even if another branch goes on after it. So
        no sequence is a prefix of another, and their probabilities can be added.
        """
        return self.children.get(id_) if self.overlap(id_) is None else None


class Coverings:
    """A tree of the sequences that cover a text.

    Attributes:
        own: The ids that the text has if nothing follows it.
        depth: The most ids that a sequence has. It is 0 if the model is not constrained.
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
        """Lists the ids that may follow, or returns None if `ids` cover the text or leave it."""
        count, node = self._follow(ids)
        if count < len(ids):
            return None
        return sorted({*node.children, *node.last_ids()}) or None

    def covered_by(self, ids: Sequence[int]) -> tuple[int, int] | None:
        """Returns the index and the overlap of the id that covers the text, if one of them does."""
        index, node = self._follow(ids)
        overlap = node.overlap(ids[index]) if index < len(ids) else None
        return None if overlap is None else (index, overlap)

    def stems(self) -> Iterator[tuple[int, ...]]:
        """Yields each sequence after which one more id can cover the text."""
        stack: list[tuple[tuple[int, ...], _Node]] = [((), self._nodes[0])]
        while stack:
            stem, node = stack.pop()
            if node.endings:
                yield stem
            for id_ in node.children:
                if (child := node.child(id_)) is not None:
                    stack.append(((*stem, id_), self._nodes[child]))

    def last_ids(self, stem: Sequence[int]) -> list[int]:
        """Lists the ids that cover the text after a result of `stems`."""
        return self._follow(stem)[1].last_ids()

    def _follow(self, ids: Sequence[int]) -> tuple[int, _Node]:
        """Walks down the tree, and returns how many of the ids it followed and the node reached."""
        node = self._nodes[0]
        for count, id_ in enumerate(ids):
            if (child := node.child(id_)) is None:
                return count, node
            node = self._nodes[child]
        return len(ids), node


def branch(stem: list[int], last_ids: Sequence[int], overlap: int) -> Branch:
    """Makes a `Branch` from a plain sequence of last ids."""
    return Branch(stem, np.array(last_ids, np.int32), overlap)
