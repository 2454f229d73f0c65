"""Reads one column of a CSV or TSV file, and detects the file's separator and quoting."""

import csv
import dataclasses
import functools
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
# Errors about the quotes in a TSV file give this advice.
_RAW_TSV_ADVICE = (
    "If quotes are ordinary characters here, use --input-format raw-tsv (format= in Python)"
)
# These match a TSV row from a writer that uses CSV quoting. Such a writer leaves no quote in an
# unquoted cell, and doubles the quotes within a quoted cell.
_CELL = r'(?:"(?:[^"]++|"")*+"|[^"\t]*+)'
_QUOTED_ROW = re.compile(rf"\ufeff?{_CELL}(?:\t{_CELL})*+[\r\n]*")
# This matches a quoted cell whose text needs no quotes. A writer produces such a cell only if it
# quotes every text in the column.
_NEEDLESS_QUOTES = re.compile(r'"(?! )[^",;]++(?<! )"')
# This stands in for a space during parsing. No decoded file contains this surrogate.
_SPACE_PLACEHOLDER = "\ud800"


class _Lines:
    """Iterates over a table's lines for the parser, and remembers those of the current record.

    A quoted cell may span lines, so one record can have several. `record_lines` holds the lines
    that were read since the last call of `end_record`.
    """

    def __init__(self, reading: Reading) -> None:
        self._name, self._limit = reading.file.name, reading.options.max_record_bytes
        head, blocks = peeked(utf8_blocks(reading))
        if is_binary(head):
            raise FileError(self._name, f"looks like {NOT_TEXT}: save it as UTF-8")
        self._file = as_text_file(blocks)
        self.record_lines: list[str] = []
        self.number = 1  # This is the number of the current record's first line.
        self._size = 0  # This counts the characters in the current record's lines.

    def __iter__(self) -> Iterator[str]:
        # A record may exceed the limit by its CRLF, and one more character shows an excess.
        while line := self._file.readline(self._limit + 3):
            if (size := self._size + len(line)) > self._limit + 2:
                problem = f"{too_long(self._limit)}. Or a quote is never closed."
                raise FileError(self._name, problem, self.number)
            self.record_lines.append(line)
            self._size = size
            yield line

    def end_record(self) -> None:
        self.number += len(self.record_lines)
        self.record_lines, self._size = [], 0


def read(reading: Reading) -> Iterator[Batch]:
    """Yields the text column of a whole table, whose first row names the columns."""
    # The limit of the `csv` module applies to the whole process, so it is never lowered here.
    csv.field_size_limit(
        max(csv.field_size_limit(), min(reading.options.max_record_bytes + 2, 2**31 - 1))
    )
    lines = _Lines(reading)
    rows = _rows(reading, lines)
    if (header := next(rows, None)) is None:
        return
    names = [name.strip() for name in header]
    column = _text_column(reading, names, lines.number)
    header_line = lines.record_lines[0].rstrip()
    texts, labels, size = [], [], 0
    # Joining tables with `cat` repeats the header, perhaps after a byte order mark. In a table of
    # one column, a repeat without that mark may be a real document, so it is kept.
    repeats = {f"\ufeff{header_line}", header_line if len(header) > 1 else None}
    for row in rows:
        # Spreadsheets write an empty row as separators alone.
        if len(header) > 1 and not any(map(str.strip, row)):
            continue
        try:
            size += sum(map(checked_size, lines.record_lines))
            if len(row) != len(header):
                raise BadRecordError(
                    Fault.WRONG_WIDTH,
                    f"the header has {len(header)} columns, and this record {len(row)}. Text that "
                    "holds the separator, a quote or a line end must be in double quotes",
                )
            if lines.record_lines[0].rstrip() in repeats:
                reading.skipped["repeated header rows"] += 1
            else:
                texts.append(row[column])
                if by := reading.options.label_field:
                    cells = (cell.lstrip(" ") for cell in row)  # A space may follow a separator.
                    labels.append(label_of(dict(zip(names, cells, strict=True)), by))
        except BadRecordError as problem:
            reading.reject(problem, lines.number)
        if size >= BLOCK_BYTES // 16:
            yield Batch(texts, labels=labels)
            texts, labels, size = [], [], 0
    yield Batch(texts, labels=labels)


