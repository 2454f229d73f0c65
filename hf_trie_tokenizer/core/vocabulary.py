"""Defines `Vocabulary`, which says what each id stands for, and the limits on its size."""

import copy
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from ..support.errors import checked_int, refuse_dataframe
from .config import ROLES, Config, fields_of, word_rule

MAX_ID = 4_000_000
MAX_PIECE_BYTES = 1024
MAX_TOTAL_BYTES = 15_000_000

TOKEN_FLAGS = ("special", "single_word", "lstrip", "rstrip", "normalized")

BYTES = tuple(bytes([value]) for value in range(256))

Piece = str | bytes


@dataclass(frozen=True)
class AddedToken:
    """A text that is cut out before pieces are matched, with the flags of Hugging Face's class.

    Attributes:
        text: The text to find.
        special: Whether it is a control token, which is only found where a call allows that.
        single_word: Whether a word character on either side keeps it from matching.
        lstrip: Whether it also takes the whitespace before it.
        rstrip: Whether it also takes the whitespace after it.
        normalized: Whether it is searched for after normalization, and not before.
    """

    text: str
    special: bool = True
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = False

    def flags(self) -> dict[str, bool]:
        return fields_of(self, *TOKEN_FLAGS)

    def to_json(self) -> dict[str, str | bool]:
        return {"text": self.text, **self.flags()}


