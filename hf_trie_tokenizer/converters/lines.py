"""Holds the parsing that is shared by the formats with one entry on each line."""

import collections
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ..core.vocabulary import MAX_ID, Piece, place_at_ids, quote
from ..support.errors import FileError
from .imported import Imported

_NUMBER = r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?(?:[eE][-+]?[0-9]+)?|inf|nan)"
# This matches a piece, a tab and a score. The group is the piece.
SCORED = re.compile(rf"(.*)\t{_NUMBER} *", re.DOTALL)
# Each pattern matches a row of a table, whose other columns would be misread as part of the piece.
# Its value completes the error message.
TABLE_ROWS = {
    re.compile(r'.*\S([,;|] ?| +)"?[0-9]+"? *'): "has a number after each piece; remove those",
    re.compile(
        r'.*\S([,;|] ?| +)"?-?[0-9]+\.[0-9]+"? *'
    ): "has a score after each piece; put a tab before it",
    re.compile(r" *[0-9]+[ \t,;|] ?\S.*"): "has a number before each piece; remove those",
    re.compile(
        rf'.*\w"?[,;|]"?\w.*|.*\S\t(?!{_NUMBER} *$).*'
    ): "has columns; keep only that of the pieces",
    re.compile(r' *"[^"]*\w[^"]*",? *'): "has quotes around each piece; remove those",
}


def split_lines(text: str) -> list[str]:
    """Splits text at line feeds, or at carriage returns if it has no line feed.

    Empty lines at the end are dropped. `str.splitlines` would not do, because it also splits at
    U+0085, U+2028 and other characters that pieces can hold.
    """
    separator = "\n" if "\n" in text else "\r"
    if text.count(separator) > MAX_ID + 1:
        raise ValueError(
            f"it has more lines than the {MAX_ID + 1:,} ids that a vocabulary can have"
        )
    return [line.removesuffix("\r") for line in text.rstrip("\r\n").split(separator)]


def refuse_rows(
    path: Path, lines: list[str], rows: dict[re.Pattern[str], str], advice: str
) -> None:
    """Refuses a file in which two neighbouring lines near the top match the same one of `rows`.

    One such line can be a piece, as "Windows 11" is. Two show a table, whatever title it has. The
    error message ends with `advice`.
    """
    # Only the end of a long line is matched, which bounds the time that the patterns take.
    numbered = ((number, line[-500:]) for number, line in enumerate(lines, 1) if line)
    top = list(itertools.islice(numbered, 100))
    for pattern, problem in rows.items():
        for (number, line), (_, following) in itertools.pairwise(top):
            if pattern.fullmatch(line) and pattern.fullmatch(following):
                raise FileError(path, f"{problem}. {advice}", number)


def place_lines(
    path: Path, lines: list[str], parse: Callable[[str, int], tuple[Piece, int]]
) -> list[bytes | None]:
    """Returns the piece at each id, with None for each gap.

    `parse` takes a line that is not empty and its index, and returns a piece and its id. A
    ValueError from parsing or placing a line becomes a FileError with that line's number.
    """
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


def without_scores(path: Path, lines: list[str]) -> list[str]:
    """Returns the lines without their column of scores, if they have one.

    If one piece is followed by a tab and a number, every piece must be.
    """
    scored = [SCORED.fullmatch(line) for line in lines]
    if not any(found and found[1].strip() for found in scored):
        return lines
    for number, (line, found) in enumerate(zip(lines, scored, strict=True), 1):
        if line and not found:
            problem = f"other lines end in a tab and a score, but {quote(line)} does not"
        elif found and "\t" in found[1].lstrip():
            problem = "it has more than two columns"
        else:
            continue
        raise FileError(
            path, f"{problem}. Correct the line, or give the pieces as a JSON list.", number
        )
    return [found[1] if found else "" for found in scored]


def read_one_piece_per_line(path: Path, text: str, format: str) -> Imported:
    """Reads a file in which each line's index is its piece's id, so that a blank line is a gap.

    A column of scores is left out. `format` is the name that the report shows.
    """
    lines = split_lines(text)
    names = without_scores(path, lines)
    pieces = place_lines(path, names, lambda name, index: (name, index))
    imported = Imported(format, pieces, is_exact=True)
    if names != lines:
        if _may_be_other_ids(lines):
            raise FileError(
                path,
                "has a column of numbers that may be ids, and that differ from the order of its "
                "lines. If they are ids, write a vocab.json that maps each piece to its id. If "
                "they are not, remove the column.",
            )
        imported.notes.append("The column of numbers is left out: a piece's line gives its id.")
    _warn_of_gaps_and_repeats(imported)
    return imported


def _may_be_other_ids(lines: list[str]) -> bool:
    """Tells whether the column of numbers could give the pieces other ids than their lines do.

    Ids are distinct whole numbers that fill most of their range, in whatever order. Counts repeat
    or spread much wider. A column that only repeats each line's index changes nothing.
    """
    column = {index: line.rpartition("\t")[2].strip() for index, line in enumerate(lines) if line}
    if not all(number.isdecimal() and len(number) < 8 for number in column.values()):
        return False
    numbers = list(map(int, column.values()))
    are_distinct = len(set(numbers)) == len(numbers)
    are_dense = max(numbers) - min(numbers) < 2 * len(numbers)
    return are_distinct and are_dense and numbers != list(column)


def _warn_of_gaps_and_repeats(imported: Imported) -> None:
    lines_of_piece = collections.defaultdict(list)
    for number, piece in enumerate(imported.pieces, 1):
        lines_of_piece[piece].append(number)
    if blank := lines_of_piece.pop(None, None):
        imported.warnings.append(f"Blank lines ({_join_first_ten(blank)}) are gaps in the ids.")
    repeated = [
        f"{quote(piece or b'')} on lines {_join_first_ten(numbers)}"
        for piece, numbers in lines_of_piece.items()
        if len(numbers) > 1
    ]
    if repeated:
        imported.warnings.append(
            "Of repeated pieces, all ids decode and the last is emitted: "
            f"{_join_first_ten(repeated, '; ')}."
        )


def _join_first_ten(items: list[int] | list[str], separator: str = ", ") -> str:
    """Joins the first ten items, and says how many more there are."""
    shown = separator.join(map(str, items[:10]))
    if len(items) > 10:
        return f"{shown} and {len(items) - 10:,} more"
    return shown
