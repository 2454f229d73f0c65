"""One column of a CSV or TSV file."""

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
_RAW_TSV = "If quotes are ordinary characters here, use --input-format raw-tsv (format= in Python)"
# A writer that quotes leaves no quote in a bare cell, and doubles those within a quoted one.
_CELL = r'(?:"(?:[^"]++|"")*+"|[^"\t]*+)'
_QUOTED_ROW = re.compile(rf"\ufeff?{_CELL}(?:\t{_CELL})*+[\r\n]*")
# Only a writer that quotes every text of a column would put these words in quotes.
_NEEDLESS_QUOTES = re.compile(r'"(?! )[^",;]++(?<! )"')
_KEPT_SPACE = "\ud800"  # No decoded file holds this character.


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
    names = [name.strip() for name in header]
    column = _column(reading, names, lines.number)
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
                    "holds the separator, a quote or a line end must be in double quotes",
                )
            if lines.held[0].rstrip() in repeats:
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
    is_spaced = first.count(f"{separator} ") == first.count(separator) > 0
    is_in_doubt = separator == "\t" and reading.options.format is None
    # The file is read a second time only when a cell starts with a quote.
    is_quoted = functools.cache(lambda: separator != "\t" or _is_quoted_tsv(reading, first))
    opening_quote = re.compile(f'(?:^|[{separator}]) ?"')
    try:
        for line in itertools.chain([first], source):
            if format != "raw-tsv" and '"' in line and opening_quote.search(line) and is_quoted():
                row = _quoted_row(itertools.chain([line], source), separator, is_spaced)
            else:
                row = line.rstrip("\r\n").split(separator)
            if is_in_doubt and min(len(lines.held), len(row)) > 1 and _are_rows(lines, len(row)):
                problem = f"quotes join lines that look like records. {_RAW_TSV}, and if not, tsv."
                raise FileError(name, problem, lines.number)
            if line.rstrip("\r\n"):
                yield row
            lines.end_record()
    except csv.Error as error:
        advice = _RAW_TSV if separator == "\t" else "If the file was cut short, get a fresh copy"
        problem = (
            f"the quotes do not pair up ({error}). A quote within quotes is doubled. {advice}."
        )
        raise FileError(name, problem.replace("\t", "\\t"), lines.number) from None


def _quoted_row(lines: Iterator[str], separator: str, is_spaced: bool) -> list[str]:
    """Parse one record. If the header has a space after each separator, a quote may follow one."""
    if not is_spaced:
        return next(csv.reader(lines, delimiter=separator, strict=True))
    # The parser would skip a text's indentation as well, so that is hidden from it.
    hidden = (re.sub(' (?!")', _KEPT_SPACE, line) for line in lines)
    row = next(csv.reader(hidden, delimiter=separator, skipinitialspace=True, strict=True))
    return [cell.replace(_KEPT_SPACE, " ") for cell in row]


def _is_quoted_tsv(reading: Reading, header: str) -> bool:
    """Tell whether a writer that quotes could have produced the file.

    The first record that is valid in only one of the two readings decides. So damage further on
    in a quoted file is an error, and does not turn its quotes into text.
    """
    lines, width = _Lines(dataclasses.replace(reading)), header.count("\t") + 1
    quoted_columns, bare_columns = set[int](), set[int]()
    try:
        for row in csv.reader(lines, delimiter="\t", strict=True):
            if '"' in (record := "".join(lines.held)):
                fits = len(row) == width and bool(_QUOTED_ROW.fullmatch(record))
                if fits != _are_rows(lines, width):
                    return fits
            if '"' not in header and record != header and _are_rows(lines, width):
                for column, cell in enumerate(record.rstrip("\r\n").split("\t")):
                    if _NEEDLESS_QUOTES.fullmatch(cell):
                        quoted_columns.add(column)
                    elif cell and '"' not in cell:
                        bare_columns.add(column)
                if quoted_columns & bare_columns:
                    return False
            lines.end_record()
    except (csv.Error, FileError):  # A quote that is never closed can make a record too long.
        return not _are_rows(lines, width)
    return True


def _are_rows(lines: _Lines, width: int) -> bool:
    """Tell whether each line of the current record would be a whole row, if quotes were text."""
    return all(line.count("\t") == width - 1 for line in lines.held if line.strip("\r\n"))


def _separator(header: str, reading: Reading) -> str:
    """Spreadsheets write any of them under either name. The wanted column tells which."""
    usual = "," if reading.file.format == "csv" else "\t"
    for separator in usual + _SEPARATORS:
        names = (each.strip(' "\r\n').casefold() for each in header.split(separator))
        if not {field.casefold() for field in reading.options.fields}.isdisjoint(names):
            return separator
    return max(usual + _SEPARATORS, key=header.count)


def _column(reading: Reading, names: list[str], line: int) -> int:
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
