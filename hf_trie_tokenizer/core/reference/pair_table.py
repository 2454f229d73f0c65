"""Gives each position in a text a value, by the kinds of the two characters that meet there."""

import numpy as np
from numpy.typing import NDArray

from ..plan import KIND_COUNT
from .traced import decode, encode

# This byte never occurs in UTF-8. It follows each unit, and stands where an added token was cut.
BARRIER = b"\xff"


class PairTable:
    def __init__(
        self, kinds: NDArray[np.uint8], values: NDArray[np.uint8], in_character: int
    ) -> None:
        """Takes the kind of each code point, and `values` with a row for each first kind.

        A position inside a character gets the value `in_character`.
        """
        self.kinds, self.values, self.in_character = kinds.tobytes(), values.tobytes(), in_character

    def apply(self, text: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Returns the value of the position before each byte, as if a barrier came first."""
        found = []
        before = self.kinds[ord(decode(BARRIER))]
        for char in decode(text.tobytes()):
            kind = self.kinds[ord(char)]
            found.append(self.values[before * KIND_COUNT + kind])
            found += [self.in_character] * (len(encode(char)) - 1)
            before = kind
        return np.array(found, np.uint8)
