"""Reads RWKV World vocabularies, in their text form and their JSON form.

Each line of the text form has an id, a Python literal, and the piece's length in bytes.
"""

import ast
import re
import warnings
from pathlib import Path
from typing import Any

from ..core.vocabulary import Piece, piece_bytes, place_at_ids
from .imported import Imported
from .lines import place_lines, split_lines

# The pattern allows exactly one quoted literal, so that nothing else reaches `ast.literal_eval`.
LINE = re.compile(
    r"""([0-9]{1,18}) (b?(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")) ([0-9]{1,18})[ \t]*"""
)


def read(path: Path, text: str) -> Imported:
    # Python only warns of an unknown escape in a literal, but here it shows a damaged file.
    with warnings.catch_warnings(action="error"):
        pieces = place_lines(path, [line.strip(" \t") for line in split_lines(text)], _parse_line)
    return _from_pieces(pieces)


def is_json(content: dict[str, Any]) -> bool:
    """Tells whether a JSON object is an RWKV vocabulary.

    Such an object maps ids to texts, or to lists of byte values. Other tokenizers map ids to texts
    too, but only RWKV's has such lists or lacks the id 0.
    """
    kinds = set(map(type, content.values()))
    has_shape = bool(kinds) and kinds <= {str, list} and all(map(str.isdecimal, content))
    return has_shape and (list in kinds or "0" not in content)


def read_json(content: dict[str, Any]) -> Imported:
    entries = [
        (bytes(piece) if isinstance(piece, list) else piece, int(id_))
        for id_, piece in content.items()
    ]
    return _from_pieces(list(place_at_ids(entries)))


def _from_pieces(pieces: list[bytes | None]) -> Imported:
    imported = Imported("RWKV World", pieces, is_exact=True, ends_text_at_0=True)
    imported.load_encoder = "RWKV's tokenizer is this same greedy match"
    return imported


def _parse_line(line: str, index: int) -> tuple[Piece, int]:
    if not (found := LINE.fullmatch(line)):
        raise ValueError(f"expected an id, one quoted piece and its length, not {line[:60]!r}")
    try:
        piece = piece_bytes(ast.literal_eval(found[2]))
    except (SyntaxError, Warning):
        raise ValueError(f"{found[2][:60]!r} is not a valid literal") from None
    if len(piece) != int(found[3]):
        raise ValueError(f"the piece is {len(piece)} bytes long, but the line says {found[3]}")
    return piece, int(found[1])
