"""Writes and verifies the checksum by which an unchanged GGUF export is recognized.

The checksum is a string in the file's metadata. It is the SHA-256 of the whole file, metadata and
tensors included, with a placeholder of zeros in the checksum's own place. A tool that edits the
file, or that copies its metadata into a new file, therefore leaves a checksum that does not match.
"""

import hashlib
import struct
from pathlib import Path

KEY = "hf_trie.export_sha256"
PLACEHOLDER = "0" * 64

_STRING_TYPE = 8
# GGUF stores these bytes before the value: the key's length, the key, a type, the value's length.
_ENTRY_PREFIX = struct.pack(
    f"<Q{len(KEY)}sIQ", len(KEY), KEY.encode(), _STRING_TYPE, len(PLACEHOLDER)
)
# The export writes the entry right after the architecture's name, so it lies within this prefix.
_HEAD_SIZE = 1024


def fill_in(path: Path) -> None:
    """Replaces the placeholder in a finished file with the file's checksum."""
    with path.open("rb") as file:
        offset = file.read(_HEAD_SIZE).index(_ENTRY_PREFIX) + len(_ENTRY_PREFIX)
    checksum = _compute(path, offset)
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(checksum)


def matches(path: Path) -> bool:
    """Tells whether the file has a checksum, and has not changed since that was written."""
    with path.open("rb") as file:
        before, prefix, after = file.read(_HEAD_SIZE).partition(_ENTRY_PREFIX)
    if not prefix:
        return False
    return after.startswith(_compute(path, len(before) + len(prefix)))


def _compute(path: Path, offset: int) -> bytes:
    """Returns the file's SHA-256 in hexadecimal, as if the placeholder stood at `offset`."""
    with path.open("rb") as file:
        checksum = hashlib.sha256(file.read(offset) + PLACEHOLDER.encode())
        file.seek(offset + len(PLACEHOLDER))
        while chunk := file.read(2**20):
            checksum.update(chunk)
    return checksum.hexdigest().encode()
