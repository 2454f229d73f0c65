"""Implements the rule that cuts every run of ASCII digits into groups, from the left.

No code splits the text for this rule. Longest match gives the groups if every string of up to that
many digits is a piece, and no other piece contains a digit.
"""

import re

from ..core.engine import Engine
from ..support.errors import checked_int
from .policy_adapter import matched_keys

MAX_GROUP = 3
_MIN_VOCAB_SIZE_FOR_PAIRS = 2048
has_digit = re.compile(rb"[0-9]").search


def default_group_size(vocab_size: int) -> int:
    """Returns the default size of a group. A small vocabulary cannot spare 100 ids for pairs."""
    return 2 if vocab_size >= _MIN_VOCAB_SIZE_FOR_PAIRS else 1


def checked_group_size(digits: object) -> int:
    """Returns the `digits` argument, or raises if it is not a valid size of a group."""
    return checked_int(digits, "digits (the size of a group, or 0 for no rule)", 0, MAX_GROUP)


def group_keys(digits: int, is_wordpiece: bool) -> list[bytes]:
    """Returns the keys of all strings of 1 to `digits` digits.

    In WordPiece each string has a second key, with a leading space, for the start of a word.
    """
    groups = [b"%0*d" % (size, n) for size in range(1, digits + 1) for n in range(10**size)]
    if is_wordpiece:
        return [b" " + group for group in groups] + groups
    return groups


def guaranteed_group_size(engine: Engine) -> int:
    """Returns the size of the digit groups that a tokenizer guarantees, or 0 if there is none."""
    found = set(filter(has_digit, matched_keys(engine)))
    is_wordpiece = bool(engine.definition.config.wordpiece)
    for size in range(1, MAX_GROUP + 1):
        if found == set(group_keys(size, is_wordpiece)):
            return size
    return 0
