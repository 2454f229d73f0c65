"""Manages the output folder: its scratch folder, the journal, and the publishing of results."""

import contextlib
import json
import os
import shutil
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...support.files import DISK_FULL_ERRNOS, parse_json, replace_file, sync_path, write_atomically
from ..formats import SPLITS
from ..manifest import FILE_NAME, FORMAT, TOKENIZER_FOLDER, Manifest, check_format
from .tokenizing import TokenFile, UnitResult

# These entries are published in this order. The manifest is last, since it marks a finished folder.
OUTPUT_NAMES = (TOKENIZER_FOLDER, *SPLITS[::-1], FILE_NAME)
LOCK = ".lock"  # The lock file is in the output folder, beside the scratch folder.
JOURNAL = "journal"
# The scratch folder has this name while it is being created or deleted.
_STAGING = ".hf-trie-shard.tmp"


def is_our_scratch(scratch: Path) -> bool:
    """Returns whether a run created the folder `scratch`.

    The journal is a reliable sign. The folder gets its name only once it has a journal, and it is
    renamed again before it is deleted.
    """
    if scratch.is_symlink() or not (scratch / JOURNAL).is_file():
        return False
    with (scratch / JOURNAL).open("rb") as file:
        return FORMAT.encode() in file.read(64)


def claim_scratch(scratch: Path) -> None:
    """Raises a `ValueError` if something that no run created has the scratch folder's name.

    After this check it is safe to delete the scratch folder. A leftover staging folder is removed.
    """
    if os.path.lexists(scratch) and not is_our_scratch(scratch):
        raise in_the_way(scratch)
    shutil.rmtree(scratch.with_name(_STAGING), ignore_errors=True)


def in_the_way(path: Path) -> ValueError:
    """Returns the error for a user's file that has a name which the run needs."""
    return ValueError(f"{path} is in the way: move it, or use another folder")


def check_file_system(out: Path) -> None:
    """Tries each file operation that a run needs, so that an unsuitable folder is refused early.

    A mounted object store, for example, may allow nothing but creating new files.
    """
    staging = out / _STAGING
    first, second = staging / "a" / "a", staging / "a" / "b"
    try:
        with _requiring(out, "write a file"):
            first.parent.mkdir(parents=True, exist_ok=True)
            for path in (first, second):
                path.write_bytes(b"")
        with _requiring(out, "append to a file"), first.open("ab") as file:
            file.write(b"\n")
        with _requiring(out, "shorten a file"), first.open("r+b") as changing:
            changing.truncate(0)
        with _requiring(out, "rename a file"):
            replace_file(first, second)
        with _requiring(out, "rename a folder"):
            first.parent.rename(staging / "b")
        sync_path(staging)  # If flushing is unsupported, this gives the warning before the work.
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextlib.contextmanager
def _requiring(out: Path, ability: str) -> Iterator[None]:
    """Reports any `OSError` but a full disk as the file system's lack of `ability`."""
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FULL_ERRNOS:
            raise
        raise ValueError(
            f"the file system of {out} cannot {ability} ({error.strerror}), which a run needs. "
            "Write the shards to a local disk or to NFS, and then copy them there."
        ) from None


class Journal:
    """Records the finished work of a run in an append-only file, so that the run can resume.

    The first line holds the request as JSON. Each later line holds a finished unit, a finished
    shard or an amended request. Every line ends in a CRC of all the JSON so far. Opening a journal
    cuts it off at the first bad line, so the work from there on is done again.

    `results` maps the number of each finished unit to its result. `shards` holds the manifest
    entries of each split's finished shards, in order.
    """

    def __init__(self, scratch: Path, header: Manifest) -> None:
        """Opens the journal in `scratch`, or creates that folder and a journal with `header`."""
        self._path = scratch / JOURNAL
        self.results: dict[int, UnitResult] = {}
        self.shards: dict[str, list[dict[str, Any]]] = {split: [] for split in SPLITS}
        if not self._path.exists():
            (staging := scratch.with_name(_STAGING)).mkdir(exist_ok=True)
            write_atomically(staging / JOURNAL, _journal_line(json.dumps(header).encode(), 0)[0])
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
        """Records a changed request. The changes must leave the finished work valid."""
        if header != self.header:
            self._append({"header": header})

    def add_result(self, unit: int, result: UnitResult) -> None:
        """Records a finished unit. The stored key for its token files is "spools"."""
        counts = {"skipped": result.skipped, "changed": result.changed}
        self._append({"unit": unit, "spools": result.token_files, **counts})

    def add_shard(self, split: str, shard: dict[str, Any]) -> None:
        """Records a finished shard durably, so that its token files can be deleted afterwards."""
        sync_path(self._path.parent / split)
        sync_path(self._path.parent)
        self._append({"split": split, "shard": shard})
        sync_path(self._path)

    def _append(self, entry: dict[str, Any]) -> None:
        line, self._crc = _journal_line(json.dumps(entry).encode(), self._crc)
        with self._path.open("ab") as file:
            file.write(line)
        self._replay(entry)

    def _verified(self, line: bytes) -> bytes | None:
        """Returns the JSON of the next line and advances the CRC. A bad line gives None."""
        entry = line.partition(b"\t")[0]
        expected, crc = _journal_line(entry, self._crc)
        if line != expected:
            return None
        self._crc = crc
        return entry

    def _replay(self, entry: dict[str, Any]) -> None:
        """Applies one entry of the journal to the state in memory."""
        if "shard" in entry:
            self.shards[entry["split"]].append(entry["shard"])
        elif "header" in entry:
            self.header = entry["header"]
        else:
            token_files = {split: TokenFile(*fields) for split, fields in entry["spools"].items()}
            counts = Counter(entry["skipped"]), Counter(entry["changed"])
            self.results[entry["unit"]] = UnitResult(token_files, *counts)


def publish(scratch: Path, out: Path) -> None:
    """Moves the results from the scratch folder into `out`, and deletes the scratch folder.

    Each split appears whole, with one rename. If this is interrupted, it can be called again.
    """
    for name in OUTPUT_NAMES:
        if (scratch / name).exists():
            sync_path(scratch)
            (scratch / name).rename(out / name)
            sync_path(out)
    discard(scratch)


def discard(scratch: Path) -> None:
    """Deletes the scratch folder, if there is one."""
    # The folder is renamed first, so that an interruption cannot leave a journal that lists deleted
    # files.
    if scratch.exists():
        shutil.rmtree(scratch.rename(scratch.with_name(_STAGING)), ignore_errors=True)


def _journal_line(entry: bytes, earlier_crc: int) -> tuple[bytes, int]:
    """Returns the journal line for a JSON entry, and the CRC of all entries up to this one."""
    crc = zlib.crc32(entry, earlier_crc)
    return b"%b\t%08x\n" % (entry, crc), crc
