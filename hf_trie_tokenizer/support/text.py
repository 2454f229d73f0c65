"""Converts between bytes and text.

A file's byte order mark names its codec. A file without one must be valid UTF-8.
"""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator

from .errors import FileError

NOT_TEXT = "binary data, or UTF-16 without a byte order mark"
# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_CODECS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
UTF8 = "utf-8-sig"

# This handler replaces undecodable input with a lone surrogate. `as_utf8_blocks` then encodes that
# as invalid UTF-8, so the fault stays at its place in the text.
codecs.register_error("hf-trie-mark", lambda error: ("\udcff", error.end))


def codec_of(head: bytes) -> str:
    """Returns the codec for a file that starts with `head`. It drops any byte order mark."""
    return next((name for name, marks in _CODECS.items() if head.startswith(marks)), UTF8)


def decode_text(data: bytes, name: object) -> str:
    """Returns the text of a whole file, or raises a FileError with `name` and the faulty line."""
    try:
        return data.decode(codec_of(data))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        problem = f"this is not {error.encoding.upper()} text. Save the file as UTF-8."
        raise FileError(name, problem, line) from None


def as_utf8_blocks(head: bytes, rest: Iterable[bytes]) -> Iterator[bytes]:
    """Yields a file's blocks as UTF-8 without a byte order mark. `head` is the first block.

    Nothing is validated. Faults in UTF-16 or UTF-32 become invalid UTF-8, so that the caller finds
    them and can report their line.
    """
    if (codec := codec_of(head)) == UTF8:
        yield head.removeprefix(codecs.BOM_UTF8)
        yield from rest
        return
    for text in codecs.iterdecode(itertools.chain([head], rest), codec, "hf-trie-mark"):
        yield text.encode("utf-8", "surrogatepass")


def is_binary(head: bytes) -> bool:
    """Tells whether a file that starts with `head` is binary, or UTF-16 without a byte order mark.

    Both have many NUL bytes. Decoding would not find them, because NUL is valid UTF-8.
    """
    head = head[:4096]
    return codec_of(head) == UTF8 and head.count(0) > max(4, len(head) // 50)


def utf8(text: str | bytes) -> bytes:
    """Returns a text as bytes. A `str` is encoded as UTF-8, with U+FFFD for each lone surrogate."""
    if not isinstance(text, str):
        if isinstance(text, bytes | bytearray | memoryview):
            return bytes(text)
        raise TypeError(f"a text must be str or bytes, not {type(text).__name__}")
    try:
        return text.encode()
    except UnicodeEncodeError:
        return re.sub("[\ud800-\udfff]", "\ufffd", text).encode()
