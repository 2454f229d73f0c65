"""Cuts a corpus into units, and counts the distinct ones.

A *unit* is the text between two positions that no piece can span, such as ` word` or `(name`.
Greedy matching gives a unit the same tokens wherever it stands, so the trainer needs each only
once.

The counter also counts how many documents have each unit. For that count a long document is divided
into *stretches*, each of which counts as a document, so that a language which fills one file still
has many documents. The first stretch has 4 KB, and each later one is as long as all before it
together, up to 32 KB.

A later stretch that mostly repeats the text before it, as those of a log do, is not a new document.
It counts only for a unit that its document has not had yet. Stretches have even numbers, and a unit
that is counted in a repeating stretch records that number plus 1.
"""

import bisect
import itertools
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from ..plan import Recognize
from .encoder import Encoder, Token
from .pair_table import BARRIER, PairTable

# Text with no position to cut at is cut before it exceeds this size, so that it still has units to
# count and to sample.
_MAX_UNIT_BYTES = 1024
_BLOCK = 64  # The kernel looks for cuts in blocks of this many bytes, which places a forced cut.
_SHORTEST_STRETCH, _LONGEST_STRETCH = 4096, 32768
_RECENT_PAIRS = 2**16  # The hash table of recent pairs of adjacent words has this many slots.
_MIXER = 0x9E3779B97F4A7C15


@dataclass
class _Row:
    """The counts of one distinct unit.

    Attributes:
        hash: The hash of the unit's bytes.
        count: How often the unit occurs.
        documents: How many stretches counted as a document for the unit.
        last_stretch: The number of the last such stretch.
        extra_weight: A number that the caller sets through `rewrite`, and the counter only stores.
    """

    hash: int
    count: int = 0
    documents: int = 0
    last_stretch: int = 0
    extra_weight: int = 0


class UnitCounter:
    def __init__(
        self, encoder: Encoder, cuts: PairTable, joined: NDArray[np.uint8], threads: int
    ) -> None:
        """Starts an empty count of texts as they would reach the encoder's trie.

        A unit ends where `cuts` is 1, unless `joined` flags the two bytes that meet there. `joined`
        is empty, or has a flag for each of the 65,536 pairs.
        """
        self._encoder, self._cuts = encoder, cuts
        self._joined = {int(pair).to_bytes(2) for pair in np.flatnonzero(joined)}
        self._rows: dict[bytes, _Row] = {}
        self._document, self._document_bytes = -1, 0
        self._stretch = self._first_stretch = self._novel_stretches = 0
        self._recent_pairs = [0] * _RECENT_PAIRS

    def add(self, texts: Sequence[bytes], documents: NDArray[np.int64]) -> None:
        """Counts texts. Consecutive texts with the same document number are one document."""
        for text, document in zip(texts, documents.tolist(), strict=True):
            if starts := document != self._document:
                self._document, self._document_bytes = document, 0
            parts = self._encoder.prepared(text, Recognize.ALL, starts, True)
            prepared = b"".join(
                part.data + BARRIER for part in parts if not isinstance(part, Token)
            )
            bounds, first = self._bounds(prepared), 0
            while first < len(bounds) - 1:
                wanted = min(max(self._document_bytes, _SHORTEST_STRETCH), _LONGEST_STRETCH)
                last = bisect.bisect_left(bounds, bounds[first] + wanted, hi=len(bounds) - 1)
                self._count(prepared, bounds[first : last + 1])
                first = last

    def size(self) -> int:
        return len(self._rows)

    def text_bytes(self) -> int:
        return sum(map(len, self._rows))

    def documents(self) -> int:
        return self._novel_stretches

    def rows(self) -> NDArray[np.uint64]:
        """Returns, for each unit in no promised order, the fields of its `_Row` and its size."""
        rows = [(*astuple(row), len(unit)) for unit, row in self._rows.items()]
        return np.array(rows, np.uint64).reshape(-1, 6)

    def texts(self) -> NDArray[np.uint8]:
        """Returns the units end to end, in the order of the rows."""
        return np.frombuffer(b"".join(self._rows), np.uint8)

    def rewrite(self, rows: NDArray[np.uint64]) -> None:
        """Takes new numbers for every unit, and forgets each unit whose count is then 0."""
        pairs = zip(self._rows, rows.tolist(), strict=True)
        self._rows = {unit: _Row(*row[:-1]) for unit, row in pairs if row[1]}

    def _bounds(self, text: bytes) -> list[int]:
        """Returns the offset at which each unit of a text starts, and then the text's size."""
        cuts = self._cuts.apply(np.frombuffer(text, np.uint8)).tolist()
        bounds = [0]
        for block in range(0, len(text), _BLOCK):
            ends = [
                at
                for at in range(block + 1, min(block + _BLOCK, len(text)) + 1)
                if at == len(text) or (cuts[at] and text[at - 1 : at + 1] not in self._joined)
            ]
            if not ends and block + 2 * _BLOCK - bounds[-1] > _MAX_UNIT_BYTES:
                starts = (at for at in range(block + 1, block + 4) if text[at] & 0xC0 != 0x80)
                ends = [next(starts, block + 4)]
            bounds += ends
        return bounds

    def _count(self, text: bytes, bounds: list[int]) -> None:
        """Counts one stretch of the text, whose units have these bounds."""
        stretch = [text[begin:end] for begin, end in itertools.pairwise(bounds)]
        is_first = self._document_bytes == 0
        repeats = self._mostly_repeats(_words(text, bounds)) and not is_first
        self._stretch += 2
        if is_first:
            self._first_stretch = self._stretch
        if not repeats:
            self._novel_stretches += 1
        self._document_bytes += sum(map(len, stretch))
        for unit in stretch:
            row = self._rows.get(unit) or self._rows.setdefault(unit, _Row(_hash_of(unit)))
            row.count += 1
            if row.last_stretch < (self._first_stretch if repeats else self._stretch):
                row.documents += 1
                row.last_stretch = self._stretch + 1 if repeats else self._stretch

    def _mostly_repeats(self, words: list[bytes]) -> bool:
        """Tells whether a stretch repeats the recent text of its document, and records its words.

        It does if at least half of its words, by size, have recently followed the same word.
        """
        repeated_bytes, before, salt = 0, 0, _mixed(self._document)
        for word in words:
            current = _hash_of(word)
            pair = _mixed(before ^ salt) ^ current
            before = current
            slot, tag = pair // 2 % _RECENT_PAIRS, pair >> 48
            if self._recent_pairs[slot] == tag:
                repeated_bytes += len(word)
            self._recent_pairs[slot] = tag
        return 2 * repeated_bytes >= sum(map(len, words))


def _words(text: bytes, bounds: list[int]) -> list[bytes]:
    """Returns the units that show whether a stretch repeats.

    It leaves out short units and what varies from line to line of a log: numbers, and the letters
    among the digits of a key.
    """
    return [
        text[begin:end]
        for begin, end in itertools.pairwise(bounds)
        if end - begin >= 4
        and text[end - 1] >= ord("A")
        and not (text[begin - 1 : begin].isdigit() and text[begin] != ord(" "))
        and not text[end : end + 1].isdigit()
    ]


def _mixed(bits: int) -> int:
    bits = bits * _MIXER % 2**64
    return bits ^ bits >> 32


def _hash_of(unit: bytes) -> int:
    """Returns the hash that the kernel computes for a unit. It is never 0."""
    found = len(unit) * _MIXER
    for at in range(0, max(len(unit), 16), 8):
        found = _mixed(found ^ int.from_bytes(unit[at : at + 8], "little"))
    return found | 1
