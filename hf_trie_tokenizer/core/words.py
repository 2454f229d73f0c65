"""What the WordPiece word split keeps together."""

import functools

from .unicode import CharClass, char_ranges

_ranges = functools.cache(char_ranges)


def is_one_word(text: str, split: str) -> bool:
    kinds = {_class_of(char, split) for char in text}
    if len(kinds) != 1 or CharClass.SPACE in kinds:
        return False
    return len(text) == 1 or CharClass.ALONE not in kinds


@functools.lru_cache(maxsize=2**14)
def _class_of(char: str, split: str) -> int:
    found = (kind for first, last, kind in _ranges(split) if first <= ord(char) <= last)
    return next(found, CharClass.OTHER)
