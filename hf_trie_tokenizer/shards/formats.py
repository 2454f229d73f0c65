"""The files of a shard, in each format. docs/formats.md gives the layouts."""

import io
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..corpus.parquet import import_pyarrow

SPLITS = ("train", "validation")
LENGTH = np.dtype("<i4")
MAX_DOCUMENT_TOKENS = 2**31 - 1  # Megatron's lengths and Arrow's offsets are int32.
MAX_LLMC_TOKENS = 2**31 - 1  # Its header counts them in an int32.
# pyarrow cannot write a row in parts, and needs many times the row's size to write it whole.
MAX_PARQUET_ROW_TOKENS = 2**24

_MEGATRON_HEADER = struct.Struct("<9sQBQQ")
_MEGATRON_DTYPES = {2: 8, 4: 4}  # From the size of an id to Megatron's code for its type.
_LLMC_HEADER = struct.Struct("<3i1012x")
_LLMC_KINDS = {2: (20240520, 1), 4: (20240801, 7)}  # From the size of an id to magic and version.
_BLOCK_BYTES = 2**20
_BLOCK_DOCUMENTS = 2**16
_ROW_GROUP_TOKENS = 2**22


def id_dtype(bits: int) -> np.dtype[Any]:
    """Megatron has no uint32. No id is high enough for the sign to matter."""
    return np.dtype("<u2" if bits == 16 else "<i4")


@dataclass(frozen=True)
class Content:
    """The documents of one shard. Each opener starts from the first."""

    tokenizer_name: str
    dtype: np.dtype[Any]
    documents: int
    tokens: int
    open_ids: Callable[[], io.BufferedReader]
    open_lengths: Callable[[], io.BufferedReader]

    def lengths(self) -> Iterator[NDArray[np.int32]]:
        with self.open_lengths() as file:
            while block := file.read(_BLOCK_DOCUMENTS * LENGTH.itemsize):
                yield np.frombuffer(block, LENGTH)

    def bounds(self) -> Iterator[NDArray[np.int64]]:
        """For runs of n documents, their n + 1 positions."""
        end = 0
        for lengths in self.lengths():
            bounds = np.concatenate([[end], lengths]).cumsum().astype("<i8")
            yield bounds
            end = int(bounds[-1])


def _bare_ids(content: Content) -> Iterator[bytes]:
    with content.open_ids() as file:
        while block := file.read(_BLOCK_BYTES):
            yield block


def _llmc_ids(content: Content) -> Iterator[bytes]:
    yield _LLMC_HEADER.pack(*_LLMC_KINDS[content.dtype.itemsize], content.tokens)
    yield from _bare_ids(content)


def _document_ends(content: Content) -> Iterator[bytes]:
    return (bounds[1:].tobytes() for bounds in content.bounds())


def _megatron_index(content: Content) -> Iterator[bytes]:
    count, width = content.documents, content.dtype.itemsize
    yield _MEGATRON_HEADER.pack(b"MMIDIDX\0\0", 1, _MEGATRON_DTYPES[width], count, count + 1)
    yield from (lengths.tobytes() for lengths in content.lengths())
    yield from ((bounds[:-1] * width).astype("<i8").tobytes() for bounds in content.bounds())
    # Each document is one sequence.
    for start in range(0, count + 1, _BLOCK_DOCUMENTS):
        yield np.arange(start, min(start + _BLOCK_DOCUMENTS, count + 1), dtype="<i8").tobytes()


def datatrove_metadata(tokenizer_name: str, width: int, tokens: int) -> bytes:
    return f"{tokenizer_name}|{width}\n{tokens}\n{tokens:,} tokens".encode()


def _metadata(content: Content) -> Iterator[bytes]:
    yield datatrove_metadata(content.tokenizer_name, content.dtype.itemsize, content.tokens)


def _parquet(content: Content) -> Iterator[bytes]:
    longest = max((int(lengths.max()) for lengths in content.lengths()), default=0)
    if longest > MAX_PARQUET_ROW_TOKENS:
        raise ValueError(
            f"a document has {longest:,} tokens, and the parquet format takes at most "
            f"{MAX_PARQUET_ROW_TOKENS:,}. Choose another format, or divide the document: for "
            "plain text, use --split (split= in Python)."
        )
    arrow, sink = import_pyarrow(), _Drain()
    schema = arrow.schema({"input_ids": arrow.list_(arrow.from_numpy_dtype(content.dtype))})
    with content.open_ids() as file, arrow.parquet.ParquetWriter(sink, schema) as writer:
        for bounds in content.bounds():
            while len(bounds) > 1:
                rows = max(1, np.searchsorted(bounds, bounds[0] + _ROW_GROUP_TOKENS, "right") - 1)
                offsets = (bounds[: rows + 1] - bounds[0]).astype(np.int32)
                data = file.read(int(offsets[-1]) * content.dtype.itemsize)
                column = arrow.ListArray.from_arrays(offsets, np.frombuffer(data, content.dtype))
                writer.write_table(arrow.table([column], schema=schema))
                yield sink.take()
                bounds = bounds[rows:]
    yield sink.take()


class _Drain(io.BytesIO):
    """pyarrow counts the position itself, so what it has written can be taken away."""

    def take(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data


# For each suffix, what makes the file's bytes. The ids come first, and their index second.
FORMATS: dict[str, dict[str, Callable[[Content], Iterator[bytes]]]] = {
    "megatron": {".bin": _bare_ids, ".idx": _megatron_index},
    "datatrove": {".ds": _bare_ids, ".ds.index": _document_ends, ".ds.metadata": _metadata},
    "nanogpt": {".bin": _bare_ids, ".ends": _document_ends},
    "llmc": {".bin": _llmc_ids, ".ends": _document_ends},
    "parquet": {".parquet": _parquet},
}


def ids_offset(format: str) -> int:
    return _LLMC_HEADER.size if format == "llmc" else 0


def index_bytes(format: str, documents: int) -> int:
    if format != "megatron":
        return 8 * documents
    return _MEGATRON_HEADER.size + (LENGTH.itemsize + 8) * documents + 8 * (documents + 1)


def index_layout(format: str, documents: int, width: int) -> tuple[int, int, int]:
    """Of the int64 places where two documents meet: their offset, count, and units to a token."""
    if format != "megatron":
        return 0, documents - 1, 1
    return _MEGATRON_HEADER.size + LENGTH.itemsize * documents + 8, documents - 1, width
