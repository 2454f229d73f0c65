"""What `train` and `extend --corpus` share."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..corpus import Corpus
from ..support.files import parse_json, read_opened
from ..support.naming import numbered_repeats, public_names
from ..support.text import decode_text
from .mix_options import weights_by_name, weights_in_order
from .options import note_file_names, open_inputs

if TYPE_CHECKING:
    from ..training.outcome import Outcome

_JSON = re.compile(r'\s*(\[\s*".*"\s*\]|\{\s*".*\})\s*', re.DOTALL)

ByOption = Annotated[
    str | None, typer.Option(help="Make each value of this field, such as lang, a source.")
]
DigitsOption = Annotated[
    int | None,
    typer.Option(
        help="Cut numbers into groups of 1, 2 or 3 digits; 0 is no rule. By default 2, 1 below "
        "2,048 ids, 0 with an unknown token, or what the tokenizer to extend keeps."
    ),
]
RequiredOption = Annotated[
    list[str] | None, typer.Option("--required", help="A piece that gets an id. Repeatable.")
]
RequiredFileOption = Annotated[
    list[Path] | None, typer.Option(help="Such pieces, one a line or as a JSON list. Repeatable.")
]
PieceLengthOption = Annotated[int | None, typer.Option(help="The most characters in a new piece.")]
PhraseShareOption = Annotated[
    float | None,
    typer.Option(help="The share of the learned ids that go to phrases. Implies --phrases."),
]
PhrasesOption = Annotated[
    bool | None,
    typer.Option(
        "--phrases/--no-phrases",
        help="Let pieces span words. By default only to extend a tokenizer with phrases.",
    ),
]
SampleOption = Annotated[
    int | None, typer.Option(help="The most text to learn from, in MB. By default 10,000.")
]
SeedOption = Annotated[int, typer.Option(help="Decides what is left out of a large corpus.")]
ThreadsOption = Annotated[int | None, typer.Option(help="By default, one for each core.")]


@dataclass(frozen=True)
class Sources:
    texts: Corpus | dict[str, Corpus]
    weights: dict[str, float] | None

    @property
    def corpora(self) -> list[Corpus]:
        return [self.texts] if isinstance(self.texts, Corpus) else list(self.texts.values())


def open_sources(
    inputs: list[str], weights: str | None, balance: float | None, by: str | None, **reading: Any
) -> Sources:
    """With shares and without a field, each input is a source of its own."""
    if by is not None or (weights is None and balance is None):
        named = None if weights is None else weights_by_name(weights)
        return Sources(Corpus(inputs, **reading), named)
    if balance is not None and len(inputs) == 1:
        raise ValueError(
            "--balance needs several sources: name each as an input of its own, or give --by"
        )
    names = numbered_repeats(public_names(inputs))
    shares = None if weights is None else weights_in_order(weights, names)
    corpora = {name: Corpus(each, **reading) for name, each in zip(names, inputs, strict=True)}
    return Sources(corpora, shares)


def read_pieces(files: list[Path] | None) -> list[str]:
    """Of those files, or else of standard input."""
    from ..converters.piece_list import read_additions

    pieces = []
    for name, file in open_inputs(files):
        text = decode_text(data := read_opened(file, name), name)
        if name.lower().endswith(".json") or _JSON.fullmatch(text):
            listed = parse_json(data, name)
            if not isinstance(listed, list) or not all(isinstance(each, str) for each in listed):
                raise ValueError(f"{name} must hold a JSON list of strings")
            pieces += listed
        else:
            pieces += read_additions(Path(name), text)
    return pieces


def required_pieces(pieces: list[str] | None, files: list[Path] | None) -> list[str]:
    note_file_names(pieces or [], "--required-file")
    return [*(pieces or ()), *(read_pieces(files) if files else ())]


def sources_as_json(outcome: "Outcome") -> dict[str, object]:
    sources = outcome.sources
    return {
        "sample_bytes": outcome.counted,
        "source_bytes": {name: source.counted for name, source in sources.items()},
        "source_shares": {name: float(source.share) for name, source in sources.items()},
        "fallback_shares": outcome.fallback_shares,
    }


def sources_as_lines(outcome: "Outcome") -> list[str]:
    """Gives a table. The names come last, since they can be of any width."""
    fallback = "As bytes" if outcome.tokenizer.config.fallback == "bytes" else "Unknown"
    lines = ["", f"{'Bytes used':>15}  {'Share':>6}  {fallback:>8}  Source"]
    for name, source in outcome.sources.items():
        share, falling_back = float(source.share), outcome.fallback_shares[name]
        lines.append(f"{source.counted:>15,}  {share:>6.1%}  {falling_back:>8.2%}  {name}")
    return lines
