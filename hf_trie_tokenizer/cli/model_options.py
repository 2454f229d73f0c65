"""Defines the flags of `train` and `convert` that prepare a tokenizer for a model.

They set the templates, the chat template, the model's length and the tokens that end a text.
"""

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
from .config_options import without_none
from .output import write_stderr

TemplateOption = Annotated[
    str | None, typer.Option(help="The tokens around a text, which is $A, as in '<s> $A </s>'.")
]
PairTemplateOption = Annotated[
    str | None, typer.Option(help="The tokens around a pair of texts, which are $A and $B.")
]
ClsOption = Annotated[
    str | None,
    typer.Option("--cls", help="The class token. With --sep, it implies BERT's templates."),
]
SepOption = Annotated[str | None, typer.Option(help="The separator token.")]
MaxLengthOption = Annotated[int | None, typer.Option(help="The most tokens that the model takes.")]
ChatTemplateOption = Annotated[
    str | None,
    typer.Option(help="A file with a Jinja chat template, or chatml for the ready template."),
]
AddedTokenOption = Annotated[
    list[str] | None,
    typer.Option(help="A token to add that is not special, such as <think>. Repeatable."),
]
EndTokenOption = Annotated[
    str | None, typer.Option(help="The token that ends a document in shards, if it is not --eos.")
]


@dataclass(frozen=True)
class ModelOptions:
    """Holds the values of this module's flags, and of `--special-token`."""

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
        """Returns the fields of `Config` that the flags set.

        The special tokens include those that other flags name, and those that the chat template
        writes. Each maps to the id that was given as `TEXT=ID`, or else to None.
        """
        tokens: dict[str, int | None] = {}
        for text in self.special_tokens:
            if with_id := re.fullmatch(r"(.+)=([0-9]{1,18})", text, re.DOTALL):
                tokens[with_id[1]] = int(with_id[2])
            else:
                tokens[text] = None
        named = [self.cls, self.sep, self.end_token]
        if self.chat_template:
            named += [t for t in self.chat_template.special_tokens if t not in self.added_tokens]
        tokens |= {text: tokens.get(text) for text in named if text is not None}
        return without_none(
            special_tokens=tokens or None,
            template=self.template,
            pair_template=self.pair_template,
        )

    def ordinary_tokens(self) -> list[str]:
        """Returns the added tokens that are not special, including the ready template's tags."""
        special = self.config_fields().get("special_tokens", ())
        chat_tags = self.chat_template.ordinary_tokens if self.chat_template else ()
        return [*self.added_tokens, *(text for text in chat_tags if text not in special)]

    def implied_templates(self) -> dict[str, Any]:
        """Returns the templates that `--cls` and `--sep` imply, as fields of `Config`.

        They are BERT's templates, except that every token has type 0, since most models have only
        one token type. There are none if `--template` was given.
        """
        if not (self.cls and self.sep) or self.template is not None:
            return {}
        single = [(self.cls, 0), ("$A", 0), (self.sep, 0)]
        pair = self.pair_template or [*single, ("$B", 0), (self.sep, 0)]
        return {"template": single, "pair_template": pair}

    def end_tokens(
        self, config: Config, end_of_text: str | None, *, may_set_eos: bool
    ) -> tuple[str | None, str | None]:
        """Returns the `eos` token, and the token that ends a document or None if `eos` does that.

        `end_of_text` is the token that would end a document without a chat template and without
        `--eos`. It still ends documents when a token that the template spells out becomes `eos`.
        `may_set_eos` says that the user gave no `--eos`, so the template may choose that token.
        """
        if not self.chat_template:
            return config.eos, self.end_token
        eos, is_spelled_out = self.chat_template.checked_stop(config, may_set_eos=may_set_eos)
        if is_spelled_out and end_of_text != eos:
            return eos, self.end_token or end_of_text
        return eos, self.end_token

    def apply(self, tokenizer: Tokenizer, eos: str | None, end: str | None) -> Tokenizer:
        """Returns the tokenizer with the flags applied that are not fields of `Config`.

        `eos` and `end` are the two results of `end_tokens`.
        """
        old = engine_of(tokenizer).definition
        settings = without_none(cls_token=self.cls, sep_token=self.sep, **{DOCUMENT_END: end})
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
            write_stderr(
                f"note: eos is {eos}, so that a model stops where its turn ends. Documents in "
                f"shards end with {settings.get(DOCUMENT_END) or eos}; --end-token chooses another"
            )
        return new
