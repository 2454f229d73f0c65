"""One split of one folder: its files, and the check that they are still the same."""

import bisect
import contextlib
import functools
import hashlib
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..formats import id_dtype, ids_offset, index_layout
from ..manifest import FILE_NAME, read_manifest, size_problem
from .mapping import mapped_bytes

_INDEX_BLOCK = 2**18  # Documents.
_MOST_MAPS = 2**14  # Linux allows a process 65,530.

# Gives the map of a source's file, from the number of its shard, and 0 for ids or 1 for the index.
Mapper = Callable[["ShardSource", int, int], NDArray[Any]]


def cached_mapper(*, is_random: bool) -> Mapper:
    return functools.lru_cache(_MOST_MAPS)(functools.partial(ShardSource.map, is_random=is_random))


class ShardSource:
    """Positions count the tokens of the split, in file order."""

    def __init__(self, folder: Path, split: str) -> None:
        self.folder = folder.absolute()
        self._manifest_path = str(self.folder / FILE_NAME)
        self.manifest = read_manifest(folder)
        self._format, bits = (self.manifest["options"][name] for name in ("format", "bits"))
        if self._format == "parquet":
            raise ValueError(
                f"{folder} holds Parquet, which cannot be memory-mapped: open it with "
                "datasets.load_dataset, or shard to another format"
            )
        if split not in (splits := self.manifest["splits"]):
            raise ValueError(f"{folder} has no split {split!r}, only {list(splits)}")
        self._dtype, self._shards = id_dtype(bits), splits[split]["shards"]
        self._starts = [0, *itertools.accumulate(shard["tokens"] for shard in self._shards)]
        self.tokens: int = self._starts[-1]
        self.documents: int = sum(shard["documents"] for shard in self._shards)
        if not self.tokens:
            raise ValueError(f"the {split} split in {folder} has no shards")
        self._split, self._stamps = split, {}
        for file in (file for shard in self._shards for file in shard["files"]):
            if problem := size_problem(self.folder, file):
                raise ValueError(f"{problem}: restore it from a copy")
            self._stamps[file["name"]] = _stamp((self.folder / file["name"]).stat())
        self.checksum = _checksum(self.manifest, split)
        self._manifest_stamp: tuple[int, ...] = ()

    def check_unchanged(self) -> None:
        """A map that is open would not notice a new folder. This costs one `stat`."""
        try:
            stamp = _stamp(os.stat(self._manifest_path))  # noqa: PTH116
        except FileNotFoundError:
            raise changed(self.folder) from None
        if stamp != self._manifest_stamp:
            if _checksum(read_manifest(self.folder), self._split) != self.checksum:
                raise changed(self.folder)
            self._manifest_stamp = stamp

    def documents_at(self, spans: list[tuple[int, int]], mapper: Mapper) -> list[NDArray[Any]]:
        """The ids of each position and size, which must lie within a document."""
        starts, runs = self._starts, []
        for start, size in spans:
            number = bisect.bisect_right(starts, start) - 1
            start -= starts[number]
            runs.append(mapper(self, number, 0)[start : start + size])
        return runs

    def run_at(self, start: int, count: int, mapper: Mapper, *, cut: bool) -> list[NDArray[Any]]:
        """The ids from a position on, in parts. With `cut`, each document is a part."""
        runs = []
        while count:
            number = bisect.bisect_right(self._starts, start) - 1
            first = start - self._starts[number]
            run = mapper(self, number, 0)[first : first + count]
            cuts = self._cuts(number, first, len(run), mapper) if cut else []
            runs += [run[low:high] for low, high in itertools.pairwise([0, *cuts, len(run)])]
            start, count = start + len(run), count - len(run)
        return runs

    def document_ends(self) -> Iterator[NDArray[np.int64]]:
        """In runs. They are read and not mapped, so that they do not stay in memory."""
        for number, shard in enumerate(self._shards):
            offset, count, scale = self._index_layout(number)
            end = 0
            with self._opened(shard["files"][1]) as file:
                file.seek(offset)
                for done in range(0, count + 1, _INDEX_BLOCK):
                    data = file.read(8 * min(_INDEX_BLOCK, count - done))
                    ends = np.frombuffer(data, "<i8") // scale
                    if done + _INDEX_BLOCK > count:
                        ends = np.append(ends, shard["tokens"])
                    if ends[0] <= end or (ends[1:] <= ends[:-1]).any():
                        raise self._damaged(number)
                    end = int(ends[-1])
                    yield ends + self._starts[number]

    def map(self, number: int, which: int, *, is_random: bool) -> NDArray[Any]:
        with self._opened(self._shards[number]["files"][which]) as file:
            mapped = mapped_bytes(file, is_random=is_random and not which)
        if which:
            offset, count, _ = self._index_layout(number)
            return np.frombuffer(mapped, "<i8", count, offset)
        return np.frombuffer(mapped, self._dtype, offset=ids_offset(self._format))

    def _cuts(self, number: int, start: int, count: int, mapper: Mapper) -> list[int]:
        index, scale = mapper(self, number, 1), self._index_layout(number)[2]
        # Not `searchsorted`: it would copy Megatron's index, which is not aligned.
        low = bisect.bisect_right(index, start * scale)
        high = bisect.bisect_left(index, (start + count) * scale, low)
        cuts: list[int] = (index[low:high] // scale - start).tolist()
        if any(left >= right for left, right in itertools.pairwise([0, *cuts, count])):
            raise self._damaged(number)
        return cuts

    def _index_layout(self, number: int) -> tuple[int, int, int]:
        return index_layout(self._format, self._shards[number]["documents"], self._dtype.itemsize)

    @contextlib.contextmanager
    def _opened(self, entry: dict[str, Any]) -> Iterator[BinaryIO]:
        """A file that was replaced or written to is taken only if its checksum still fits."""
        try:
            file = (self.folder / entry["name"]).open("rb")
        except FileNotFoundError:
            raise changed(self.folder) from None
        with file:
            if (stamp := _stamp(os.fstat(file.fileno()))) != self._stamps[entry["name"]]:
                if hashlib.file_digest(file, "sha256").hexdigest() != entry["sha256"]:
                    raise changed(self.folder)
                self._stamps[entry["name"]] = stamp
            yield file

    def _damaged(self, number: int) -> ValueError:
        path = self.folder / self._shards[number]["files"][1]["name"]
        return ValueError(f"{path} is damaged: restore it from a copy")


def changed(folder: Path) -> ValueError:
    return ValueError(
        f"the shards in {folder} were changed or removed after this dataset was made. Restore "
        "them, or make a new PackedDataset, whose samples will differ."
    )


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _checksum(manifest: dict[str, Any], split: str) -> str:
    """Of all that decides the ids of a split and their meaning."""
    shards = manifest["splits"].get(split, {}).get("shards", ())
    digests = [file["sha256"] for shard in shards for file in shard["files"]]
    return hashlib.sha256(
        repr([manifest["tokenizer"]["fingerprint"], digests]).encode()
    ).hexdigest()
