"""Reads files within a size limit, and writes them atomically."""

import contextlib
import errno
import json
import os
import secrets
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from .errors import FileError
from .text import decode_text

# This limits the files that are read whole. The largest vocabularies are about a tenth of it.
MAX_FILE_BYTES = 256 * 2**20
# With these error numbers, a file system says that it lacks a call, and not that the call failed.
UNSUPPORTED_ERRNOS = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)
NO_LOCKS_ERRNOS = (*UNSUPPORTED_ERRNOS, errno.ENOLCK)
DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def read_limited(path: Path) -> bytes:
    """Returns a file's bytes, or raises FileError if there are more than `MAX_FILE_BYTES`."""
    with path.open("rb") as file:
        return read_limited_stream(file, path, os.fstat(file.fileno()).st_size)


def read_limited_stream(file: BinaryIO, name: object, size: int = 0) -> bytes:
    """Reads an open file to its end, or raises FileError if it exceeds `MAX_FILE_BYTES`.

    `name` identifies the file in the error. `size` is its size, if that is known beforehand.
    """
    data = bytearray()
    # A pipe reports no size, so the bytes that were read are counted against the limit too.
    while max(size, len(data)) <= MAX_FILE_BYTES:
        if not (block := file.read(2**20)):
            return bytes(data)
        data += block
    raise FileError(name, f"is over {MAX_FILE_BYTES >> 20} MB, the limit for such a file")


def refuse_lfs_pointer(name: object, head: bytes) -> None:
    """Raises FileError if `head`, the start of a file, is that of a Git LFS pointer.

    A clone holds such a pointer in place of each large file if Git LFS was not installed.
    """
    if head.startswith(b"version https://git-lfs.github.com/spec/v1"):
        raise FileError(name, "is a Git LFS pointer: get the data with `git lfs pull`")


def parse_json(data: bytes, name: object, **options: Any) -> Any:
    """Parses a file's bytes as JSON, and turns each failure into a FileError for `name`.

    `options` are passed to `json.loads`.
    """
    try:
        return json.loads(decode_text(data, name), **options)
    except json.JSONDecodeError as error:
        problem = (
            f"not valid JSON ({error.msg}, at column {error.colno}). "
            "If the file was cut short or edited, get a fresh copy."
        )
        raise FileError(name, problem, error.lineno) from None
    except RecursionError:
        raise FileError(name, "has JSON that is nested too deeply") from None
    except FileError:
        raise
    except ValueError:  # Python limits the number of digits that it parses as an int.
        raise FileError(name, "has a number with too many digits") from None


def write_atomically(path: Path, data: bytes) -> None:
    with atomic_file(path) as file:
        file.write(data)


@contextlib.contextmanager
def atomic_file(
    path: Path, *, durable: bool = True, staging: Path | None = None
) -> Iterator[BinaryIO]:
    """Opens a temporary file for writing, and renames it to `path` when the block succeeds.

    No reader ever sees a partial file. If the block raises, the temporary file is removed.

    Args:
        path: The file's final path. A file that is already there is replaced.
        durable: Whether to flush the content to disk before the rename, against a power cut.
        staging: The folder for the temporary `.tmp` file. The default is the folder of `path`.
    """
    temporary = (staging or path.parent) / f".{secrets.token_hex(8)}.tmp"
    try:
        with temporary.open("xb") as file:
            yield file
            if durable:
                file.flush()
                with _tolerate_missing_fsync():
                    os.fsync(file.fileno())
        replace_file(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def sync_path(path: Path) -> None:
    """Flushes a file's content, or a folder's list of names, to disk."""
    # Windows cannot open a folder, and flushes only a file that is open for writing.
    if sys.platform == "win32" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        with _tolerate_missing_fsync():
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _tolerate_missing_fsync() -> Iterator[None]:
    """Turns the error of a file system that has no fsync into a warning."""
    try:
        yield
    except OSError as error:
        # Some systems give EBADF for an attempt to flush a folder.
        if error.errno not in (*UNSUPPORTED_ERRNOS, errno.EBADF):
            raise
        # The text and the stack level never vary, so Python shows this warning only once.
        warnings.warn(
            "this file system cannot flush to disk (fsync), so a power cut or a crash of the "
            "machine may lose what was reported as written. After one, check with hf-trie inspect.",
            stacklevel=1,
        )


def replace_file(new: Path, old: Path) -> None:
    """Renames the file `new` to the path `old` atomically, replacing any file that is there."""
    # Windows refuses while a reader or a virus scanner has either file open, so retry for a second.
    retries = 20 if sys.platform == "win32" else 0
    for _ in range(retries):
        with contextlib.suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(0.05)
    new.replace(old)
