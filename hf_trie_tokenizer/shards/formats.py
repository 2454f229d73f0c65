"""Produces the bytes of a shard's files in each format. docs/formats.md gives the layouts."""

import io
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..corpus.parquet import import_pyarrow

SPLITS = ("train", "validation")
# A document's length in tokens has this type, in token files and in Megatron's index.
LENGTH = np.dtype("<i4")
MAX_DOCUMENT_TOKENS = 2**31 - 1  # Megatron's lengths and Arrow's offsets are int32.
MAX_LLMC_TOKENS = 2**31 - 1  # The llm.c header counts a shard's tokens in an int32.
# pyarrow cannot write a row in parts, and needs many times the row's size to write it whole.
MAX_PARQUET_ROW_TOKENS = 2**24

_MEGATRON_HEADER = struct.Struct("<9sQBQQ")
# This maps the size of an id in bytes to Megatron's code for its type.
_MEGATRON_DTYPES = {2: 8, 4: 4}
_LLMC_HEADER = struct.Struct("<3i1012x")
# This maps the size of an id in bytes to the magic number and the version in the header.
_LLMC_KINDS = {2: (20240520, 1), 4: (20240801, 7)}
_BLOCK_BYTES = 2**20
_BLOCK_DOCUMENTS = 2**16
_ROW_GROUP_TOKENS = 2**22


def id_dtype(bits: int) -> np.dtype[Any]:
    """Returns the little-endian type in which ids of 16 or 32 bits are stored.

    The wider type is signed, because Megatron has no uint32. No id is high enough for the sign to
    matter.
    """
    return np.dtype("<u2" if bits == 16 else "<i4")


@dataclass(frozen=True)
class Content:
    """Describes the documents of one shard, independently of the format.

    `open_ids` opens a stream of all the ids, and `open_lengths` opens a stream of the documents'
    lengths. Each call starts again at the first document, so a format can make several passes.
    """

    tokenizer_name: str
    dtype: np.dtype[Any]
    documents: int
    tokens: int
    open_ids: Callable[[], io.BufferedReader]
    open_lengths: Callable[[], io.BufferedReader]

    def lengths(self) -> Iterator[NDArray[np.int32]]:
        """Yields the documents' lengths in tokens, a block at a time."""
        with self.open_lengths() as file:
            while block := file.read(_BLOCK_DOCUMENTS * LENGTH.itemsize):
                yield np.frombuffer(block, LENGTH)

    def bounds(self) -> Iterator[NDArray[np.int64]]:
        """Yields, for each block of n documents, the n + 1 token offsets that bound them."""
        end = 0
        for lengths in self.lengths():
            bounds = np.concatenate([[end], lengths]).cumsum().astype("<i8")
            yield bounds
            end = int(bounds[-1])


def _raw_ids(content: Content) -> Iterator[bytes]:
    with content.open_ids() as file:
        while block := file.read(_BLOCK_BYTES):
            yield block


def _llmc_ids(content: Content) -> Iterator[bytes]:
    yield _LLMC_HEADER.pack(*_LLMC_KINDS[content.dtype.itemsize], content.tokens)
    yield from _raw_ids(content)


def _document_ends(content: Content) -> Iterator[bytes]:
    """Yields the token offset at which each document ends, as int64."""
    return (bounds[1:].tobytes() for bounds in content.bounds())


def _megatron_index(content: Content) -> Iterator[bytes]:
    """Yields Megatron's `.idx` file: a header, lengths, byte offsets and document bounds."""
    count, width = content.documents, content.dtype.itemsize
    yield _MEGATRON_HEADER.pack(b"MMIDIDX\0\0", 1, _MEGATRON_DTYPES[width], count, count + 1)
    yield from (lengths.tobytes() for lengths in content.lengths())
    yield from ((bounds[:-1] * width).astype("<i8").tobytes() for bounds in content.bounds())
    # Each document is one sequence, so the document bounds are simply 0 to `count`.
    for start in range(0, count + 1, _BLOCK_DOCUMENTS):
        yield np.arange(start, min(start + _BLOCK_DOCUMENTS, count + 1), dtype="<i8").tobytes()


def datatrove_metadata(tokenizer_name: str, width: int, tokens: int) -> bytes:
    """Returns the content of a `.ds.metadata` file. `width` is the size of an id in bytes."""
    return f"{tokenizer_name}|{width}\n{tokens}\n{tokens:,} tokens".encode()


def _metadata(content: Content) -> Iterator[bytes]:
    yield datatrove_metadata(content.tokenizer_name, content.dtype.itemsize, content.tokens)


def _parquet(content: Content) -> Iterator[bytes]:
    """Yields a Parquet file with one row for each document, a row group at a time."""
    longest = max((int(lengths.max()) for lengths in content.lengths()), default=0)
    if longest > MAX_PARQUET_ROW_TOKENS:
        raise ValueError(
            f"a document has {longest:,} tokens, and the parquet format takes at most "
            f"{MAX_PARQUET_ROW_TOKENS:,}. Choose another format, or divide the document: for "
            "plain text, use --split (split= in Python)."
        )
    arrow, sink = import_pyarrow(), _DrainableBuffer()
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


class _DrainableBuffer(io.BytesIO):
    """Buffers pyarrow's output until `take` removes it.

    pyarrow tracks the file offset itself, so emptying the buffer does not corrupt the file.
    """

    def take(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data


# For each format, this maps a file's suffix to the function that yields the file's bytes. Readers
# rely on the order: the file of ids comes first, and its index second.
FORMATS: dict[str, dict[str, Callable[[Content], Iterator[bytes]]]] = {
    "megatron": {".bin": _raw_ids, ".idx": _megatron_index},
    "datatrove": {".ds": _raw_ids, ".ds.index": _document_ends, ".ds.metadata": _metadata},
    "nanogpt": {".bin": _raw_ids, ".ends": _document_ends},
    "llmc": {".bin": _llmc_ids, ".ends": _document_ends},
    "parquet": {".parquet": _parquet},
}


def ids_offset(format: str) -> int:
    """Returns the byte offset of the first id in a shard's file of ids."""
    return _LLMC_HEADER.size if format == "llmc" else 0


def index_bytes(format: str, documents: int) -> int:
    """Returns the size in bytes of the index of a shard with that many documents."""
    if format != "megatron":
        return 8 * documents
    return _MEGATRON_HEADER.size + (LENGTH.itemsize + 8) * documents + 8 * (documents + 1)


def index_layout(format: str, documents: int, width: int) -> tuple[int, int, int]:
    """Locates, in a shard's index, the int64 boundaries between consecutive documents.

    Returns the byte offset of the first boundary, the number of boundaries, and the divisor that
    turns a boundary into a token offset. Megatron stores byte offsets, so its divisor is `width`,
    the size of an id.
    """
    if format != "megatron":
        return 0, documents - 1, 1
    return _MEGATRON_HEADER.size + LENGTH.itemsize * documents + 8, documents - 1, width
