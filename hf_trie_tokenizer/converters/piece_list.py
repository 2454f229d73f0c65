"""A plain list of pieces: one a line, or a JSON array."""

from pathlib import Path
from typing import Any

from ..core.vocabulary import brief, place_pieces
from ..support.errors import FileError
from ..support.text import NOT_TEXT
from .imported import Imported
from .lines import COLUMNS, read_one_piece_a_line, split_lines, warn_of_spaces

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


def read_additions(path: Path, text: str) -> list[str]:
    """The pieces for `extend`. They get ids for good, so whatever looks like a stray is refused."""
    way_on = 'To give pieces exactly, write a JSON list, such as [" word", "a\\t1"].'
    lines = [line for line in split_lines(text) if line]
    if "\0" in text:
        raise FileError(path, f"has NUL characters, as {NOT_TEXT} has. Save it as UTF-8. {way_on}")
    for pattern, problem in COLUMNS.items():
        if 2 * sum(bool(pattern.fullmatch(line[-500:])) for line in lines) > max(2, len(lines)):
            raise FileError(path, f"{problem}. {way_on}")
    try:
        found = read_one_piece_a_line(path, text, FORMAT).pieces
    except FileError as error:
        raise FileError(
            path, f"{error.problem.rpartition('. Correct')[0]}. {way_on}", error.line
        ) from None
    pieces = {number: piece.decode() for number, piece in enumerate(found, 1) if piece}
    for number, piece in pieces.items():
        if piece[-1].isspace() or "\t" in piece.lstrip():
            cause = "ends in whitespace" if piece[-1].isspace() else "has a tab, as between columns"
            raise FileError(path, f"{brief(piece)} {cause}. Remove that. {way_on}", number)
    return list(pieces.values())
