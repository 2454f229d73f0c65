"""Files in the scratch folder of a run."""

import contextlib
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

LOCK = ".lock"  # Beside the scratch folder.
JOURNAL = "journal"


def spool_paths(scratch: Path, unit: int, split: str) -> tuple[Path, Path]:
    """Of the ids, and of the lengths of the documents."""
    return scratch / f"{unit}.{split}.ids", scratch / f"{unit}.{split}.lengths"


def progress_path(scratch: Path, unit: int) -> Path:
    return scratch / f"{unit}.progress"


@contextlib.contextmanager
def new_file(scratch: Path, path: Path) -> Iterator[BinaryIO]:
    """It gets its name once it is whole, so a worker that was given up for lost does no harm."""
    temporary = scratch / f"{secrets.token_hex(8)}.tmp"
    try:
        with temporary.open("xb") as file:
            yield file
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
