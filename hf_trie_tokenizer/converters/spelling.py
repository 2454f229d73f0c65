"""From the names in a source's file to the bytes that they stand for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..core.vocabulary import brief, checked_id, piece_bytes, place_at_ids
from ..formats.byte_level import from_byte_level
from ..formats.schema import DECODE_ONLY_MARK
from .imported import Imported

BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


@dataclass
class Spelling:
    is_byte_level: bool = False  # `Ġ` is a space.
    space: str = ""  # Such as `▁`.
    has_byte_tokens: bool = False  # `<0x41>` is a byte.
    word_end: str = ""  # Such as `</w>`, which becomes a space after the piece.
    continuation: str = ""  # Such as `##`: a piece without it gets a space before it.

    def spell(self, name: str) -> bytes:
        before = after = b""
        if self.word_end and name.endswith(self.word_end) and name != self.word_end:
            name, after = name.removesuffix(self.word_end), b" "
        if self.continuation:
            rest = name.removeprefix(self.continuation) or name
            name, before = rest, b" " if rest == name else b""
        data = from_byte_level(name) if self.is_byte_level else None
        text = name.replace(self.space, " ") if self.space else name
        return before + (data or piece_bytes(text)) + after


def import_names(format: str, entries: Iterable[tuple[str, int]], spelling: Spelling) -> Imported:
    spelled, byte_ids, decode_only, notes, size = [], set(), set(), [], 1
    for name, given_id in entries:
        if not isinstance(name, str):
            raise ValueError(
                f"the piece with the id {given_id!r:.20} is {name!r:.60}, not a string"
            )
        id_ = given_id if type(given_id) is int else checked_id(given_id, brief(name))
        if DECODE_ONLY_MARK in name:
            name = name.rpartition(DECODE_ONLY_MARK)[0]
            decode_only.add(id_)
        if spelling.has_byte_tokens and (byte := BYTE_TOKEN.fullmatch(name)):
            spelled.append((bytes.fromhex(byte[1]), id_))
            byte_ids.add(id_)
        elif name:
            spelled.append((spelling.spell(name), id_))
        else:
            size = max(size, id_ + 1)
            notes.append(f"The id {id_} has an empty name, which no text can produce: it is a gap.")
    imported = Imported(format, list(place_at_ids(spelled)), decode_only=decode_only, notes=notes)
    imported.reserve(size)
    prefer_ordinary_pieces(imported, byte_ids)
    return imported


def prefer_ordinary_pieces(imported: Imported, byte_ids: set[int]) -> None:
    """A byte that is also an ordinary piece is emitted as that piece, wherever the two stand."""
    ordinary = {
        piece
        for id_, piece in enumerate(imported.pieces)
        if piece and len(piece) == 1 and id_ not in byte_ids and id_ not in imported.decode_only
    }
    imported.decode_only |= {id_ for id_ in byte_ids if imported.pieces[id_] in ordinary}
