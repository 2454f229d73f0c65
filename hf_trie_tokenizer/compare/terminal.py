"""Renders a comparison as styled lines for a terminal. User text is never parsed as markup."""

from collections.abc import Iterable, Iterator
from typing import Any

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from ..support.display import TOKEN_COLOURS, count_with_noun
from . import tables, wording
from .results import CorpusResults, TextResults
from .wording import MARK, ShownToken

_MIN_WIDTH, _MAX_NAME_WIDTH = 20, 32
# Without this mark, a terminal may reverse a run of Arabic pieces but not the ids below them.
_LEFT_TO_RIGHT = "\u200e"


def render(result: Any, width: int) -> list[Text]:
    """Returns the lines of a text or corpus result, wrapped to `width` terminal cells."""
    width = max(width, _MIN_WIDTH)
    lines = (
        _text_lines(result, width)
        if isinstance(result, TextResults)
        else _corpus_lines(result, width)
    )
    console = Console()
    return [
        part
        for line in lines
        for part in (line.wrap(console, width) if line.cell_len > width else [line])
    ]


def _text_lines(result: TextResults, width: int) -> Iterator[Text]:
    for split in result.splits:
        yield Text.assemble(
            (wording.escaped(split.name), "bold"),
            f"  {count_with_noun(len(split.ids), 'token')}",
            (f", vocabulary of {split.vocab_size:,}", "dim"),
            (f"  {wording.loss(split.losses)}" if split.losses else "", "red"),
        )
        yield from _pieces_over_ids(wording.shown_tokens(result.text, split, joins=False), width)
        yield Text()
    marked = [wording.MARK_MEANING] if any(split.losses for split in result.splits) else []
    yield from _paragraphs([*marked, *wording.cut_note(result.text), *result.notes])


def _pieces_over_ids(tokens: list[ShownToken], width: int) -> Iterator[Text]:
    """Yields pairs of lines: coloured pieces, and below them their ids in the same columns."""
    pieces, ids = Text(), Text()
    used_cells = 0
    for number, token in enumerate(tokens):
        colour = f"black on {TOKEN_COLOURS[number % len(TOKEN_COLOURS)]}"
        # Only a piece that is wider than the terminal has several parts.
        for part_number, part in enumerate(
            chop_cells(token.label.replace(" ", "␣"), width) or [""]
        ):
            id_ = "" if part_number else str(token.id)
            cells = max(cell_len(part), len(id_))
            if used_cells and used_cells + 1 + cells > width:
                yield from (pieces, ids)
                pieces, ids, used_cells = Text(), Text(), 0
            gap = " " if used_cells else ""
            pieces.append(gap)
            if wording.direction(part) == "rtl":
                part += _LEFT_TO_RIGHT
            pieces.append(_pad(part, cells), "bold white on red" if token.is_unknown else colour)
            ids.append(gap + id_.ljust(cells), "dim")
            used_cells += len(gap) + cells
    if used_cells:
        yield from (pieces, ids)


def _corpus_lines(result: CorpusResults, width: int) -> Iterator[Text]:
    yield Text("Verdict", "bold")
    yield from _paragraphs([*result.verdict, "", wording.summary(result)])
    for table in filter(None, [tables.quality(result), *tables.figures(result)]):
        yield Text()
        yield Text.assemble((table.title, "bold"), f": {table.subtitle}" if table.subtitle else "")
        rows = [[wording.marked(row.name, row.is_lossy), *row.cells] for row in table.rows]
        yield from _table_lines(table.headers, rows, width)
    yield Text()
    speed = [wording.SPEED_NOTE] if tables.is_timed(result) else []
    yield from _paragraphs([*wording.loss_notes(result), *result.notes, *speed])


def _table_lines(titles: list[str], rows: list[list[str]], width: int) -> Iterator[Text]:
    """Yields the lines of a table, whose rows each start with a name.

    Columns that do not fit in `width` continue in another block below, so that no figure is
    truncated.
    """
    # Each title takes two lines, which keeps the columns narrow.
    halves = [title.split(" ", 1) if " " in title else ["", title] for title in titles]
    lines = [["", *(half[0] for half in halves)], ["", *(half[1] for half in halves)], *rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    # The column of names is limited in width. A longer name, such as a path, is printed on lines of
    # its own above its figures.
    widths[0] = min(widths[0], _MAX_NAME_WIDTH, max(0, width - 2 - max(widths[1:])))
    blocks: list[list[int]] = [[]]
    for column in range(1, len(widths)):
        needed = widths[0] + sum(2 + widths[each] for each in [*blocks[-1], column])
        if blocks[-1] and needed > width:
            blocks.append([])
        blocks[-1].append(column)
    for block in blocks:
        for number, line in enumerate(lines):
            cells = [line[each].rjust(widths[each]) for each in block]
            if number < 2:
                style = "dim"
            elif line[0].endswith(MARK):
                style = "red"
            else:
                style = ""
            if cell_len(name := line[0]) > widths[0]:
                yield from (Text(part, style) for part in chop_cells(name, width))
                name = ""
            # The upper line of the titles is left out if it is empty.
            if number or any(line[each] for each in block):
                yield Text("  ".join([_pad(name, widths[0]), *cells]), style)


def _paragraphs(notes: Iterable[str]) -> Iterator[Text]:
    return (Text(wording.escaped(note)) for note in notes)


def _pad(text: str, cells: int) -> str:
    """Pads `text` with spaces to a width in terminal cells, of which a wide character takes two."""
    return text + " " * (cells - cell_len(text))
