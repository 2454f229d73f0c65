"""Reading and writing files safely."""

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

MAX_FILE_BYTES = 256 * 2**20  # For vocabularies. The largest in use are about a tenth of this.
# How a file system says that it lacks a call, as opposed to having failed at it.
UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)


def read_limited(path: Path) -> bytes:
    with path.open("rb") as file:
        return read_opened(file, path, os.fstat(file.fileno()).st_size)


def read_opened(file: BinaryIO, name: object, size: int = 0) -> bytes:
    data = bytearray()
    # A pipe has no size, so the count of what is read decides too.
    while max(size, len(data)) <= MAX_FILE_BYTES:
        if not (block := file.read(2**20)):
            return bytes(data)
        data += block
    raise FileError(name, f"is over {MAX_FILE_BYTES >> 20} MB, the limit for such a file")


def refuse_lfs_pointer(name: object, head: bytes) -> None:
    """What a clone holds in place of each large file, if Git LFS was not installed."""
    if head.startswith(b"version https://git-lfs.github.com/spec/v1"):
        raise FileError(name, "is a Git LFS pointer: get the data with `git lfs pull`")


def parse_json(data: bytes, name: object, **options: Any) -> Any:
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
    except ValueError:  # Python limits the length of an int.
        raise FileError(name, "has a number with too many digits") from None


def write_atomically(path: Path, data: bytes) -> None:
    with atomic_file(path) as file:
        file.write(data)


@contextlib.contextmanager
def atomic_file(
    path: Path, *, durable: bool = True, staging: Path | None = None
) -> Iterator[BinaryIO]:
    """A file that gets its name once it is whole, so that no reader sees a part.

    Args:
        path: Its name. A file that is there is replaced.
        durable: Whether it must be on the disk by then, and so survive a power cut.
        staging: The folder that holds it until then, as a `.tmp` file. By default its own.
    """
    temporary = (staging or path.parent) / f".{secrets.token_hex(8)}.tmp"
    try:
        with temporary.open("xb") as file:
            yield file
            if durable:
                file.flush()
                with _where_supported():
                    os.fsync(file.fileno())
        replace_file(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def sync_path(path: Path) -> None:
    """Puts a file's bytes, or the names in a folder, on the disk."""
    # Windows cannot open a folder, and flushes only a file that is open for writing.
    if sys.platform == "win32" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        with _where_supported():
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _where_supported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (*UNSUPPORTED, errno.EBADF):  # Some say that of a folder.
            raise
        # One text from one line, so that Python shows it once.
        warnings.warn(
            "this file system cannot flush to disk (fsync), so a power cut or a crash of the "
            "machine may lose what was reported as written. After one, check with hf-trie inspect.",
            stacklevel=1,
        )


def replace_file(new: Path, old: Path) -> None:
    # Windows refuses while a reader, or a virus scanner, has either file open.
    for _ in range(20 if sys.platform == "win32" else 0):
        with contextlib.suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(0.05)
    new.replace(old)
