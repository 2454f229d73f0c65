"""Extracts the documents of one parsed JSON record, and explains why a record is bad."""

import itertools
import json
import re
import shlex
from collections.abc import Sequence
from typing import Any

from .fields import EACH, MISSING, first_with_values, values_at
from .reading import BadRecordError, Fault, Reading, no_such_field

_MAX_DEPTH = 1024  # This is orjson's limit on nesting, which the fallback parser must share.
_JSON_TYPE_NAMES = {
    type(None): "null",
    bool: "a boolean",
    list: "a list",
    dict: "an object",
    str: "a string",
}

# Unlike orjson, the standard parser accepts all that Python writes, including NaN, huge numbers and
# lone surrogates. Integers are parsed as floats, because `int` limits the number of digits.
DECODER = json.JSONDecoder(parse_int=float)


def documents_of(reading: Reading, record: Any, number: int, advice: str = "") -> list[str]:
    """Returns the texts of a record, and rejects each value of the field that is not a string.

    `number` is the record's line number. `advice` is appended to the error if the record is not an
    object.
    """
    if not isinstance(record, dict):
        explanation = f"expected an object, but found {_json_type_name(record)}{advice}"
        reading.reject(BadRecordError(Fault.NOT_OBJECT, explanation), number)
        return []
    found = [(field, values_at(record, field)) for field in reading.options.fields]
    field, values = first_with_values(found)
    for value in values:
        if value is MISSING:
            reading.reject(_missing_field_error(record, reading.options.fields), number)
        elif not isinstance(value, str):
            reading.reject(not_text(field, value), number)
    return [repaired(reading, value) for value in values if isinstance(value, str)]


def not_text(field: str, value: object) -> BadRecordError:
    """Returns the error for a field whose value is not a string."""
    explanation = f"the field {field!r} is {_json_type_name(value)}, not a string"
    if isinstance(value, list) and value and isinstance(value[0], str):
        explanation += f". To read each item as a document, use --field {shlex.quote(field + EACH)}"
    return BadRecordError(Fault.FIELD_NOT_TEXT, explanation)


def repaired(reading: Reading, text: str) -> str:
    """Replaces lone surrogates with U+FFFD, and counts the document if it had any."""
    if text.isascii():
        return text
    text, replaced = re.subn("[\ud800-\udfff]", "\ufffd", text)
    if replaced:
        reading.changed["documents in which a lone surrogate became U+FFFD"] += 1
    return text


def is_too_deep(source: str) -> bool:
    """Returns whether JSON text is nested more than `_MAX_DEPTH` levels deep.

    The standard parser's own limit varies with Python's version and recursion limit. This check
    makes the same records bad everywhere.
    """
    # A match is a string, an opening bracket (group 1) or a closing bracket (group 2).
    marks = re.finditer(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([]}])', source)
    depth_changes = ((0, 1, -1)[mark.lastindex or 0] for mark in marks)
    has_many_brackets = source.count("[") + source.count("{") > _MAX_DEPTH
    return has_many_brackets and any(
        depth > _MAX_DEPTH for depth in itertools.accumulate(depth_changes)
    )


def _missing_field_error(record: dict[str, Any], fields: Sequence[str]) -> BadRecordError:
    """Returns the error for a record that has none of the fields.

    If the first field is found one level down, the error suggests that path. Each text there then
    counts as a bad record, so that skipping a wrapper of many texts does not pass for a small loss.
    """
    explanation = no_such_field(fields, record)
    for key, value in record.items():
        path = f"{key}{EACH if isinstance(value, list) else ''}.{fields[0]}"
        if texts := sum(isinstance(each, str) for each in values_at({key: value}, path)):
            advice = f", such as --field {shlex.quote(path[:200])}"
            return BadRecordError(Fault.NO_FIELD, explanation + advice, texts)
    return BadRecordError(Fault.NO_FIELD, explanation)


def _json_type_name(value: object) -> str:
    return _JSON_TYPE_NAMES.get(type(value), "a number")
