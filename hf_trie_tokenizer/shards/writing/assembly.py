"""The second pass: the token files, in order, are cut into shards."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...support.files import atomic_file
from ..formats import FORMATS, LENGTH, Content
from .job import Job
from .tokenizer_name import name_in_metadata
from .tokenizing import TokenFile

_BYTES_IN_FLIGHT = 64 * 2**20  # What was written longer ago has reached the disk as a rule.


class DocumentRange(NamedTuple):
    """Documents that follow each other in one token file."""

    unit: int
    first_document: int
    documents: int
    first_token: int
    tokens: int


class ShardPlan(NamedTuple):
    """A shard that is yet to be written."""

    split: str
    number: int
    ranges: list[DocumentRange]


class ShardPlanner:
    """Fills each shard of a split with as many whole documents as fit, and at least one."""

    def __init__(self, job: Job, split: str, finished: list[dict[str, Any]]) -> None:
        self._job, self._split, self._number = job, split, len(finished)
        self._finished_documents = sum(shard["documents"] for shard in finished)
        self._finished_tokens = sum(shard["tokens"] for shard in finished)
        self._held: list[DocumentRange] = []
        self._room = job.output.shard_size

    def feed(self, unit: int, token_file: TokenFile) -> Iterator[ShardPlan]:
        document = min(self._finished_documents, token_file.documents)
        token = min(self._finished_tokens, token_file.tokens)
        self._finished_documents -= document
        self._finished_tokens -= token
        while document < token_file.documents:
            documents, tokens = token_file.documents - document, token_file.tokens - token
            is_full = False
            if tokens > self._room:
                documents, tokens, is_full = self._what_fits(unit, document)
            if documents:
                self._held.append(DocumentRange(unit, document, documents, token, tokens))
                document, token = document + documents, token + tokens
                self._room -= tokens
            if is_full:
                yield from self.finish()

    def finish(self) -> Iterator[ShardPlan]:
        if self._held:
            plan = ShardPlan(self._split, self._number, self._held)
            self._held, self._room = [], self._job.output.shard_size
            self._number += 1
            yield plan

    def _what_fits(self, unit: int, document: int) -> tuple[int, int, bool]:
        """Among the next few thousand documents: how many, their tokens, and if no more do."""
        _, path = self._job.token_paths(unit, self._split)
        lengths = np.fromfile(path, LENGTH, 2**14, offset=document * LENGTH.itemsize)
        if not len(lengths):
            raise _harmed(path)
        ends = lengths.cumsum(dtype=np.int64)
        count = max(int(np.searchsorted(ends, self._room, "right")), 0 if self._held else 1)
        tokens = int(lengths[:count].sum(dtype=np.int64))
        return count, tokens, count < len(ends) or tokens >= self._room


def write_shard(job: Job, plan: ShardPlan) -> dict[str, Any]:
    """Returns its entry in the manifest."""
    ids, lengths, width = [], [], job.encoder.dtype.itemsize
    for unit, first_document, documents, first_token, tokens in plan.ranges:
        ids_path, lengths_path = job.token_paths(unit, plan.split)
        ids.append((ids_path, first_token * width, tokens * width))
        lengths.append(
            (lengths_path, first_document * LENGTH.itemsize, documents * LENGTH.itemsize)
        )
    content = Content(
        name_in_metadata(job.encoder.tokenizer, job.output.tokenizer_name),
        job.encoder.dtype,
        sum(held.documents for held in plan.ranges),
        sum(held.tokens for held in plan.ranges),
        lambda: io.BufferedReader(_Joined(ids)),
        lambda: io.BufferedReader(_Joined(lengths)),
    )
    (job.scratch / plan.split).mkdir(exist_ok=True)
    files = [
        _write(job.scratch, f"{plan.split}/{plan.number:06}{suffix}", make(content))
        for suffix, make in FORMATS[job.output.format].items()
    ]
    return {"documents": content.documents, "tokens": content.tokens, "files": files}


def _write(scratch: Path, name: str, blocks: Iterable[bytes]) -> dict[str, Any]:
    digest, size = hashlib.sha256(), 0
    # Staged outside the split's folder, so that a worker that was given up for lost does no harm.
    with atomic_file(scratch / name, staging=scratch) as file, ThreadPoolExecutor(1) as hasher:
        for block in blocks:
            hashing = hasher.submit(digest.update, block)
            file.write(block)
            # This makes the disk start now, and not at the final flush. It also frees the pages
            # that have reached the disk, so that the next blocks need no fresh ones.
            if hasattr(os, "posix_fadvise"):
                os.posix_fadvise(
                    file.fileno(), max(0, size - _BYTES_IN_FLIGHT), 0, os.POSIX_FADV_DONTNEED
                )
            size += len(block)
            hashing.result()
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
