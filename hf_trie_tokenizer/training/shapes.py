"""Which strings may be pieces.

Each character is replaced by a letter for its kind, and the rules are patterns over those:

    a  letter or mark     _  space               .  anything else
    0  number             t  other whitespace    !  a byte that is not UTF-8
                          n  line break
"""

import functools
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..core.unicode import ranges

MAX_BYTES = 128
KINDS = b"a0_tn.!"

Shape = re.Pattern[bytes]

# What a GPT-4-style split keeps together, with marks as letters.
WORD = re.compile(rb"[_t.]?a+|0{1,3}|_?\.+n*|[_tn]*n|[_t]+")
PHRASE = re.compile(
    rb"(?!.*(?:!|0000|n[_tn]*+[^_tn]))"
    # A lone space goes with the next word. Otherwise each word needs a piece with and without it.
    rb"(?!.*[a0.]_$)"
    # At most four words, whether those are between whitespace or are runs of letters and numbers.
    rb"(?=[_tn]*+(?:[a0.]++[_tn]*+){0,4}+$)"
    rb"[^a0]*+(?:[a0]++[^a0]*+){0,4}+"
)
# WordPiece has split the text already, and a space stands before each word.
WORDPIECE = re.compile(rb"(?!.*0000)_?[a0.]+")


@functools.cache
def _kinds() -> NDArray[np.uint8]:
    kinds = np.full(0x110000, ord("."), np.uint8)
    sets: list[tuple[str, Sequence[tuple[int, ...]]]] = [
        ("a", [*ranges("ucd", "letters"), *ranges("ucd", "marks")]),
        ("0", ranges("ucd", "numbers")),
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


def fits(strings: Sequence[bytes], shape: Shape) -> list[bool]:
    verdict = functools.cache(lambda outline: shape.fullmatch(outline) is not None)
    return list(map(verdict, outlines(strings)))


@functools.cache
def neighbours(shape: Shape) -> NDArray[np.bool_]:
    """By place in `KINDS`: whether a piece can have one kind and then the other.

    Bytes that are not UTF-8 may be parts of a character, which could be of any kind.
    """
    pairs = [bytes([first, second]) for first in KINDS for second in KINDS]
    possible = [b"!" in p or any(map(shape.fullmatch, (p, p + b"n"))) for p in pairs]
    return np.array(possible).reshape(len(KINDS), len(KINDS))
