"""hf-trie export"""

import dataclasses
import itertools
from pathlib import Path
from typing import Annotated

import typer

from ..corpus import Corpus
from ..support.display import visible
from .corpus_options import (
    DEFAULT_FIELDS,
    FieldOption,
    InputFormatOption,
    SkipBadOption,
    SplitOption,
    tell_skipped,
)
from .options import JsonOption, ProgressOption
from .output import write, write_json


def export(
    source: Annotated[Path, typer.Argument(help="A model's folder, or a saved tokenizer.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="A folder, or a file for gguf.")],
    to: Annotated[str, typer.Option(help="transformers, or gguf for llama.cpp.")] = "transformers",
    corpus: Annotated[
        list[str] | None, typer.Option(help="Check the result on this text too. Repeatable.")
    ] = None,
    inexact: Annotated[
        bool,
        typer.Option(
            "--inexact", help="Accept other ids for some text, and say where they differ."
        ),
    ] = False,
    field: FieldOption = DEFAULT_FIELDS,
    input_format: InputFormatOption = None,
    split: SplitOption = "file",
    skip_bad: SkipBadOption = False,
    progress: ProgressOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a model and its tokenizer so that they run without this package, and check the result.

    The source is never changed, and only an earlier export is replaced. What would change the ids
    of ordinary text is refused.
    """
    from .. import exporting

    texts = None
    if corpus:
        texts = Corpus(corpus, field=field, format=input_format, split=split, skip_bad=skip_bad)
    report = exporting.export(source, out, to=to, corpus=texts, inexact=inexact, progress=progress)
    if texts is not None:
        tell_skipped(texts)
    if as_json:
        write_json(dataclasses.asdict(report) | {"path": str(out)})
        return
    lines = [f"Exported to {out}", *report.checked, *report.notes]
    for setting, characters in report.differing_characters.items():
        lines.append(f"{setting.capitalize()}: {_ranges(characters)}")
    write("\n".join(map(visible, lines)))


def _ranges(characters: list[str]) -> str:
    runs = itertools.groupby(enumerate(map(ord, characters)), lambda pair: pair[1] - pair[0])
    spelled = ([f"U+{code:04X}" for _, code in run] for _, run in runs)
    return " ".join("-".join(dict.fromkeys([run[0], run[-1]])) for run in spelled)
