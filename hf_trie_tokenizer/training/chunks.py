"""Cuts documents into chunks of bounded size."""

import re
from collections.abc import Iterable

# Documents travel in parts, so that a huge one is never in memory. Each part is some UTF-8 and a
# flag that says whether the part ends its document.
Parts = Iterable[tuple[bytes, bool]]

# Each pattern matches up to the last position of one kind. The best cut is at the start of an
# unindented line, which no learned piece spans. The next best is before a space, which only phrases
# span. The last resort is any boundary between characters.
_CUTS = [
    re.compile(b"(?s).+" + place)
    for place in (rb"\n(?=[!-~])", rb"[^ ](?= )", rb"(?=[^\x80-\xbf])")
]


def chunks(parts: Parts, size: int) -> Parts:
    """Yields the documents again, in parts of at most `size` bytes.

    The cuts depend only on the text, and not on how the input was divided into parts. No cut falls
    inside a valid character.
    """
    buffer = bytearray()
    for part, is_last in parts:
        if is_last and not buffer and len(part) <= size:
            yield part, True
            continue
        buffer += part
        while len(buffer) > size:
            found = (cut.match(buffer, size // 2, size + 1) for cut in _CUTS)
            end = next((match.end() for match in found if match), size)
            yield bytes(buffer[:end]), False
            del buffer[:end]
        if is_last:
            yield bytes(buffer), True
            buffer.clear()
