"""The layout of the page's charts by group: a row for each group, and a dot for each tokenizer."""

import math
from dataclasses import dataclass

from . import tables
from .results import CorpusResults
from .wording import escaped

# A circle, a square, a diamond, four triangles, a plus and a cross, as SVG paths. With these, a
# reader need not tell the colours apart.
_SHAPES = (
    "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0z",
    "M-3.5-3.5h7v7h-7z",
    "M0-5 4.5 0 0 5-4.5 0z",
    "M0-4.5 4.5 3.5h-9z",
    "M0 4.5 4.5-3.5h-9z",
    "M4.5 0-3.5 4.5v-9z",
    "M-4.5 0 3.5 4.5v-9z",
    "M-1-4.5h2V-1h3.5v2H1v3.5h-2V1h-3.5v-2H-1z",
    "M-4-2.7-2.7-4 0-1.3 2.7-4 4-2.7 1.3 0 4 2.7 2.7 4 0 1.3-2.7 4-4 2.7-1.3 0z",
)
_COLOURS = 9  # As many as page.css has.
# In pixels. Each tokenizer's dot is a little lower than the last, so equal figures stay visible.
_DOT_STEP, _ROW_MARGIN = 4, 9
_MOST_STEPS = 5


@dataclass(frozen=True)
class KeySymbol:
    name: str
    path: str
    colour: str
    is_lossy: bool


@dataclass(frozen=True)
class Dot:
    marker: KeySymbol
    percent: float  # Of the plot's width.
    y: int
    value: str
    is_off_scale: bool


@dataclass(frozen=True)
class DotRow:
    name: str
    dots: list[Dot]


@dataclass(frozen=True)
class Tick:
    percent: float
    label: str


@dataclass(frozen=True)
class DotPlot:
    title: str
    meaning: str
    ticks: list[Tick]
    row_height: int
    rows: list[DotRow]


def markers(result: CorpusResults) -> list[KeySymbol]:
    return [
        KeySymbol(
            escaped(each.name),
            # Beyond nine tokenizers, the colours return with other shapes.
            _SHAPES[(place + place // _COLOURS) % len(_SHAPES)],
            f"colour-{place % _COLOURS}",
            bool(each.overall.losses),
        )
        for place, each in enumerate(result.tokenizers)
    ]


def by_group(result: CorpusResults) -> list[DotPlot]:
    return [_plot(result, column) for column in tables.group_columns(result)]


def _plot(result: CorpusResults, column: tables.Column) -> DotPlot:
    every = [row for each in result.tokenizers for row in each.files.values()]
    values = [value for row in every if (value := getattr(row, column.field)) is not None]
    # A few languages may pay many times as much, which would squeeze the rest on a linear scale.
    is_logarithmic = column is tables.PREMIUM
    end = column.end_of_scale(every)
    ticks = _doublings(end) if is_logarithmic else _round_numbers(min(values, default=0), end)

    def percent(value: float) -> float:
        low, high, at = ticks[0], ticks[-1], min(value, ticks[-1])
        if is_logarithmic:
            low, high, at = map(math.log, (low, high, at))
        return round(100 * (at - low) / (high - low), 2)

    rows, tokenizers = [], list(zip(result.tokenizers, markers(result), strict=True))
    for name in tables.groups_in_order(result, column):
        dots = []
        for place, (each, marker) in enumerate(tokenizers):
            if (value := getattr(each.files[name], column.field)) is not None:
                y = _ROW_MARGIN + place * _DOT_STEP
                dots.append(Dot(marker, percent(value), y, column.format(value), value > ticks[-1]))
        rows.append(DotRow(escaped(name), dots))
    meaning = column.meaning
    if column is tables.CUT_WORDS and len(values) < len(every):
        meaning += " There is no dot where it has no such word."
    if max(values, default=0) > ticks[-1]:
        meaning += " A dot with » is beyond the scale."
    return DotPlot(
        column.title,
        meaning,
        [Tick(percent(tick), _tick_label(tick, column)) for tick in ticks],
        2 * _ROW_MARGIN + (len(tokenizers) - 1) * _DOT_STEP,
        rows,
    )


def _round_numbers(lowest: float, highest: float) -> list[float]:
    """Gives a few evenly spaced round numbers, which enclose both values."""
    least_step = (highest - lowest) / _MOST_STEPS or 0.01
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least_step)
    first = math.floor(lowest / step)
    last = max(math.ceil(highest / step), first + 1)
    return [count * step for count in range(first, last + 1)]


def _doublings(highest: float) -> list[float]:
    """Gives 1, 2, 4 and so on, until they reach the value."""
    return [2.0**power for power in range(math.ceil(math.log2(max(highest, 2))) + 1)]


def _tick_label(value: float, column: tables.Column) -> str:
    """Unlike the cells of a table, a round number needs no fixed count of decimals."""
    if column is tables.CUT_WORDS:
        return f"{100 * value:g}%"
    return f"{value:g}×" if column is tables.PREMIUM else f"{value:g}"
