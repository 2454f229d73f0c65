"""hf-trie encode"""

import io
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from typing import Annotated, BinaryIO

import typer

from ..tokenizer import Tokenizer, engine_of
from .options import (
    FilesOption,
    JsonOption,
    TokenizerOption,
    note_file_names,
    open_inputs,
    open_tokenizer,
)
from .output import json_text, write, write_pieces


def encode(
    texts: Annotated[
        list[str] | None, typer.Argument(help="Texts. With none, files or standard input.")
    ] = None,
    tokenizer: TokenizerOption = None,
    files: FilesOption = None,
    ids: Annotated[bool, typer.Option("--ids", help="Print ids on a terminal too.")] = False,
    as_json: JsonOption = False,
    allow_special: Annotated[
        bool,
        typer.Option(
            "--allow-special", help="Read text that spells a special token as that token."
        ),
    ] = False,
) -> None:
    """Print the ids of each text on one line, or its pieces in colour on a terminal.

    A file is one text, and is read byte for byte, so that decode gives it back.
    """
    core = open_tokenizer(tokenizer)

    def show(file: BinaryIO) -> None:
        runs = _runs_of_ids(core, file, allow_special)
        if as_json:
            _write_json(core, runs)
        elif sys.stdout.isatty() and not ids:
            count = write_pieces(core.piece(id_) for run in runs for id_ in run)
            write(f"{count:,} tokens")
        else:
            _write_joined(" ", (" ".join(map(str, run)) for run in runs))
            write("")

    note_file_names(texts or [])
    for text in texts or []:
        show(io.BytesIO(os.fsencode(text)))
    if files or not texts:
        for _, file in open_inputs(files):
            show(file)


def _runs_of_ids(core: Tokenizer, file: BinaryIO, allow_special: bool) -> Iterator[list[int]]:
    stream = core.stream_encoder(allow_special=allow_special)
    while chunk := file.read(2**18):
        yield stream.feed(chunk)
    yield stream.finish()


def _write_json(core: Tokenizer, runs: Iterator[list[int]]) -> None:
    """The pieces come after all of the ids, so they wait on the disk if they are many."""
    names = engine_of(core).names.names
    with tempfile.SpooledTemporaryFile(2**22, "w+", encoding="utf-8", newline="\n") as pieces:

        def numbers(run: list[int]) -> str:
            pieces.write(json_text([names[id_] for id_ in run])[1:-1] + "\n")
            return json_text(run)[1:-1]

        write('{"ids": [', end="")
        _write_joined(", ", map(numbers, runs))
        write('], "pieces": [', end="")
        pieces.seek(0)
        _write_joined(", ", (line[:-1] for line in pieces))
        write("]}")


def _write_joined(separator: str, parts: Iterable[str]) -> None:
    for number, part in enumerate(filter(None, parts)):
        write(separator * bool(number) + part, end="")
