"""Defines `hf-trie extend`, which appends pieces to a tokenizer or learns them from a corpus."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..tokenizer import Tokenizer, engine_of
from . import training_options as training
from .corpus_options import CorpusFlags, report_skipped
from .options import (
    FilesOption,
    JsonOption,
    OutOption,
    ProgressOption,
    TokenizerOption,
    open_tokenizer,
    refuse_other_options,
)
from .output import write_facts, write_json, write_stderr
from .replacing import Destination, OverwriteOption

if TYPE_CHECKING:
    from ..training.outcome import Outcome

# These parameters may be given without --corpus.
_FOR_LISTED_PIECES = ("out", "pieces", "tokenizer", "files", "progress", "as_json", "overwrite")


def extend(
    *,
    context: typer.Context,
    out: OutOption,
    pieces: Annotated[
        list[str] | None, typer.Argument(help="The pieces to append, with any leading space.")
    ] = None,
    tokenizer: TokenizerOption = None,
    files: FilesOption = None,
    corpus: Annotated[
        list[str] | None,
        typer.Option(help="Learn the pieces from a file, folder, quoted glob or URL. Repeatable."),
    ] = None,
    count: Annotated[
        int | None, typer.Option("--count", "-n", help="How many pieces to learn from --corpus.")
    ] = None,
    source_flags: training.SourceFlags,
    piece_flags: training.PieceFlags,
    run_flags: training.RunFlags,
    corpus_flags: CorpusFlags,
    progress: ProgressOption = None,
    as_json: JsonOption = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Append pieces as a new version, or learn them from a corpus. No existing id changes.

    A file has one piece a line, or is a JSON list. With --json, the output also gives the old ids
    that spell each new piece.
    """
    old, outcome = open_tokenizer(tokenizer), None
    destination = Destination(out, overwrite, Path(tokenizer) if tokenizer else None)
    if corpus:
        from ..training.trainer import train_next_version

        if pieces or files:
            raise ValueError(
                "give pieces or --corpus, not both. For several inputs, repeat --corpus or quote "
                "the glob"
            )
        if count is None or count < 1:
            raise ValueError("--corpus needs --count: how many pieces to learn, 1 or more")
        sources = training.open_sources(corpus, source_flags, corpus_flags)
        destination.check_before_training(old, len(old) + count)
        options = training.options_from_flags(sources, piece_flags, run_flags, progress)
        outcome = train_next_version(old, sources.texts, len(old) + count, options)
        new = outcome.tokenizer
        report_skipped(*sources.corpora)
        destination.save_trained(new)
    else:
        refuse_other_options(context, _FOR_LISTED_PIECES, "--corpus")
        new = old.extend(_listed_pieces(pieces or [], files))
        destination.save(new)
    _note_lost_groups(old, new)
    _report(old, new, outcome, out, as_json)


def _note_lost_groups(old: Tokenizer, new: Tokenizer) -> None:
    """Prints a note if the new pieces end the guarantee that digits are cut into groups."""
    from ..training.digits import guaranteed_group_size

    digits = guaranteed_group_size(engine_of(old))
    if digits and not guaranteed_group_size(engine_of(new)):
        write_stderr(
            f"note: a new piece has a digit, so numbers are not always cut into groups of {digits}"
        )


def _report(
    old: Tokenizer, new: Tokenizer, outcome: "Outcome | None", out: Path, as_json: bool
) -> None:
    """Prints what was added. `outcome` is None if the pieces were listed, and not learned."""
    facts: dict[str, object]
    if as_json:
        facts = {
            "size": len(new),
            "version": new.version,
            "fingerprint": new.fingerprint,
            "parent_fingerprint": new.parent_fingerprint,
        }
        if outcome:
            facts["bytes_per_token_before"] = outcome.measures(old).bytes_per_token
            facts["bytes_per_token"] = outcome.measures(new).bytes_per_token
            facts |= training.sources_as_json(outcome)
        write_json(facts | {"spellings": new.spellings(since=old.version)})
        return
    new_ids = range(len(old), len(new))
    shown = [repr(new.piece(id_)) for id_ in new_ids[:10]]
    if len(new_ids) > len(shown):
        shown.append("...")
    facts = {
        "Size": f"{len(new):,} ids, up from {len(old):,}",
        "Added": ", ".join(shown) or "nothing",
    }
    if outcome:
        before, after = (outcome.measures(each).bytes_per_token for each in (old, new))
        facts["Bytes a token"] = f"{after:.2f} on the corpus, up from {before:.2f}"
    facts |= {"Version": new.version, "Fingerprint": new.fingerprint}
    facts |= {"Parent": new.parent_fingerprint or "none", "Saved to": out}
    write_facts(facts, training.sources_as_lines(outcome) if outcome else [])


def _listed_pieces(pieces: list[str], files: list[Path] | None) -> list[str]:
    """Returns the pieces from the arguments and the files, or else from standard input.

    An argument that names a file is refused, since the user probably left out `--file`.
    """
    if files_named := [piece for piece in pieces if "." in piece and os.path.isfile(piece)]:  # noqa: PTH113
        raise ValueError(
            f"{files_named[0]!r} is a file. To read it, use --file or --corpus. To add that very "
            "text as a piece, give it on standard input"
        )
    wanted = list(pieces)
    if files or not pieces:
        wanted += training.read_pieces(files)
    if not wanted:
        raise ValueError("no pieces were given: list them, or use --file or --corpus")
    return wanted
