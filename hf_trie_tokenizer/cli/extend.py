"""hf-trie extend"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..tokenizer import Tokenizer, engine_of
from . import corpus_options as reading
from . import training_options as training
from .mix_options import BalanceOption, WeightsOption
from .options import (
    FilesOption,
    JsonOption,
    OutOption,
    ProgressOption,
    TokenizerOption,
    open_tokenizer,
    refuse_other_options,
)
from .output import tell, write_facts, write_json
from .replacing import Destination, OverwriteOption

if TYPE_CHECKING:
    from ..training.outcome import Outcome

_FOR_LISTED_PIECES = ("out", "pieces", "tokenizer", "files", "progress", "as_json", "overwrite")


def extend(
    context: typer.Context,
    out: OutOption,
    pieces: Annotated[list[str] | None, typer.Argument(help="Pieces, with their spaces.")] = None,
    tokenizer: TokenizerOption = None,
    files: FilesOption = None,
    corpus: Annotated[
        list[str] | None,
        typer.Option(help="Learn the pieces from a file, folder, quoted glob or URL. Repeatable."),
    ] = None,
    count: Annotated[int | None, typer.Option("--count", "-n", help="How many to learn.")] = None,
    weights: WeightsOption = None,
    balance: BalanceOption = None,
    by: training.ByOption = None,
    digits: training.DigitsOption = None,
    required: training.RequiredOption = None,
    required_file: training.RequiredFileOption = None,
    max_length: training.PieceLengthOption = None,
    phrases: training.PhrasesOption = None,
    phrase_share: training.PhraseShareOption = None,
    sample_mb: training.SampleOption = None,
    seed: training.SeedOption = 0,
    threads: training.ThreadsOption = None,
    field: reading.FieldOption = reading.DEFAULT_FIELDS,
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
    old, outcome = open_tokenizer(tokenizer), None
    destination = Destination(out, overwrite, Path(tokenizer) if tokenizer else None)
    if corpus:
        from ..training.options import TrainingOptions
        from ..training.trainer import train_further

        if pieces or files:
            raise ValueError(
                "give pieces or --corpus, not both. For several inputs, repeat --corpus or quote "
                "the glob"
            )
        if count is None or count < 1:
            raise ValueError("--corpus needs --count: how many pieces to learn, 1 or more")
        sources = training.open_sources(
            corpus,
            weights,
            balance,
            by,
            field=field,
            format=input_format,
            split=split,
            skip_bad=skip_bad,
        )
        destination.check_before_training(old, len(old) + count)
        options = TrainingOptions(
            weights=sources.weights,
            balance=balance,
            by=by,
            digits=digits,
            required=training.required_pieces(required, required_file),
            max_length=max_length,
            phrases=phrases,
            phrase_share=phrase_share,
            sample_mb=sample_mb,
            seed=seed,
            threads=threads,
            progress=progress,
        )
        outcome = train_further(old, sources.texts, len(old) + count, options)
        new = outcome.tokenizer
        reading.tell_skipped(*sources.corpora)
        destination.save_trained(new)
    else:
        refuse_other_options(context, _FOR_LISTED_PIECES, "--corpus")
        new = old.extend(_listed_pieces(pieces or [], files))
        destination.save(new)
    _note_lost_groups(old, new)
    _report(old, new, outcome, out, as_json)


def _note_lost_groups(old: Tokenizer, new: Tokenizer) -> None:
    from ..training.digits import group_of

    if (digits := group_of(engine_of(old))) and not group_of(engine_of(new)):
        tell(
            f"note: a new piece has a digit, so numbers are not always cut into groups of {digits}"
        )


def _report(
    old: Tokenizer, new: Tokenizer, outcome: "Outcome | None", out: Path, as_json: bool
) -> None:
    """There is an `outcome` if the pieces were learned."""
    compression = [outcome.measures(each).bytes_per_token for each in (old, new)] if outcome else []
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
                **(training.sources_as_json(outcome) if outcome else {}),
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
    facts |= {"Parent": new.parent_fingerprint or "none", "Saved to": out}
    write_facts(facts, training.sources_as_lines(outcome) if outcome else [])


def _listed_pieces(pieces: list[str], files: list[Path] | None) -> list[str]:
    if files_named := [piece for piece in pieces if "." in piece and os.path.isfile(piece)]:  # noqa: PTH113
        raise ValueError(
            f"{files_named[0]!r} is a file. To read it, use --file or --corpus. To add that very "
            "text as a piece, give it on standard input"
        )
    if not (wanted := pieces + (training.read_pieces(files) if files or not pieces else [])):
        raise ValueError("no pieces were given: list them, or use --file or --corpus")
    return wanted
