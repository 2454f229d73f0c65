"""hf-trie extend"""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from ..corpus import Corpus
from ..support.files import parse_json, read_opened
from ..support.text import decode_text
from ..tokenizer import Tokenizer
from . import corpus_options as reading
from . import training_options as training
from .options import (
    FilesOption,
    JsonOption,
    OutOption,
    ProgressOption,
    TokenizerOption,
    open_inputs,
    open_tokenizer,
)
from .output import write_facts, write_json
from .replacing import Destination, OverwriteOption


def extend(
    out: OutOption,
    pieces: Annotated[list[str] | None, typer.Argument(help="Pieces, with their spaces.")] = None,
    tokenizer: TokenizerOption = None,
    files: FilesOption = None,
    corpus: Annotated[
        list[str] | None,
        typer.Option(help="Learn the pieces from a file, folder, quoted glob or URL. Repeatable."),
    ] = None,
    count: Annotated[int | None, typer.Option("--count", "-n", help="How many to learn.")] = None,
    phrases: training.PhrasesOption = None,
    sample_mb: training.SampleOption = None,
    seed: training.SeedOption = 0,
    threads: training.ThreadsOption = None,
    field: reading.FieldOption = "text",
    input_format: reading.InputFormatOption = None,
    split: reading.SplitOption = "file",
    skip_bad: reading.SkipBadOption = False,
    progress: ProgressOption = None,
    as_json: JsonOption = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Append pieces as a new version, or learn them from a corpus. No id moves.

    A file has one piece a line, or is a JSON list. With --json, the output also gives the old ids
    that spell each new piece.
    """
    old, compression = open_tokenizer(tokenizer), []
    destination = Destination(out, overwrite, Path(tokenizer) if tokenizer else None)
    if corpus:
        from ..training.trainer import TrainingOptions, train_further

        if pieces or files:
            raise ValueError(
                "give pieces or --corpus, not both. For several inputs, repeat --corpus or quote "
                "the glob"
            )
        if count is None or count < 1:
            raise ValueError("--corpus needs --count: how many pieces to learn, 1 or more")
        texts = Corpus(corpus, field=field, format=input_format, split=split, skip_bad=skip_bad)
        destination.check_before_training(old, len(old) + count)
        options = TrainingOptions(phrases, sample_mb, seed, threads, progress)
        new, sample = train_further(old, texts, len(old) + count, options)
        reading.tell_skipped(texts)
        destination.save_trained(new)
        compression = [training.measure_on(each, sample).bytes_per_token for each in (old, new)]
    elif {count, phrases, sample_mb, threads, input_format} != {None} or (
        (seed, field, split, skip_bad) != (0, "text", "file", False)
    ):
        raise ValueError("the options for learning pieces and reading a corpus need --corpus")
    else:
        new = old.extend(_listed_pieces(pieces or [], files))
        destination.save(new)
    _report(old, new, compression, out, as_json)


def _report(
    old: Tokenizer, new: Tokenizer, compression: list[float], out: Path, as_json: bool
) -> None:
    """`compression` is the bytes a token before and after, if the pieces were learned."""
    if as_json:
        write_json(
            {
                "size": len(new),
                "version": new.version,
                "fingerprint": new.fingerprint,
                "parent_fingerprint": new.parent_fingerprint,
                **dict(
                    zip(("bytes_per_token_before", "bytes_per_token"), compression, strict=False)
                ),
                "spellings": new.spellings(since=old.version),
            }
        )
        return
    shown = [repr(new.piece(id_)) for id_ in range(len(old), len(new))[:10]] or ["nothing"]
    facts: dict[str, object] = {
        "Size": f"{len(new):,} ids, up from {len(old):,}",
        "Added": ", ".join(shown) + (", ..." if len(new) - len(old) > len(shown) else ""),
    }
    if compression:
        facts["Bytes a token"] = "{1:.2f} on the corpus, up from {0:.2f}".format(*compression)
    facts |= {"Version": new.version, "Fingerprint": new.fingerprint}
    write_facts(facts | {"Parent": new.parent_fingerprint or "none", "Saved to": out})


def _listed_pieces(pieces: list[str], files: list[Path] | None) -> list[str]:
    if files_named := [piece for piece in pieces if "." in piece and os.path.isfile(piece)]:  # noqa: PTH113
        raise ValueError(
            f"{files_named[0]!r} is a file. To read it, use --file or --corpus. To add that very "
            "text as a piece, give it on standard input"
        )
    wanted = list(pieces)
    for name, file in open_inputs(files) if files or not pieces else ():
        wanted += _read_pieces(name, read_opened(file, name))
    if not wanted:
        raise ValueError("no pieces were given: list them, or use --file or --corpus")
    return wanted


def _read_pieces(name: str, data: bytes) -> list[str]:
    from ..converters.piece_list import read_additions

    text = decode_text(data, name)
    if not (
        name.lower().endswith(".json")
        or re.fullmatch(r'\s*(\[\s*".*"\s*\]|\{\s*".*\})\s*', text, re.DOTALL)
    ):
        return read_additions(Path(name), text)
    pieces = parse_json(data, name)
    if not isinstance(pieces, list) or not all(isinstance(piece, str) for piece in pieces):
        raise ValueError(f"{name} must hold a JSON list of strings")
    return pieces
