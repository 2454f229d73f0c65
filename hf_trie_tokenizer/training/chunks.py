"""Cutting documents into chunks of bounded size."""

import re
from collections.abc import Iterable

Parts = Iterable[tuple[bytes, bool]]  # UTF-8, and whether that ends a document.

# The last place to cut, by preference: where no piece can be, where few are, between characters.
_CUTS = [
    re.compile(b"(?s).+" + place)
    for place in (rb"\n(?=[!-~])", rb"[^ ](?= )", rb"(?=[^\x80-\xbf])")
]


def chunks(parts: Parts, size: int) -> Parts:
    """Cut at the same places however the documents were divided into parts."""
    held = bytearray()
    for part, is_last in parts:
        if is_last and not held and len(part) <= size:
            yield part, True
            continue
        held += part
        while len(held) > size:
            found = (cut.match(held, size // 2, size + 1) for cut in _CUTS)
            end = next((match.end() for match in found if match), size)
            yield bytes(held[:end]), False
            del held[:end]
        if is_last:
            yield bytes(held), True
            held.clear()
