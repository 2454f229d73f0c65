"""A plain list of pieces: one a line, or a JSON array."""

from pathlib import Path
from typing import Any

from ..vocabulary import place_pieces
from .imported import Imported
from .lines import read_one_piece_a_line

FORMAT = "list of pieces"


def read_lines(path: Path, text: str) -> Imported:
    imported = read_one_piece_a_line(path, text, FORMAT)
    imported.is_exact = True
    return imported


def read_array(pieces: list[Any]) -> Imported:
    return Imported(FORMAT, list(place_pieces(pieces)), is_exact=True)
