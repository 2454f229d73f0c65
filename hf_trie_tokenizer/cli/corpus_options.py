"""The options of every command that reads a corpus."""

from collections import Counter
from typing import Annotated

import typer

from ..corpus import Corpus
from .output import tell

FieldOption = Annotated[
    list[str],
    typer.Option(
        "--field",
        help="The field or the column that holds the text, or a path such as 'files[].content'. "
        "Repeat it to name alternatives.",
    ),
]
DEFAULT_FIELDS = ["text"]
InputFormatOption = Annotated[
    str | None,
    typer.Option(
        "--input-format",
        help="text, jsonl, json, csv, tsv, raw-tsv, parquet or arrow. By default the name decides.",
    ),
]
SplitOption = Annotated[
    str,
    typer.Option("--split", help="What a document of plain text is: file, line or paragraph."),
]
SkipBadOption = Annotated[
    bool, typer.Option("--skip-bad", help="Skip and count bad records, unless most are bad.")
]


def tell_skipped(*corpora: Corpus) -> None:
    """Say what the latest pass left out or repaired."""
    for verb in ("skipped", "changed"):
        counts = sum((getattr(corpus, verb) for corpus in corpora), Counter[str]())
        for cause, count in sorted(counts.items()):
            tell(f"note: {verb} {cause}: {count:,}")
