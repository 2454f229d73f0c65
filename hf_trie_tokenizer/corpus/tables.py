"""One column of a CSV or TSV file."""

import csv
import itertools
import re
from collections.abc import Iterator

from ..support.errors import FileError
from ..support.text import NOT_TEXT, is_binary
from .blocks import as_text_file, peeked, utf8_blocks
from .labels import label_of
from .reading import (
    BLOCK_BYTES,
    BadRecordError,
    Batch,
    Fault,
    Reading,
    checked_size,
    no_such_field,
    too_long,
)

_SEPARATORS = ",;\t|"
_RAW_TSV = "If quotes are ordinary characters here, use --input-format raw-tsv (format= in Python)"


class _Lines:
    """Feeds the parser, and keeps the lines of the record that it is reading."""

    def __init__(self, reading: Reading) -> None:
        self._name, self._limit = reading.file.name, reading.options.max_record_bytes
        head, blocks = peeked(utf8_blocks(reading))
        if is_binary(head):
            raise FileError(self._name, f"looks like {NOT_TEXT}: save it as UTF-8")
        self._file = as_text_file(blocks)
        self.held: list[str] = []
        self.number, self._size = 1, 0  # Of the record's first line; of all its lines.

    def __iter__(self) -> Iterator[str]:
        while line := self._file.readline(self._limit + 3):
            if (size := self._size + len(line)) > self._limit + 2:
                problem = f"{too_long(self._limit)}. Or a quote is never closed."
                raise FileError(self._name, problem, self.number)
            self.held.append(line)
            self._size = size
            yield line

    def end_record(self) -> None:
        self.number += len(self.held)
        self.held, self._size = [], 0


def read(reading: Reading) -> Iterator[Batch]:
    # The parser's own limit is for the whole process, so it is only ever raised.
    csv.field_size_limit(
        max(csv.field_size_limit(), min(reading.options.max_record_bytes + 2, 2**31 - 1))
    )
    lines = _Lines(reading)
    rows = _rows(reading, lines)
    if (header := next(rows, None)) is None:
        return
    column = _column(reading, header, lines.number)
    header_line, texts, labels, size = lines.held[0].rstrip(), [], [], 0
    # `cat` repeats the header, with any byte order mark. One word alone may be a document.
    repeats = {f"\ufeff{header_line}", header_line if len(header) > 1 else None}
    for row in rows:
        if len(header) > 1 and not any(map(str.strip, row)):  # A spreadsheet's empty row.
            continue
        try:
            size += sum(map(checked_size, lines.held))
            if len(row) != len(header):
                raise BadRecordError(
                    Fault.WRONG_WIDTH,
                    f"the header has {len(header)} columns, and this record {len(row)}. Text that "
                    "holds the separator or a line end must be in double quotes",
                )
            if lines.held[0].rstrip() in repeats:
                reading.skipped["repeated header rows"] += 1
            else:
                texts.append(row[column])
                if by := reading.options.label_field:
                    labels.append(label_of(dict(zip(map(str.strip, header), row, strict=True)), by))
        except BadRecordError as problem:
            reading.reject(problem, lines.number)
        if size >= BLOCK_BYTES // 16:
            yield Batch(texts, labels=labels)
            texts, labels, size = [], [], 0
    yield Batch(texts, labels=labels)


def _rows(reading: Reading, lines: _Lines) -> Iterator[list[str]]:
    """A fault in quoting hides where records end, so none is skipped."""
    name, format, source = reading.file.name, reading.file.format, iter(lines)
    for first in source:
        if first.strip(f"{_SEPARATORS} \r\n") and not re.fullmatch(
            r"sep=.\s*", first
        ):  # Excel's hint.
            break
        lines.end_record()
    else:
        return
    separator = _separator(first, reading)
    rows = csv.reader(
        itertools.chain([first], source),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if format == "raw-tsv" else csv.QUOTE_MINIMAL,
        skipinitialspace=first.count(f"{separator} ") == first.count(separator) > 0,
        strict=True,
    )
    is_in_doubt = separator == "\t" and reading.options.format is None
    try:
        for row in rows:
            if is_in_doubt and _is_several_rows(lines.held, len(row)):
                problem = f"quotes join lines that look like records. {_RAW_TSV}, and if not, tsv."
                raise FileError(name, problem, lines.number)
            if row:
                yield row
            lines.end_record()
    except csv.Error as error:
        advice = _RAW_TSV if separator == "\t" else "If the file was cut short, get a fresh copy"
        problem = (
            f"the quotes do not pair up ({error}). A quote within quotes is doubled. {advice}."
        )
        raise FileError(name, problem.replace("\t", "\\t"), lines.number) from None


def _separator(header: str, reading: Reading) -> str:
    """Spreadsheets write any of them under either name. The wanted column tells which."""
    usual = "," if reading.file.format == "csv" else "\t"
    for separator in usual + _SEPARATORS:
        names = (each.strip(' "\r\n').casefold() for each in header.split(separator))
        if not {field.casefold() for field in reading.options.fields}.isdisjoint(names):
            return separator
    return max(usual + _SEPARATORS, key=header.count)


def _is_several_rows(lines: list[str], width: int) -> bool:
    return min(len(lines), width) > 1 and all(line.count("\t") == width - 1 for line in lines)


def _column(reading: Reading, header: list[str], line: int) -> int:
    names = [name.strip() for name in header]
    for field in reading.options.fields:
        found = [index for index, name in enumerate(names) if name == field.strip()] or [
            index for index, name in enumerate(names) if name.casefold() == field.casefold()
        ]
        if found:
            break
    else:
        problem = no_such_field(reading.options.fields, names)
        raise FileError(
            reading.file.name, f"{problem}. The first line must name the columns.", line
        )
    if len(found) > 1:
        raise FileError(reading.file.name, f"has several columns named {field!r}: rename one")
    return found[0]
