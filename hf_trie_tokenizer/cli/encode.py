"""Defines `hf-trie encode`, which streams text to ids."""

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
        list[str] | None,
        typer.Argument(
            help="The texts to encode. Without texts or --file, standard input is read."
        ),
    ] = None,
    tokenizer: TokenizerOption = None,
    files: FilesOption = None,
    ids: Annotated[
        bool, typer.Option("--ids", help="Print ids even on a terminal, instead of pieces.")
    ] = False,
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
        batches = _id_batches(core, file, allow_special)
        if as_json:
            _write_json(core, batches)
        elif sys.stdout.isatty() and not ids:
            count = write_pieces(core.piece(id_) for batch in batches for id_ in batch)
            write(f"{count:,} tokens")
        else:
            _write_joined(" ", (" ".join(map(str, batch)) for batch in batches))
            write("")

    note_file_names(texts or [])
    for text in texts or []:
        show(io.BytesIO(os.fsencode(text)))
    if files or not texts:
        for _, file in open_inputs(files):
            show(file)


def _id_batches(core: Tokenizer, file: BinaryIO, allow_special: bool) -> Iterator[list[int]]:
    """Reads a file in chunks, and yields the ids that each chunk completes."""
    stream = core.stream_encoder(allow_special=allow_special)
    while chunk := file.read(2**18):
        yield stream.feed(chunk)
    yield stream.finish()


def _write_json(core: Tokenizer, batches: Iterator[list[int]]) -> None:
    """Prints one JSON object with the ids and the pieces, in bounded memory.

    The pieces come after all ids, so they wait in a buffer that moves to disk when it grows large.
    """
    names = engine_of(core).names.names
    with tempfile.SpooledTemporaryFile(2**22, "w+", encoding="utf-8", newline="\n") as pieces:

        def format_ids(batch: list[int]) -> str:
            """Buffers a batch's pieces as one line, and returns its ids without brackets."""
            pieces.write(json_text([names[id_] for id_ in batch])[1:-1] + "\n")
            return json_text(batch)[1:-1]

        write('{"ids": [', end="")
        _write_joined(", ", map(format_ids, batches))
        write('], "pieces": [', end="")
        pieces.seek(0)
        _write_joined(", ", (line[:-1] for line in pieces))
        write("]}")


def _write_joined(separator: str, parts: Iterable[str]) -> None:
    """Prints the nonempty parts with the separator between them, one part at a time."""
    for number, part in enumerate(filter(None, parts)):
        write(separator + part if number else part, end="")
