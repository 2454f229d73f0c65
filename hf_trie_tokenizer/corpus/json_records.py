"""From one record, as JSON's values, to its documents."""

import itertools
import json
import re
import shlex
from collections.abc import Sequence
from typing import Any

from .fields import EACH, MISSING, first_with_values, values_at
from .reading import BadRecordError, Fault, Reading, no_such_field

_MAX_DEPTH = 1024  # That of orjson.
_KINDS = {type(None): "null", bool: "a boolean", list: "a list", dict: "an object", str: "a string"}

# Python's own parser also takes what Python writes: NaN, huge numbers, lone surrogates.
DECODER = json.JSONDecoder(parse_int=float)


def documents_of(reading: Reading, record: Any, number: int, advice: str = "") -> list[str]:
    """Gives the texts of the record on that line, and rejects each value that is not one.

    `advice` is for a record that is not an object.
    """
    if not isinstance(record, dict):
        explanation = f"expected an object, but found {_kind(record)}{advice}"
        reading.reject(BadRecordError(Fault.NOT_OBJECT, explanation), number)
        return []
    found = [(field, values_at(record, field)) for field in reading.options.fields]
    field, values = first_with_values(found)
    for value in values:
        if value is MISSING:
            reading.reject(_no_field(record, reading.options.fields), number)
        elif not isinstance(value, str):
            reading.reject(not_text(field, value), number)
    return [repaired(reading, value) for value in values if isinstance(value, str)]


def not_text(field: str, value: object) -> BadRecordError:
    explanation = f"the field {field!r} is {_kind(value)}, not a string"
    if isinstance(value, list) and value and isinstance(value[0], str):
        explanation += f". To read each item as a document, use --field {shlex.quote(field + EACH)}"
    return BadRecordError(Fault.FIELD_NOT_TEXT, explanation)


def repaired(reading: Reading, text: str) -> str:
    text, replaced = (text, 0) if text.isascii() else re.subn("[\ud800-\udfff]", "\ufffd", text)
    if replaced:
        reading.changed["documents in which a lone surrogate became U+FFFD"] += 1
    return text


def is_too_deep(source: str) -> bool:
    """How deep Python's parser goes depends on its version, and on the recursion limit."""
    marks = re.finditer(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([]}])', source)
    steps = ((0, 1, -1)[mark.lastindex or 0] for mark in marks)
    might_be = source.count("[") + source.count("{") > _MAX_DEPTH
    return might_be and any(depth > _MAX_DEPTH for depth in itertools.accumulate(steps))


def _no_field(record: dict[str, Any], fields: Sequence[str]) -> BadRecordError:
    """If the field is one level down, this gives its path, and counts each text that is lost."""
    explanation = no_such_field(fields, record)
    for key, value in record.items():
        path = f"{key}{EACH if isinstance(value, list) else ''}.{fields[0]}"
        if texts := sum(isinstance(each, str) for each in values_at({key: value}, path)):
            advice = f", such as --field {shlex.quote(path[:200])}"
            return BadRecordError(Fault.NO_FIELD, explanation + advice, texts)
    return BadRecordError(Fault.NO_FIELD, explanation)


def _kind(value: object) -> str:
    return _KINDS.get(type(value), "a number")
