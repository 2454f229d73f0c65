"""Text in which each character remembers where in the caller's text it came from."""

from typing import NamedTuple

Origin = tuple[int, int]


class Traced(NamedTuple):
    data: bytes
    origins: list[Origin]  # One for each byte.

    def slice(self, begin: int, end: int) -> "Traced":
        return Traced(self.data[begin:end], self.origins[begin:end])

    def origin(self, begin: int, end: int) -> Origin:
        return self.origins[begin][0], self.origins[end - 1][1]

    def characters(self) -> list[tuple[str, Origin]]:
        result, at = [], 0
        for char in decode(self.data):
            size = len(encode(char))
            result.append((char, self.origin(at, at + size)))
            at += size
        return result


def decode(data: bytes) -> str:
    """Each invalid byte becomes a character of its own."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def char_at(data: bytes, at: int) -> str:
    return decode(data[at : at + 4])[:1]


def char_before(data: bytes, end: int) -> str:
    return decode(data[max(0, end - 4) : end])[-1:]


def join(parts: list[tuple[bytes, Origin]]) -> Traced:
    return Traced(b"".join(data for data, _ in parts), [span for data, span in parts for _ in data])


def trace(text: str | bytes) -> Traced:
    if isinstance(text, bytes):
        return Traced(text, [(i, i + 1) for i in range(len(text))])
    if not isinstance(text, str):
        raise TypeError("a text must be str or bytes")
    chars = ("\ufffd" if "\ud800" <= char <= "\udfff" else char for char in text)
    return join([(char.encode(), (i, i + 1)) for i, char in enumerate(chars)])
