"""A value for each place in a text, by the kinds of the two characters that meet there."""

import numpy as np
from numpy.typing import NDArray

from ..plan import KIND_COUNT
from .traced import decode, encode

# This byte is never UTF-8. It follows each unit, and stands where an added token was cut out.
BARRIER = b"\xff"


class PairTable:
    def __init__(
        self, kinds: NDArray[np.uint8], values: NDArray[np.uint8], in_character: int
    ) -> None:
        """`kinds` has the kind of each code point, and `values` a row for each first kind."""
        self.kinds, self.values, self.in_character = kinds.tobytes(), values.tobytes(), in_character

    def apply(self, text: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Gives the value of the place before each byte. The text is taken to follow a barrier."""
        found = []
        before = self.kinds[ord(decode(BARRIER))]
        for char in decode(text.tobytes()):
            kind = self.kinds[ord(char)]
            found.append(self.values[before * KIND_COUNT + kind])
            found += [self.in_character] * (len(encode(char)) - 1)
            before = kind
        return np.array(found, np.uint8)
