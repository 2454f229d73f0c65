"""One JSON object a line."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

from ..core.backend import default_backend
from ..support.text import NOT_TEXT, is_binary, utf8
from . import json_array
from .blocks import line_runs, lines_of, numbered_lines, peeked, utf8_blocks
from .fields import first_steps
from .json_records import DECODER, documents_of, is_too_deep
from .labels import label_of
from .reading import BadRecordError, Batch, Fault, PackedTexts, Reading, not_utf8


def read(reading: Reading) -> Iterator[Batch]:
    """People give JSONL and arrays each other's names, so the first bytes decide."""
    head, blocks = peeked(utf8_blocks(reading))
    if reading.start == 0 and json_array.spans_lines(head):
        yield from json_array.read(reading, blocks)
        return
    # The kernel knows keys and no paths, so it gets the fields that come before the first path.
    keys = itertools.takewhile(lambda field: len(first_steps(field)) == 1, reading.options.fields)
    wants_bytes = reading.takes_utf8 and not reading.options.label_field
    plain_keys = tuple(map(utf8, keys))[:64] if wants_bytes else ()
    if plain_keys:
        yield from (_by_kernel(reading, run, plain_keys) for run in line_runs(reading, blocks))
    else:
        yield from (_line_by_line(reading, *each) for each in numbered_lines(reading, blocks))


def _by_kernel(reading: Reading, run: bytes, keys: tuple[bytes, ...]) -> Batch:
    data, bounds, others = default_backend().read_json_lines(run, keys)
    texts = PackedTexts((data, bounds))
    first = reading.take_lines(len(texts))
    if not others:
        return Batch(texts)
    lines, by_line = lines_of(run), [[text] for text in texts]
    for place in others:
        by_line[place] = _read_line(reading, lines[place], first + place)[1]
    return Batch(list(itertools.chain.from_iterable(by_line)))


def _line_by_line(reading: Reading, first: int, lines: list[bytes]) -> Batch:
    texts, labels = [], []
    for number, line in enumerate(lines, first):
        record, found = _read_line(reading, line, number)
        texts += found
        if by := reading.options.label_field:
            labels += [label_of(record, by)] * len(found)
    return Batch(texts, labels=labels)


def _read_line(reading: Reading, line: bytes, number: int) -> tuple[Any, list[Any]]:
    """Gives the record of a line, and its texts."""
    try:
        record = orjson.loads(line)
    except ValueError:
        record = None
    if type(record) is not dict:
        return _second_look(reading, line, number)
    if type(text := record.get(reading.options.fields[0])) is str:
        return record, [text]
    return record, documents_of(reading, record, number)


def _second_look(reading: Reading, line: bytes, number: int) -> tuple[Any, list[Any]]:
    """Gives the record and the texts of a line that orjson refuses. A blank line has none."""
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
