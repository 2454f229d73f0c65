"""A comparison as HTML: no script, no network, and users' text only ever as text."""

import base64
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import dot_plots, tables, wording
from .results import CorpusResults

# By this a page is known to be a report, which may be written over.
SIGNATURE = '<meta name="generator" content="hf-trie compare">'


@dataclass(frozen=True)
class Bar:
    name: str
    percent: float  # Of the chart's width.
    value: str
    is_trie: bool
    is_lossy: bool


@dataclass(frozen=True)
class Chart:
    title: str
    bars: list[Bar]


def render(result: Any, *, whole: bool) -> str:
    """A whole page, or a fragment for a notebook."""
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
        compression=_compression(result) if is_corpus else [],
        plots=dot_plots.by_group(result) if is_corpus and result.by else [],
        markers=dot_plots.markers(result) if is_corpus else [],
        costs=_costs(result) if is_corpus and tables.is_timed(result) else [],
        tables=tables,
        wording=wording,
    )


def _compression(result: CorpusResults) -> list[Chart]:
    """One chart for each file, all to one scale, which a tokenizer that loses text may exceed."""
    rows = {file: [each.files[file] for each in result.tokenizers] for file in result.held_out}
    if result.by:
        rows = {
            f"All {wording.measured_text(result)}": [each.overall for each in result.tokenizers]
        }
    top = tables.BYTES_A_TOKEN.end_of_scale([row for each in rows.values() for row in each])
    short = {file: file.rpartition("/")[2] for file in rows}
    is_unambiguous = len(set(short.values())) == len(short)
    return [
        _chart(result, short[file] if is_unambiguous else file, tables.BYTES_A_TOKEN, each, top)
        for file, each in rows.items()
    ]


def _costs(result: CorpusResults) -> list[Chart]:
    overall = [each.overall for each in result.tokenizers]
    return [
        *(_chart(result, f"{c.title}: more is better", c, overall) for c in tables.SPEEDS),
        *(
            _chart(result, f"{c.title}: less is better", c, result.tokenizers)
            for c in reversed(tables.cost_columns(result))
        ),
    ]


def _chart(
    result: CorpusResults, title: str, column: tables.Column, rows: list[Any], top: float = 0
) -> Chart:
    values = [getattr(row, column.field) or 0 for row in rows]
    top = top or max(values) or 1
    bars = [
        Bar(
            name=wording.escaped(tokenizer.name),
            percent=round(100 * value / top, 2),
            value=column.show(row),
            is_trie=tokenizer.library.startswith("hf-trie"),
            is_lossy=bool(getattr(row, "losses", tokenizer.overall.losses)),
        )
        for tokenizer, row, value in zip(result.tokenizers, rows, values, strict=True)
    ]
    return Chart(wording.escaped(title), bars)
