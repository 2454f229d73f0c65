"""Holds the ids of many texts in one array, and reads a batch of texts from Arrow arrays."""

import operator
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .backend import Packed, default_backend


@dataclass(frozen=True, eq=False)
class TokenBatch:
    """The ids of many texts, from `tokenize_batch`. Indexing or iterating gives a view of each row.

    Args:
        ids: The ids of all rows, end to end.
        bounds: The index at which each row starts, and then the total number of ids. Row `i` is
            `ids[bounds[i]:bounds[i + 1]]`.
        offsets: Each token's start and end in its text, or None if they were not asked for.

    Example:
        >>> batch = build(["play", "ing"]).tokenize_batch(["playing", "ing"])
        >>> len(batch), batch[0]
        (2, array([0, 1], dtype=int32))
    """

    ids: NDArray[np.int32]
    bounds: NDArray[np.int64]
    offsets: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, row: int) -> NDArray[np.int32]:
        if isinstance(row, slice):
            raise TypeError("a batch gives one row at a time; slice list(batch), or its ids")
        if not -len(self) <= operator.index(row) < len(self):
            raise IndexError(f"row {row} is outside a batch of {len(self)}")
        row %= len(self)
        return self.ids[self.bounds[row] : self.bounds[row + 1]]

    def __iter__(self) -> Iterator[NDArray[np.int32]]:
        return map(self.__getitem__, range(len(self)))

    def tolist(self) -> list[list[int]]:
        """Give each row as a list.

        Example:
            >>> build(["play", "ing"]).tokenize_batch(["playing", ""]).tolist()
            [[0, 1], []]
        """
        return default_backend().to_lists(self.ids, self.bounds)

    def to_arrow(self) -> Any:
        """Give the rows as a `pyarrow.LargeListArray`, which shares the memory of the ids.

        Example:
            >>> build(["play", "ing"]).tokenize_batch(["playing", ""]).to_arrow().to_pylist()
            [[0, 1], []]
        """
        try:
            import pyarrow as pa
        except ImportError:
            raise ValueError("to_arrow needs pyarrow: pip install pyarrow") from None
        return pa.LargeListArray.from_arrays(self.bounds, self.ids)


def is_arrow(texts: object) -> bool:
    """Tells whether a batch is a `pyarrow` array, without importing that library."""
    pa = sys.modules.get("pyarrow")  # No Arrow array can exist unless the library is imported.
    return pa is not None and isinstance(texts, pa.Array | pa.ChunkedArray)


def packed_texts(column: Any) -> tuple[Packed, ...]:
    """Returns each chunk of an Arrow array of strings as its bytes and the bounds of its texts.

    The bytes are views of Arrow's own buffers wherever the type allows. A null, or an array of
    another type, is a `TypeError`.
    """
    import pyarrow as pa

    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not str(kind).removeprefix("large_").startswith(("string", "binary", "null")):
        raise TypeError(f"texts must be strings or bytes, not an Arrow array of {column.type}")
    packed, done = [], 0
    for given in filter(len, getattr(column, "chunks", [column])):
        chunk = as_binary(given)
        if chunk.null_count:
            raise TypeError(
                f"text {done + chunk.is_null().index(True).as_py()} must be str or bytes, not null"
            )
        done += len(chunk)
        _, bounds, data = chunk.buffers()
        dtype = np.dtype(np.int32 if chunk.type == pa.binary() else np.int64)
        bounds = np.frombuffer(bounds, dtype, len(chunk) + 1, dtype.itemsize * chunk.offset)
        packed.append((np.frombuffer(data or b"", np.uint8), bounds.astype(np.int64, copy=False)))
    return tuple(packed)


def as_binary(strings: Any) -> Any:
    """Returns an Arrow array of strings or bytes with the type `binary` or `large_binary`.

    The given array may be dictionary-encoded.
    """
    import pyarrow as pa

    if pa.types.is_dictionary(strings.type):
        return _expanded(strings)
    # Arrays with 32-bit offsets are read as they are, because some versions of pyarrow take as long
    # to cast a slice as to cast all that precedes it.
    if strings.type in (pa.string(), pa.binary()):
        return strings.view(pa.binary())
    return strings.cast(pa.large_binary())


def _expanded(coded: Any) -> Any:
    """Decodes a dictionary array to plain rows, in time that does not depend on unused values."""
    import pyarrow as pa

    used, values = coded.indices.dictionary_encode(), coded.dictionary
    if values.type in (pa.string_view(), pa.binary_view()):  # pyarrow has no `take` for these.
        values = pa.array(
            [values[at].as_py() for at in used.dictionary.to_pylist()], pa.large_binary()
        )
    else:
        values = values.take(used.dictionary)
    # With their repeats, the rows may hold more bytes than 32-bit offsets can count.
    return values.cast(pa.large_binary()).take(used.indices)
