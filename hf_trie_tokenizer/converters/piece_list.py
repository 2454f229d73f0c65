"""A plain list of pieces: one a line, or a JSON array."""

from pathlib import Path
from typing import Any

from ..core.vocabulary import place_pieces
from .imported import Imported
from .lines import read_one_piece_a_line, warn_of_spaces

FORMAT = "list of pieces"


def read_lines(path: Path, text: str) -> Imported:
    imported = read_one_piece_a_line(path, text, FORMAT)
    pieces = {number: piece for number, piece in enumerate(imported.pieces, 1) if piece}
    for mark in "▁Ġ":
        marked = sum(piece.startswith(mark.encode()) for piece in pieces.values())
        if 4 * marked > len(pieces) and not any(b" " in piece for piece in pieces.values()):
            imported.cannot_honour(
                f"{mark} as a space: in a plain list it is text. Convert the .model or .json"
            )
    if all(piece.endswith(b" ") for piece in pieces.values()):
        warn_of_spaces(imported, list(pieces), "")
    elif not pieces[last := max(pieces)].strip(b" "):
        warn_of_spaces(imported, [last], "")
    return imported


def read_array(pieces: list[Any]) -> Imported:
    return Imported(FORMAT, list(place_pieces(pieces)), is_exact=True)
