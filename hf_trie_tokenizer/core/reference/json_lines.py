"""Takes the text field out of each line of a JSONL file."""

import io
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAX_DEPTH = 32


class _Members(list[tuple[str, Any]]):
    """A JSON object as a list of (key, value) pairs, so that a repeated key stays visible."""


def read_json_lines(
    lines: bytes, keys: tuple[bytes, ...]
) -> tuple[NDArray[np.uint8], NDArray[np.int64], list[int]]:
    """Returns the lines' texts end to end, their bounds, and which lines are not plain.

    A line is *plain* if it is a valid object in which the first of the `keys` that is neither
    absent nor null has a string. The line must not repeat one of those keys, hold a lone surrogate,
    or be deeply nested. Any other line gets an empty text, and is left to the caller.
    """
    texts = [_text_of(line, keys) for line in io.BytesIO(lines)]
    bounds = np.cumsum([0, *(len(text or b"") for text in texts)], dtype=np.int64)
    left_to_caller = [number for number, text in enumerate(texts) if text is None]
    return np.frombuffer(b"".join(filter(None, texts)), np.uint8), bounds, left_to_caller


def _text_of(line: bytes, keys: tuple[bytes, ...]) -> bytes | None:
    """Returns the text of a plain line, or None for any other line."""
    try:
        # `int` refuses NaN and Infinity, and `float` takes a number of any length.
        record = json.loads(
            line.decode(), object_pairs_hook=_Members, parse_constant=int, parse_int=float
        )
        _check_value(record, _MAX_DEPTH)
    except (ValueError, RecursionError):
        return None
    if not isinstance(record, _Members):
        return None
    found = [[value for name, value in record if name.encode() == key] for key in keys]
    text = next((values[0] for values in found if values and values[0] is not None), None)
    is_plain = isinstance(text, str) and all(len(values) <= 1 for values in found)
    return str(text).encode() if is_plain else None


def _check_value(value: Any, depth: int) -> None:
    """Raises a `ValueError` if a value has a lone surrogate, or more than `depth` levels."""
    if isinstance(value, str):
        value.encode()  # This refuses a lone surrogate.
    elif isinstance(value, list):
        if depth == 0:
            raise ValueError("the record is nested too deeply")
        for item in value:
            for each in item if isinstance(value, _Members) else [item]:
                _check_value(each, depth - 1)
