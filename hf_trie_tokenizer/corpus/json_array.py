"""JSON whose records are not its lines: arrays, and indented objects one after another.

ijson cannot replace this. Its C parser silently turns the escape of a lone surrogate into `?`, or
merges it with the next escape. None of its parsers gives a line, or goes on after a bad byte.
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

_SPACE = re.compile("[ \t\r\n\ufeff]*")  # `cat` leaves byte order marks inside.
_LONGEST_WORD = 16  # A cut inside `-Infinity` or an escape is reported at its start.
_ARRAY_A_LINE = (
    "each line is an array, which may be one record or many. Make each document an object on a "
    "line of its own. If every item is one, `jq -c '.[]'` does that."
)


def spans_lines(head: bytes) -> bool:
    return re.match(rb'\s*(\[\s*[]{"]|\{[ \t]*[\r\n]\s*")', head) is not None


def read(reading: Reading, blocks: Iterator[bytes]) -> Iterator[Batch]:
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
    """Each with its line, its source, and whether its array starts with a string."""
    whole_line = None  # That of the last array, if it took only one.
    while scanner.peek():
        first_line = scanner.line
        if not scanner.take("["):
            yield *scanner.value(), False
            continue
        if whole_line not in (None, first_line):
            raise FileError(scanner.name, _ARRAY_A_LINE, first_line)
        is_among_strings = scanner.peek() == '"'
        while not scanner.take("]"):
            yield *scanner.value(), is_among_strings
            if not scanner.take(",") and scanner.peek() != "]":
                raise scanner.invalid("Expecting ',' or ']'", scanner.line)
        whole_line = first_line if scanner.line == first_line else None


class _Scanner:
    """Gives the standard parser one value at a time, so that memory holds no more."""

    def __init__(self, reading: Reading, blocks: Iterator[bytes]) -> None:
        self.name, self._limit = reading.file.name, reading.options.max_record_bytes
        self._parts = codecs.iterdecode(blocks, "utf-8", "surrogateescape")
        self._text, self._at, self.line = "", 0, 1

    def peek(self) -> str:
        """The next character that is not white space, if there is one."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._advance(space.end())
            if self._at < len(self._text) or not self._extend():
                return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        is_next = self.peek() == mark
        self._at += is_next
        return is_next

    def value(self) -> tuple[int, str, Any]:
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_open = error.msg.startswith("Unterminated string")
                line = self.line + self._text.count("\n", self._at, error.pos)
                if (is_open or self._is_near_end(error.pos)) and self._extend():
                    continue
                raise self.invalid(error.msg.removesuffix(" at"), line) from None
            except RecursionError:
                raise FileError(self.name, "the JSON is nested too deeply.", self.line) from None
            # A number may go on in the next block.
            if not (self._is_near_end(end) and self._extend()):
                found = self.line, self._text[self._at : end], value
                self._advance(end)
                return found

    def invalid(self, cause: str, line: int) -> FileError:
        """Never skipped: nobody can tell where the next record starts."""
        problem = f"not valid JSON ({cause}). Mend it, or if it was cut short, get a fresh copy."
        return FileError(self.name, problem, line)

    def _is_near_end(self, position: int) -> bool:
        return position + _LONGEST_WORD > len(self._text)

    def _advance(self, end: int) -> None:
        self.line += self._text.count("\n", self._at, end)
        self._at = end

    def _extend(self) -> bool:
        """Doubles what is held, so that a long record is parsed only a few times."""
        held = len(self._text) - self._at
        if held > self._limit + _LONGEST_WORD:
            raise FileError(self.name, f"{too_long(self._limit)}.", self.line)
        parts, size = [], held
        for part in self._parts:
            parts.append(part)
            if (size := size + len(part)) > min(2 * held, self._limit):
                break
        if parts:
            self._text, self._at = "".join([self._text[self._at :], *parts]), 0
        return bool(parts)
