"""The second step of the work: the spools, in order, are cut into shards."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..formats import FORMATS, LENGTH, Content
from .job import Job
from .scratch import new_file, spool_paths
from .tokenizing import Spool


class Stretch(NamedTuple):
    """Documents that follow each other in one spool."""

    unit: int
    first_document: int
    documents: int
    first_token: int
    tokens: int


class Draft(NamedTuple):
    """A shard that is yet to be written."""

    split: str
    number: int
    stretches: list[Stretch]


class Cutter:
    """Fills each shard of a split with as many whole documents as fit, and at least one."""

    def __init__(self, job: Job, split: str, finished: list[dict[str, Any]]) -> None:
        self._job, self._split, self._number = job, split, len(finished)
        self._finished_documents = sum(shard["documents"] for shard in finished)
        self._finished_tokens = sum(shard["tokens"] for shard in finished)
        self._held: list[Stretch] = []
        self._room = job.layout.shard_size

    def feed(self, unit: int, spool: Spool) -> Iterator[Draft]:
        document = min(self._finished_documents, spool.documents)
        token = min(self._finished_tokens, spool.tokens)
        self._finished_documents -= document
        self._finished_tokens -= token
        while document < spool.documents:
            documents, tokens = spool.documents - document, spool.tokens - token
            is_full = False
            if tokens > self._room:
                documents, tokens, is_full = self._what_fits(unit, document)
            if documents:
                self._held.append(Stretch(unit, document, documents, token, tokens))
                document, token = document + documents, token + tokens
                self._room -= tokens
            if is_full:
                yield from self.finish()

    def finish(self) -> Iterator[Draft]:
        if self._held:
            draft = Draft(self._split, self._number, self._held)
            self._held, self._room = [], self._job.layout.shard_size
            self._number += 1
            yield draft

    def _what_fits(self, unit: int, document: int) -> tuple[int, int, bool]:
        """Among the next few thousand documents: how many, their tokens, and if no more do."""
        _, path = spool_paths(self._job.scratch, unit, self._split)
        lengths = np.fromfile(path, LENGTH, 2**14, offset=document * LENGTH.itemsize)
        if not len(lengths):
            raise _harmed(path)
        ends = lengths.cumsum(dtype=np.int64)
        count = max(int(np.searchsorted(ends, self._room, "right")), 0 if self._held else 1)
        tokens = int(lengths[:count].sum(dtype=np.int64))
        return count, tokens, count < len(ends) or tokens >= self._room


def write_shard(job: Job, draft: Draft) -> dict[str, Any]:
    """Returns its entry in the manifest."""
    ids, lengths, width = [], [], job.encoding.dtype.itemsize
    for unit, first_document, documents, first_token, tokens in draft.stretches:
        ids_path, lengths_path = spool_paths(job.scratch, unit, draft.split)
        ids.append((ids_path, first_token * width, tokens * width))
        lengths.append(
            (lengths_path, first_document * LENGTH.itemsize, documents * LENGTH.itemsize)
        )
    content = Content(
        job.encoding.tokenizer.fingerprint,
        job.encoding.dtype,
        sum(stretch.documents for stretch in draft.stretches),
        sum(stretch.tokens for stretch in draft.stretches),
        lambda: io.BufferedReader(_Joined(ids)),
        lambda: io.BufferedReader(_Joined(lengths)),
    )
    (job.scratch / draft.split).mkdir(exist_ok=True)
    files = [
        _write(job.scratch, f"{draft.split}/{draft.number:06}{suffix}", make(content))
        for suffix, make in FORMATS[job.layout.format].items()
    ]
    return {"documents": content.documents, "tokens": content.tokens, "files": files}


def _write(scratch: Path, name: str, blocks: Iterable[bytes]) -> dict[str, Any]:
    digest, size = hashlib.sha256(), 0
    with new_file(scratch, scratch / name) as file, ThreadPoolExecutor(1) as hasher:
        for block in blocks:
            hashing = hasher.submit(digest.update, block)
            file.write(block)
            if hasattr(os, "posix_fadvise"):  # The disk starts now, and not at the final flush.
                os.posix_fadvise(file.fileno(), size, len(block), os.POSIX_FADV_DONTNEED)
            size += len(block)
            hashing.result()
        file.flush()
        os.fsync(file.fileno())
    return {"name": name, "bytes": size, "sha256": digest.hexdigest()}


class _Joined(io.RawIOBase):
    """Ranges of files, each a path, an offset and a size, read as one file."""

    def __init__(self, ranges: list[tuple[Path, int, int]]) -> None:
        self._ranges = ranges[::-1]

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._ranges:
            return 0
        path, offset, size = self._ranges.pop()
        with path.open("rb", buffering=0) as file:
            file.seek(offset)
            if not (count := file.readinto(memoryview(buffer)[:size])):
                raise _harmed(path)
        if count < size:
            self._ranges.append((path, offset + count, size - count))
        return count


def _harmed(path: Path) -> OSError:
    return OSError(f"{path} was cut short during the run. To resume, run the same again.")
