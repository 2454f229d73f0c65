"""Runs the second pass, which cuts the token files, in order, into shards."""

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

# Data that lies this far behind the end of a file has usually reached the disk.
_BYTES_IN_FLIGHT = 64 * 2**20


class DocumentRange(NamedTuple):
    """Locates consecutive documents within the token file of one unit."""

    unit: int
    first_document: int
    documents: int
    first_token: int
    tokens: int


class ShardPlan(NamedTuple):
    """Lists the documents of a shard that is yet to be written."""

    split: str
    number: int
    ranges: list[DocumentRange]


class ShardPlanner:
    """Fills each shard of a split with as many whole documents as fit, and at least one.

    `finished` holds the manifest entries of the shards that an interrupted run wrote. The planner
    skips the documents of those shards.
    """

    def __init__(self, job: Job, split: str, finished: list[dict[str, Any]]) -> None:
        self._job, self._split, self._number = job, split, len(finished)
        self._finished_documents = sum(shard["documents"] for shard in finished)
        self._finished_tokens = sum(shard["tokens"] for shard in finished)
        self._pending: list[DocumentRange] = []
        self._free_tokens = job.output.shard_size

    def feed(self, unit: int, token_file: TokenFile) -> Iterator[ShardPlan]:
        """Adds one unit's token file, and yields the plan of each shard that becomes full.

        The units must be fed in order, from the first.
        """
        document = min(self._finished_documents, token_file.documents)
        token = min(self._finished_tokens, token_file.tokens)
        self._finished_documents -= document
        self._finished_tokens -= token
        while document < token_file.documents:
            documents, tokens = token_file.documents - document, token_file.tokens - token
            is_full = False
            if tokens > self._free_tokens:
                documents, tokens, is_full = self._measure_fit(unit, document)
            if documents:
                self._pending.append(DocumentRange(unit, document, documents, token, tokens))
                document, token = document + documents, token + tokens
                self._free_tokens -= tokens
            if is_full:
                yield from self.finish()

    def finish(self) -> Iterator[ShardPlan]:
        """Yields the plan of the current shard, unless it is empty, and starts the next shard."""
        if self._pending:
            plan = ShardPlan(self._split, self._number, self._pending)
            self._pending, self._free_tokens = [], self._job.output.shard_size
            self._number += 1
            yield plan

    def _measure_fit(self, unit: int, document: int) -> tuple[int, int, bool]:
        """Measures how much of a token file fits in the current shard, from `document` on.

        Returns the number of documents, their tokens, and whether the shard is then full. One call
        looks at no more than 16,384 documents.
        """
        _, path = self._job.token_paths(unit, self._split)
        lengths = np.fromfile(path, LENGTH, 2**14, offset=document * LENGTH.itemsize)
        if not len(lengths):
            raise _truncated_error(path)
        ends = lengths.cumsum(dtype=np.int64)
        count = max(
            int(np.searchsorted(ends, self._free_tokens, "right")), 0 if self._pending else 1
        )
        tokens = int(lengths[:count].sum(dtype=np.int64))
        return count, tokens, count < len(ends) or tokens >= self._free_tokens


def write_shard(job: Job, plan: ShardPlan) -> dict[str, Any]:
    """Writes a planned shard into the scratch folder, and returns its entry for the manifest."""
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
        sum(each.documents for each in plan.ranges),
        sum(each.tokens for each in plan.ranges),
        lambda: io.BufferedReader(_ConcatenatedRanges(ids)),
        lambda: io.BufferedReader(_ConcatenatedRanges(lengths)),
    )
    (job.scratch / plan.split).mkdir(exist_ok=True)
    files = [
        _write_file(job.scratch, f"{plan.split}/{plan.number:06}{suffix}", make(content))
        for suffix, make in FORMATS[job.output.format].items()
    ]
    return {"documents": content.documents, "tokens": content.tokens, "files": files}


def _write_file(scratch: Path, name: str, blocks: Iterable[bytes]) -> dict[str, Any]:
    """Writes one file atomically, and returns its manifest entry: its name, size and checksum."""
    digest, size = hashlib.sha256(), 0
    # The temporary file is outside the split's folder. So a worker that was presumed lost, but is
    # still running, cannot leave a stray file among the shards.
    with atomic_file(scratch / name, staging=scratch) as file, ThreadPoolExecutor(1) as hasher:
        for block in blocks:
            hashing = hasher.submit(digest.update, block)
            file.write(block)
            # This advice makes the system start writing to disk before the final flush. It also
            # frees the cached pages that have reached the disk, so that the next blocks can reuse
            # them.
            if hasattr(os, "posix_fadvise"):
                os.posix_fadvise(
                    file.fileno(), max(0, size - _BYTES_IN_FLIGHT), 0, os.POSIX_FADV_DONTNEED
                )
            size += len(block)
            hashing.result()
    return {"name": name, "bytes": size, "sha256": digest.hexdigest()}


class _ConcatenatedRanges(io.RawIOBase):
    """Reads byte ranges of several files as one file. A range is a path, an offset and a size."""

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
                raise _truncated_error(path)
        if count < size:
            self._ranges.append((path, offset + count, size - count))
        return count


def _truncated_error(path: Path) -> OSError:
    return OSError(f"{path} was cut short during the run. To resume, run the same again.")
