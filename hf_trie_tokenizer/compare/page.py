"""Renders a comparison as HTML that has no scripts, loads nothing, and escapes all user text."""

import base64
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import dot_plots, tables, wording
from .results import CorpusResults

# The command overwrites an existing file only if this tag shows that it is an earlier report.
SIGNATURE = '<meta name="generator" content="hf-trie compare">'


@dataclass(frozen=True)
class Bar:
    name: str
    percent: float  # This is the length, as a percentage of the chart's width. It may exceed 100.
    value: str
    is_trie: bool
    is_lossy: bool


@dataclass(frozen=True)
class Chart:
    title: str
    bars: list[Bar]


def render(result: Any, *, whole: bool) -> str:
    """Renders a text or corpus result as a whole page, or else as a fragment for a notebook."""
    import jinja2

    folder = Path(__file__).parent
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string((folder / "page.html").read_text(encoding="utf-8"))
    style = (folder / "page.css").read_text(encoding="utf-8")
    is_corpus = isinstance(result, CorpusResults)
    return template.render(
        result=result,
        whole=whole,
        signature=SIGNATURE,
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        is_corpus=is_corpus,
        compression=_compression_charts(result) if is_corpus else [],
        plots=dot_plots.by_group(result) if is_corpus and result.by else [],
        markers=dot_plots.markers(result) if is_corpus else [],
        costs=_cost_charts(result) if is_corpus and tables.is_timed(result) else [],
        tables=tables,
        wording=wording,
    )


def _compression_charts(result: CorpusResults) -> list[Chart]:
    """Returns a chart of bytes per token for each file, all on the same scale.

    The bar of a tokenizer that loses text may exceed that scale. If the text is grouped by a field,
    there is one chart for all of it, and the dot plots show the groups.
    """
    rows = {file: [each.files[file] for each in result.tokenizers] for file in result.held_out}
    if result.by:
        rows = {
            f"All {wording.measured_text(result)}": [each.overall for each in result.tokenizers]
        }
    scale_end = tables.BYTES_A_TOKEN.end_of_scale([row for each in rows.values() for row in each])
    base_names = {file: file.rpartition("/")[2] for file in rows}
    is_unambiguous = len(set(base_names.values())) == len(base_names)
    return [
        _chart(
            result,
            base_names[file] if is_unambiguous else file,
            tables.BYTES_A_TOKEN,
            each,
            scale_end,
        )
        for file, each in rows.items()
    ]


def _cost_charts(result: CorpusResults) -> list[Chart]:
    """Returns the charts of speed, memory, load time and training time."""
    overall = [each.overall for each in result.tokenizers]
    return [
        *(
            _chart(result, f"{column.title}: more is better", column, overall)
            for column in tables.SPEEDS
        ),
        *(
            _chart(result, f"{column.title}: less is better", column, result.tokenizers)
            for column in reversed(tables.cost_columns(result))
        ),
    ]


def _chart(
    result: CorpusResults, title: str, column: tables.Column, rows: list[Any], scale_end: float = 0
) -> Chart:
    """Makes a bar for each tokenizer from its row. By default the longest bar fills the width."""
    values = [getattr(row, column.field) or 0 for row in rows]
    scale_end = scale_end or max(values) or 1
    bars = [
        Bar(
            name=wording.escaped(tokenizer.name),
            percent=round(100 * value / scale_end, 2),
            value=column.show(row),
            is_trie=tokenizer.library.startswith("hf-trie"),
            is_lossy=bool(getattr(row, "losses", tokenizer.overall.losses)),
        )
        for tokenizer, row, value in zip(result.tokenizers, rows, values, strict=True)
    ]
    return Chart(wording.escaped(title), bars)
