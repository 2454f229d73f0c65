"""Runs the first pass, which tokenizes a unit into a temporary token file for each split."""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from ...corpus.corpus import read
from ...corpus.reading import Batch, PackedTexts, Reading
from ...support.files import atomic_file
from ...support.progress import ProgressCallback
from ..formats import LENGTH, MAX_DOCUMENT_TOKENS, SPLITS
from .job import HASHED_CHARACTERS, Job, Unit, as_str

# A longer text is tokenized as a stream, so that its ids are never in memory all at once.
_LONG_CHARACTERS = 2**22
_MALLOC_THRESHOLD_BYTES = 2**24


class TokenFile(NamedTuple):
    """Summarizes a token file, which is stored as a file of ids and a file of document lengths.

    Journals store these fields in this order, and a manifest's content checksum depends on the
    order too.
    """

    documents: int
    tokens: int
    ids_crc: int
    lengths_crc: int


@dataclass
class UnitResult:
    """Holds a unit's token file for each split that got a document, and its counts by cause."""

    token_files: dict[str, TokenFile] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    changed: Counter[str] = field(default_factory=Counter)


def tokenize_unit(
    job: Job, unit: Unit, write: bool = True, report: ProgressCallback | None = None
) -> UnitResult:
    """Tokenize one unit of the input into token files, which `assembly` cuts into shards.

    Without `write` it only counts and checksums, to check that earlier work matches the input.
    `report` is told how many of the unit's bytes have been read.
    """
    _keep_freed_memory()
    result = UnitResult()
    with contextlib.ExitStack() as stack:
        writers = {
            split: _TokenFileWriter(job, unit, split, stack if write else None) for split in SPLITS
        }
        done = 0
        for file, start, stop in unit.ranges:
            reading = Reading(file, start, stop, job.reading, result.skipped, result.changed)
            reading.takes_utf8, reading.has_spare_core = True, job.encoder.threads > 1
            reading.footer_cache = job.footer_cache
            for batch in (batches := _read_with_progress(reading, done, report)):
                empty = _tokenize_batch(job, writers, reading, batch, batches)
                result.skipped += Counter({"empty documents": empty})
            file.refuse_if_changed()
            done += stop - start
    result.token_files = {
        split: each.token_file for split, each in writers.items() if each.token_file.documents
    }
    return result


@functools.cache
def _keep_freed_memory() -> None:
    """Stops glibc from returning each batch's pages to the system, and faulting them in again.

    glibc keeps free memory of up to twice the size of the largest block that has been freed. So
    this allocates and frees a large block, whose pages are never touched. It runs once in each
    process, because a second block would come from the heap, and would have to be zeroed.
    """
    bytes(_MALLOC_THRESHOLD_BYTES)


def is_intact(job: Job, unit: int, split: str, token_file: TokenFile) -> bool:
    """Returns whether both parts of a token file exist and match their CRCs.

    Token files are not flushed to disk, so a power cut may have damaged them.
    """
    found = []
    for path in filter(Path.exists, job.token_paths(unit, split)):
        crc = 0
        with path.open("rb") as file:
            while block := file.read(2**20):
                crc = crc32(block, crc)
        found.append(crc)
    return found == [token_file.ids_crc, token_file.lengths_crc]


class _TokenFileWriter:
    """Appends to one split's token file, and keeps its counts and CRCs in `token_file`.

    The files are created at the first ids, and get their final names when `stack` closes. If
    `stack` is None, nothing is written.
    """

    def __init__(self, job: Job, unit: Unit, split: str, stack: contextlib.ExitStack | None):
        self._stack = stack
        self._paths = job.token_paths(unit.number, split)
        self._files: list[BinaryIO] = []
        self.token_file = TokenFile(0, 0, 0, 0)

    def write(self, ids: bytes, lengths: NDArray[np.int64] | list[int]) -> None:
        packed = np.asarray(lengths, LENGTH).tobytes()
        if self._stack and ids and not self._files:
            opened = (atomic_file(path, durable=False) for path in self._paths)
            self._files = list(map(self._stack.enter_context, opened))
        for file, data in zip(self._files, (ids, packed), strict=False):
            file.write(data)
        self.token_file = TokenFile(
            self.token_file.documents + len(lengths),
            self.token_file.tokens + int(np.sum(lengths)),
            crc32(ids, self.token_file.ids_crc),
            crc32(packed, self.token_file.lengths_crc),
        )


