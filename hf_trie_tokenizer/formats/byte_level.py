"""Converts between bytes and GPT-2's byte-level alphabet, in which a space is written `Ġ`.

The alphabet has one visible character for each byte. A byte that is visible in Latin-1 stands for
itself, and the other bytes get the characters from U+0100 on, in order.
"""

import codecs

_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = [byte for byte in range(256) if byte not in _VISIBLE]
ALPHABET = "".join(
    chr(byte if byte in _VISIBLE else 256 + _HIDDEN.index(byte)) for byte in range(256)
)
_BYTE_BY_CODE_POINT = {ord(char): byte for byte, char in enumerate(ALPHABET)}


def to_byte_level(data: bytes) -> str:
    """Returns the bytes written in the byte-level alphabet, with one character for each byte."""
    return codecs.charmap_decode(data, "strict", ALPHABET)[0]


def from_byte_level(name: str) -> bytes | None:
    """Returns the bytes that `name` spells, or None if it has a character outside the alphabet."""
    try:
        return codecs.charmap_encode(name, "strict", _BYTE_BY_CODE_POINT)[0]
    except UnicodeEncodeError:
        return None
