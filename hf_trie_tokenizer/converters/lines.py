"""What the formats with one entry a line have in common."""

import collections
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ..core.vocabulary import MAX_ID, Piece, brief, place_at_ids
from ..support.errors import FileError
from .imported import Imported

_NUMBER = r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?(?:[eE][-+]?[0-9]+)?|inf|nan)"
SCORED = re.compile(rf"(.*)\t{_NUMBER} *", re.DOTALL)
# Columns that are not left out, since they cannot be told from the pieces.
COLUMNS = {
    re.compile(r'.*\S([,;|] ?| +)"?[0-9]+"? *'): "has a number after each piece; remove those",
    re.compile(
        r'.*\S([,;|] ?| +)"?-?[0-9]+\.[0-9]+"? *'
    ): "has a score after each piece; put a tab before it",
    re.compile(r" *[0-9]+[ \t,;|] ?\S.*"): "has a number before each piece; remove those",
    re.compile(r'.*\w"?[,;|]"?\w.*'): "has columns; keep only that of the pieces",
}


def split_lines(text: str) -> list[str]:
    """Only at line feeds: pieces can hold U+0085, U+2028 and the like."""
    separator = "\n" if "\n" in text else "\r"
    if text.count(separator) > MAX_ID + 1:
        raise ValueError(
            f"it has more lines than the {MAX_ID + 1:,} ids that a vocabulary can have"
        )
    return [line.removesuffix("\r") for line in text.rstrip("\r\n").split(separator)]


def place_lines(
    path: Path, lines: list[str], parse: Callable[[str, int], tuple[Piece, int]]
) -> list[bytes | None]:
    """`parse` gets each line that is not blank, and its index. Errors get the line's number."""
    number = 0

    def entries() -> Iterator[tuple[Piece, int]]:
        nonlocal number
        for number, line in enumerate(lines, 1):
            if line:
                yield parse(line, number - 1)

    try:
        return list(place_at_ids(entries()))
    except ValueError as error:
        problem = f"{error}. Correct the line, or copy or download the file again."
        raise FileError(path, problem, number) from None


def read_one_piece_a_line(path: Path, text: str, format: str) -> Imported:
    """A line's number is its id, so a blank line is a gap. A column of scores is left out."""
    lines = split_lines(text)
    scored = [SCORED.fullmatch(line) for line in lines]
    has_scores = 2 * sum(map(bool, scored)) > sum(map(bool, lines))
    has_more_columns = 2 * sum(line.lstrip().count("\t") > 1 for line in lines) > len(lines)

    def parse(line: str, index: int) -> tuple[Piece, int]:
        if not has_scores:
            return line, index
        if (found := scored[index]) is None:
            raise ValueError(f"other lines end in a tab and a score, but {brief(line)} does not")
        if has_more_columns:
            raise ValueError("it has more than two columns")
        return found[1], index

    if has_scores:
        lines = [
            "" if found and not found[1] else line
            for line, found in zip(lines, scored, strict=True)
        ]
    imported = Imported(format, place_lines(path, lines, parse), is_exact=True)
    if has_scores and _may_be_other_ids(lines):
        imported.cannot_honour(
            "the column of numbers, which may be ids: a piece's line gives its id here. "
            "To keep other ids, write a vocab.json"
        )
    elif has_scores:
        imported.notes.append("The column of numbers is left out: a piece's line gives its id.")
    _warn_of_gaps_and_repeats(imported)
    return imported


def _may_be_other_ids(lines: list[str]) -> bool:
    """Distinct whole numbers that are neither the lines' indices nor counts in falling order."""
    column = {index: line.rpartition("\t")[2].strip() for index, line in enumerate(lines) if line}
    if not all(number.isdecimal() and len(number) < 8 for number in column.values()):
        return False
    numbers = list(map(int, column.values()))
    return len(set(numbers)) == len(numbers) and numbers not in (
        list(column),
        sorted(numbers, reverse=True),
    )


def warn_of_spaces(imported: Imported, numbers: list[int], consequence: str) -> None:
    """Pieces are never stripped, so spaces that an editor left must not pass unnoticed."""
    if numbers:
        imported.warnings.append(
            f"Spaces (line {_listed(numbers)}) are read as part of the piece{consequence}. "
            "Remove them if they are strays."
        )


def _warn_of_gaps_and_repeats(imported: Imported) -> None:
    places = collections.defaultdict(list)
    for number, piece in enumerate(imported.pieces, 1):
        places[piece].append(number)
    if blank := places.pop(None, None):
        imported.warnings.append(f"Blank lines ({_listed(blank)}) are gaps in the ids.")
    repeated = [
        f"{brief(piece or b'')} on lines {_listed(numbers)}"
        for piece, numbers in places.items()
        if len(numbers) > 1
    ]
    if repeated:
        imported.warnings.append(
            "Of repeated pieces, all ids decode and the last is emitted: "
            f"{_listed(repeated, '; ')}."
        )


def _listed(items: list[int] | list[str], separator: str = ", ") -> str:
    return separator.join(map(str, items[:10])) + (
        f" and {len(items) - 10:,} more" if len(items) > 10 else ""
    )
