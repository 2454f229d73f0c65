"""Defines the flags that several commands share, and opens the inputs that they name."""

import os
import re
import sys
from collections.abc import Collection, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from ..formats.folder_writing import is_trie_tokenizer_folder
from ..tokenizer import Tokenizer, load
from .output import write_stderr

TokenizerOption = Annotated[
    str | None,
    typer.Option(
        "--tokenizer",
        "-t",
        help="A saved folder, or a source that converts with exactly the same ids. The default is "
        "the built-in tokenizer.",
    ),
]
OutOption = Annotated[
    Path, typer.Option("--out", "-o", help="The folder to save the tokenizer in.")
]
ProgressOption = Annotated[
    bool | None,
    typer.Option(
        "--progress/--no-progress", help="Show progress. By default it shows only on a terminal."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
FilesOption = Annotated[
    list[Path] | None,
    typer.Option("--file", "-f", help="A file to read, or - for standard input. Repeatable."),
]

_POWERS_OF_TEN = {"": 0, "K": 3, "M": 6, "B": 9, "G": 9}


def open_tokenizer(source: str | None) -> Tokenizer:
    """Opens a saved folder, or converts a source that is a drop-in. None is the built-in one.

    A source whose ids would change in the conversion is refused.
    """
    if source is None or is_trie_tokenizer_folder(Path(source)):
        return load(source)
    from ..converters import convert_drop_in

    return convert_drop_in(source)


def open_inputs(files: list[Path] | None) -> Iterator[tuple[str, BinaryIO]]:
    """Yields the name and the open stream of each file, or of standard input if there are none."""
    if sys.stdin is None and (not files or Path("-") in files):
        raise ValueError("standard input is closed: give the input as arguments, or with --file")
    if not files and sys.stdin.isatty():
        write_stderr("reading standard input; end it with Ctrl-D")
    for path in files or [Path("-")]:
        if str(path) == "-":
            yield "standard input", sys.stdin.buffer
        else:
            with path.open("rb") as file:
                yield str(path), file


def note_file_names(arguments: list[str], option: str = "--file") -> None:
    """Prints a note for each text that is also a file's name, since the user may mean the file."""
    for argument in filter(os.path.isfile, arguments):
        write_stderr(
            f"note: {argument!r} is taken as text; to read the file of that name, use {option}"
        )


def refuse_other_options(context: typer.Context, allowed: Collection[str], needed: str) -> None:
    """Refuses each flag on the command line whose parameter is not named in `allowed`.

    The message says that the flag works only together with the flag `needed`.
    """
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name not in allowed and source and source.name == "COMMANDLINE":
            raise ValueError(f"{option.opts[0]} needs {needed}")


def parse_token_count(text: str, expected: str) -> int:
    """Parses a whole number of tokens, such as 500_000, 1e9, 2.5K, 100M, 2B or 2G.

    `expected` starts the message for any other text, and says what the flag takes.
    """
    if found := re.fullmatch(r"(\d[\d_]{0,20}(?:\.\d+)?(?:E\d\d?)?)([KMBG]?)", text.upper()):
        count = Decimal(found[1]).scaleb(_POWERS_OF_TEN[found[2]])
        if count == int(count):
            return int(count)
    raise ValueError(f"{expected}, not {text!r:.60}")
