"""Locks an output folder, so that only one run writes to it at a time."""

import contextlib
import os
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ...support.files import NO_LOCKS_ERRNOS
from .workspace import LOCK, in_the_way

# The lock file holds this text, which tells it apart from a user's file of the same name.
_MARK = b"hf-trie shard holds this folder.\n"
# Forked workers share the lock, and take a moment to exit after their run is killed.
_SECONDS_FOR_WORKERS_TO_DIE = 1.0


@contextlib.contextmanager
def locked(out: Path) -> Iterator[None]:
    """Holds the lock on the folder `out`, or raises a `ValueError` if it cannot be taken.

    The operating system releases the lock when the run dies, so a lock is never stale.
    """
    path, deadline = out / LOCK, time.monotonic() + _SECONDS_FOR_WORKERS_TO_DIE
    while True:
        # Both refusals may be temporary, so they are retried. A run that is starting has yet to
        # write the mark into its file, and a run that is ending will remove its file.
        refusal = in_the_way(path)
        if file := _open_lock_file(path):
            refusal = ValueError(f"another run is writing to {out}: wait for it")
            with file:
                if _try_lock(path, file):
                    try:
                        yield
                    finally:
                        _remove_lock(path, file)
                    return
        if time.monotonic() > deadline:
            raise refusal
        time.sleep(0.05)


def _open_lock_file(path: Path) -> BinaryIO | None:
    """Creates the lock file, or opens one that a run made. Returns None for any other file."""
    try:
        file = path.open("xb", buffering=0)
    except FileExistsError:
        with contextlib.suppress(FileNotFoundError):
            return path.open("r+b", buffering=0) if _is_lock_file(path) else None
        return None
    try:
        file.write(_MARK)
    except BaseException:
        file.close()
        path.unlink()
        raise
    return file


def _is_lock_file(path: Path) -> bool:
    """Returns whether the file at `path` is a lock file that a run made."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size != len(_MARK):
        return False
    try:
        return path.read_bytes() == _MARK
    except PermissionError:  # Windows lets nobody read a file that another run has locked.
        return True


def _try_lock(path: Path, file: BinaryIO) -> bool:
    """Tries to lock the open file without waiting, and returns whether the run may proceed.

    On a file system without locks, this warns and returns True.
    """
    # `FileLock` is not used, because it drops the lock in a forked worker. A worker may outlive the
    # run, and must keep the folder locked until it exits.
    from filelock import lock_descriptor

    try:
        if not lock_descriptor(file.fileno(), blocking=False):
            return False
    except OSError as error:
        if error.errno not in NO_LOCKS_ERRNOS:
            raise
        warnings.warn(
            f"the file system of {path.parent} has no locks ({error.strerror}), so a second run "
            "into this folder would not be refused, and would spoil both. Start only one.",
            stacklevel=1,
        )
        return True
    # The previous run may have removed the file after it was opened here, and a lock on a removed
    # file protects nothing.
    return path.exists() and os.path.samestat(path.stat(), os.fstat(file.fileno()))


def _remove_lock(path: Path, file: BinaryIO) -> None:
    if sys.platform == "win32":  # Windows cannot remove an open file.
        file.close()
    # A leftover lock file does no harm, whereas an error here would hide the run's own error.
    with contextlib.suppress(OSError):
        path.unlink()
