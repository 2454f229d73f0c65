"""How stock files write bytes: each as one visible character, so that a space reads `Ġ`."""

import codecs

_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = [byte for byte in range(256) if byte not in _VISIBLE]
ALPHABET = "".join(
    chr(byte if byte in _VISIBLE else 256 + _HIDDEN.index(byte)) for byte in range(256)
)
_BYTES = {ord(char): byte for byte, char in enumerate(ALPHABET)}


def to_byte_level(data: bytes) -> str:
    return codecs.charmap_decode(data, "strict", ALPHABET)[0]


def from_byte_level(name: str) -> bytes | None:
    """None where the name has a character from outside the alphabet."""
    try:
        return codecs.charmap_encode(name, "strict", _BYTES)[0]
    except UnicodeEncodeError:
        return None
