"""Defines the flags and the output that `train` and `extend --corpus` share."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from ..corpus import Corpus
from ..support.files import parse_json, read_limited_stream
from ..support.naming import numbered_repeats, public_names
from ..support.text import decode_text
from .corpus_options import CorpusFlags
from .mix_options import BalanceOption, WeightsOption, weights_by_name, weights_in_order
from .options import note_file_names, open_inputs

if TYPE_CHECKING:
    from ..training.options import TrainingOptions
    from ..training.outcome import Outcome

# A file of pieces is parsed as JSON if it has this shape, whatever its name is.
_JSON = re.compile(r'\s*(\[\s*".*"\s*\]|\{\s*".*\})\s*', re.DOTALL)


class SourceFlags(NamedTuple):
    """The flags that divide a corpus into sources, and give each source its share."""

    weights: WeightsOption = None
    balance: BalanceOption = None
    by: Annotated[
        str | None, typer.Option(help="Treat each value of this field, such as lang, as a source.")
    ] = None


class PieceFlags(NamedTuple):
    """The flags that say which pieces may be learned, and which pieces must get an id."""

    digits: Annotated[
        int | None,
        typer.Option(
            help="Cut numbers into groups of 1, 2 or 3 digits, or give 0 for no rule. The default "
            "is 2, or 1 below 2,048 ids, or 0 with --fallback unk. In extend, the default is the "
            "tokenizer's own rule."
        ),
    ] = None
    required: Annotated[
        list[str] | None,
        typer.Option("--required", help="A piece that must get an id. Repeatable."),
    ] = None
    required_file: Annotated[
        list[Path] | None,
        typer.Option(help="A file of required pieces, one a line or as a JSON list. Repeatable."),
    ] = None
    max_length: Annotated[int | None, typer.Option(help="The most characters in a new piece.")] = (
        None
    )
    phrases: Annotated[
        bool | None,
        typer.Option(
            "--phrases/--no-phrases",
            help="Let pieces span words. This is off by default, unless you extend a tokenizer "
            "that has phrases.",
        ),
    ] = None
    phrase_share: Annotated[
        float | None,
        typer.Option(
            help="The share of the learned ids that go to phrases, 0.12 by default. It implies "
            "--phrases."
        ),
    ] = None


class RunFlags(NamedTuple):
    """The flags that say how much text and how many threads a training run uses."""

    sample_mb: Annotated[
        int | None,
        typer.Option(help="The most text to learn from, in MB. The default is 10,000."),
    ] = None
    seed: Annotated[
        int, typer.Option(help="The seed for sampling a large corpus and its rare words.")
    ] = 0
    threads: Annotated[
        int | None,
        typer.Option(help="How many threads to use, up to 16. The default is one for each core."),
    ] = None


@dataclass(frozen=True)
class Sources:
    """The training text and its shares, as the arguments of the same names in `train`."""

    texts: Corpus | dict[str, Corpus]
    weights: dict[str, float] | None
    balance: float | None
    by: str | None

    @property
    def corpora(self) -> list[Corpus]:
        return [self.texts] if isinstance(self.texts, Corpus) else list(self.texts.values())


def open_sources(inputs: list[str], flags: SourceFlags, corpus_flags: CorpusFlags) -> Sources:
    """Opens the inputs, and parses their weights.

    With `--weights` or `--balance` and without `--by`, each input is a source of its own. Otherwise
    all inputs form one corpus.
    """
    weights, balance, by = flags
    if by is not None or (weights is None and balance is None):
        shares = None if weights is None else weights_by_name(weights)
        return Sources(corpus_flags.open(inputs), shares, balance, by)
    if balance is not None and len(inputs) == 1:
        raise ValueError(
            "--balance needs several sources: name each as an input of its own, or give --by"
        )
    names = numbered_repeats(public_names(inputs))
    shares = None if weights is None else weights_in_order(weights, names)
    corpora = {name: corpus_flags.open(each) for name, each in zip(names, inputs, strict=True)}
    return Sources(corpora, shares, balance, by)


def options_from_flags(
    sources: Sources, piece_flags: PieceFlags, run_flags: RunFlags, progress: bool | None
) -> "TrainingOptions":
    """Returns the trainer's options. This reads the files of `--required-file`."""
    from ..training.options import TrainingOptions

    required = list(piece_flags.required or ())
    note_file_names(required, "--required-file")
    if piece_flags.required_file:
        required += read_pieces(piece_flags.required_file)
    return TrainingOptions(
        weights=sources.weights,
        balance=sources.balance,
        by=sources.by,
        digits=piece_flags.digits,
        required=required,
        max_length=piece_flags.max_length,
        phrases=piece_flags.phrases,
        phrase_share=piece_flags.phrase_share,
        sample_mb=run_flags.sample_mb,
        seed=run_flags.seed,
        threads=run_flags.threads,
        progress=progress,
    )


def read_pieces(files: list[Path] | None) -> list[str]:
    """Reads pieces from the files, or from standard input if there are none.

    A file holds one piece a line, or a JSON list of strings.
    """
    from ..converters.piece_list import read_additions

    pieces = []
    for name, file in open_inputs(files):
        data = read_limited_stream(file, name)
        text = decode_text(data, name)
        if name.lower().endswith(".json") or _JSON.fullmatch(text):
            listed = parse_json(data, name)
            if not isinstance(listed, list) or not all(isinstance(each, str) for each in listed):
                raise ValueError(f"{name} must hold a JSON list of strings")
            pieces += listed
        else:
            pieces += read_additions(Path(name), text)
    return pieces


def sources_as_json(outcome: "Outcome") -> dict[str, object]:
    """Returns the keys of `--json` that describe the sources."""
    sources = outcome.sources
    return {
        "sample_bytes": outcome.counted,
        "source_bytes": {name: source.counted for name, source in sources.items()},
        "source_shares": {name: float(source.share) for name, source in sources.items()},
        "fallback_shares": outcome.fallback_shares,
    }


def sources_as_lines(outcome: "Outcome") -> list[str]:
    """Returns the lines of a table of the sources. The names come last, as their widths vary."""
    fallback = "Fallback" if outcome.tokenizer.config.fallback == "bytes" else "Unknown"
    lines = ["", f"{'Bytes used':>15}  {'Weight':>6}  {fallback:>8}  Source"]
    for name, source in outcome.sources.items():
        share, falling_back = float(source.share), outcome.fallback_shares[name]
        lines.append(f"{source.counted:>15,}  {share:>6.1%}  {falling_back:>8.2%}  {name}")
    return lines
