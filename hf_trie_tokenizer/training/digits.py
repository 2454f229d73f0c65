"""The rule that cuts every run of ASCII digits into groups from the left.

Longest match keeps it just if every string of up to that many digits is a piece, and no other piece
has a digit.
"""

import re

from ..core.engine import Engine
from ..support.errors import checked_int
from .policy_adapter import matched_keys

MAX_GROUP = 3
_FEWEST_IDS_FOR_PAIRS = 2048
has_digit = re.compile(rb"[0-9]").search


def default_group(vocab_size: int) -> int:
    return 2 if vocab_size >= _FEWEST_IDS_FOR_PAIRS else 1


def checked_group(digits: object) -> int:
    return checked_int(digits, "digits (the size of a group, or 0 for no rule)", 0, MAX_GROUP)


def group_keys(digits: int, is_wordpiece: bool) -> list[bytes]:
    """In WordPiece each has a second key, for the start of a word."""
    groups = [b"%0*d" % (size, n) for size in range(1, digits + 1) for n in range(10**size)]
    return [b" " + group for group in groups * is_wordpiece] + groups


def group_of(engine: Engine) -> int:
    """The size of the groups that a tokenizer guarantees, or 0."""
    found = set(filter(has_digit, matched_keys(engine)))
    is_wordpiece, sizes = bool(engine.definition.config.wordpiece), range(1, MAX_GROUP + 1)
    return next((size for size in sizes if found == set(group_keys(size, is_wordpiece))), 0)
