"""The output folder: the journal of a run, and the moment the run is finished."""

import contextlib
import errno
import json
import os
import shutil
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...support.files import parse_json, replace_file, sync_path, write_atomically
from ..formats import SPLITS
from ..manifest import FILE_NAME, FORMAT, TOKENIZER_FOLDER, Manifest, check_format
from .tokenizing import TokenFile, UnitResult

# In the order in which they appear. Only the manifest makes a folder finished.
RESULTS = (TOKENIZER_FOLDER, *SPLITS[::-1], FILE_NAME)
LOCK = ".lock"  # Beside the scratch folder.
JOURNAL = "journal"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_STAGING = ".hf-trie-shard.tmp"  # The scratch folder, while it is made or deleted.


def is_our_scratch(scratch: Path) -> bool:
    """It gets its name with a journal inside, and loses its name before the journal goes."""
    if scratch.is_symlink() or not (scratch / JOURNAL).is_file():
        return False
    with (scratch / JOURNAL).open("rb") as file:
        return FORMAT.encode() in file.read(64)


def claim_scratch(scratch: Path) -> None:
    """After this, whatever has the scratch folder's name may be deleted."""
    if os.path.lexists(scratch) and not is_our_scratch(scratch):
        raise in_the_way(scratch)
    shutil.rmtree(scratch.with_name(_STAGING), ignore_errors=True)


def in_the_way(path: Path) -> ValueError:
    return ValueError(f"{path} is in the way: move it, or use another folder")


def check_file_system(out: Path) -> None:
    """Tries what a run will do later. A mounted object store may allow only new files."""
    staging = out / _STAGING
    first, second = staging / "a" / "a", staging / "a" / "b"
    try:
        with _needed(out, "write a file"):
            first.parent.mkdir(parents=True, exist_ok=True)
            for path in (first, second):
                path.write_bytes(b"")
        with _needed(out, "append to a file"), first.open("ab") as file:
            file.write(b"\n")
        with _needed(out, "shorten a file"), first.open("r+b") as changing:
            changing.truncate(0)
        with _needed(out, "rename a file"):
            replace_file(first, second)
        with _needed(out, "rename a folder"):
            first.parent.rename(staging / "b")
        sync_path(staging)  # So that any warning comes before the work.
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextlib.contextmanager
def _needed(out: Path, ability: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            raise
        raise ValueError(
            f"the file system of {out} cannot {ability} ({error.strerror}), which a run needs. "
            "Write the shards to a local disk or to NFS, and then copy them there."
        ) from None


class Journal:
    """A line of JSON for the request, then one for each finished unit or shard.

    Each ends in a checksum of all the JSON so far. Work from the first bad line on is done again.
    """

    def __init__(self, scratch: Path, header: Manifest) -> None:
        """Opens the journal that is there, or starts one with `header`."""
        self._path = scratch / JOURNAL
        self.results: dict[int, UnitResult] = {}
        self.shards: dict[str, list[dict[str, Any]]] = {split: [] for split in SPLITS}
        if not self._path.exists():
            (staging := scratch.with_name(_STAGING)).mkdir(exist_ok=True)
            write_atomically(staging / JOURNAL, _line(json.dumps(header).encode(), 0)[0])
            sync_path(staging)
            staging.rename(scratch)
        self._crc = 0
        with self._path.open("r+b") as file:
            if not (first := self._verified(file.readline())):
                raise ValueError(f"{self._path} is damaged: delete {scratch} to start again")
            self.header: Manifest = parse_json(first, self._path)
            check_format(self.header, self._path)
            end = file.tell()
            while entry := self._verified(file.readline()):
                self._replay(json.loads(entry))
                end = file.tell()
            file.truncate(end)

    def amend(self, header: Manifest) -> None:
        """For a request that differs in ways that leave the finished work valid."""
        if header != self.header:
            self._append({"header": header})

    def add_result(self, unit: int, result: UnitResult) -> None:
        counts = {"skipped": result.skipped, "changed": result.changed}
        self._append({"unit": unit, "spools": result.token_files, **counts})

    def add_shard(self, split: str, shard: dict[str, Any]) -> None:
        """It is on disk for good when this returns, and its token files can go."""
        sync_path(self._path.parent / split)
        sync_path(self._path.parent)
        self._append({"split": split, "shard": shard})
        sync_path(self._path)

    def _append(self, entry: dict[str, Any]) -> None:
        line, self._crc = _line(json.dumps(entry).encode(), self._crc)
        with self._path.open("ab") as file:
            file.write(line)
        self._replay(entry)

    def _verified(self, line: bytes) -> bytes | None:
        """The JSON of the next line, if that is as it was written."""
        entry = line.partition(b"\t")[0]
        expected, crc = _line(entry, self._crc)
        if line != expected:
            return None
        self._crc = crc
        return entry

    def _replay(self, entry: dict[str, Any]) -> None:
        if "shard" in entry:
            self.shards[entry["split"]].append(entry["shard"])
        elif "header" in entry:
            self.header = entry["header"]
        else:
            token_files = {split: TokenFile(*fields) for split, fields in entry["spools"].items()}
            counts = Counter(entry["skipped"]), Counter(entry["changed"])
            self.results[entry["unit"]] = UnitResult(token_files, *counts)


def publish(scratch: Path, out: Path) -> None:
    """Each split appears whole, with one rename. Can be repeated if it was interrupted."""
    for name in RESULTS:
        if (scratch / name).exists():
            sync_path(scratch)
            (scratch / name).rename(out / name)
            sync_path(out)
    discard(scratch)


def discard(scratch: Path) -> None:
    # In one step: the journal must never list what is no longer there.
    if scratch.exists():
        shutil.rmtree(scratch.rename(scratch.with_name(_STAGING)), ignore_errors=True)


def _line(entry: bytes, earlier_crc: int) -> tuple[bytes, int]:
    crc = zlib.crc32(entry, earlier_crc)
    return b"%b\t%08x\n" % (entry, crc), crc
