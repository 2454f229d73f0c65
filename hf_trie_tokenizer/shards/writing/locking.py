"""One run at a time in an output folder."""

import contextlib
import errno
import os
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ...support.files import UNSUPPORTED
from .workspace import LOCK, in_the_way

_MARK = b"hf-trie shard holds this folder.\n"
_SECONDS_FOR_WORKERS_TO_DIE = 1.0


@contextlib.contextmanager
def locked(out: Path) -> Iterator[None]:
    """The system lets go when the run dies, so no lock is ever stale."""
    path, deadline = out / LOCK, time.monotonic() + _SECONDS_FOR_WORKERS_TO_DIE
    while True:
        # Either may pass: a run that is starting marks its file, and one that is ending removes it.
        refusal = in_the_way(path)
        if file := _open_ours(path):
            refusal = ValueError(f"another run is writing to {out}: wait for it")
            with file:
                if _holds(path, file):
                    try:
                        yield
                    finally:
                        _remove_lock(path, file)
                    return
        if time.monotonic() > deadline:
            raise refusal
        time.sleep(0.05)


def _open_ours(path: Path) -> BinaryIO | None:
    """A new lock file, or one that a run left. Anyone else's is not touched."""
    try:
        file = path.open("xb", buffering=0)
    except FileExistsError:
        with contextlib.suppress(FileNotFoundError):
            return path.open("r+b", buffering=0) if _is_ours(path) else None
        return None
    try:
        file.write(_MARK)
    except BaseException:
        file.close()
        path.unlink()
        raise
    return file


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or path.stat().st_size != len(_MARK):
        return False
    try:
        return path.read_bytes() == _MARK
    except PermissionError:  # Windows lets nobody read a file that another run has locked.
        return True


def _holds(path: Path, file: BinaryIO) -> bool:
    # A `FileLock` would not do, since it lets go in a forked worker, which may outlive the run.
    from filelock import lock_descriptor

    try:
        if not lock_descriptor(file.fileno(), blocking=False):
            return False
    except OSError as error:
        if error.errno not in (*UNSUPPORTED, errno.ENOLCK):
            raise
        warnings.warn(
            f"the file system of {path.parent} has no locks ({error.strerror}), so a second run "
            "into this folder would not be refused, and would spoil both. Start only one.",
            stacklevel=1,
        )
        return True
    # The run before may have removed the file since it was opened here.
    return path.exists() and os.path.samestat(path.stat(), os.fstat(file.fileno()))


def _remove_lock(path: Path, file: BinaryIO) -> None:
    if sys.platform == "win32":  # There an open file cannot be removed.
        file.close()
    # A file that stays does no harm, whereas an error here would hide the run's own.
    with contextlib.suppress(OSError):
        path.unlink()
