"""Turns the names in a source's file into the bytes that they stand for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..core.vocabulary import checked_id, piece_bytes, place_at_ids, quote
from ..formats.byte_level import from_byte_level
from ..formats.schema import DECODE_ONLY_MARK
from .imported import Imported

BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


@dataclass
class Spelling:
    """The conventions with which a file writes pieces as names. By default a name is literal.

    Attributes:
        is_byte_level: Whether each character is one byte in GPT-2's alphabet, where `Ġ` is a space.
        space: The character that stands for a space, such as `▁`.
        has_byte_tokens: Whether a name such as `<0x41>` stands for one byte.
        word_end: The suffix that ends a word, such as `</w>`. It becomes a space after the piece.
        continuation: The prefix that continues a word, such as `##`. A piece without it gets a
            space before it.
    """

    is_byte_level: bool = False
    space: str = ""
    has_byte_tokens: bool = False
    word_end: str = ""
    continuation: str = ""

    def spell(self, name: str) -> bytes:
        """Returns the bytes that `name` stands for. `import_names` handles byte tokens itself."""
        before = after = b""
        if self.word_end and name.endswith(self.word_end) and name != self.word_end:
            name, after = name.removesuffix(self.word_end), b" "
        if self.continuation:
            if name.startswith(self.continuation) and name != self.continuation:
                name = name.removeprefix(self.continuation)
            else:
                before = b" "
        data = from_byte_level(name) if self.is_byte_level else None
        text = name.replace(self.space, " ") if self.space else name
        return before + (data or piece_bytes(text)) + after


def import_names(format: str, entries: Iterable[tuple[str, int]], spelling: Spelling) -> Imported:
    """Imports pairs of a name and an id, keeping every id. An empty name becomes a gap."""
    spelled: list[tuple[bytes, int]] = []
    byte_ids: set[int] = set()
    decode_only: set[int] = set()
    notes: list[str] = []
    size = 1  # It grows to cover empty names, whose ids must stay taken.
    for name, given_id in entries:
        if not isinstance(name, str):
            raise ValueError(
                f"the piece with the id {given_id!r:.20} is {name!r:.60}, not a string"
            )
        id_ = given_id if type(given_id) is int else checked_id(given_id, quote(name))
        # Our exports put this mark on the names of pieces that only decode.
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
    """Makes a byte token decode-only if an ordinary piece has the same byte.

    The source emits `A` and never `<0x41>` if it has both, whichever of them has the higher id.
    """
    ordinary = {
        piece
        for id_, piece in enumerate(imported.pieces)
        if piece and len(piece) == 1 and id_ not in byte_ids and id_ not in imported.decode_only
    }
    imported.decode_only |= {id_ for id_ in byte_ids if imported.pieces[id_] in ordinary}
