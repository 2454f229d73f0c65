"""The output folder: its lock, the journal of a run, and the moment the run is finished."""

import contextlib
import json
import os
import shutil
import sys
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from ...support.files import parse_json, write_atomically
from ..formats import SPLITS
from ..manifest import FILE_NAME, TOKENIZER_FOLDER, Manifest, check_format
from .tokenizing import TokenFile, UnitResult

# In the order in which they appear. Only the manifest makes a folder finished.
RESULTS = (TOKENIZER_FOLDER, *SPLITS[::-1], FILE_NAME)
LOCK = ".lock"  # Beside the scratch folder.
JOURNAL = "journal"
_SECONDS_FOR_WORKERS_TO_DIE = 1.0


@contextlib.contextmanager
def locked(out: Path) -> Iterator[None]:
    """The system lets go when the run dies, so no lock is ever stale."""
    path, deadline = out / LOCK, time.monotonic() + _SECONDS_FOR_WORKERS_TO_DIE
    while True:
        with path.open("ab") as file:
            if not _try_to_lock(file):
                if time.monotonic() > deadline:
                    raise ValueError(f"another run is writing to {out}: wait for it")
                time.sleep(0.05)
                continue
            # The run before may have removed the file since it was opened here.
            if path.exists() and os.path.samestat(path.stat(), os.fstat(file.fileno())):
                try:
                    yield
                finally:
                    _remove_lock(path, file)
                return


if sys.platform == "win32":
    import msvcrt

    def _try_to_lock(file: BinaryIO) -> bool:
        try:
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def _remove_lock(path: Path, file: BinaryIO) -> None:
        # An open file cannot be removed. If the next run has it open, that run removes it.
        file.close()
        with contextlib.suppress(PermissionError):
            path.unlink(missing_ok=True)

else:
    import fcntl

    def _try_to_lock(file: BinaryIO) -> bool:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _remove_lock(path: Path, file: BinaryIO) -> None:
        path.unlink(missing_ok=True)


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
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            write_atomically(self._path, _line(json.dumps(header).encode(), 0)[0])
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
        _sync(self._path.parent / split)
        _sync(self._path.parent)
        self._append({"split": split, "shard": shard})
        _sync(self._path)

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
            _sync(scratch)
            (scratch / name).rename(out / name)
            _sync(out)
    discard(scratch)


def discard(scratch: Path) -> None:
    # The journal goes first: it must never list what is no longer there.
    (scratch / JOURNAL).unlink(missing_ok=True)
    shutil.rmtree(scratch, ignore_errors=True)


def _line(entry: bytes, earlier_crc: int) -> tuple[bytes, int]:
    crc = zlib.crc32(entry, earlier_crc)
    return b"%b\t%08x\n" % (entry, crc), crc


def _sync(path: Path) -> None:
    # Windows cannot open a folder, and flushes only a file that is open for writing.
    if sys.platform == "win32" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