def _rows(reading: Reading, lines: _Lines) -> Iterator[list[str]]:
    """Yields the cells of each record that is not an empty line, starting with the header.

    An error in quoting hides where records end, so `skip_bad` does not skip it.
    """
    name, format, source = reading.file.name, reading.file.format, iter(lines)
    for first in source:
        # Empty rows may precede the header, and so may Excel's hint of the form `sep=;`.
        if first.strip(f"{_SEPARATORS} \r\n") and not re.fullmatch(r"sep=.\s*", first):
            break
        lines.end_record()
    else:
        return
    separator = _detect_separator(first, reading)
    is_spaced = first.count(f"{separator} ") == first.count(separator) > 0
    may_be_raw_tsv = separator == "\t" and reading.options.format is None
    # The file is read a second time only when a cell starts with a quote.
    is_quoted = functools.cache(lambda: separator != "\t" or _is_quoted_tsv(reading, first))
    opening_quote = re.compile(f'(?:^|[{separator}]) ?"')
    try:
        for line in itertools.chain([first], source):
            if format != "raw-tsv" and '"' in line and opening_quote.search(line) and is_quoted():
                row = _quoted_row(itertools.chain([line], source), separator, is_spaced)
            else:
                row = line.rstrip("\r\n").split(separator)
            if (
                may_be_raw_tsv
                and min(len(lines.record_lines), len(row)) > 1
                and _lines_are_raw_rows(lines, len(row))
            ):
                problem = (
                    f"quotes join lines that look like records. {_RAW_TSV_ADVICE}, and if not, tsv."
                )
                raise FileError(name, problem, lines.number)
            if line.rstrip("\r\n"):
                yield row
            lines.end_record()
    except csv.Error as error:
        advice = (
            _RAW_TSV_ADVICE if separator == "\t" else "If the file was cut short, get a fresh copy"
        )
        problem = (
            f"the quotes do not pair up ({error}). A quote within quotes is doubled. {advice}."
        )
        raise FileError(name, problem.replace("\t", "\\t"), lines.number) from None


def _quoted_row(lines: Iterator[str], separator: str, is_spaced: bool) -> list[str]:
    """Parses the next record in `lines` with CSV quoting.

    `is_spaced` says that the header has a space after each separator. One space may then stand
    before an opening quote.
    """
    if not is_spaced:
        return next(csv.reader(lines, delimiter=separator, strict=True))
    # `skipinitialspace` would also strip a text's indentation, so all spaces but those before a
    # quote are replaced while the record is parsed.
    hidden = (re.sub(' (?!")', _SPACE_PLACEHOLDER, line) for line in lines)
    row = next(csv.reader(hidden, delimiter=separator, skipinitialspace=True, strict=True))
    return [cell.replace(_SPACE_PLACEHOLDER, " ") for cell in row]


def _is_quoted_tsv(reading: Reading, header: str) -> bool:
    """Returns whether a TSV file uses CSV quoting, or has quotes as ordinary characters.

    The first record that is valid under only one of the two interpretations decides. So later
    damage in a quoted file is an error, and does not turn the file's quotes into text.
    """
    lines, width = _Lines(dataclasses.replace(reading)), header.count("\t") + 1
    quoted_columns, bare_columns = set[int](), set[int]()
    try:
        for row in csv.reader(lines, delimiter="\t", strict=True):
            if '"' in (record := "".join(lines.record_lines)):
                fits = len(row) == width and bool(_QUOTED_ROW.fullmatch(record))
                if fits != _lines_are_raw_rows(lines, width):
                    return fits
            if '"' not in header and record != header and _lines_are_raw_rows(lines, width):
                for column, cell in enumerate(record.rstrip("\r\n").split("\t")):
                    if _NEEDLESS_QUOTES.fullmatch(cell):
                        quoted_columns.add(column)
                    elif cell and '"' not in cell:
                        bare_columns.add(column)
                if quoted_columns & bare_columns:
                    return False
            lines.end_record()
    except (csv.Error, FileError):  # A quote that is never closed can make a record too long.
        return not _lines_are_raw_rows(lines, width)
    return True


def _lines_are_raw_rows(lines: _Lines, width: int) -> bool:
    """Returns whether each line of the current record has `width` cells if quotes are ignored."""
    return all(line.count("\t") == width - 1 for line in lines.record_lines if line.strip("\r\n"))


def _detect_separator(header: str, reading: Reading) -> str:
    """Returns the separator that splits the header so that a wanted column appears.

    The suffix of the file only breaks ties, because spreadsheets write any separator under either
    suffix. If no wanted column appears, the most frequent separator is used.
    """
    usual = "," if reading.file.format == "csv" else "\t"
    for separator in usual + _SEPARATORS:
        names = (each.strip(' "\r\n').casefold() for each in header.split(separator))
        if not {field.casefold() for field in reading.options.fields}.isdisjoint(names):
            return separator
    return max(usual + _SEPARATORS, key=header.count)


def _text_column(reading: Reading, names: list[str], line: int) -> int:
    """Returns the column of the first field that the header has, ignoring case if need be."""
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
