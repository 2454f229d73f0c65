"""The options of `train` and `convert` that a training script needs from its tokenizer."""

import dataclasses
import re
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from ..core.config import Config
from ..core.facts import DOCUMENT_END
from ..support.errors import checked_int
from ..tokenizer import Tokenizer, derive, engine_of
from .chat_template import ChatTemplate
from .config_options import given
from .output import tell

TemplateOption = Annotated[
    str | None, typer.Option(help="What goes around a text, such as '<s> $A </s>'.")
]
PairTemplateOption = Annotated[str | None, typer.Option(help="The same for a pair: $A and $B.")]
ClsOption = Annotated[
    str | None, typer.Option("--cls", help="The class token. With --sep, it implies the templates.")
]
SepOption = Annotated[str | None, typer.Option(help="The separator token.")]
MaxLengthOption = Annotated[int | None, typer.Option(help="The most tokens that the model takes.")]
ChatTemplateOption = Annotated[
    str | None, typer.Option(help="A file with a Jinja chat template, or chatml for a ready one.")
]
AddedTokenOption = Annotated[
    list[str] | None, typer.Option(help="A token that is not special, such as <think>. Repeatable.")
]
EndTokenOption = Annotated[
    str | None, typer.Option(help="The token that ends a document in shards, if it is not --eos.")
]


@dataclass(frozen=True)
class ModelOptions:
    template: str | None
    pair_template: str | None
    cls: str | None
    sep: str | None
    model_max_length: int | None
    chat_template: ChatTemplate | None
    special_tokens: list[str]
    added_tokens: list[str]
    end_token: str | None

    def config_fields(self) -> dict[str, Any]:
        tokens: dict[str, int | None] = {}
        for text in self.special_tokens:
            placed = re.fullmatch(r"(.+)=([0-9]{1,18})", text, re.DOTALL)
            tokens[placed[1] if placed else text] = int(placed[2]) if placed else None
        named = [self.cls, self.sep, self.end_token]
        if self.chat_template:
            named += [t for t in self.chat_template.special_tokens if t not in self.added_tokens]
        tokens |= {text: tokens.get(text) for text in named if text is not None}
        return given(
            special_tokens=tokens or None,
            template=self.template,
            pair_template=self.pair_template,
        )

    def ordinary_tokens(self) -> list[str]:
        """Gives the added tokens that are not special, with those of a ready chat template."""
        special = self.config_fields().get("special_tokens", ())
        of_chats = self.chat_template.ordinary_tokens if self.chat_template else ()
        return [*self.added_tokens, *(text for text in of_chats if text not in special)]

    def implied_templates(self) -> dict[str, Any]:
        """BERT's, but with one token type, which is all that most models have."""
        if not (self.cls and self.sep) or self.template is not None:
            return {}
        single = [(self.cls, 0), ("$A", 0), (self.sep, 0)]
        pair = self.pair_template or [*single, ("$B", 0), (self.sep, 0)]
        return {"template": single, "pair_template": pair}

    def ends(
        self, config: Config, end_of_text: str | None, *, may_set_eos: bool
    ) -> tuple[str | None, str | None]:
        """Gives `eos`, and the token that ends a document if that is another.

        `end_of_text` is what ends a document where neither a chat template nor `--eos` is given.
        It keeps that work when a token of the template's own becomes `eos`.
        """
        if not self.chat_template:
            return config.eos, self.end_token
        eos, is_own = self.chat_template.checked_stop(config, may_set_eos=may_set_eos)
        if is_own and end_of_text != eos:
            return eos, self.end_token or end_of_text
        return eos, self.end_token

    def applied_to(self, tokenizer: Tokenizer, eos: str | None, end: str | None) -> Tokenizer:
        """Gives the tokenizer with those `ends`, and the options that are no fields of `Config`."""
        old = engine_of(tokenizer).definition
        settings = given(cls_token=self.cls, sep_token=self.sep, **{DOCUMENT_END: end})
        if self.model_max_length is not None:
            settings["model_max_length"] = checked_int(
                self.model_max_length, "--model-max-length", 1
            )
        if self.chat_template:
            settings["chat_template"] = self.chat_template.text_for(old.config)
        config, settings = old.config.replace(eos=eos), {**old.settings, **settings}
        new = derive(tokenizer, dataclasses.replace(old, config=config, settings=settings))
        if self.chat_template:
            self.chat_template.check_ids(new)
            tell(
                f"note: eos is {eos}, so that a model stops where its turn ends. Documents in "
                f"shards end with {settings.get(DOCUMENT_END) or eos}; --end-token chooses another"
            )
        return new
