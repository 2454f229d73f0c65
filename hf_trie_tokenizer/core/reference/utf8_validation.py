"""Checks that texts are valid UTF-8."""

import itertools

import numpy as np
from numpy.typing import NDArray


def are_utf8(packed: tuple[tuple[NDArray[np.uint8], NDArray[np.int64]], ...]) -> bool:
    """Tells whether each of the packed texts is valid UTF-8 by itself."""
    try:
        for data, bounds in packed:
            for begin, end in itertools.pairwise(bounds):
                data[begin:end].tobytes().decode()
    except UnicodeDecodeError:
        return False
    return True
