"""What `train` and `extend --corpus` share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..corpus import Corpus
from ..support.files import parse_json, read_opened
from ..support.naming import numbered_repeats, public_names
from ..support.text import decode_text
from ..tokenizer import Tokenizer
from .options import note_file_names, open_inputs

if TYPE_CHECKING:
    from ..training.measures import Measures
    from ..training.sample import Sample

_JSON = re.compile(r'\s*(\[\s*".*"\s*\]|\{\s*".*\})\s*', re.DOTALL)

WeightsOption = Annotated[
    str | None,
    typer.Option(metavar="0.7,0.3", help="Each input's share of the sample's bytes, in order."),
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
    int | None,
    typer.Option(help="The most text to hold, in MB. By default 2 for each 1,000 ids, or 16."),
]
SeedOption = Annotated[int, typer.Option(help="Decides the sample.")]
ThreadsOption = Annotated[int | None, typer.Option(help="By default, one for each core.")]


def open_sources(
    inputs: list[str], weights: str | None, **reading: Any
) -> tuple[dict[str, Corpus], dict[str, float] | None]:
    """With weights, each input is a source of its own."""
    if weights is None:
        return {"corpus": Corpus(inputs, **reading)}, None
    try:
        shares = list(map(float, weights.split(",")))
    except ValueError:
        raise ValueError(f"--weights takes numbers, such as 0.7,0.3, not {weights!r:.60}") from None
    if len(shares) != len(inputs):
        raise ValueError(
            f"--weights needs one number for each input: it has {len(shares)}, for {len(inputs)}. "
            "Quote a glob, so that its files are one input"
        )
    names = numbered_repeats(public_names(inputs))
    corpora = {name: Corpus(each, **reading) for name, each in zip(names, inputs, strict=True)}
    return corpora, dict(zip(names, shares, strict=True))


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


def measure_on(tokenizer: Tokenizer, sample: "Sample") -> "Measures":
    from ..training.measures import measure

    return measure(tokenizer, ((text, True) for text in sample.part(0, 8 * 10**6).texts))
