"""Reads the ids of one split of one folder, and checks that its files have not changed."""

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

_INDEX_BLOCK = 2**18  # An index is read in blocks of this many documents.
_MAX_MAPS = 2**14  # By default Linux allows a process 65,530 memory maps.

# A mapper returns the memory map of one file. Its arguments are the source, the number of the
# shard, and 0 for the shard's ids or 1 for its index.
Mapper = Callable[["ShardSource", int, int], NDArray[Any]]


def cached_mapper(*, is_random: bool) -> Mapper:
    """Returns a mapper with an LRU cache, which all the sources of one dataset share."""
    return functools.lru_cache(_MAX_MAPS)(functools.partial(ShardSource.map, is_random=is_random))


class ShardSource:
    """Reads one split of a folder of shards as a single sequence of tokens.

    A position is a token offset in that sequence, which has the shards in file order.
    """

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
        """Raises a `ValueError` if the folder was removed, or now holds other shards.

        An open memory map would go on serving the old files without an error. While the manifest is
        untouched, the check costs one `stat`.
        """
        try:
            stamp = _stamp(os.stat(self._manifest_path))  # noqa: PTH116
        except FileNotFoundError:
            raise changed_error(self.folder) from None
        if stamp != self._manifest_stamp:
            if _checksum(read_manifest(self.folder), self._split) != self.checksum:
                raise changed_error(self.folder)
            self._manifest_stamp = stamp

    def documents_at(self, spans: list[tuple[int, int]], mapper: Mapper) -> list[NDArray[Any]]:
        """Returns the ids of each span, which is a position and a size within one document."""
        starts, runs = self._starts, []
        for start, size in spans:
            number = bisect.bisect_right(starts, start) - 1
            start -= starts[number]
            runs.append(mapper(self, number, 0)[start : start + size])
        return runs

    def run_at(self, start: int, count: int, mapper: Mapper, *, cut: bool) -> list[NDArray[Any]]:
        """Returns `count` consecutive ids from the position `start`, as one array for each shard.

        If `cut` is true, the arrays are also split at every boundary between documents.
        """
        runs = []
        while count:
            number = bisect.bisect_right(self._starts, start) - 1
            first = start - self._starts[number]
            run = mapper(self, number, 0)[first : first + count]
            cuts = self._document_boundaries(number, first, len(run), mapper) if cut else []
            runs += [run[low:high] for low, high in itertools.pairwise([0, *cuts, len(run)])]
            start, count = start + len(run), count - len(run)
        return runs

    def document_ends(self) -> Iterator[NDArray[np.int64]]:
        """Yields the position at which each document ends, in blocks.

        The indices are read and not memory-mapped, so that they do not stay in memory.
        """
        for number, shard in enumerate(self._shards):
            offset, count, scale = self._index_layout(number)
            end = 0
            with self._open_checked(shard["files"][1]) as file:
                file.seek(offset)
                for done in range(0, count + 1, _INDEX_BLOCK):
                    data = file.read(8 * min(_INDEX_BLOCK, count - done))
                    ends = np.frombuffer(data, "<i8") // scale
                    if done + _INDEX_BLOCK > count:
                        ends = np.append(ends, shard["tokens"])
                    if ends[0] <= end or (ends[1:] <= ends[:-1]).any():
                        raise self._damaged_index_error(number)
                    end = int(ends[-1])
                    yield ends + self._starts[number]

    def map(self, number: int, which: int, *, is_random: bool) -> NDArray[Any]:
        """Memory-maps one file of the shard `number`.

        The result holds the shard's ids if `which` is 0, and its document boundaries if `which` is
        1.
        """
        with self._open_checked(self._shards[number]["files"][which]) as file:
            mapped = mapped_bytes(file, is_random=is_random and not which)
        if which:
            offset, count, _ = self._index_layout(number)
            return np.frombuffer(mapped, "<i8", count, offset)
        return np.frombuffer(mapped, self._dtype, offset=ids_offset(self._format))

    def _document_boundaries(
        self, number: int, start: int, count: int, mapper: Mapper
    ) -> list[int]:
        """Returns the document boundaries inside `count` tokens of a shard, relative to `start`."""
        index, scale = mapper(self, number, 1), self._index_layout(number)[2]
        # `searchsorted` is avoided because it would copy Megatron's index, which is not aligned.
        low = bisect.bisect_right(index, start * scale)
        high = bisect.bisect_left(index, (start + count) * scale, low)
        cuts: list[int] = (index[low:high] // scale - start).tolist()
        if any(left >= right for left, right in itertools.pairwise([0, *cuts, count])):
            raise self._damaged_index_error(number)
        return cuts

    def _index_layout(self, number: int) -> tuple[int, int, int]:
        return index_layout(self._format, self._shards[number]["documents"], self._dtype.itemsize)

    @contextlib.contextmanager
    def _open_checked(self, entry: dict[str, Any]) -> Iterator[BinaryIO]:
        """Opens a file that the manifest lists.

        If the file was replaced or written to since the source was made, its checksum must still
        match.
        """
        try:
            file = (self.folder / entry["name"]).open("rb")
        except FileNotFoundError:
            raise changed_error(self.folder) from None
        with file:
            if (stamp := _stamp(os.fstat(file.fileno()))) != self._stamps[entry["name"]]:
                if hashlib.file_digest(file, "sha256").hexdigest() != entry["sha256"]:
                    raise changed_error(self.folder)
                self._stamps[entry["name"]] = stamp
            yield file

    def _damaged_index_error(self, number: int) -> ValueError:
        path = self.folder / self._shards[number]["files"][1]["name"]
        return ValueError(f"{path} is damaged: restore it from a copy")


def changed_error(folder: Path) -> ValueError:
    """Returns the error for a folder that changed after a dataset was made from it."""
    return ValueError(
        f"the shards in {folder} were changed or removed after this dataset was made. Restore "
        "them, or make a new PackedDataset, whose samples will differ."
    )


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    """Returns the inode, size and modification time, which tell cheaply that a file changed."""
    return status.st_ino, status.st_size, status.st_mtime_ns


def _checksum(manifest: dict[str, Any], split: str) -> str:
    """Returns a checksum of the split's files and the tokenizer, which decide what its ids mean."""
    shards = manifest["splits"].get(split, {}).get("shards", ())
    digests = [file["sha256"] for shard in shards for file in shard["files"]]
    return hashlib.sha256(
        repr([manifest["tokenizer"]["fingerprint"], digests]).encode()
    ).hexdigest()
