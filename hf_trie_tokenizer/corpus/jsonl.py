"""One JSON object a line."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

from ..support.text import NOT_TEXT, is_binary
from .blocks import numbered_lines, utf8_blocks
from .reading import BadRecordError, Batch, Reading, no_such_field, not_utf8

_MAX_DEPTH = 1024  # That of orjson.
_KINDS = {type(None): "null", bool: "a boolean", list: "a list", dict: "an object", str: "a string"}


def read(reading: Reading) -> Iterator[Batch]:
    field, loads = reading.options.field, orjson.loads
    for first, lines in numbered_lines(reading, utf8_blocks(reading)):
        texts = []
        for number, line in enumerate(lines, first):
            try:
                text = loads(line)[field]
            except (ValueError, KeyError, TypeError):
                text = None
            if type(text) is not str:
                try:
                    text = _second_look(reading, line)
                except BadRecordError as problem:
                    reading.reject(problem, number)
                    continue
            if text is not None:
                texts.append(text)
        yield Batch(texts)


def _second_look(reading: Reading, line: bytes) -> str | None:
    """The text of a line that orjson finds fault with. None if the line is blank."""
    try:
        source = line.decode().removeprefix("\ufeff").rstrip("\r\n")  # `cat` leaves marks inside.
    except UnicodeDecodeError as error:
        raise not_utf8(error) from None
    if not source.strip():
        return None
    record, field = _parse(source), reading.options.field
    if not isinstance(record, dict):
        raise BadRecordError(
            "records that are not objects",
            f"expected an object, but found {_kind(record)}{_advice(source)}",
        )
    if field not in record:
        raise BadRecordError("records without the field", no_such_field(field, record))
    if not isinstance(record[field], str):
        raise BadRecordError(
            "records whose field is not text",
            f"the field {field!r} is {_kind(record[field])}, not a string",
        )
    text, replaced = re.subn("[\ud800-\udfff]", "\ufffd", record[field])
    if replaced:
        reading.changed["documents in which a lone surrogate became U+FFFD"] += 1
    return text


def _parse(source: str) -> Any:
    """Python's own parser also takes what Python writes: NaN, huge numbers, lone surrogates."""
    try:
        if _is_too_deep(source):
            raise RecursionError
        return json.loads(source, parse_int=float)
    except json.JSONDecodeError as error:
        advice = _advice(source)
        if not advice and source.lstrip().startswith("{") and not source.rstrip().endswith("}"):
            advice = ". If the file was cut short, get a fresh copy"
        raise BadRecordError(
            "records that are not valid JSON",
            f"not valid JSON ({error.msg.removesuffix(' at')}, at column {error.colno})"
            + (advice or ". Each line must be one JSON object, and nothing else"),
        ) from None
    except RecursionError:
        raise BadRecordError(
            "records that are nested too deeply", "the JSON is nested too deeply"
        ) from None


def _is_too_deep(source: str) -> bool:
    """How deep Python's parser goes depends on its version, and on the recursion limit."""
    marks = re.finditer(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([]}])', source)
    steps = ((0, 1, -1)[mark.lastindex or 0] for mark in marks)
    might_be = source.count("[") + source.count("{") > _MAX_DEPTH
    return might_be and any(depth > _MAX_DEPTH for depth in itertools.accumulate(steps))


def _advice(source: str) -> str:
    if is_binary(source.encode()):
        return f". This looks like {NOT_TEXT}: save it as UTF-8"
    if source.lstrip().startswith("[") or source.strip() == "{":
        return ". JSONL has one object a line: `jq -c '.[]'` makes it from a list"
    if re.search(r"}\r\s*{", source):
        return ". Lines must end in LF or CRLF, not in CR alone"
    return ""


def _kind(value: object) -> str:
    return _KINDS.get(type(value), "a number")
