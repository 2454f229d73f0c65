"""What `train` and `extend --corpus` share."""

from typing import TYPE_CHECKING, Annotated

import typer

from ..tokenizer import Tokenizer

if TYPE_CHECKING:
    from ..training.measures import Measures
    from ..training.sample import Sample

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


def measure_on(tokenizer: Tokenizer, sample: "Sample") -> "Measures":
    from ..training.measures import measure

    return measure(tokenizer, ((text, True) for text in sample.part(0, 8 * 10**6).texts))
