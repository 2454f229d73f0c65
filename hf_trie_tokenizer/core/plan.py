"""Turns policies into plain tables, such as what each id matches and what it decodes to.

The backends take these tables and the types defined here, and so hold no policy of their own.
"""

from enum import IntEnum
from typing import NamedTuple

from .config import Config, WordRule, word_rule
from .vocabulary import MAX_PIECE_BYTES, Vocabulary, as_text, quote

Keys = tuple[bytes | None, ...]  # This has one item for each id, which is None if the id has none.

# The WordPiece decoder of `tokenizers` makes these replacements within each token, in this order.
_TIDYING = [
    *((f" {ending}", ending) for ending in (".", "?", "!", ",")),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    *((f" {ending}", ending) for ending in ("'s", "'ve", "'re")),
]

KIND_COUNT = 16  # A `PairTable` has this many rows, and as many columns.
# For `find_substrings`, these stand in for the number of the one document that has a unit.
SEVERAL_DOCUMENTS = -1  # More than one document has the unit.
ANY_DOCUMENT = -2  # Each occurrence of a string in such a unit counts as a document of its own.


class Recognize(IntEnum):
    """Says which added tokens a call cuts out: none, those that are not special, or all."""

    NONE = 0
    ORDINARY = 1
    ALL = 2


class TokenFields(NamedTuple):
    """An added token as a backend takes it. `text` is the bytes that are searched for."""

    text: bytes
    id: int
    special: bool
    single_word: bool
    lstrip: bool
    rstrip: bool


class Source(IntEnum):
    """Says what a column holds for each token of a text."""

    CONSTANT = 0  # Every token gets the value that the template has for its text.
    IDS = 1
    OFFSETS = 2


NO_TEXT = -1  # In a column's template, this marks a special token.
# A sample is one text or one pair. Each item of a column's template has 0 or 1 for the sample's
# first or second text, or else `NO_TEXT`, and then the column's value for that item.
ColumnTemplate = list[tuple[int, int]]
# A window selects the tokens of one row. It has the start and the count of the tokens from the
# first text, the start and the count of those from the second, and whether the sample is a pair.
Window = tuple[int, int, int, int, bool]


class RowRules(NamedTuple):
    """Says how a `RowWriter` truncates, pads and returns its rows.

    Attributes:
        budgets: The most tokens of text that a row may have, for single texts and for pairs. With
            None, the writer leaves that kind of sample to its caller.
        cuts_left: Whether truncation drops the start of a text, and not its end.
        padding: None for no padding. Otherwise it holds the length to pad to, or None for that of
            the longest row, and the multiple to which that length is rounded up.
        wants_arrays: Whether columns are returned as arrays, where their rows have one length.
    """

    budgets: tuple[int | None, int | None]
    cuts_left: bool
    padding: tuple[int | None, int] | None
    wants_arrays: bool


def longest_first(first: int, second: int, budget: int) -> tuple[int, int]:
    """Returns how many tokens each text of a pair keeps, as the `tokenizers` library does.

    The shorter text keeps up to half of the budget, rounded down, and the longer keeps the rest. On
    a tie, the first text counts as the shorter.
    """
    shorter = min(first, second, budget // 2)
    longer = min(max(first, second), budget - shorter)
    return (longer, shorter) if first > second else (shorter, longer)


def padded_length(longest: int, length: int | None, multiple: int) -> int:
    """Returns `length`, or `longest` if that is None, rounded up to a multiple of `multiple`."""
    length = longest if length is None else length
    return length + -length % multiple


def matched_ids(matchable: Keys) -> dict[bytes, int]:
    """Maps each piece to the id that the encoder emits for it, which is the last of duplicates."""
    return {piece: id_ for id_, piece in enumerate(matchable) if piece}


def matchable_pieces(vocabulary: Vocabulary, config: Config) -> Keys:
    """Returns the piece of each id, or None where ordinary text must never produce that id.

    Trailing Nones are dropped, so that appending an added token leaves the result equal, and the
    trie can be reused.
    """
    pieces = list(vocabulary.pieces)
    for id_ in vocabulary.decode_only:
        pieces[id_] = None
    for id_, token in vocabulary.added.items():
        # If this id could be matched at the prefix space, decoding would keep that space, because
        # it never strips an added token.
        takes_prefix = config.add_prefix_space and token.text.startswith(" ")
        if takes_prefix and pieces[id_] == b" ":
            raise ValueError("a lone space cannot be an added token together with add_prefix_space")
        if (token.special or takes_prefix) and len(pieces[id_] or b"") > 1:
            pieces[id_] = None
    if config.match == "codepoint":
        # A piece that is not UTF-8 is only matched as a single byte, for byte fallback.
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
    """Returns the trie's keys for a WordPiece vocabulary, and the ids of its alias keys.

    The encoder puts a space before each word. So a piece that starts a word gets a leading space,
    and a piece that continues a word loses its prefix. The keys of the pieces are followed by a
    lone space, which matches where no piece starts a word, and then by the aliases.

    A word may itself begin with the prefix, so a piece such as `##s` can have a second key, ` ##s`.
    That key is an alias, which is emitted as the piece's id.
    """
    prefix = rule.prefix.encode()
    # BERT's split makes each `#` a word of its own, so under it no word starts with `##`.
    prefix_starts_words = rule.split != "bert" or rule.prefix != "##"
    keys: list[bytes | None] = []
    aliases: dict[int, bytes] = {}
    for id_, piece in enumerate(pieces):
        if piece and len(piece) == MAX_PIECE_BYTES:
            raise ValueError(f"the WordPiece piece {quote(piece)} (id {id_}) is a byte too long")
        if not piece or b" " in piece:
            keys.append(None)
        elif piece.startswith(prefix) and piece != prefix:
            keys.append(piece[len(prefix) :])
            if prefix_starts_words:
                aliases[id_] = b" " + piece
        else:
            keys.append(b" " + piece)
    return (*keys, b" ", *aliases.values()), list(aliases)


def decoded_bytes(vocabulary: Vocabulary, config: Config) -> Keys:
    """Returns the bytes that each id decodes to anywhere but at the start of a text."""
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
    """Corrects bytes that were decoded from `decoded_bytes`, given that they start a text.

    It is only for WordPiece mode and `add_prefix_space`, where the first id decodes without the
    space that the encoder added. `first_id` is that id.
    """
    rule, token = word_rule(config), vocabulary.added.get(first_id)
    if rule is None:
        return data if token else data.removeprefix(b" ")
    piece = token.text.encode() if token else vocabulary.pieces[first_id] or b""
    (surface,) = decoded_bytes(Vocabulary((piece,)), config)
    return _tidy(piece, rule) + data[len(surface or b"") :]


def _tidy(surface: bytes, rule: WordRule) -> bytes:
    """Drops the space before punctuation and contractions, if the word rule asks for that."""
    if rule.tidy and not surface.lstrip().isalnum():
        for loose, tight in _TIDYING:
            surface = surface.replace(loose.encode(), tight.encode())
    return surface
