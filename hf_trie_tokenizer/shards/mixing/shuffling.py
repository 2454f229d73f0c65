"""Computes random orders from a key, with no random generator and no stored permutation.

Only integer arithmetic decides the orders, so they are the same under every version of NumPy.
Resumed training runs rely on them: a change to this arithmetic changes users' samples.
"""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

_Keys = TypeVar("_Keys", int, NDArray[np.uint64])
_MASK = 2**64 - 1
_ROWS = 64
# A random sampler jumps between all epochs, so the cache should hold them all. Only a tiny source
# is repeated more often than this, and its epochs are cheap to compute again.
_CACHED_EPOCHS = 4096


def scrambled(keys: _Keys) -> _Keys:
    """Hashes 64-bit integers with one step of SplitMix64.

    The function is a bijection, so different keys never give the same hash.
    """
    bits: Any = (keys + 0x9E3779B97F4A7C15) & _MASK
    bits = ((bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9) & _MASK
    bits = ((bits ^ (bits >> 27)) * 0x94D049BB133111EB) & _MASK
    result: _Keys = bits ^ (bits >> 31)
    return result


def subkey(key: int, number: int) -> int:
    """Derives an independent 64-bit key from `key` for each `number`."""
    return scrambled(scrambled(key) + number)


def permuted(index: int, count: int, key: int) -> int:
    """Returns the image of `index` under a permutation of `range(count)` that `key` selects.

    `blending.py` orders the samples of an epoch with it. The permutation is not drawn uniformly,
    and for a tiny `count` some orders never occur.
    """
    bits = (count - 1).bit_length()
    mask, shift = (1 << bits) - 1, bits // 2 + 1
    while True:
        # Each round is a bijection of the integers below the next power of two. Repeating the
        # rounds until the result is below `count` (cycle walking) gives a bijection of
        # `range(count)`.
        for part in (key, key >> 16, key >> 32):
            index = (index * (part >> 8 | 1) + part) & mask
            index ^= index >> shift
        if index < count:
            return index


class _Epoch(NamedTuple):
    """Holds one epoch's order of the table that `DocumentShuffle` describes."""

    key: int
    rotations: NDArray[np.int64]  # Each row is rotated by this many columns.
    columns: NDArray[np.int32]  # These are the column numbers, in reading order.
    # This is the token offset of each column in that order, and then the total.
    bounds: NDArray[np.int64]


class DocumentShuffle:
    """Gives each epoch a new order of all documents, with random access to any token offset.

    The documents fill a table of up to 64 rows, in file order. An epoch rotates each row by a
    random amount, and reads the columns in a random order. Within a column it shuffles the rows. So
    neighbouring documents come from all over the corpus, and an epoch stores one offset for each
    column instead of one for each document.
    """

    def __init__(self, bounds: Iterator[NDArray[np.int64]], documents: int, key: int) -> None:
        """Builds the table from `bounds`, which yields blocks of the documents' end offsets."""
        self._width = -(-documents // _ROWS)
        self._row_starts = np.arange(0, documents, self._width)
        self._row_keys = scrambled(np.arange(len(self._row_starts), dtype=np.uint64))
        # To save memory, `_low_bits` holds only the low 32 bits of each document's start offset.
        # `_carries` lists the documents at which the high bits go up by one.
        self._low_bits = np.zeros(len(self._row_starts) * self._width + 1, np.uint32)
        carries: list[int] = []
        filled = 1
        for ends in bounds:
            self._low_bits[filled : filled + len(ends)] = ends
            for high in range(len(carries) + 1, (int(ends[-1]) >> 32) + 1):
                carries.append(filled + int(ends.searchsorted(high << 32)))
            filled += len(ends)
        self._low_bits[filled:] = self._low_bits[filled - 1]  # Empty documents fill the last row.
        self._carries = np.array(carries, np.int64)
        self._epoch = functools.lru_cache(_CACHED_EPOCHS)(
            functools.partial(_draw_epoch, self._low_bits, self._width, key)
        )

    def spans(self, epoch: int, start: int, count: int) -> list[tuple[int, int]]:
        """Returns the parts of documents that make up `count` tokens of an epoch, from `start` on.

        Each part is a token offset in file order, and a size. The tokens must lie within the epoch.
        """
        key, rotations, columns, bounds = self._epoch(epoch)
        place = int(bounds.searchsorted(start, "right")) - 1
        skip = start - bounds.item(place)
        spans: list[tuple[int, int]] = []
        while True:
            documents = self._row_starts + (rotations + columns.item(place)) % self._width
            # An odd factor keeps the keys distinct, so every sorting algorithm agrees.
            documents = documents[(self._row_keys * (scrambled(key + place) | 1)).argsort()]
            low_bits = self._low_bits[documents]
            sizes = (self._low_bits[1:][documents] - low_bits).tolist()
            starts = (self._carries.searchsorted(documents, "right") << 32) + low_bits
            for first, size in zip(starts.tolist(), sizes, strict=True):
                if skip >= size:
                    skip -= size
                elif size - skip >= count:
                    return [*spans, (first + skip, count)]
                else:
                    spans.append((first + skip, size - skip))
                    count, skip = count - (size - skip), 0
            place += 1


def _draw_epoch(low_bits: NDArray[np.uint32], width: int, source_key: int, epoch: int) -> _Epoch:
    """Computes an epoch's rotations, its order of columns, and the token offset of each column."""
    key = subkey(source_key, epoch)
    rotations = [subkey(key, row) % width for row in range((len(low_bits) - 1) // width)]
    tokens = np.zeros(width, np.int64)
    for row, rotation in enumerate(rotations):
        cells = low_bits[row * width : (row + 1) * width + 1]
        # The subtraction wraps around at 32 bits, so a size is right across a carry too. No size
        # needs more bits, since no document is longer than `MAX_DOCUMENT_TOKENS`.
        sizes = cells[1:] - cells[:-1]
        tokens[: width - rotation] += sizes[rotation:]
        tokens[width - rotation :] += sizes[:rotation]
    columns = scrambled(np.arange(width, dtype=np.uint64) + subkey(key, _ROWS)).argsort()
    bounds = np.concatenate([[0], tokens[columns].cumsum()])
    return _Epoch(key, np.array(rotations, np.int64), columns.astype(np.int32), bounds)