def _read_with_progress(
    reading: Reading, done: int, report: ProgressCallback | None
) -> Iterator[Batch]:
    """Yields the batches of a range, and reports progress. `done` is the unit's earlier bytes."""
    for batch in read(reading):
        yield batch
        if report:
            report(done + max(0, min(reading.position, reading.stop) - reading.start))


def _tokenize_batch(
    job: Job,
    writers: dict[str, _TokenFileWriter],
    reading: Reading,
    batch: Batch,
    rest: Iterator[Batch],
) -> int:
    """Tokenizes and writes one batch, and returns how many of its documents were empty.

    If the batch is the first part of a long document, the other parts are consumed from `rest`.
    """
    tokenize_long = functools.partial(_tokenize_long, job, writers, reading)
    if not batch.ends_document:
        return tokenize_long(document_parts(batch, rest))
    if _has_long_text(batch.texts):
        return sum(tokenize_long(iter([as_str(text)])) for text in batch.texts)
    return _tokenize_whole(job, writers, reading, batch.texts)


def _has_long_text(texts: Sequence[Any]) -> bool:
    if isinstance(texts, PackedTexts):
        return texts.total_bytes() > _LONG_CHARACTERS and texts.longest() > _LONG_CHARACTERS
    return max(map(len, texts), default=0) > _LONG_CHARACTERS


def _tokenize_whole(
    job: Job, writers: dict[str, _TokenFileWriter], reading: Reading, texts: Sequence[Any]
) -> int:
    """Writes whole documents to their splits, and returns how many of them were empty."""
    by_split = {"train": texts}
    if job.output.validation:
        chosen = job.output.is_validation(texts)
        masks = zip(SPLITS, (~chosen, chosen), strict=True)
        by_split = {split: list(itertools.compress(texts, mask.tolist())) for split, mask in masks}
    empty = len(texts)
    for split, split_texts in by_split.items():
        ids, lengths = job.encoder.encode_batch(
            split_texts.parts if isinstance(split_texts, PackedTexts) else tuple(split_texts),
            reading.changed,
        )
        writers[split].write(ids, lengths)
        empty -= len(lengths)
    return empty


def _tokenize_long(
    job: Job, writers: dict[str, _TokenFileWriter], reading: Reading, parts: Iterator[str]
) -> int:
    """Streams one long document to its split. Returns 1 if it was empty, and otherwise 0."""
    start = hashed_prefix(parts)
    writer = writers["validation" if job.output.is_validation([start])[0] else "train"]
    length = 0
    for ids in job.encoder.encode_stream(itertools.chain([start], parts), reading.changed):
        writer.write(ids, [])
        length += len(ids) // job.encoder.dtype.itemsize
        if length > MAX_DOCUMENT_TOKENS:
            raise ValueError(
                f"{reading.file.name} has a document of over {MAX_DOCUMENT_TOKENS:,} tokens, the "
                "limit. Divide it, or for plain text use --split (split= in Python)."
            )
    writer.write(b"", [length] if length else [])
    return 0 if length else 1


def hashed_prefix(parts: Iterator[str]) -> str:
    """Consumes and joins parts of a document until there is enough text to decide its split."""
    start = ""
    while len(start) < HASHED_CHARACTERS and (part := next(parts, None)) is not None:
        start += part
    return start


def document_parts(first: Batch, following: Iterator[Batch]) -> Iterator[str]:
    """Yields the parts of the document that starts in `first`, and stops after its last."""
    for batch in itertools.chain([first], following):
        yield from batch.texts
        if batch.ends_document:
            return
