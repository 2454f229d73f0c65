"""Reads JSON that does not have one record a line: arrays, and sequences of indented objects.

ijson cannot replace this module. Its C parser silently turns the escape of a lone surrogate into
`?`, or merges that escape with the next one. None of its parsers reports a line number, or
continues after an invalid byte.
"""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

from ..support.errors import FileError
from .json_records import DECODER, documents_of, repaired
from .labels import label_of
from .reading import BLOCK_BYTES, BadRecordError, Batch, Reading, checked_size, too_long

# A byte order mark counts as white space, because `cat` leaves such marks inside a file.
_SPACE = re.compile("[ \t\r\n\ufeff]*")
# If the buffer ends inside a literal such as `-Infinity` or inside an escape, the parser reports
# the error at the start of it. An error within this many characters of the end may thus be false.
_MAX_LITERAL_LENGTH = 16
_ARRAY_A_LINE = (
    "each line is an array, which may be one record or many. Make each document an object on a "
    "line of its own. If every item is one, `jq -c '.[]'` does that."
)


def spans_lines(head: bytes) -> bool:
    """Returns whether `head` starts a JSON array or indented JSON, as opposed to JSONL."""
    return re.match(rb'\s*(\[\s*[]{"]|\{[ \t]*[\r\n]\s*")', head) is not None


def read(reading: Reading, blocks: Iterator[bytes]) -> Iterator[Batch]:
    """Yields the documents in `blocks`, which hold the UTF-8 of a whole file."""
    texts, labels, size = [], [], 0
    for line, source, record, is_among_strings in _records(_Scanner(reading, blocks)):
        try:
            if checked_size(source) > reading.options.max_record_bytes:
                raise FileError(
                    reading.file.name, f"{too_long(reading.options.max_record_bytes)}.", line
                )
            is_text = is_among_strings and isinstance(record, str)
            found = [repaired(reading, record)] if is_text else documents_of(reading, record, line)
            texts += found
            if by := reading.options.label_field:
                labels += [label_of(record, by)] * len(found)
        except BadRecordError as problem:
            reading.reject(problem, line)
        if (size := size + len(source)) >= BLOCK_BYTES // 16:
            yield Batch(texts, labels=labels)
            texts, labels, size = [], [], 0
    yield Batch(texts, labels=labels)


def _records(scanner: "_Scanner") -> Iterator[tuple[int, str, Any, bool]]:
    """Yields each top-level value, or each element if the value is an array.

    A result holds the line number, the source text, the parsed value, and whether the value is in
    an array that starts with a string. Only in such an array is a string a document.
    """
    last_array_line = None  # This is set only if the previous array fitted on one line.
    while scanner.peek():
        first_line = scanner.line
        if not scanner.take("["):
            yield *scanner.value(), False
            continue
        if last_array_line not in (None, first_line):
            raise FileError(scanner.name, _ARRAY_A_LINE, first_line)
        is_among_strings = scanner.peek() == '"'
        while not scanner.take("]"):
            yield *scanner.value(), is_among_strings
            if not scanner.take(",") and scanner.peek() != "]":
                raise scanner.invalid("Expecting ',' or ']'", scanner.line)
        last_array_line = first_line if scanner.line == first_line else None


class _Scanner:
    """Parses a stream one JSON value at a time, so that the whole file is never in memory.

    `_buffer` holds decoded text, of which the part before `_offset` has been consumed. `line` is
    the line number at that offset.
    """

    def __init__(self, reading: Reading, blocks: Iterator[bytes]) -> None:
        self.name, self._limit = reading.file.name, reading.options.max_record_bytes
        self._parts = codecs.iterdecode(blocks, "utf-8", "surrogateescape")
        self._buffer, self._offset, self.line = "", 0, 1

    def peek(self) -> str:
        """Skips white space, and returns the next character unconsumed, or "" at the end."""
        while True:
            if space := _SPACE.match(self._buffer, self._offset):
                self._advance(space.end())
            if self._offset < len(self._buffer) or not self._refill():
                return self._buffer[self._offset : self._offset + 1]

    def take(self, mark: str) -> bool:
        """Consumes the next character if it is `mark`, and returns whether it was."""
        is_next = self.peek() == mark
        if is_next:
            self._offset += 1
        return is_next

    def value(self) -> tuple[int, str, Any]:
        """Consumes the next value, and returns its line number, its source text and the value."""
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._buffer, self._offset)
            except json.JSONDecodeError as error:
                is_open = error.msg.startswith("Unterminated string")
                line = self.line + self._buffer.count("\n", self._offset, error.pos)
                if (is_open or self._is_near_end(error.pos)) and self._refill():
                    continue
                raise self.invalid(error.msg.removesuffix(" at"), line) from None
            except RecursionError:
                raise FileError(self.name, "the JSON is nested too deeply.", self.line) from None
            # A number at the end of the buffer may continue in the next block.
            if not (self._is_near_end(end) and self._refill()):
                found = self.line, self._buffer[self._offset : end], value
                self._advance(end)
                return found

    def invalid(self, cause: str, line: int) -> FileError:
        """Returns the error for bad syntax.

        `skip_bad` does not skip this error, because the start of the next record cannot be found.
        """
        problem = f"not valid JSON ({cause}). Mend it, or if it was cut short, get a fresh copy."
        return FileError(self.name, problem, line)

    def _is_near_end(self, position: int) -> bool:
        return position + _MAX_LITERAL_LENGTH > len(self._buffer)

    def _advance(self, end: int) -> None:
        self.line += self._buffer.count("\n", self._offset, end)
        self._offset = end

    def _refill(self) -> bool:
        """Reads more text into the buffer, and returns False at the end of the file.

        The unconsumed text is doubled each time, so that a long record is parsed only a few times.
        """
        unconsumed = len(self._buffer) - self._offset
        if unconsumed > self._limit + _MAX_LITERAL_LENGTH:
            raise FileError(self.name, f"{too_long(self._limit)}.", self.line)
        parts, size = [], unconsumed
        for part in self._parts:
            parts.append(part)
            if (size := size + len(part)) > min(2 * unconsumed, self._limit):
                break
        if parts:
            self._buffer, self._offset = "".join([self._buffer[self._offset :], *parts]), 0
        return bool(parts)
