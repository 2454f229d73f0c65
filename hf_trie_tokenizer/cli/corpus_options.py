"""Defines the flags of every command that reads a corpus."""

from collections import Counter
from typing import Annotated, NamedTuple

import typer

from ..corpus import Corpus
from .output import write_stderr


class CorpusFlags(NamedTuple):
    """The flags that say how to read the files of a corpus."""

    field: Annotated[
        list[str],
        typer.Option(
            "--field",
            help="The field or the column that holds the text, or a path such as "
            "'files[].content'. Repeat it to name alternatives.",
        ),
    ] = ["text"]  # noqa: RUF012 (Typer needs a list, and nothing changes it.)
    input_format: Annotated[
        str | None,
        typer.Option(
            "--input-format",
            help="The format of the files: text, jsonl, json, csv, tsv, raw-tsv, parquet or arrow. "
            "By default each file's name decides.",
        ),
    ] = None
    split: Annotated[
        str,
        typer.Option(
            "--split", help="What one document of plain text is: file, line or paragraph."
        ),
    ] = "file"
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Skip and count bad records, unless most are bad.")
    ] = False

    def open(self, inputs: str | list[str]) -> Corpus:
        """Returns the corpus of `inputs`, which is read as these flags say."""
        return Corpus(
            inputs,
            field=self.field,
            format=self.input_format,
            split=self.split,
            skip_bad=self.skip_bad,
        )


def report_skipped(*corpora: Corpus) -> None:
    """Prints a note for each kind of record that the last pass skipped or repaired."""
    for verb in ("skipped", "changed"):
        counts = sum((getattr(corpus, verb) for corpus in corpora), Counter[str]())
        for cause, count in sorted(counts.items()):
            write_stderr(f"note: {verb} {cause}: {count:,}")
