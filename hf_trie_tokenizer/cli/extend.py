"""hf-trie extend"""

import re
from typing import Annotated

import typer

from ..files import decode_text, parse_json
from ..vocabulary import Piece
from .options import (
    FilesOption,
    JsonOption,
    OutOption,
    TokenizerOption,
    note_file_names,
    open_inputs,
    open_tokenizer,
    save,
)
from .output import write_facts, write_json


def extend(
    tokenizer: TokenizerOption,
    out: OutOption,
    pieces: Annotated[list[str] | None, typer.Argument(help="Pieces, with their spaces.")] = None,
    files: FilesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Append pieces as a new version. No id moves.

    A file has one piece a line, or is a JSON list. With --json, the output also gives the old ids
    that spell each new piece.
    """
    old = open_tokenizer(tokenizer)
    note_file_names(pieces or [])
    wanted: list[Piece] = list(pieces or [])
    for name, file in open_inputs(files) if files or not pieces else ():
        wanted += _read_pieces(name, file.read())
    if not wanted:
        raise ValueError("no pieces were given: list them, or name a file with --file")
    new = old.extend(wanted)
    save(new, out)
    if as_json:
        lineage = {
            "version": new.version,
            "fingerprint": new.fingerprint,
            "parent": new.parent_fingerprint,
        }
        write_json({"size": len(new), **lineage, "spellings": new.spellings(since=old.version)})
    else:
        shown = [repr(new.piece(id_)) for id_ in range(len(old), len(new))[:10]] or ["nothing"]
        write_facts(
            {
                "Size": f"{len(new):,} ids, up from {len(old):,}",
                "Added": ", ".join(shown) + (", ..." if len(new) - len(old) > len(shown) else ""),
                "Version": new.version,
                "Fingerprint": new.fingerprint,
                "Parent": new.parent_fingerprint or "none",
                "Saved to": out,
            }
        )


def _read_pieces(name: str, data: bytes) -> list[str]:
    from ..converters.lines import split_lines

    text = decode_text(data, name)
    if not (
        name.lower().endswith(".json") or re.fullmatch(r'\s*\[\s*".*"\s*\]\s*', text, re.DOTALL)
    ):
        return [line for line in split_lines(text) if line]
    pieces = parse_json(data, name)
    if not isinstance(pieces, list) or not all(isinstance(piece, str) for piece in pieces):
        raise ValueError(f"{name} must hold a JSON list of strings")
    return pieces
