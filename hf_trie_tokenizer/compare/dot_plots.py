"""Lays out the page's dot plots, which have a row for each group and a dot for each tokenizer."""

import math
from dataclasses import dataclass

from . import tables
from .results import CorpusResults
from .wording import escaped

# These SVG paths draw a circle, a square, a diamond, four triangles, a plus and a cross. Each
# tokenizer gets a shape as well as a colour, so that a reader need not tell the colours apart.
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
_COLOURS = 9  # This must equal the number of `.colour-N` classes in page.css.
# These distances are in pixels. Each tokenizer's dot is drawn a little lower than the one before,
# so that dots with equal values do not hide each other.
_DOT_STEP, _ROW_MARGIN = 4, 9
_TICK_INTERVALS = 5


@dataclass(frozen=True)
class Marker:
    """Describes the shape and colour that stand for one tokenizer in the plots and their legend."""

    name: str
    path: str
    colour: str
    is_lossy: bool


@dataclass(frozen=True)
class Dot:
    marker: Marker
    percent: float  # This is the horizontal position, as a percentage of the plot's width.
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


def markers(result: CorpusResults) -> list[Marker]:
    """Returns a marker for each tokenizer, in the order of `result.tokenizers`."""
    return [
        Marker(
            escaped(each.name),
            # After nine tokenizers the colours repeat, so the shapes are shifted to keep pairs
            # distinct.
            _SHAPES[(index + index // _COLOURS) % len(_SHAPES)],
            f"colour-{index % _COLOURS}",
            bool(each.overall.losses),
        )
        for index, each in enumerate(result.tokenizers)
    ]


def by_group(result: CorpusResults) -> list[DotPlot]:
    """Returns one plot for each figure that the report breaks down by group."""
    return [_plot(result, column) for column in tables.group_columns(result)]


def _plot(result: CorpusResults, column: tables.Column) -> DotPlot:
    """Lays out the plot of one figure. A dot beyond the scale is drawn at the scale's end."""
    all_figures = [row for each in result.tokenizers for row in each.files.values()]
    values = [value for row in all_figures if (value := getattr(row, column.field)) is not None]
    # A few languages may need many times the tokens of the cheapest one, which would squeeze all
    # the others together on a linear scale.
    is_logarithmic = column is tables.PREMIUM
    end = column.end_of_scale(all_figures)
    ticks = (
        _logarithmic_ticks(end) if is_logarithmic else _linear_ticks(min(values, default=0), end)
    )

    def percent(value: float) -> float:
        low, high, at = ticks[0], ticks[-1], min(value, ticks[-1])
        if is_logarithmic:
            low, high, at = map(math.log, (low, high, at))
        return round(100 * (at - low) / (high - low), 2)

    rows, tokenizers = [], list(zip(result.tokenizers, markers(result), strict=True))
    for name in tables.groups_in_order(result, column):
        dots = []
        for index, (each, marker) in enumerate(tokenizers):
            if (value := getattr(each.files[name], column.field)) is not None:
                y = _ROW_MARGIN + index * _DOT_STEP
                dots.append(Dot(marker, percent(value), y, column.format(value), value > ticks[-1]))
        rows.append(DotRow(escaped(name), dots))
    meaning = column.meaning
    if column is tables.CUT_WORDS and len(values) < len(all_figures):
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


def _linear_ticks(lowest: float, highest: float) -> list[float]:
    """Returns a few evenly spaced round numbers whose range includes `lowest` and `highest`."""
    least_step = (highest - lowest) / _TICK_INTERVALS or 0.01
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least_step)
    first = math.floor(lowest / step)
    last = max(math.ceil(highest / step), first + 1)
    return [count * step for count in range(first, last + 1)]


def _logarithmic_ticks(highest: float) -> list[float]:
    """Returns 1, 2, 4 and so on, up to the first power of two that reaches `highest`."""
    return [2.0**power for power in range(math.ceil(math.log2(max(highest, 2))) + 1)]


def _tick_label(value: float, column: tables.Column) -> str:
    """Formats a tick in the column's unit, without the trailing zeros that a table cell has."""
    if column is tables.CUT_WORDS:
        return f"{100 * value:g}%"
    return f"{value:g}×" if column is tables.PREMIUM else f"{value:g}"
