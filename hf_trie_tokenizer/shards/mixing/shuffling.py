"""Random orders that are computed from a key, with no generator and no stored permutation.

Only integer arithmetic decides them, so they are the same under every version of NumPy. Resumed
runs rely on them: a change to this file changes users' samples.
"""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

_Keys = TypeVar("_Keys", int, NDArray[np.uint64])
_MASK = 2**64 - 1
_ROWS = 64
_KEPT_EPOCHS = 4096  # A sampler jumps between all epochs, so only tiny sources should lose any.


def scrambled(keys: _Keys) -> _Keys:
    """SplitMix64's step. It is a bijection, so different keys never tie."""
    bits: Any = (keys + 0x9E3779B97F4A7C15) & _MASK
    bits = ((bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9) & _MASK
    bits = ((bits ^ (bits >> 27)) * 0x94D049BB133111EB) & _MASK
    result: _Keys = bits ^ (bits >> 31)
    return result


def subkey(key: int, number: int) -> int:
    return scrambled(scrambled(key) + number)


def permuted(index: int, count: int, key: int) -> int:
    """Where a random permutation of `range(count)` sends `index`."""
    bits = (count - 1).bit_length()
    mask, shift = (1 << bits) - 1, bits // 2 + 1
    while True:
        # Each round is a bijection of the next power of two. Walk on until back within the count.
        for part in (key, key >> 16, key >> 32):
            index = (index * (part >> 8 | 1) + part) & mask
            index ^= index >> shift
        if index < count:
            return index


class _Epoch(NamedTuple):
    key: int
    turns: NDArray[np.int64]  # By how many columns each row is rotated.
    columns: NDArray[np.int32]  # In the order in which they are read.
    bounds: NDArray[np.int64]  # The tokens before each of those, and then the total.


class DocumentShuffle:
    """A new order of all documents for each epoch, in which any token can be found at once.

    The documents fill a table of 64 rows, in file order. An epoch rotates each row at random, and
    reads the columns in a random order, each from a shuffle of its rows. So neighbours come from
    all over the corpus, and an epoch stores a position for each column, not for each document.
    """

    def __init__(self, bounds: Iterator[NDArray[np.int64]], documents: int, key: int) -> None:
        """`bounds` gives, in runs, the position at which each document ends."""
        self._width = -(-documents // _ROWS)
        self._row_starts = np.arange(0, documents, self._width)
        self._row_keys = scrambled(np.arange(len(self._row_starts), dtype=np.uint64))
        # Positions keep their low 32 bits. `_carries` has the documents where the rest goes up.
        self._low = np.zeros(len(self._row_starts) * self._width + 1, np.uint32)
        carries: list[int] = []
        filled = 1
        for ends in bounds:
            self._low[filled : filled + len(ends)] = ends
            for high in range(len(carries) + 1, (int(ends[-1]) >> 32) + 1):
                carries.append(filled + int(ends.searchsorted(high << 32)))
            filled += len(ends)
        self._low[filled:] = self._low[filled - 1]  # Empty documents fill the last row.
        self._carries = np.array(carries, np.int64)
        self._epoch = functools.lru_cache(_KEPT_EPOCHS)(
            functools.partial(_draw_epoch, self._low, self._width, key)
        )

    def spans(self, epoch: int, start: int, count: int) -> list[tuple[int, int]]:
        """The position and size of each document's part in `count` tokens of an epoch."""
        key, turns, columns, bounds = self._epoch(epoch)
        place = int(bounds.searchsorted(start, "right")) - 1
        skip = start - bounds.item(place)
        spans: list[tuple[int, int]] = []
        while True:
            documents = self._row_starts + (turns + columns.item(place)) % self._width
            # An odd factor keeps the keys distinct, so every sorting algorithm agrees.
            documents = documents[(self._row_keys * (scrambled(key + place) | 1)).argsort()]
            low = self._low[documents]
            sizes = (self._low[1:][documents] - low).tolist()
            starts = (self._carries.searchsorted(documents, "right") << 32) + low
            for first, size in zip(starts.tolist(), sizes, strict=True):
                if skip >= size:
                    skip -= size
                elif size - skip >= count:
                    return [*spans, (first + skip, count)]
                else:
                    spans.append((first + skip, size - skip))
                    count, skip = count - (size - skip), 0
            place += 1


def _draw_epoch(low: NDArray[np.uint32], width: int, source_key: int, epoch: int) -> _Epoch:
    key = subkey(source_key, epoch)
    turns = [subkey(key, row) % width for row in range((len(low) - 1) // width)]
    tokens = np.zeros(width, np.int64)
    for row, turn in enumerate(turns):
        cells = low[row * width : (row + 1) * width + 1]
        sizes = cells[1:] - cells[:-1]
        tokens[: width - turn] += sizes[turn:]
        tokens[width - turn :] += sizes[:turn]
    columns = scrambled(np.arange(width, dtype=np.uint64) + subkey(key, _ROWS)).argsort()
    bounds = np.concatenate([[0], tokens[columns].cumsum()])
    return _Epoch(key, np.array(turns, np.int64), columns.astype(np.int32), bounds)
