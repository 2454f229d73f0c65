"""What `train` and `extend --corpus` share."""

import tempfile
from pathlib import Path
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


def check_writable(folder: Path) -> None:
    """Training takes long, so a folder that cannot be saved to is found out first."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"{nearest} is a file: a tokenizer is saved to a folder")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(nearest)) from None


def measure_on(tokenizer: Tokenizer, sample: "Sample") -> "Measures":
    from ..training.measures import measure

    return measure(tokenizer, ((text, True) for text in sample.part(0, 8 * 10**6).texts))
