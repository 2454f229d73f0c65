"""Defines `hf-trie export`, which writes a model that runs without this package."""

import dataclasses
import itertools
from pathlib import Path
from typing import Annotated

import typer

from ..support.display import escape_controls
from .corpus_options import CorpusFlags, report_skipped
from .options import JsonOption, ProgressOption
from .output import write, write_json


def export(
    *,
    source: Annotated[Path, typer.Argument(help="A model's folder, or a saved tokenizer.")],
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The folder to write, or the file for gguf.")
    ],
    to: Annotated[
        str, typer.Option(help="The target: transformers, or gguf for llama.cpp.")
    ] = "transformers",
    corpus: Annotated[
        list[str] | None,
        typer.Option(help="An input on which to check the export too. Repeatable."),
    ] = None,
    inexact: Annotated[
        bool,
        typer.Option(
            "--inexact", help="Accept an export that gives some text other ids, and report where."
        ),
    ] = False,
    corpus_flags: CorpusFlags,
    progress: ProgressOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a model and its tokenizer so that they run without this package, and check the result.

    The source is never changed, and only an earlier export is replaced. An export that would change
    the ids of ordinary text is refused.
    """
    from .. import exporting

    texts = corpus_flags.open(corpus) if corpus else None
    report = exporting.export(source, out, to=to, corpus=texts, inexact=inexact, progress=progress)
    if texts is not None:
        report_skipped(texts)
    if as_json:
        write_json(dataclasses.asdict(report) | {"path": str(out)})
        return
    lines = [f"Exported to {out}", *report.checked, *report.notes]
    for setting, characters in report.differing_characters.items():
        lines.append(f"{setting.capitalize()}: {_code_point_ranges(characters)}")
    write("\n".join(map(escape_controls, lines)))


def _code_point_ranges(characters: list[str]) -> str:
    """Formats sorted characters as ranges of code points, such as `U+0041-U+005A U+00E9`."""
    ranges = []
    # Within a run of consecutive code points, the code point minus its index is constant.
    for _, run in itertools.groupby(enumerate(map(ord, characters)), lambda at: at[1] - at[0]):
        codes = [code for _, code in run]
        first, last = f"U+{codes[0]:04X}", f"U+{codes[-1]:04X}"
        ranges.append(first if first == last else f"{first}-{last}")
    return " ".join(ranges)
