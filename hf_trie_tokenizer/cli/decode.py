"""Defines `hf-trie decode`, which streams ids to text."""

import codecs
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ..core.engine import Engine
from ..support.display import escape_controls
from ..support.errors import FileError
from ..tokenizer import engine_of
from .id_lists import IdBatches, parse_ids, texts_in
from .options import FilesOption, JsonOption, TokenizerOption, open_inputs, open_tokenizer
from .output import json_text, write


def decode(
    ids: Annotated[
        list[str] | None,
        typer.Argument(help="The ids to decode. Without ids or --file, standard input is read."),
    ] = None,
    tokenizer: TokenizerOption = None,
    files: FilesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the text of ids: numbers between spaces or commas, a JSON list, or what encode prints.

    To a file or a pipe the output is the exact bytes, with no newline added.
    """
    engine = engine_of(open_tokenizer(tokenizer))
    for location, batches in _texts(ids, files):
        blocks = _decoded(engine, batches, location)
        # The first block is decoded before anything is printed, so that an error in a short text
        # leaves no partial output.
        blocks = itertools.chain([next(blocks)], blocks)
        parts = codecs.iterdecode(blocks, "utf-8", "replace")
        if as_json:
            write('{"text": "', end="")
            for part in parts:
                write(json_text(part)[1:-1], end="")
            write('"}')
        elif sys.stdout.isatty():
            for part in parts:
                write(escape_controls(part, keep="\n\t"), end="")
            write("")
        else:
            sys.stdout.buffer.writelines(blocks)


def _texts(ids: list[str] | None, files: list[Path] | None) -> Iterator[tuple[str, IdBatches]]:
    """Yields each text of the arguments and the files, as `texts_in` does for one file."""
    if ids:
        yield "", parse_ids([" ".join(ids)])
    if files or not ids:
        for name, file in open_inputs(files):
            yield from texts_in(file, name)


def _decoded(engine: Engine, batches: IdBatches, location: str) -> Iterator[bytes]:
    """Yields the bytes of each batch of ids. An error's message starts with `location`."""
    starts_text = True
    try:
        for batch in batches:
            yield engine.decode(batch, starts_text=starts_text)
            if batch:
                starts_text = False
    except FileError:
        raise  # Its message names the file and the line already.
    except ValueError as error:
        raise ValueError(f"{location}{error}") from None
