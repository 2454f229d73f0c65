"""The options of `train` and `convert` that a training script needs from its tokenizer."""

import dataclasses
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from ..support.errors import checked_int
from ..tokenizer import Tokenizer, derive, engine_of
from .chat_template import ChatTemplate
from .config_options import given

TemplateOption = Annotated[
    str | None, typer.Option(help="What goes around a text, such as '<s> $A </s>'.")
]
PairTemplateOption = Annotated[str | None, typer.Option(help="The same for a pair: $A and $B.")]
ClsOption = Annotated[
    str | None, typer.Option("--cls", help="The class token. With --sep, it implies the templates.")
]
SepOption = Annotated[str | None, typer.Option(help="The separator token.")]
MaxLengthOption = Annotated[int | None, typer.Option(help="The most tokens that the model takes.")]
ChatTemplateOption = Annotated[Path | None, typer.Option(help="A file with a Jinja chat template.")]


@dataclass(frozen=True)
class ModelOptions:
    template: str | None
    pair_template: str | None
    cls: str | None
    sep: str | None
    model_max_length: int | None
    chat_template: ChatTemplate | None

    def config_fields(self, special_tokens: list[str] | None) -> dict[str, Any]:
        tokens: dict[str, int | None] = {}
        for text in special_tokens or ():
            placed = re.fullmatch(r"(.+)=([0-9]{1,18})", text, re.DOTALL)
            tokens[placed[1] if placed else text] = int(placed[2]) if placed else None
        tokens |= {text: tokens.get(text) for text in (self.cls, self.sep) if text is not None}
        return given(
            special_tokens=tokens or None,
            template=self.template,
            pair_template=self.pair_template,
        )

    def implied_templates(self) -> dict[str, Any]:
        """BERT's, but with one token type, which is all that most models have."""
        if not (self.cls and self.sep) or self.template is not None:
            return {}
        single = [(self.cls, 0), ("$A", 0), (self.sep, 0)]
        pair = self.pair_template or [*single, ("$B", 0), (self.sep, 0)]
        return {"template": single, "pair_template": pair}

    def applied_to(self, tokenizer: Tokenizer) -> Tokenizer:
        """With the options that are no fields of `Config`."""
        settings = given(cls_token=self.cls, sep_token=self.sep)
        if self.model_max_length is not None:
            settings["model_max_length"] = checked_int(
                self.model_max_length, "--model-max-length", 1
            )
        if self.chat_template:
            settings["chat_template"] = self.chat_template.text
        old = engine_of(tokenizer).definition
        return derive(tokenizer, dataclasses.replace(old, settings={**old.settings, **settings}))
