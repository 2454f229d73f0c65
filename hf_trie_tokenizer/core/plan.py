"""Policy: what each id matches and what it decodes to. Either backend then only runs the loops."""

from enum import IntEnum
from typing import NamedTuple

from .config import Config, WordRule, word_rule
from .vocabulary import MAX_PIECE_BYTES, Vocabulary, as_text, brief

Keys = tuple[bytes | None, ...]

# The stock WordPiece decoder's replacements, in its order. It applies them within each token.
_TIDYING = [
    *((f" {ending}", ending) for ending in (".", "?", "!", ",")),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    *((f" {ending}", ending) for ending in ("'s", "'ve", "'re")),
]

KIND_COUNT = 16  # The rows and the columns of a `PairTable`.
# For `find_substrings`, these stand in for the number of the one document that has a unit.
SEVERAL_DOCUMENTS = -1
ANY_DOCUMENT = -2  # Each occurrence of a string in such a unit counts as a document of its own.


class Recognize(IntEnum):
    """Which added tokens a call cuts out."""

    NONE = 0
    ORDINARY = 1
    ALL = 2


class TokenFields(NamedTuple):
    text: bytes
    id: int
    special: bool
    single_word: bool
    lstrip: bool
    rstrip: bool


class Source(IntEnum):
    """What the tokens of a text give to a column of rows."""

    CONSTANT = 0  # Each gives the value that the template has for the text.
    IDS = 1
    OFFSETS = 2


NO_TEXT = -1  # In a column's template, this marks a special token.
# Each item is the number of a sample's text, or `NO_TEXT`, and the column's value for it.
ColumnTemplate = list[tuple[int, int]]
# One row: the start and the count of the tokens that it takes from a sample's first text, the same
# for the second text, and whether the sample is a pair.
Window = tuple[int, int, int, int, bool]


class RowRules(NamedTuple):
    """How a `RowWriter` cuts, pads and returns its rows."""

    # How many tokens of text a row may have: for single texts, and for pairs. With None, the
    # writer leaves that kind of sample to its caller.
    budgets: tuple[int | None, int | None]
    cuts_left: bool
    # The length to pad to, or None for that of the longest row, and what it is rounded up to a
    # multiple of. Rows are not padded if the whole is None.
    padding: tuple[int | None, int] | None
    wants_arrays: bool


def longest_first(first: int, second: int, budget: int) -> tuple[int, int]:
    """Gives how many tokens each of two texts keeps, by the rule of the Rust backend.

    The shorter text keeps up to half of the budget, rounded down. On a tie, that is the first.
    """
    shorter = min(first, second, budget // 2)
    longer = min(max(first, second), budget - shorter)
    return (longer, shorter) if first > second else (shorter, longer)


def padded_length(longest: int, length: int | None, multiple: int) -> int:
    length = longest if length is None else length
    return length + -length % multiple


def matched_ids(matchable: Keys) -> dict[bytes, int]:
    """The id that each piece is matched as. Of duplicates, that is the last."""
    return {piece: id_ for id_, piece in enumerate(matchable) if piece}


def matchable_pieces(vocabulary: Vocabulary, config: Config) -> Keys:
    """The piece of each id that ordinary text can produce, less any trailing ids that it cannot."""
    pieces = list(vocabulary.pieces)
    for id_ in vocabulary.decode_only:
        pieces[id_] = None
    for id_, token in vocabulary.added.items():
        # Made of a prefix space, an added token would keep that space when it is decoded.
        takes_prefix = config.add_prefix_space and token.text.startswith(" ")
        if takes_prefix and pieces[id_] == b" ":
            raise ValueError("a lone space cannot be an added token together with add_prefix_space")
        if (token.special or takes_prefix) and len(pieces[id_] or b"") > 1:
            pieces[id_] = None
    if config.match == "codepoint":
        longest_fragment = 1 if config.fallback == "bytes" else 0
        for id_, piece in enumerate(pieces):
            if (
                piece
                and not piece.isascii()
                and len(piece) > longest_fragment
                and not as_text(piece)
            ):
                pieces[id_] = None
    while pieces and pieces[-1] is None:
        pieces.pop()
    return tuple(pieces)


def wordpiece_keys(pieces: Keys, rule: WordRule) -> tuple[Keys, list[int]]:
    """Keys in which a space marks the start of a word, and the ids that the last few stand for.

    A word may itself begin with the prefix, so a piece such as `##s` can have two keys.
    """
    prefix = rule.prefix.encode()
    prefix_starts_words = rule.split != "bert" or rule.prefix != "##"
    keys: list[bytes | None] = []
    aliases: dict[int, bytes] = {}
    for id_, piece in enumerate(pieces):
        if piece and len(piece) == MAX_PIECE_BYTES:
            raise ValueError(f"the WordPiece piece {brief(piece)} (id {id_}) is a byte too long")
        if not piece or b" " in piece:
            keys.append(None)
        elif piece.startswith(prefix) and piece != prefix:
            keys.append(piece[len(prefix) :])
            if prefix_starts_words:
                aliases[id_] = b" " + piece
        else:
            keys.append(b" " + piece)
    return (*keys, b" ", *aliases.values()), list(aliases)


def surfaces(vocabulary: Vocabulary, config: Config) -> Keys:
    """What each id decodes to, anywhere but at the start."""
    contents = vocabulary.contents()
    rule = word_rule(config)
    if rule is None:
        return tuple(contents)
    prefix = rule.prefix.encode()
    return tuple(
        piece and _tidy(piece[len(prefix) :] if piece.startswith(prefix) else b" " + piece, rule)
        for piece in contents
    )


def fix_start(data: bytes, first_id: int, vocabulary: Vocabulary, config: Config) -> bytes:
    """Correct decoded bytes for what their first id means at the start of a text."""
    rule, token = word_rule(config), vocabulary.added.get(first_id)
    if rule is None:
        return data if token else data.removeprefix(b" ")
    piece = token.text.encode() if token else vocabulary.pieces[first_id] or b""
    (surface,) = surfaces(Vocabulary((piece,)), config)
    return _tidy(piece, rule) + data[len(surface or b"") :]


def _tidy(surface: bytes, rule: WordRule) -> bytes:
    if rule.tidy and not surface.lstrip().isalnum():
        for loose, tight in _TIDYING:
            surface = surface.replace(loose.encode(), tight.encode())
    return surface
