"""Defines the flags of `train` and `convert` that set fields of `Config`."""

from typing import Annotated, Any

import typer

MatchOption = Annotated[
    str | None, typer.Option(help="codepoint, or byte to also match pieces that are not UTF-8.")
]
NormalizationOption = Annotated[
    str | None, typer.Option(help="How to normalize text: none, nfc, nfkc, nfd, nfkd or bert.")
]
LowercaseOption = Annotated[
    bool | None, typer.Option("--lowercase/--no-lowercase", help="Lowercase text before matching.")
]
FallbackOption = Annotated[
    str | None, typer.Option(help="What a character without a piece becomes: bytes or unk.")
]
PrefixSpaceOption = Annotated[
    bool | None,
    typer.Option(
        "--add-prefix-space/--no-add-prefix-space", help="Add a space at the start of a text."
    ),
]
SpecialTokenOption = Annotated[
    list[str] | None, typer.Option(help="A special token to add, as TEXT or TEXT=ID. Repeatable.")
]
BosOption = Annotated[str | None, typer.Option(help="The beginning-of-text token.")]
EosOption = Annotated[str | None, typer.Option(help="The end-of-text token.")]
PadOption = Annotated[str | None, typer.Option(help="The padding token.")]
UnkOption = Annotated[str | None, typer.Option(help="The unknown token.")]
MaskOption = Annotated[str | None, typer.Option(help="The mask token.")]


def without_none(**fields: Any) -> dict[str, Any]:
    """Returns the keywords that are not None, which are the flags that the user gave."""
    return {name: value for name, value in fields.items() if value is not None}
