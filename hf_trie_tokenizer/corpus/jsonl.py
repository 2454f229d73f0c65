"""One JSON object a line."""

import json
import re
import secrets
import sys
from collections.abc import Iterator
from typing import Any

import orjson

from ..core.backend import default_backend
from ..support.text import NOT_TEXT, is_binary
from . import json_array
from .blocks import numbered_lines, peeked, utf8_blocks
from .json_records import DECODER, documents_of, is_too_deep
from .labels import label_of
from .reading import BadRecordError, Batch, Fault, Reading, not_utf8

_LONG_LINE = 512  # In bytes. From here on, decoding costs more than the steps that avoid it.
_STAND_IN = secrets.token_hex(16)


def read(reading: Reading) -> Iterator[Batch]:
    """People give JSONL and arrays each other's names, so the first bytes decide."""
    head, blocks = peeked(utf8_blocks(reading))
    if reading.start == 0 and json_array.spans_lines(head):
        yield from json_array.read(reading, blocks)
        return
    field, by, loads = reading.options.fields[0], reading.options.label_field, orjson.loads
    key = re.compile(re.escape(json.dumps(field).encode()) + b' ?: ?"')
    long_line = _LONG_LINE if reading.takes_utf8 and not by else sys.maxsize
    for first, lines in numbered_lines(reading, blocks):
        texts: list[str | bytes] = []
        labels = []
        for number, line in enumerate(lines, first):
            if len(line) > long_line and (utf8 := _as_utf8(line, key, field)):
                texts.append(utf8)
                continue
            try:
                text = (record := loads(line))[field]
            except (ValueError, KeyError, TypeError):
                text = None
            found = [text]
            if type(text) is not str:
                record, found = _second_look(reading, line, number)
            texts += found
            if by:
                labels += [label_of(record, by)] * len(found)
        yield Batch(texts, labels=labels)


def _as_utf8(line: bytes, key: re.Pattern[bytes], field: str) -> bytes | None:
    """The text of a plainly good record, never decoded. None where there is any doubt.

    The kernel reads the first string that seems to be the field's. orjson then reads the line with
    a stand-in there, which proves that the rest is valid, and that the string was the right one.
    """
    found = key.search(line)
    if not found or not (string := default_backend().read_json_string(line, found.end())):
        return None
    text, end = string
    try:
        record = orjson.loads(line[: found.end()] + _STAND_IN.encode() + line[end:])
        return text if record[field] == _STAND_IN else None
    except (ValueError, KeyError, TypeError):
        return None


def _second_look(reading: Reading, line: bytes, number: int) -> tuple[Any, list[Any]]:
    """Gives the record and the texts of a line that is not plain. A blank line has none."""
    try:
        try:
            source = line.decode().removeprefix("\ufeff").rstrip("\r\n")  # `cat` leaves marks.
        except UnicodeDecodeError as error:
            raise not_utf8(error) from None
        if not source.strip():
            return None, []
        record = _parse(source)
    except BadRecordError as problem:
        reading.reject(problem, number)
        return None, []
    advice = _advice(source) if isinstance(record, list) else ""
    return record, documents_of(reading, record, number, advice)


def _parse(source: str) -> Any:
    try:
        if is_too_deep(source):
            raise RecursionError
        return DECODER.decode(source)
    except json.JSONDecodeError as error:
        raise BadRecordError(
            Fault.NOT_JSON,
            f"not valid JSON ({error.msg.removesuffix(' at')}, at column {error.colno})"
            + _advice(source),
        ) from None
    except RecursionError:
        raise BadRecordError(Fault.TOO_DEEP, "the JSON is nested too deeply") from None


def _advice(source: str) -> str:
    if is_binary(source.encode()):
        return f". This looks like {NOT_TEXT}: save it as UTF-8"
    if re.search(r"}\r\s*{", source):
        return ". Lines must end in LF or CRLF, not in CR alone"
    if source.lstrip().startswith("{") and not source.rstrip().endswith(("}", "},")):
        return ". If the file was cut short, get a fresh copy"
    return ". JSONL has one object a line, and nothing else"
