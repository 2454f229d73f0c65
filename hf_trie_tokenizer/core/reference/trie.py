"""Matches text against a trie of pieces, always taking the longest piece that fits.

With the pieces `play`, `player`, `e` and `d`, the text `played` becomes `play`, `e`, `d`. The walk
gets as far as `playe`, finds no `d` below it, and goes back to the last piece that it passed.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Match(NamedTuple):
    """A key's id and its byte offsets. The id is None for a byte that starts no key."""

    id: int | None
    begin: int
    end: int


@dataclass(slots=True)
class Node:
    children: dict[int, "Node"] = field(default_factory=dict)
    id: int | None = None


class Trie:
    """A trie over bytes.

    Attributes:
        root: The node of the empty string.
        pairs: Every two bytes that are adjacent in some key. No key spans any other pair.
    """

    def __init__(self, keys: Sequence[bytes | None]) -> None:
        """Gives each key its index as its id. Of equal keys, the last is matched."""
        self.root = Node()
        self.pairs = {key[i : i + 2] for key in keys if key for i in range(len(key) - 1)}
        for id_, key in enumerate(keys):
            if key:
                node = self.root
                for byte in key:
                    node = node.children.get(byte) or node.children.setdefault(byte, Node())
                node.id = id_

    def prefixes(self, text: bytes, begin: int) -> Iterator[tuple[int, int]]:
        """Yields the id and the end of each key that `text` has at `begin`, shortest first."""
        node = self.root
        for end in range(begin + 1, len(text) + 1):
            if (child := node.children.get(text[end - 1])) is None:
                return
            node = child
            if node.id is not None:
                yield node.id, end

    def match(
        self, text: bytes, drops: Callable[[int, int], bool] | None = None
    ) -> Iterator[Match]:
        """Yields the greedy matches, which together span the whole text.

        For MaxMatch-Dropout, a key is skipped wherever `drops(begin, end)` is true.
        """
        begin = 0
        while begin < len(text):
            longest = Match(None, begin, begin + 1)
            for id_, end in self.prefixes(text, begin):
                if not (drops and drops(begin, end)):
                    longest = Match(id_, begin, end)
            yield longest
            begin = longest.end
