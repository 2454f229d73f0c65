"""The first pass: the ids of a unit go to a temporary token file for each split."""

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

_LONG_CHARACTERS = 2**22
_KEPT_BLOCK_BYTES = 2**24


class TokenFile(NamedTuple):
    """Journals and manifests store these fields in this order."""

    documents: int
    tokens: int
    ids_crc: int
    lengths_crc: int


@dataclass
class UnitResult:
    """What a unit held: a token file for each split that got a document, and the exceptions."""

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
    # glibc keeps free memory of up to twice the largest block that it has seen freed. Without this
    # block, which is never touched, it would return and fetch again the pages of every batch.
    bytes(_KEPT_BLOCK_BYTES)
    result = UnitResult()
    with contextlib.ExitStack() as stack:
        writers = {split: _Writer(job, unit, split, stack if write else None) for split in SPLITS}
        done = 0
        for file, start, stop in unit.ranges:
            reading = Reading(file, start, stop, job.reading, result.skipped, result.changed)
            reading.takes_utf8, reading.has_spare_core = True, job.encoder.threads > 1
            for batch in (batches := _reported(reading, done, report)):
                empty = _tokenize_batch(job, writers, reading, batch, batches)
                result.skipped += Counter({"empty documents": empty})
            if file.has_changed():
                raise ValueError(
                    f"{file.name} changed during the run. Start again once it is final."
                )
            done += stop - start
    result.token_files = {
        split: each.token_file for split, each in writers.items() if each.token_file.documents
    }
    return result


def is_intact(job: Job, unit: int, split: str, token_file: TokenFile) -> bool:
    """Token files are not flushed to disk, so a power cut may have harmed them."""
    found = []
    for path in filter(Path.exists, job.token_paths(unit, split)):
        crc = 0
        with path.open("rb") as file:
            while block := file.read(2**20):
                crc = crc32(block, crc)
        found.append(crc)
    return found == [token_file.ids_crc, token_file.lengths_crc]


class _Writer:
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


def _reported(reading: Reading, done: int, report: ProgressCallback | None) -> Iterator[Batch]:
    for batch in read(reading):
        yield batch
        if report:
            report(done + max(0, min(reading.position, reading.stop) - reading.start))


def _tokenize_batch(
    job: Job, writers: dict[str, _Writer], reading: Reading, batch: Batch, rest: Iterator[Batch]
) -> int:
    """Returns how many documents were empty. A document in parts goes on in the `rest`."""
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
    job: Job, writers: dict[str, _Writer], reading: Reading, texts: Sequence[Any]
) -> int:
    """Returns how many documents were empty."""
    sides = {"train": texts}
    if job.output.validation:
        chosen = job.output.is_validation(texts)
        masks = zip(SPLITS, (~chosen, chosen), strict=True)
        sides = {split: list(itertools.compress(texts, mask.tolist())) for split, mask in masks}
    empty = len(texts)
    for split, side in sides.items():
        ids, lengths = job.encoder.whole(
            side.parts if isinstance(side, PackedTexts) else tuple(side), reading.changed
        )
        writers[split].write(ids, lengths)
        empty -= len(lengths)
    return empty


def _tokenize_long(
    job: Job, writers: dict[str, _Writer], reading: Reading, parts: Iterator[str]
) -> int:
    start = hashed_start(parts)
    writer = writers["validation" if job.output.is_validation([start])[0] else "train"]
    length = 0
    for ids in job.encoder.streamed(itertools.chain([start], parts), reading.changed):
        writer.write(ids, [])
        length += len(ids) // job.encoder.dtype.itemsize
        if length > MAX_DOCUMENT_TOKENS:
            raise ValueError(
                f"{reading.file.name} has a document of over {MAX_DOCUMENT_TOKENS:,} tokens, the "
                "limit. Divide it, or for plain text use --split (split= in Python)."
            )
    writer.write(b"", [length] if length else [])
    return 0 if length else 1


def hashed_start(parts: Iterator[str]) -> str:
    """Takes as many parts of a document as decide its split."""
    start = ""
    while len(start) < HASHED_CHARACTERS and (part := next(parts, None)) is not None:
        start += part
    return start


def document_parts(first: Batch, following: Iterator[Batch]) -> Iterator[str]:
    for batch in itertools.chain([first], following):
        yield from batch.texts
        if batch.ends_document:
            return
