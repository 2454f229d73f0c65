"""From one JSON value to its text."""

import itertools
import json
import re
from typing import Any

from .reading import BadRecordError, Fault, Reading, no_such_field

_MAX_DEPTH = 1024  # That of orjson.
_KINDS = {type(None): "null", bool: "a boolean", list: "a list", dict: "an object", str: "a string"}

# Python's own parser also takes what Python writes: NaN, huge numbers, lone surrogates.
DECODER = json.JSONDecoder(parse_int=float)


def text_of(reading: Reading, record: Any, advice: str = "") -> str:
    """`advice` is for a record that is not an object."""
    field = reading.options.field
    if not isinstance(record, dict):
        raise BadRecordError(
            Fault.NOT_OBJECT, f"expected an object, but found {_kind(record)}{advice}"
        )
    if field not in record:
        advice, records = _nested(record, field)
        raise BadRecordError(Fault.NO_FIELD, no_such_field(field, record) + advice, records)
    if not isinstance(record[field], str):
        raise BadRecordError(
            Fault.FIELD_NOT_TEXT, f"the field {field!r} is {_kind(record[field])}, not a string"
        )
    return repaired(reading, record[field])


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


def _nested(record: dict[str, Any], field: str) -> tuple[str, int]:
    """Advice where the records are inside this one, and how many skipping it would lose."""
    for key, value in record.items():
        if isinstance(value, list) and value and isinstance(value[0], dict) and field in value[0]:
            path = f".[{json.dumps(key):.60}][]"
            advice = f". If the records are those in {key!r:.60}, `jq -c '{path}'` takes them out"
            return advice, len(value)
    return "", 1


def _kind(value: object) -> str:
    return _KINDS.get(type(value), "a number")
