"""The text of a JSON string."""

import json
import re

_INSIDE = re.compile(rb'(?:[^"\\]++|\\.)*+(?=")')


def read_json_string(source: bytes, start: int) -> tuple[bytes, int] | None:
    """From just after an opening quote: the text as UTF-8, and the place of the closing quote.

    None unless the string is valid, and has no lone surrogate.
    """
    inside = _INSIDE.match(source, start)
    try:
        return inside and (json.loads(f'"{inside[0].decode()}"').encode(), inside.end())
    except ValueError:
        return None
