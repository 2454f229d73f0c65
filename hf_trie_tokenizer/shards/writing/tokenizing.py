"""The first step of the work: the ids of a unit go to a spool for each split."""

import contextlib
import itertools
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...corpus.corpus import read
from ...corpus.reading import Batch, Reading
from ..formats import LENGTH, MAX_DOCUMENT_TOKENS
from .job import HASHED_CHARACTERS, SPLITS, Job, Unit
from .scratch import new_file, progress_path, spool_paths

_LONG_CHARACTERS = 2**22


class Spool(NamedTuple):
    documents: int
    tokens: int
    ids_crc: int
    lengths_crc: int


@dataclass
class Receipt:
    """What became of a unit."""

    spools: dict[str, Spool] = field(default_factory=dict)  # Of the splits that got a document.
    skipped: Counter[str] = field(default_factory=Counter)
    changed: Counter[str] = field(default_factory=Counter)


def spool_unit(job: Job, unit: Unit, keep: bool = True) -> Receipt:
    """With `keep=False` no ids are written, and the receipt serves to compare inputs."""
    receipt = Receipt()
    with contextlib.ExitStack() as stack:
        writers = {split: _Writer(job, unit, split, stack if keep else None) for split in SPLITS}
        for reading, batches in _readings(job, unit, receipt):
            name = reading.file.name
            for batch in batches:
                if not batch.ends_document:
                    empty = _spool_long(job, _parts(batch, batches), writers, name)
                elif max(map(len, batch.texts), default=0) > _LONG_CHARACTERS:
                    empty = sum(_spool_long(job, iter([t]), writers, name) for t in batch.texts)
                else:
                    empty = _spool_whole(job, batch.texts, writers)
                receipt.skipped += Counter({"empty documents": empty})
    receipt.spools = {split: each.spool for split, each in writers.items() if each.spool.documents}
    return receipt


def is_intact(scratch: Path, unit: int, split: str, spool: Spool) -> bool:
    """Spools are not flushed to disk, so a power cut may have harmed them."""
    found = []
    for path in filter(Path.exists, spool_paths(scratch, unit, split)):
        crc = 0
        with path.open("rb") as file:
            while block := file.read(2**20):
                crc = zlib.crc32(block, crc)
        found.append(crc)
    return found == [spool.ids_crc, spool.lengths_crc]


class _Writer:
    def __init__(self, job: Job, unit: Unit, split: str, stack: contextlib.ExitStack | None):
        self._scratch, self._stack = job.scratch, stack
        self._paths = spool_paths(job.scratch, unit.number, split)
        self._files: list[BinaryIO] = []
        self.spool = Spool(0, 0, 0, 0)

    def write(self, ids: bytes, lengths: NDArray[np.int64] | list[int]) -> None:
        packed = np.asarray(lengths, LENGTH).tobytes()
        if self._stack and ids and not self._files:
            opened = (new_file(self._scratch, path) for path in self._paths)
            self._files = list(map(self._stack.enter_context, opened))
        for file, data in zip(self._files, (ids, packed), strict=False):
            file.write(data)
        self.spool = Spool(
            self.spool.documents + len(lengths),
            self.spool.tokens + int(np.sum(lengths)),
            zlib.crc32(ids, self.spool.ids_crc),
            zlib.crc32(packed, self.spool.lengths_crc),
        )


def _readings(job: Job, unit: Unit, receipt: Receipt) -> Iterator[tuple[Reading, Iterator[Batch]]]:
    done, last_note = 0, time.monotonic()

    def noting_progress(reading: Reading) -> Iterator[Batch]:
        nonlocal last_note
        for batch in read(reading):
            yield batch
            if time.monotonic() - last_note > 1:
                within = min(max(reading.position, reading.start), reading.stop) - reading.start
                with contextlib.suppress(OSError):
                    progress_path(job.scratch, unit.number).write_text(str(done + within))
                last_note = time.monotonic()

    for file, start, stop in unit.ranges:
        reading = Reading(file, start, stop, job.options, receipt.skipped, receipt.changed)
        yield reading, noting_progress(reading)
        if file.has_changed():
            raise ValueError(f"{file.name} changed during the run. Start again once it is final.")
        done += stop - start


def _spool_whole(job: Job, texts: list[str], writers: dict[str, _Writer]) -> int:
    """Returns how many documents were empty."""
    sides = {"train": texts}
    if job.layout.validation:
        chosen = job.layout.is_validation(texts)
        masks = zip(SPLITS, (~chosen, chosen), strict=True)
        sides = {split: list(itertools.compress(texts, mask.tolist())) for split, mask in masks}
    empty = len(texts)
    for split, side in sides.items():
        ids, lengths = job.encoding.whole(side)
        writers[split].write(ids, lengths)
        empty -= len(lengths)
    return empty


def _spool_long(job: Job, parts: Iterator[str], writers: dict[str, _Writer], name: str) -> int:
    start = ""
    while len(start) < HASHED_CHARACTERS and (part := next(parts, None)) is not None:
        start += part
    writer = writers["validation" if job.layout.is_validation([start])[0] else "train"]
    length = 0
    for ids in job.encoding.streamed(itertools.chain([start], parts)):
        writer.write(ids, [])
        length += len(ids) // job.encoding.dtype.itemsize
        if length > MAX_DOCUMENT_TOKENS:
            raise ValueError(
                f"{name} has a document of over {MAX_DOCUMENT_TOKENS:,} tokens, the limit. "
                "Divide it, or for plain text use --split (split= in Python)."
            )
    writer.write(b"", [length] if length else [])
    return 0 if length else 1


def _parts(first: Batch, following: Iterator[Batch]) -> Iterator[str]:
    for batch in itertools.chain([first], following):
        yield from batch.texts
        if batch.ends_document:
            return
