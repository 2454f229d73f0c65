"""Defines the flags of `train` and `convert` that prepare a tokenizer for a model.

They set the templates, the chat template, the model's length and the tokens that end a text. A
*template* lists the tokens around a text, as in `<s> $A </s>`. A *chat template* is Jinja code.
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
    typer.Option(
        "--cls",
        help="The class token. With --sep, it makes the template CLS $A SEP, unless --template or "
        "the converted source gives one.",
    ),
]
SepOption = Annotated[str | None, typer.Option(help="The separator token.")]
MaxLengthOption = Annotated[int | None, typer.Option(help="The most tokens that the model takes.")]
ChatTemplateOption = Annotated[
    str | None,
    typer.Option(help="A file with a Jinja chat template, or chatml for a built-in one."),
]
AddedTokenOption = Annotated[
    list[str] | None,
    typer.Option(help="A token to add that is not special, such as <think>. Repeatable."),
]
EndTokenOption = Annotated[
    str | None,
    typer.Option(
        help="The token that ends a document in shards. By default it is eos, or the end-of-text "
        "token if the chat template has a stop token of its own."
    ),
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
        """Returns the added tokens that are not special, with chatml's tags such as `<think>`."""
        special = self.config_fields().get("special_tokens", ())
        chat_tags = self.chat_template.ordinary_tokens if self.chat_template else ()
        return [*self.added_tokens, *(text for text in chat_tags if text not in special)]

    def implied_templates(self) -> dict[str, Any]:
        """Returns the templates that `--cls` and `--sep` imply, as fields of `Config`.

        They are BERT's templates, except that every token has type 0, since most models have only
        one token type. There are none if `--template` was given. The `convert` command also ignores
        them if its source has a template of its own.
        """
        if not (self.cls and self.sep) or self.template is not None:
            return {}
        single = [(self.cls, 0), ("$A", 0), (self.sep, 0)]
        pair = self.pair_template or [*single, ("$B", 0), (self.sep, 0)]
        return {"template": single, "pair_template": pair}

    def stop_token_and_document_end(
        self, config: Config, end_of_text: str | None, *, may_set_eos: bool
    ) -> tuple[str | None, str | None]:
        """Returns the token at which a model stops, and the token that ends a document in shards.

        The first becomes `eos`. The second is None if `eos` ends documents too. The two differ if
        the chat template ends turns with a literal token such as `<|im_end|>`, rather than with
        `{{ eos_token }}`. A model must stop at that token, but documents should not end with it.

        `end_of_text` is the token that would end a document without a chat template and without
        `--eos`. `may_set_eos` says that the user gave no `--eos`, so the chat template may choose.
        """
        if not self.chat_template:
            return config.eos, self.end_token
        stop_token, is_literal = self.chat_template.checked_stop(config, may_set_eos=may_set_eos)
        if is_literal and end_of_text != stop_token:
            return stop_token, self.end_token or end_of_text
        return stop_token, self.end_token

    def apply(
        self, tokenizer: Tokenizer, stop_token: str | None, document_end: str | None
    ) -> Tokenizer:
        """Returns a copy of the tokenizer with the flags applied that are not fields of `Config`.

        The two tokens are the results of `stop_token_and_document_end`.
        """
        old = engine_of(tokenizer).definition
        settings = without_none(
            cls_token=self.cls, sep_token=self.sep, **{DOCUMENT_END: document_end}
        )
        if self.model_max_length is not None:
            settings["model_max_length"] = checked_int(
                self.model_max_length, "--model-max-length", 1
            )
        if self.chat_template:
            settings["chat_template"] = self.chat_template.text_for(old.config)
        config, settings = old.config.replace(eos=stop_token), {**old.settings, **settings}
        new = derive(tokenizer, dataclasses.replace(old, config=config, settings=settings))
        if self.chat_template:
            self.chat_template.check_ids(new)
            write_stderr(
                f"note: eos is {stop_token}, so that a model stops where its turn ends. Documents "
                f"in shards end with {settings.get(DOCUMENT_END) or stop_token}; --end-token "
                "chooses another"
            )
        return new
