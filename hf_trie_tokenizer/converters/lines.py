"""What the formats with one entry a line have in common."""

import collections
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ..core.vocabulary import MAX_ID, Piece, brief, place_at_ids
from ..support.errors import FileError
from .imported import Imported

_NUMBER = r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?(?:[eE][-+]?[0-9]+)?|inf|nan)"
SCORED = re.compile(rf"(.*)\t{_NUMBER} *", re.DOTALL)
# Each pattern is a row of a table whose other columns cannot be told from the pieces.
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
    """Only at line feeds: pieces can hold U+0085, U+2028 and the like."""
    separator = "\n" if "\n" in text else "\r"
    if text.count(separator) > MAX_ID + 1:
        raise ValueError(
            f"it has more lines than the {MAX_ID + 1:,} ids that a vocabulary can have"
        )
    return [line.removesuffix("\r") for line in text.rstrip("\r\n").split(separator)]


def refuse_rows(
    path: Path, lines: list[str], rows: dict[re.Pattern[str], str], way_on: str
) -> None:
    """Refuses a file in which two neighbouring lines near the top match the same one of `rows`.

    One such line can be a piece, as "Windows 11" is. Two show a table, whatever title it has.
    """
    numbered = ((number, line[-500:]) for number, line in enumerate(lines, 1) if line)
    top = list(itertools.islice(numbered, 100))
    for pattern, problem in rows.items():
        for (number, line), (_, following) in itertools.pairwise(top):
            if pattern.fullmatch(line) and pattern.fullmatch(following):
                raise FileError(path, f"{problem}. {way_on}", number)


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


def without_scores(path: Path, lines: list[str]) -> list[str]:
    """Removes a column of scores. If one piece has a tab and a number after it, all must."""
    scored = [SCORED.fullmatch(line) for line in lines]
    if not any(found and found[1].strip() for found in scored):
        return lines
    for number, (line, found) in enumerate(zip(lines, scored, strict=True), 1):
        if line and not found:
            problem = f"other lines end in a tab and a score, but {brief(line)} does not"
        elif found and "\t" in found[1].lstrip():
            problem = "it has more than two columns"
        else:
            continue
        raise FileError(
            path, f"{problem}. Correct the line, or give the pieces as a JSON list.", number
        )
    return [found[1] if found else "" for found in scored]


def read_one_piece_a_line(path: Path, text: str, format: str) -> Imported:
    """A line's number is its id, so a blank line is a gap. A column of scores is left out."""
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
