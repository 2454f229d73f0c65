"""The options that set fields of `Config`."""

from typing import Annotated, Any

import typer

MatchOption = Annotated[str | None, typer.Option(help="codepoint or byte.")]
NormalizationOption = Annotated[
    str | None, typer.Option(help="none, nfc, nfkc, nfd, nfkd or bert.")
]
LowercaseOption = Annotated[bool | None, typer.Option("--lowercase/--no-lowercase")]
FallbackOption = Annotated[str | None, typer.Option(help="bytes or unk.")]
PrefixSpaceOption = Annotated[bool | None, typer.Option("--add-prefix-space/--no-add-prefix-space")]
SpecialTokenOption = Annotated[
    list[str] | None, typer.Option(help="Another special token, as TEXT or TEXT=ID. Repeatable.")
]
BosOption = Annotated[str | None, typer.Option(help="The beginning-of-text token.")]
EosOption = Annotated[str | None, typer.Option(help="The end-of-text token.")]
PadOption = Annotated[str | None, typer.Option(help="The padding token.")]
UnkOption = Annotated[str | None, typer.Option(help="The unknown token.")]
MaskOption = Annotated[str | None, typer.Option(help="The mask token.")]


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
