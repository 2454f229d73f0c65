"""What the readers of all formats share."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..support.errors import count_from_environment
from .inputs import File

BLOCK_BYTES = 2**20
TOO_LONG = "records that are too long"
_LIMIT_VARIABLE = "HF_TRIE_MAX_RECORD_MB"


@dataclass(frozen=True)
class ReadOptions:
    field: str
    format: str | None
    split: str
    skip_bad: bool
    max_record_bytes: int


class Batch(NamedTuple):
    """Whole documents, or else one part of a long document, whose last part is alone too."""

    texts: list[str]
    ends_document: bool = True


class BadRecordError(ValueError):
    """One record cannot be read, and those around it can. `cause` is what it is counted under."""

    def __init__(self, cause: str, explanation: str) -> None:
        super().__init__(explanation)
        self.cause = cause


@dataclass
class Reading:
    """One pass over the records that belong to a file's stored bytes from `start` to `stop`.

    However a file is divided, each record belongs to exactly one range.
    """

    file: File
    start: int
    stop: int
    options: ReadOptions
    skipped: Counter[str]
    changed: Counter[str]
    position: int = 0  # In stored bytes.
    first_byte: int = 0  # Where the range's first record begins.

    def reject(self, problem: BadRecordError, number: int, unit: str = "line") -> None:
        """Count the record, or raise. Lines are numbered from the first of the range."""
        if self.options.skip_bad:
            self.skipped[problem.cause] += 1
            return
        raise ValueError(
            f"{self.file.name}, {unit} {self._earlier_lines() + number}: {problem}. "
            "To skip and count such records, use --skip-bad (skip_bad=True in Python)."
        ) from None

    def _earlier_lines(self) -> int:
        with self.file.open() as stored:
            return sum(
                stored.read(min(BLOCK_BYTES, self.first_byte - at)).count(b"\n")
                for at in range(0, self.first_byte, BLOCK_BYTES)
            )


def record_limit() -> int:
    """In bytes. It is in the environment, because it concerns the machine's memory."""
    return (count_from_environment(_LIMIT_VARIABLE) or 64) * 2**20


def too_long(limit: int) -> BadRecordError:
    return BadRecordError(
        TOO_LONG,
        f"the record is over {limit >> 20:,} MB, the limit. If memory allows, raise that with the "
        f"environment variable {_LIMIT_VARIABLE}. Or save the document as a plain text file, "
        "which has no limit",
    )


def not_utf8(error: UnicodeDecodeError, what: str = "records") -> BadRecordError:
    return BadRecordError(
        f"{what} that are not UTF-8",
        f"the byte 0x{error.object[error.start]:02X} is not valid UTF-8. Save the text as UTF-8",
    )


def no_such_field(field: str, found: Iterable[str]) -> str:
    return (
        f"there is no field {field!r}, only {list(found)!r:.300}. "
        "Choose one with --field (field= in Python)"
    )
