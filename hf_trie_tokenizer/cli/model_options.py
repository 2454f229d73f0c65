"""The options of `train` and `convert` that a training script needs from its tokenizer."""

import dataclasses
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from ..support.errors import blame_file, checked_int
from ..support.files import read_limited
from ..support.text import decode_text
from ..tokenizer import Tokenizer, derive, engine_of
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
    chat_template: str | None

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

    def chat_tokens(self) -> list[str]:
        from ..formats.chat_templates import control_like

        return control_like(self.chat_template or "")

    def applied_to(self, tokenizer: Tokenizer) -> Tokenizer:
        """With the options that are no fields of `Config`."""
        settings = given(cls_token=self.cls, sep_token=self.sep)
        if self.model_max_length is not None:
            settings["model_max_length"] = checked_int(
                self.model_max_length, "--model-max-length", 1
            )
        if self.chat_template:
            settings["chat_template"] = self.chat_template
        old = engine_of(tokenizer).definition
        return derive(tokenizer, dataclasses.replace(old, settings={**old.settings, **settings}))


def read_chat_template(path: Path | None) -> str | None:
    from ..formats.chat_templates import literals

    if path is None:
        return None
    # Jinja makes each line end a line feed, and so does transformers when it reads the saved file.
    template = re.sub("\r\n?", "\n", decode_text(read_limited(path), path))
    with blame_file(path, "cannot be used: {}"):
        if not re.search(r"\{[{%].*\bmessages\b", template, re.DOTALL) or re.match(
            r'\s*\{\s*"', template
        ):
            raise ValueError("it must be a Jinja template that reads `messages`, and nothing else")
        literals(template)
    return template
