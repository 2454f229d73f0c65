"""Options and inputs that several commands share."""

import os
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from ..formats.folder_writing import is_ours
from ..tokenizer import Tokenizer, load
from .output import tell

TokenizerOption = Annotated[
    str | None,
    typer.Option(
        "--tokenizer",
        "-t",
        help="A saved folder, or a source that convert keeps exact. By default, the built-in one.",
    ),
]
OutOption = Annotated[Path, typer.Option("--out", "-o", help="The folder to save to.")]
ProgressOption = Annotated[
    bool | None, typer.Option("--progress/--no-progress", help="By default it shows on a terminal.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
FilesOption = Annotated[
    list[Path] | None,
    typer.Option("--file", "-f", help="Read a file; - is standard input. Repeatable."),
]


def open_tokenizer(source: str | None) -> Tokenizer:
    if source is None or is_ours(Path(source)):
        return load(source)
    from ..converters import convert_drop_in

    return convert_drop_in(source)


def open_inputs(files: list[Path] | None) -> Iterator[tuple[str, BinaryIO]]:
    """Each file with its name, or standard input where there is none."""
    if sys.stdin is None and (not files or Path("-") in files):
        raise ValueError("standard input is closed: give the input as arguments, or with --file")
    if not files and sys.stdin.isatty():
        tell("reading standard input; end it with Ctrl-D")
    for path in files or [Path("-")]:
        if str(path) == "-":
            yield "standard input", sys.stdin.buffer
        else:
            with path.open("rb") as file:
                yield str(path), file


def note_file_names(arguments: list[str], option: str = "--file") -> None:
    for argument in filter(os.path.isfile, arguments):
        tell(f"note: {argument!r} is taken as text; to read the file of that name, use {option}")


def refuse_other_options(context: typer.Context, allowed: Collection[str], needed: str) -> None:
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name not in allowed and source and source.name == "COMMANDLINE":
            raise ValueError(f"{option.opts[0]} needs {needed}")
