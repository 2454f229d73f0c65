"""The outline of a string: a letter for the kind of each of its characters.

a  letter or mark                   _  space               ,  punctuation of sentences
j  joiner or variation selector     t  other whitespace    .  anything else
d  ASCII digit                      n  line break          !  a byte that is not UTF-8
0  other number
"""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..core.unicode import ranges

KINDS = b"ajd0_tn,.!"
_PUNCTUATION = ".,;:!?'\"‘’“”«»、。，；：！？،؛؟।"


@functools.cache
def _kinds() -> NDArray[np.uint8]:
    kinds = np.full(0x110000, ord("."), np.uint8)
    sets: list[tuple[str, Sequence[tuple[int, ...]]]] = [
        ("a", [*ranges("ucd", "letters"), *ranges("ucd", "marks")]),
        ("j", [(0x200C, 0x200D), (0x2060, 0x2060), (0xFE00, 0xFE0F), (0xE0100, 0xE01EF)]),
        ("0", ranges("ucd", "numbers")),
        ("d", [(0x30, 0x39)]),
        (",", [(ord(char), ord(char)) for char in _PUNCTUATION]),
        ("t", [*ranges("stock", "space"), (0x1F, 0x1F)]),
        ("_", [(0x20, 0x20)]),
        ("n", [(0x0A, 0x0D), (0x1C, 0x1E), (0x85, 0x85), (0x2028, 0x2029)]),
        ("!", [(0xD800, 0xDFFF)]),
        ("|", [(0xDCFE, 0xDCFE)]),
    ]
    for kind, runs in sets:
        for first, last in runs:
            kinds[first : last + 1] = ord(kind)
    return kinds


def kinds_of(text: str) -> NDArray[np.uint8]:
    return _kinds().take(np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4"))


def outlines(strings: Sequence[bytes]) -> list[bytes]:
    """The kinds of each string's characters."""
    # One invalid byte is as good as another, which frees 0xFE to keep the strings apart.
    joined = b"\xfe".join([string.replace(b"\xfe", b"\xff") for string in strings])
    kinds = kinds_of(joined.decode("utf-8", "surrogateescape"))
    return kinds.tobytes().split(b"|") if strings else []
