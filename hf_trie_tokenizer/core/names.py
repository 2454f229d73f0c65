"""One name for each id.

An id is named by its text wherever it can be. Bytes that are not UTF-8 are written as `<0xE2>`, and
an id whose name another id has the better claim to gets its number, as in `red<#1>`.
"""

import re

from .plan import Keys, matched_ids
from .vocabulary import Vocabulary, as_text


class Names:
    def __init__(self, vocabulary: Vocabulary, matchable: Keys) -> None:
        contents = vocabulary.contents()
        # Later claims win: any piece, then one that is matched, then an added token.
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
    text = piece.decode("utf-8", "surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda escaped: f"<0x{ord(escaped[0]) & 0xFF:02X}>", text)
