"""hf-trie decode"""

import codecs
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ..core.engine import Engine
from ..support.display import visible
from ..support.errors import FileError
from ..tokenizer import engine_of
from .id_lists import Runs, runs_of, texts_in
from .options import FilesOption, JsonOption, TokenizerOption, open_inputs, open_tokenizer
from .output import json_text, write


def decode(
    ids: Annotated[
        list[str] | None, typer.Argument(help="Ids. With none, files or standard input.")
    ] = None,
    tokenizer: TokenizerOption = None,
    files: FilesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the text of ids: numbers between spaces or commas, a JSON list, or what encode prints.

    To a file or a pipe the output is the exact bytes, with no newline added.
    """
    engine = engine_of(open_tokenizer(tokenizer))
    for place, runs in _texts(ids, files):
        blocks = _decoded(engine, runs, place)
        # So that a fault in a short text comes before any of its output.
        blocks = itertools.chain([next(blocks)], blocks)
        parts = codecs.iterdecode(blocks, "utf-8", "replace")
        if as_json:
            write('{"text": "', end="")
            for part in parts:
                write(json_text(part)[1:-1], end="")
            write('"}')
        elif sys.stdout.isatty():
            for part in parts:
                write(visible(part, keep="\n\t"), end="")
            write("")
        else:
            sys.stdout.buffer.writelines(blocks)


def _texts(ids: list[str] | None, files: list[Path] | None) -> Iterator[tuple[str, Runs]]:
    if ids:
        yield "", runs_of([" ".join(ids)])
    for name, file in open_inputs(files) if files or not ids else ():
        yield from texts_in(file, name)


def _decoded(engine: Engine, runs: Runs, place: str) -> Iterator[bytes]:
    starts_text = True
    try:
        for run in runs:
            yield engine.decode(run, starts_text=starts_text)
            starts_text &= not run
    except FileError:
        raise
    except ValueError as error:
        raise ValueError(f"{place}{error}") from None
