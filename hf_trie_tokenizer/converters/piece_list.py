"""Reads a plain list of pieces, from a file with one piece on each line or from a JSON array."""

import re
from pathlib import Path
from typing import Any

from ..core.vocabulary import place_pieces, quote
from ..formats.byte_level import ALPHABET
from ..support.errors import FileError
from ..support.text import NOT_TEXT
from .imported import Imported
from .lines import TABLE_ROWS, read_one_piece_per_line, refuse_rows, split_lines, without_scores
from .spelling import BYTE_TOKEN, Spelling, import_names

FORMAT = "list of pieces"
# Other tokenizers mark the start, the inside or the end of a word in these ways.
_WORD_MARK = re.compile(r"^[▁Ġ](?=.)|^##(?=\w)|(?<=.)</w>$|(?<=\w)@@$")


def read_lines(path: Path, text: str) -> Imported:
    return read_one_piece_per_line(path, text, FORMAT)


def read_array(pieces: list[Any]) -> Imported:
    return Imported(FORMAT, list(place_pieces(pieces)), is_exact=True)


def is_byte_level(names: list[str]) -> bool:
    """Tells whether the names have every letter of GPT-2's alphabet for bytes, and no other.

    Special tokens, which are written in angle brackets, may have any letters.
    """
    letters = set("".join(name for name in names if not name.startswith("<")))
    return letters <= set(ALPHABET) <= set(names)


def find_word_mark(names: list[str]) -> re.Match[str] | None:
    """Finds the first name with a mark for a word's boundary, such as `▁`.

    A list that has real spaces in its pieces needs no such marks, so there they count as ordinary
    text.
    """
    if any(" " in name and name.strip() for name in names):
        return None
    return next(filter(None, map(_WORD_MARK.search, names)), None)


def respell(path: Path, imported: Imported, format: str) -> Imported:
    """Checks a list that was read literally for the spelling of another tokenizer.

    A byte-level list, or one with all 256 byte tokens, is returned with its names turned into the
    bytes that they stand for. A list with other marks is refused, and the error advises setting
    `format`, which skips this check. Any other list is returned as it is.
    """
    names = [(piece or b"").decode() for piece in imported.pieces]
    if is_byte_level(names):
        respelled = _reimport(imported, names, Spelling(is_byte_level=True))
        respelled.notes.append("Its names are byte-level, so Ġ is a space.")
        respelled.cannot_honour("the BPE merges, which a list does not hold")
        return respelled
    if mark := find_word_mark(names):
        raise FileError(
            path,
            f"has pieces such as {quote(mark.string)}, in which {mark[0]} may mark a word's "
            "boundary. Convert the tokenizer.json, vocab.json, vocab.txt or .model that they come "
            f'from. If {mark[0]} is ordinary text, set format to "{format}".',
        )
    byte_tokens = sorted(set(filter(BYTE_TOKEN.fullmatch, names)))
    if len(byte_tokens) == 256:
        respelled = _reimport(imported, names, Spelling(has_byte_tokens=True))
        respelled.notes.append("Its names <0x00> to <0xFF> are the 256 bytes.")
        respelled.cannot_honour("the merges or scores, which a list does not hold")
        return respelled
    if len(byte_tokens) > 1:
        raise FileError(
            path,
            f"has pieces such as {quote(byte_tokens[0])}, which may stand for bytes, but not all "
            "256 of them. Convert the tokenizer.json or .model that they come from. If they are "
            f'ordinary text, set format to "{format}".',
        )
    return imported


def _reimport(literal: Imported, names: list[str], spelling: Spelling) -> Imported:
    """Imports a list again in `spelling`, keeping the warnings and notes of the literal reading."""
    entries = [(name, id_) for id_, name in enumerate(names) if name]
    respelled = import_names(FORMAT, entries, spelling)
    respelled.warnings, respelled.notes = literal.warnings, literal.notes
    return respelled


def read_additions(path: Path, text: str) -> list[str]:
    """Returns the pieces that a file lists for `hf-trie extend`.

    An id can never be taken back, so anything that looks like a stray space or column is refused.
    """
    advice = 'To give pieces exactly, write a JSON list, such as [" word", "a\\t1"].'
    if "\0" in text:
        raise FileError(path, f"has NUL characters, as {NOT_TEXT} has. Save it as UTF-8. {advice}")
    pieces = without_scores(path, split_lines(text))
    refuse_rows(path, pieces, TABLE_ROWS, advice)
    for number, piece in enumerate(pieces, 1):
        if piece[-1:].isspace() or "\t" in piece.lstrip():
            cause = "ends in whitespace" if piece[-1].isspace() else "has a tab, as between columns"
            raise FileError(path, f"{quote(piece)} {cause}. Remove that. {advice}", number)
    return [piece for piece in pieces if piece]
