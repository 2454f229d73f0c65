"""Gives each id a name that no other id has.

An id is named by its text wherever it can be. Bytes that are not UTF-8 are written as `<0xE2>`.
Where two ids would get one name, the id that the encoder emits keeps it, and the other has its
number appended, as in `red<#1>`.
"""

import re

from .plan import Keys, matched_ids
from .vocabulary import Vocabulary, as_text


class Names:
    """The lookup tables between ids and their names.

    Attributes:
        names: The name of each id, or None for a gap.
        ids: The id of each name.
        by_bytes: The id of each piece's bytes.
    """

    def __init__(self, vocabulary: Vocabulary, matchable: Keys) -> None:
        contents = vocabulary.contents()
        # Each update overrides the last, so an added token has the first claim to a name, then a
        # piece that is matched, and then any other piece.
        self.by_bytes = {piece: id_ for id_, piece in enumerate(contents) if piece}
        self.by_bytes |= matched_ids(matchable)
        self.ids = {text: id_ for piece, id_ in self.by_bytes.items() if (text := as_text(piece))}
        self.ids |= vocabulary.added_ids()
        self.names: list[str | None] = [None] * len(contents)
        for name, id_ in self.ids.items():
            self.names[id_] = name
        for id_, piece in enumerate(contents):
            if piece and self.names[id_] is None:
                name = f"<0x{piece[0]:02X}>" if len(piece) == 1 else escape_bytes(piece)
                while self.ids.setdefault(name, id_) != id_:
                    name += f"<#{id_}>"
                self.names[id_] = name


def escape_bytes(piece: bytes) -> str:
    """Returns a piece as text, in which each byte that is not UTF-8 is written like `<0xE2>`."""
    text = piece.decode("utf-8", "surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda escaped: f"<0x{ord(escaped[0]) & 0xFF:02X}>", text)
