"""Reading and writing files safely."""

import codecs
import contextlib
import json
import os
import secrets
import sys
import time
from pathlib import Path
from typing import Any

MAX_FILE_BYTES = 256 * 2**20  # For vocabularies. The largest in use are about a tenth of this.


def read_limited(path: Path) -> bytes:
    with path.open("rb") as file:
        is_small = os.fstat(file.fileno()).st_size <= MAX_FILE_BYTES
        # A pipe has no size, so the count of what is read decides too.
        data = bytearray()
        while is_small and (block := file.read(2**20)):
            data += block
            is_small = len(data) <= MAX_FILE_BYTES
    if not is_small:
        raise ValueError(f"{path} is over {MAX_FILE_BYTES >> 20} MB, the limit for such a file")
    return bytes(data)


def decode_text(data: bytes, name: object) -> str:
    """UTF-8, or whatever a byte order mark says."""
    has_wide_mark = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    encoding = json.detect_encoding(data) if has_wide_mark else "utf-8-sig"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise ValueError(
            f"{name}, line {line}: this is not {error.encoding.upper()} text. "
            "Save the file as UTF-8."
        ) from None


def parse_json(data: bytes, name: object, first_line: int = 1, **options: Any) -> Any:
    try:
        return json.loads(decode_text(data, name), **options)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{name}, line {first_line + error.lineno - 1}: not valid JSON ({error.msg}, at "
            f"column {error.colno}). If the file was cut short or edited, get a fresh copy."
        ) from None
    except RecursionError:
        raise ValueError(f"{name}: the JSON is nested too deeply") from None
    except ValueError as error:
        if not str(error).startswith("Exceeds the limit"):  # Python's, on the digits of an int.
            raise
        raise ValueError(f"{name}: a number in the JSON has too many digits") from None


def write_atomically(path: Path, data: bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with temporary.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def _replace(new: Path, old: Path) -> None:
    # Windows refuses while a reader, or a virus scanner, has either file open.
    for _ in range(20 if sys.platform == "win32" else 0):
        with contextlib.suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(0.05)
    new.replace(old)
