"""What the readers of all formats share."""

import enum
import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.backend import Packed
from ..support.errors import count_from_environment
from .inputs import File

BLOCK_BYTES = 2**20
_LIMIT_VARIABLE = "HF_TRIE_MAX_RECORD_MB"


class Fault(enum.StrEnum):
    """What `skip_bad` skips. Manifests and journals count under these words."""

    NOT_JSON = "records that are not valid JSON"
    TOO_DEEP = "records that are nested too deeply"
    NOT_OBJECT = "records that are not objects"
    NO_FIELD = "records without the field"
    FIELD_NOT_TEXT = "records whose field is not text"
    WRONG_WIDTH = "records with too many or too few columns"
    TOO_LONG = "records that are too long"
    NOT_UTF8 = "records that are not UTF-8"
    FILE_NOT_UTF8 = "files that are not UTF-8"
    FILE_NOT_TEXT = "files that are not text"


TOO_LONG = Fault.TOO_LONG.value


@dataclass(frozen=True)
class ReadOptions:
    fields: tuple[str, ...]  # The first of these that a record has holds its text.
    format: str | None
    split: str
    skip_bad: bool
    max_record_bytes: int
    label_field: str | None = None


class PackedTexts(Sequence[bytes]):
    """Holds valid UTF-8 texts end to end, as the kernel reads them, with no object for each."""

    def __init__(self, *parts: Packed) -> None:
        self.parts = parts

    @functools.cached_property
    def _texts(self) -> list[bytes]:
        views = ((data.data, bounds.tolist()) for data, bounds in self.parts)
        return [bytes(view[a:b]) for view, bounds in views for a, b in itertools.pairwise(bounds)]

    def __len__(self) -> int:
        return sum(len(bounds) - 1 for _, bounds in self.parts)

    def __getitem__(self, index: Any) -> Any:
        return self._texts[index]

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._texts)

    def total_bytes(self) -> int:
        return sum(int(bounds[-1] - bounds[0]) for _, bounds in self.parts)

    def longest(self) -> int:
        return max((int(np.diff(bounds).max(initial=0)) for _, bounds in self.parts), default=0)


class Batch(NamedTuple):
    """Whole documents, or else one part of a long document, whose last part is alone too."""

    texts: Sequence[Any]  # Each a `str`, or for a reading that `takes_utf8` perhaps bytes.
    ends_document: bool = True
    labels: Sequence[str] = ()  # One for each record, if there is a `label_field`.


class BadRecordError(ValueError):
    """One record cannot be read, and those around it can."""

    def __init__(self, fault: Fault, explanation: str, records: int = 1) -> None:
        super().__init__(explanation)
        self.fault, self.records = fault, records


class SkippableError(ValueError):
    """A bad record, with its place, that `skip_bad` would have skipped."""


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
    takes_utf8: bool = False  # Whether whole documents may come as bytes, which spares decoding.
    has_spare_core: bool = False  # Whether another thread may unpack the file meanwhile.
    next_line: int = 1
    position: int = 0  # In stored bytes.
    first_byte: int = 0  # Where the range's first record begins.

    def take_lines(self, count: int) -> int:
        """Counts that many more lines, and gives the number of the first."""
        self.next_line += count
        return self.next_line - count

    def reject(self, problem: BadRecordError, number: int, unit: str = "line") -> None:
        """Count the record, or raise. Lines are numbered from the first of the range."""
        if self.options.skip_bad:
            self.skipped[problem.fault.value] += problem.records
            return
        place = f"{self.file.name}, {unit} {self._earlier_lines() + number}"
        raise SkippableError(f"{place}: {problem}.") from None

    def _earlier_lines(self) -> int:
        with self.file.open(until=self.first_byte) as stored:
            return sum(
                stored.read(min(BLOCK_BYTES, self.first_byte - at)).count(b"\n")
                for at in range(0, self.first_byte, BLOCK_BYTES)
            )


def record_limit() -> int:
    """In bytes. It is in the environment, because it concerns the machine's memory."""
    return (count_from_environment(_LIMIT_VARIABLE) or 64) * 2**20


def too_long(limit: int) -> BadRecordError:
    return BadRecordError(
        Fault.TOO_LONG,
        f"the record is over {limit >> 20:,} MB, the limit. If memory allows, raise that with the "
        f"environment variable {_LIMIT_VARIABLE}. Or save the document as a plain text file, "
        "which has no limit",
    )


def not_utf8(error: UnicodeDecodeError, fault: Fault = Fault.NOT_UTF8) -> BadRecordError:
    return BadRecordError(
        fault,
        f"the byte 0x{error.object[error.start]:02X} is not valid UTF-8. Save the text as UTF-8",
    )


def checked_size(source: str) -> int:
    """The bytes of a record that was decoded with `surrogateescape`, which must be UTF-8."""
    try:
        return len(source.encode())
    except UnicodeEncodeError as error:
        byte = source[error.start].encode("utf-8", "surrogateescape")
        raise not_utf8(UnicodeDecodeError("utf-8", byte, 0, 1, error.reason)) from None


def no_such_field(fields: Sequence[str], found: Iterable[str]) -> str:
    return (
        f"there is no field {' or '.join(map(repr, fields))}, only {list(found)!r:.300}. "
        "Choose one with --field (field= in Python)"
    )
