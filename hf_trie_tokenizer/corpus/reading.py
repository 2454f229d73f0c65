"""Defines what the readers of all formats share: options, state, batches and errors."""

import enum
import functools
import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..core.backend import Packed
from ..support.errors import count_from_environment
from .inputs import File

BLOCK_BYTES = 2**20
_LIMIT_VARIABLE = "HF_TRIE_MAX_RECORD_MB"


class Fault(enum.StrEnum):
    """Lists the kinds of bad record that `skip_bad` skips.

    Manifests and journals store their counts under these values, so the values must not change.
    """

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
    """Holds the validated options of a `Corpus`, which apply to all of its files."""

    fields: tuple[str, ...]  # The first of these that a record has holds its text.
    format: str | None
    split: str
    skip_bad: bool
    max_record_bytes: int
    label_field: str | None = None


class PackedTexts(Sequence[bytes]):
    """Holds valid UTF-8 texts end to end, as the kernel reads them.

    Each part is a byte array with the n + 1 offsets that bound its n texts. A `bytes` object is
    made for each text only if the sequence is indexed or iterated.
    """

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
        """Returns the size of the longest text, in bytes."""
        return max((int(np.diff(bounds).max(initial=0)) for _, bounds in self.parts), default=0)


class Batch(NamedTuple):
    """Holds either whole documents, or exactly one part of a long document.

    Every part but the last has `ends_document` false. The last part is also alone in its batch.
    """

    texts: Sequence[Any]  # Each text is a `str`. It may be bytes if the reading `takes_utf8`.
    ends_document: bool = True
    labels: Sequence[str] = ()  # There is one label for each text if `label_field` is set.


class BadRecordError(ValueError):
    """Reports a record that cannot be read, although the records around it can.

    `records` is the number to add to the count for `fault` if the record is skipped.
    """

    def __init__(self, fault: Fault, explanation: str, records: int = 1) -> None:
        super().__init__(explanation)
        self.fault, self.records = fault, records


class SkippableError(ValueError):
    """Reports, with its file and line, a bad record that `skip_bad` would have skipped."""


@dataclass
class Reading:
    """Holds the state of one pass over the byte range `[start, stop)` of a stored file.

    However a file is divided into ranges, each record belongs to exactly one range. The readers add
    to the counters `skipped` and `changed`, which several readings may share.
    """

    file: File
    start: int
    stop: int
    options: ReadOptions
    skipped: Counter[str]
    changed: Counter[str]
    # If this is true, whole documents may come as bytes, which saves decoding them.
    takes_utf8: bool = False
    has_spare_core: bool = False  # If this is true, a background thread may decompress the file.
    # Readings of one Parquet file that share this dict parse the file's footer only once. They
    # must belong to one pass over one corpus.
    footer_cache: dict[Hashable, Any] = field(default_factory=dict)
    # Lines are numbered from the start of the range, and not of the file.
    next_line: int = 1
    position: int = 0  # This is the offset in the stored file up to which it has been read.
    first_byte: int = 0  # This is the offset at which the range's first record begins.

    def take_lines(self, count: int) -> int:
        """Advances the line counter by `count` lines, and returns the number of the first one."""
        self.next_line += count
        return self.next_line - count

    def reject(self, problem: BadRecordError, number: int, unit: str = "line") -> None:
        """Counts a bad record if `skip_bad` is set, and otherwise raises `SkippableError`.

        A line's `number` counts from the start of the range. The error gives its number in the
        file.
        """
        if self.options.skip_bad:
            self.skipped[problem.fault.value] += problem.records
            return
        place = f"{self.file.name}, {unit} {self._earlier_lines() + number}"
        raise SkippableError(f"{place}: {problem}.") from None

    def _earlier_lines(self) -> int:
        """Counts the lines before the range. This rereads them, so it is done only for an error."""
        with self.file.open(until=self.first_byte) as stored:
            return sum(
                stored.read(min(BLOCK_BYTES, self.first_byte - at)).count(b"\n")
                for at in range(0, self.first_byte, BLOCK_BYTES)
            )


def record_limit() -> int:
    """Returns the size limit of one record, in bytes.

    The limit is an environment variable and not an option, because it depends on the machine's
    memory.
    """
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
    """Returns the UTF-8 size of a record that was decoded with `surrogateescape`.

    Raises `BadRecordError` if the record had a byte that is not valid UTF-8.
    """
    try:
        return len(source.encode())
    except UnicodeEncodeError as error:
        byte = source[error.start].encode("utf-8", "surrogateescape")
        raise not_utf8(UnicodeDecodeError("utf-8", byte, 0, 1, error.reason)) from None


def no_such_field(fields: Sequence[str], found: Iterable[str]) -> str:
    """Returns the message for a record or a table that has the fields `found`, but not `fields`."""
    return (
        f"there is no field {' or '.join(map(repr, fields))}, only {list(found)!r:.300}. "
        "Choose one with --field (field= in Python)"
    )
