"""A plain list of pieces: one a line, or a JSON array."""

from pathlib import Path
from typing import Any

from ..vocabulary import place_pieces
from .imported import Imported
from .lines import read_one_piece_a_line, warn_of_spaces

FORMAT = "list of pieces"


def read_lines(path: Path, text: str) -> Imported:
    imported = read_one_piece_a_line(path, text, FORMAT)
    imported.is_exact = True
    pieces = {number: piece for number, piece in enumerate(imported.pieces, 1) if piece}
    if all(piece.endswith(b" ") for piece in pieces.values()):
        warn_of_spaces(imported, list(pieces), "")
    elif not pieces[last := max(pieces)].strip(b" "):
        warn_of_spaces(imported, [last], "")
    return imported


def read_array(pieces: list[Any]) -> Imported:
    return Imported(FORMAT, list(place_pieces(pieces)), is_exact=True)
