"""Reads JSONL, which has one JSON object on each line.

Up to three parsers see a line, the fastest first. The kernel extracts the text of ordinary records
as UTF-8. orjson parses the other lines. The standard parser takes what orjson refuses, and explains
what is wrong with a bad line.
"""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

from ..core.backend import default_backend
from ..support.text import NOT_TEXT, is_binary, utf8
from . import json_array
from .blocks import line_chunks, lines_of, numbered_lines, peeked, utf8_blocks
from .fields import first_steps
from .json_records import DECODER, documents_of, is_too_deep
from .labels import label_of
from .reading import BadRecordError, Batch, Fault, PackedTexts, Reading, not_utf8


def read(reading: Reading) -> Iterator[Batch]:
    """Yields the documents of a JSONL file, or of a JSON array.

    The first bytes decide between the two, because both are found under `.json` and `.jsonl`.
    """
    head, blocks = peeked(utf8_blocks(reading))
    if reading.start == 0 and json_array.spans_lines(head):
        yield from json_array.read(reading, blocks)
        return
    # The kernel looks up top-level keys but not paths, so it gets only the fields before the first
    # path. It takes at most 64 keys.
    keys = itertools.takewhile(lambda field: len(first_steps(field)) == 1, reading.options.fields)
    wants_bytes = reading.takes_utf8 and not reading.options.label_field
    plain_keys = tuple(map(utf8, keys))[:64] if wants_bytes else ()
    if plain_keys:
        yield from (
            _read_with_kernel(reading, chunk, plain_keys) for chunk in line_chunks(reading, blocks)
        )
    else:
        yield from (_read_in_python(reading, *each) for each in numbered_lines(reading, blocks))


def _read_with_kernel(reading: Reading, chunk: bytes, keys: tuple[bytes, ...]) -> Batch:
    """Extracts the texts of a chunk of lines in the kernel, and parses the lines it leaves over."""
    data, bounds, unparsed = default_backend().read_json_lines(chunk, keys)
    texts = PackedTexts((data, bounds))
    first = reading.take_lines(len(texts))
    if not unparsed:
        return Batch(texts)
    lines, by_line = lines_of(chunk), [[text] for text in texts]
    for index in unparsed:
        by_line[index] = _read_line(reading, lines[index], first + index)[1]
    return Batch(list(itertools.chain.from_iterable(by_line)))


def _read_in_python(reading: Reading, first: int, lines: list[bytes]) -> Batch:
    """Parses each line in Python. `first` is the number of the first line."""
    texts, labels = [], []
    for number, line in enumerate(lines, first):
        record, found = _read_line(reading, line, number)
        texts += found
        if by := reading.options.label_field:
            labels += [label_of(record, by)] * len(found)
    return Batch(texts, labels=labels)


def _read_line(reading: Reading, line: bytes, number: int) -> tuple[Any, list[Any]]:
    """Returns the parsed record of one line, and the texts in that record."""
    try:
        record = orjson.loads(line)
    except ValueError:
        record = None
    if type(record) is not dict:
        return _read_line_leniently(reading, line, number)
    if type(text := record.get(reading.options.fields[0])) is str:
        return record, [text]
    return record, documents_of(reading, record, number)


def _read_line_leniently(reading: Reading, line: bytes, number: int) -> tuple[Any, list[Any]]:
    """Returns the record and the texts of a line that orjson did not parse as an object.

    A blank line or a skipped one has no texts.
    """
    try:
        try:
            # Joining files with `cat` leaves byte order marks at the start of lines.
            source = line.decode().removeprefix("\ufeff").rstrip("\r\n")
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
    """Parses a line with the standard parser, and raises `BadRecordError` if that fails."""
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
    """Returns a sentence to append to the error for a bad line, based on its likely cause."""
    if is_binary(source.encode()):
        return f". This looks like {NOT_TEXT}: save it as UTF-8"
    if re.search(r"}\r\s*{", source):
        return ". Lines must end in LF or CRLF, not in CR alone"
    if source.lstrip().startswith("{") and not source.rstrip().endswith(("}", "},")):
        return ". If the file was cut short, get a fresh copy"
    return ". JSONL has one object a line, and nothing else"