@dataclass(frozen=True)
class Vocabulary:
    """The pieces and added tokens of a tokenizer, which share one range of ids.

    An id has a piece, an added token, both with the same text, or neither, which makes it a gap.

    Attributes:
        pieces: The piece of each id, or None. Its length is the size of the vocabulary.
        added: The added tokens by id.
        decode_only: The ids whose piece decodes but is never matched.
    """

    pieces: tuple[bytes | None, ...]
    added: Mapping[int, AddedToken] = field(default_factory=dict)
    decode_only: frozenset[int] = frozenset()

    def __post_init__(self) -> None:
        _check_count(len(self.pieces))
        sizes = [len(piece) for piece in self.pieces if piece is not None]
        if sizes and not 0 < min(sizes) <= max(sizes) <= MAX_PIECE_BYTES:
            for id_, piece in enumerate(self.pieces):
                _check_size(piece, id_)
        total = sum(sizes) + sum(self._check_added(*item) for item in self.added.items())
        _check_total(total)
        vars(self)["_total_bytes"] = total  # A frozen dataclass refuses a plain assignment.
        if len({token.text for token in self.added.values()}) < len(self.added):
            raise ValueError("two added tokens have the same text")
        if not all(0 <= id_ < len(self.pieces) for id_ in self.decode_only):
            raise ValueError("an id that only decodes is outside the vocabulary")

    def _check_added(self, id_: int, token: AddedToken) -> int:
        """Raises if a token cannot have this id, and otherwise returns its size in bytes."""
        data = piece_bytes(token.text)
        _check_size(data, id_)
        if not 0 <= id_ < len(self.pieces) or self.pieces[id_] not in (None, data):
            raise ValueError(f"the added token {quote(token.text)} cannot have the id {id_}")
        return len(data)

    def __len__(self) -> int:
        return len(self.pieces)

    def contents(self) -> list[bytes | None]:
        """Returns the bytes of each id's piece or added token, or None for a gap."""
        contents = list(self.pieces)
        for id_, token in self.added.items():
            contents[id_] = token.text.encode()
        return contents

    def added_ids(self) -> dict[str, int]:
        """Returns a new dict from the text of each added token to its id."""
        return self._added_ids.copy()

    @cached_property
    def _added_ids(self) -> dict[str, int]:
        return {token.text: id_ for id_, token in self.added.items()}

    def with_pieces(self, pieces: Iterable[bytes]) -> Self:
        """Returns the vocabulary with these pieces appended."""
        return replace(self, pieces=(*self.pieces, *pieces))

    def with_tokens(
        self, tokens: Iterable[AddedToken], *, prefix_space: bool = False, expect_more: bool = False
    ) -> Self:
        """Returns the vocabulary with these added tokens. A special token stays special.

        A token takes the id that its text already has, as a token or a piece, or else a new id.

        Args:
            tokens: The tokens to add, or whose flags to replace.
            prefix_space: The config's `add_prefix_space`. At the start of a text, decoding then
                drops a piece's leading space but not a token's, so those two cannot share an id.
            expect_more: Whether the result caches its index of the pieces. Scripts add tokens one
                at a time, and each call would otherwise read every piece.
        """
        index = vars(self).get("_index") or {piece: id_ for id_, piece in enumerate(self.pieces)}
        added, ids = dict(self.added), self.added_ids()
        size, total = len(self), vars(self)["_total_bytes"]
        for token in tokens:
            if (id_ := ids.get(token.text)) is None:
                data = piece_bytes(token.text)
                needs_own_id = prefix_space and data.startswith(b" ")
                id_ = ids[token.text] = size if needs_own_id else index.get(data, size)
                _check_size(data, id_)
                total += len(data)
                if id_ == size:
                    size += 1
            stays_special = id_ in added and added[id_].special
            added[id_] = replace(token, special=True) if stays_special else token
        _check_count(size)
        _check_total(total)
        grown = copy.copy(self)  # The constructor would check every piece again.
        vars(grown).update(
            pieces=self.pieces + (None,) * (size - len(self)),
            added=added,
            _added_ids=ids,
            _total_bytes=total,
            _index=index if expect_more else None,
        )
        return grown

    def without_pieces(self, ids: Container[int]) -> Self:
        """Returns the vocabulary in which these ids have no piece. Their added tokens stay."""
        return replace(
            self,
            pieces=tuple(None if id_ in ids else piece for id_, piece in enumerate(self.pieces)),
        )

    def with_special(self, texts: Iterable[str], config: Config) -> Self:
        """Returns the vocabulary in which each text is a special token.

        A text that is an added token already keeps its other flags.
        """
        known = {token.text: token for token in self.added.values()}
        tokens = [known.get(text) or AddedToken(text, special=False) for text in texts]
        new = [replace(token, special=True) for token in tokens if not token.special]
        return self.with_tokens(new, prefix_space=config.add_prefix_space) if new else self

    def with_ordinary(self, texts: Iterable[str], config: Config) -> Self:
        """Returns the vocabulary in which each text is an added token that is not special."""
        refuse_dataframe(texts, "added_tokens")
        if isinstance(texts, str | bytes | set | frozenset) or not isinstance(texts, Iterable):
            raise TypeError(f"added_tokens must be a list of str, not {texts!r:.60}")
        known, new = self.added_ids(), []
        for text in texts:
            if not isinstance(text, str) or not text:
                raise ValueError(f"an added token must be a str that is not empty, not {text!r}")
            if text not in known:
                new.append(AddedToken(text, special=False))
            elif self.added[known[text]].special:
                raise ValueError(
                    f"{quote(text)} is a special token, so it cannot be added as one that is not. "
                    "Name it as only one of the two. In a saved tokenizer, `hf-trie rename TEXT "
                    "TEXT --no-special` makes it ordinary"
                )
        return self.with_tokens(new, prefix_space=config.add_prefix_space) if new else self

    def with_spaced_mask(self, config: Config) -> Self:
        """Returns the vocabulary in which the mask token has `lstrip`.

        A piece includes the space before its word, so a mask that stands for a piece must take that
        space too. Nothing changes under WordPiece, or if the token also has another role.
        """
        others = [getattr(config, role) for role in ROLES if role != "mask"]
        id_ = self.added_ids().get(config.mask or "")
        if id_ is None or config.wordpiece or config.mask in others:
            return self
        return replace(self, added={**self.added, id_: replace(self.added[id_], lstrip=True)})

    def with_tokens_at(self, ids: Mapping[str, int]) -> Self:
        """Returns the vocabulary with each text as a special token at its given id.

        That id must be free or hold the same text, because no id ever moves.
        """
        pieces, added, known = list(self.pieces), dict(self.added), self.added_ids()
        for text, id_ in ids.items():
            pieces += [None] * (checked_id(id_, quote(text)) + 1 - len(pieces))
            holder = added[id_].text.encode() if id_ in added else pieces[id_]
            if holder not in (None, piece_bytes(text)):
                raise ValueError(
                    f"{quote(text)} cannot have the id {id_}, which is {quote(holder or b'')}"
                )
            if known.get(text, id_) != id_:
                raise ValueError(f"{quote(text)} cannot have the id {id_}: it has {known[text]}")
            added[id_] = replace(added.get(id_) or AddedToken(text), special=True)
        return replace(self, pieces=tuple(pieces), added=added) if ids else self

    def rearranged(self, ids: Mapping[str, int]) -> Self:
        """Moves the named added tokens to the given ids, and keeps all else in order around them.

        This renumbers the vocabulary, so it is only for one that is still being made.
        """
        known = self.added_ids()
        pinned = {id_: known[text] for text, id_ in ids.items()}
        moved = set(pinned.values())
        others = (old for old in range(len(self)) if old not in moved)
        order = [pinned[id_] if id_ in pinned else next(others) for id_ in range(len(self))]
        added = {id_: self.added[old] for id_, old in enumerate(order) if old in self.added}
        return replace(self, pieces=tuple(self.pieces[old] for old in order), added=added)

    def missing_bytes(self) -> list[bytes]:
        """Lists the bytes that have no one-byte piece which can be matched."""
        present = {
            piece
            for id_, piece in enumerate(self.pieces)
            if piece and len(piece) == 1 and id_ not in self.decode_only
        }
        return [byte for byte in BYTES if byte not in present]

    def completed(self, config: Config) -> Self:
        """Returns the vocabulary with all that `config` needs.

        The config's special tokens are marked as special where their text has an id. Then the bytes
        that byte fallback lacks are appended, and then the special tokens that had no id.
        """
        added = {token.text: token for token in self.added.values()}
        unmarked = [
            replace(added.get(text) or AddedToken(text), special=True)
            for text in config.special_tokens
            if text not in added or not added[text].special
        ]
        known = set(self.contents()) if unmarked else set()
        present = [token for token in unmarked if piece_bytes(token.text) in known]
        result = self.with_tokens(present) if present else self
        if present and not word_rule(config):
            # Without its piece, a special token can never come out of ordinary text.
            ids = result.added_ids()
            result = result.without_pieces({ids[token.text] for token in present})
        missing = result.missing_bytes() if config.fallback == "bytes" else []
        if not missing and len(present) == len(unmarked):
            return result
        absent = [token for token in unmarked if piece_bytes(token.text) not in known]
        first = len(result) + len(missing)
        return replace(
            result,
            pieces=(*result.pieces, *missing, *[None] * len(absent)),
            added={**result.added, **dict(enumerate(absent, first))},
        )


