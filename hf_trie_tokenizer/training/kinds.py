"""Sorts characters into kinds, in terms of which the rules for pieces are written.

Each kind is named by one ASCII character. The *outline* of a string is the kinds of its characters,
so ` it's 4` has the outline `_aaqa_d`. These are the kinds:

a  ASCII letter                     _  space               q  apostrophe
u  other letter, or mark            t  other whitespace    ,  other punctuation of sentences
j  joiner or variation selector     n  line break          .  anything else
d  ASCII digit                      0  other number        !  a byte that is not UTF-8
"""

import functools
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..core.backend import SupportsPairs, default_backend
from ..core.plan import KIND_COUNT
from ..core.unicode import ranges

KINDS = b"aujd0_tnq,.!"
_PUNCTUATION = '.,;:!?"‘“”«»、。，；：！？،؛؟।'

# Each pair of sets matches a position that has a kind of the first set on its left, and a kind of
# the second set on its right.
KindPairs = tuple[tuple[bytes, bytes], ...]


@functools.cache
def _kind_table() -> NDArray[np.uint8]:
    """Returns the kind of each code point. A later call of `mark` overrides an earlier one."""
    kinds = np.full(0x110000, ord("."), np.uint8)

    def mark(kind: str, runs: Iterable[tuple[int, ...]]) -> None:
        for first, last in runs:
            kinds[first : last + 1] = ord(kind)

    mark("u", [*ranges("ucd", "letters"), *ranges("ucd", "marks")])
    mark("a", [(0x41, 0x5A), (0x61, 0x7A)])
    mark("j", [(0x200C, 0x200D), (0x2060, 0x2060), (0xFE00, 0xFE0F), (0xE0100, 0xE01EF)])
    mark("0", ranges("ucd", "numbers"))
    mark("d", [(0x30, 0x39)])
    mark(",", [(ord(char), ord(char)) for char in _PUNCTUATION])
    mark("q", [(ord(char), ord(char)) for char in "'’"])
    mark("t", [*ranges("stock", "space"), (0x1F, 0x1F)])
    mark("_", [(0x20, 0x20)])
    mark("n", [(0x0A, 0x0D), (0x1C, 0x1E), (0x85, 0x85), (0x2028, 0x2029)])
    mark("!", [(0xD800, 0xDFFF)])
    return kinds


def kinds_of(text: str) -> NDArray[np.uint8]:
    """Returns the kind of each character of `text`, as the ASCII code of the kind's name."""
    return _kind_table().take(np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4"))


def outlines(strings: Sequence[bytes]) -> list[bytes]:
    """Returns the outline of each string."""
    texts = [string.decode("utf-8", "surrogateescape") for string in strings]
    joined = kinds_of("".join(texts)).tobytes()
    ends = np.cumsum(list(map(len, texts))).tolist()
    return [joined[end - len(text) : end] for text, end in zip(texts, ends, strict=True)]


def pair_table(pairs: KindPairs, *, listed: int, other: int, in_character: int) -> SupportsPairs:
    """Builds a table that assigns a value to the position before each byte of a text.

    The value is `listed` between two characters whose kinds match one of `pairs`, `other` between
    any other two characters, and `in_character` inside a character.
    """
    values = np.full((KIND_COUNT, KIND_COUNT), other, np.uint8)
    for left, right in pairs:
        rows = [KINDS.index(kind) for kind in left]
        columns = [KINDS.index(kind) for kind in right]
        values[np.ix_(rows, columns)] = listed
    return default_backend().PairTable(kind_numbers(), values.ravel(), in_character)


@functools.cache
def kind_numbers() -> NDArray[np.uint8]:
    """Returns, for each code point, the index of its kind in `KINDS`."""
    numbers = _kind_table().tobytes().translate(bytes.maketrans(KINDS, bytes(range(len(KINDS)))))
    return np.frombuffer(numbers, np.uint8)
