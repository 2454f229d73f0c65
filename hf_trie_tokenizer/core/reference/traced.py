"""Defines text in which each byte records the span of the caller's input that it came from.

Those spans become the offsets of tokens, however the normalizer has changed the text.
"""

from typing import NamedTuple

Origin = tuple[int, int]  # These are a start and an end in the caller's input.


class Traced(NamedTuple):
    """The bytes of a text, and one origin for each byte."""

    data: bytes
    origins: list[Origin]

    def slice(self, begin: int, end: int) -> "Traced":
        return Traced(self.data[begin:end], self.origins[begin:end])

    def origin(self, begin: int, end: int) -> Origin:
        """Returns the span of the input that the bytes from `begin` up to `end` came from."""
        return self.origins[begin][0], self.origins[end - 1][1]

    def characters(self) -> list[tuple[str, Origin]]:
        result, at = [], 0
        for char in decode(self.data):
            size = len(encode(char))
            result.append((char, self.origin(at, at + size)))
            at += size
        return result


def decode(data: bytes) -> str:
    """Decodes UTF-8 so that each invalid byte becomes a character, which `encode` turns back."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def char_at(data: bytes, at: int) -> str:
    """Returns the character that starts at a byte offset, or "" at the end."""
    return decode(data[at : at + 4])[:1]


def char_before(data: bytes, end: int) -> str:
    """Returns the character that ends at a byte offset, or "" at the start."""
    return decode(data[max(0, end - 4) : end])[-1:]


def join(parts: list[tuple[bytes, Origin]]) -> Traced:
    """Concatenates parts, and gives every byte the origin of its part."""
    return Traced(b"".join(data for data, _ in parts), [span for data, span in parts for _ in data])


def trace(text: str | bytes) -> Traced:
    """Returns the caller's input as UTF-8, with U+FFFD for each lone surrogate.

    The origins count the characters of a `str`, and the bytes of bytes.
    """
    if isinstance(text, bytes):
        return Traced(text, [(i, i + 1) for i in range(len(text))])
    if not isinstance(text, str):
        raise TypeError("a text must be str or bytes")
    chars = ("\ufffd" if "\ud800" <= char <= "\udfff" else char for char in text)
    return join([(char.encode(), (i, i + 1)) for i, char in enumerate(chars)])