def place_pieces(vocab: Iterable[Piece] | Mapping[Piece, int]) -> tuple[bytes | None, ...]:
    """Returns the piece of each id, from a list in id order or a mapping that may leave gaps."""
    if isinstance(vocab, Mapping):
        return place_at_ids(vocab.items())
    refuse_dataframe(vocab, "the pieces")
    if isinstance(vocab, str | bytes | set | frozenset) or not isinstance(vocab, Iterable):
        raise TypeError(
            f"pieces must be a list in id order or a mapping to ids, not {type(vocab).__name__}; "
            "for a file or a Hub name, use convert"
        )
    return place_at_ids((piece, id_) for id_, piece in enumerate(vocab))


def place_at_ids(entries: Iterable[tuple[Piece, int]]) -> tuple[bytes | None, ...]:
    """Returns the piece of each id, or None for a gap, from (piece, id) pairs in any order."""
    placed: list[bytes | None] = []
    total = 0
    for piece, given_id in entries:
        data = piece_bytes(piece)
        # The full check needs the quoted piece, which is too slow to make for every valid id.
        is_plainly_valid = type(given_id) is int and 0 <= given_id <= MAX_ID
        id_ = given_id if is_plainly_valid else checked_id(given_id, quote(piece))
        _check_size(data, id_)
        _check_total(total := total + len(data))
        if id_ >= len(placed):
            placed += [None] * (id_ + 1 - len(placed))
        if (taken := placed[id_]) is not None:
            raise ValueError(f"{quote(taken)} and {quote(piece)} both have the id {id_}")
        placed[id_] = data
    return tuple(placed)


def piece_bytes(piece: Piece) -> bytes:
    """Returns the bytes of a piece that a user gave as `str` or bytes."""
    if isinstance(piece, bytes):
        return bytes(piece)
    if not isinstance(piece, str):
        raise TypeError(f"a piece must be str or bytes, not {type(piece).__name__}: {piece!r:.60}")
    try:
        return piece.encode()
    except UnicodeEncodeError:
        raise ValueError(
            f"the piece {quote(piece)} has a lone surrogate; give it as bytes"
        ) from None


def as_text(piece: bytes) -> str | None:
    """Returns a piece as text, or None if it is not valid UTF-8."""
    try:
        return piece.decode()
    except UnicodeDecodeError:
        return None


def quote(piece: Piece) -> str:
    """Quotes a piece for a message, and shortens it if it is long."""
    if isinstance(piece, bytes) and len(piece) > 4 * MAX_PIECE_BYTES:
        return quote(piece[:200].decode("utf-8", "replace"))
    shown = (as_text(piece) or piece) if isinstance(piece, bytes) else piece
    return repr(shown) if len(shown) <= 40 else f"{shown[:40]!r}..."


def checked_id(id_: int, owner: str) -> int:
    """Returns a valid id as an `int`, or raises an error that names the id's `owner`."""
    return checked_int(id_, f"the id of {owner}", 0, MAX_ID)


def _check_count(count: int) -> None:
    checked_id(max(0, count - 1), "the last of the pieces, appended bytes and tokens")


def _check_total(size: int) -> None:
    if size > MAX_TOTAL_BYTES:
        raise ValueError(
            f"the pieces hold {size:,} bytes or more; the limit is {MAX_TOTAL_BYTES:,}"
        )


def _check_size(piece: bytes | None, id_: int) -> None:
    if piece == b"":
        raise ValueError(f"the piece with the id {id_} is empty")
    if piece and len(piece) > MAX_PIECE_BYTES:
        raise ValueError(
            f"the piece {quote(piece)} (id {id_}) is {len(piece):,} bytes long; "
            f"the limit is {MAX_PIECE_BYTES:,}"
        )
