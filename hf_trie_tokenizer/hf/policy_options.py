"""Options of `from_pretrained` and `from_core` that change how text becomes ids."""

import dataclasses
from typing import Any

from ..core.config import POLICIES, Config, Template, bert_options, templates
from ..core.unicode import is_bert
from ..tokenizer import Tokenizer, derive, engine_of

_FIELDS = {"do_lower_case": "lowercase"} | {
    name: name for name in (*POLICIES, "template", "pair_template")
}
_BERT_FIELDS = {"strip_accents": "strip_accents", "tokenize_chinese_chars": "split_cjk"}
OPTION_NAMES = frozenset([*_FIELDS, *_BERT_FIELDS])


def apply_policy_options(core: Tokenizer, options: dict[str, Any]) -> Tokenizer:
    """Takes those options out of `options`. None means that one is not set."""

    def take(fields: dict[str, str]) -> dict[str, Any]:
        given = {field: options.pop(name) for name, field in fields.items() if name in options}
        return {field: value for field, value in given.items() if value is not None}

    policies, for_bert = take(_FIELDS), take(_BERT_FIELDS)
    if core.config.wordpiece:
        policies.pop("add_prefix_space", None)  # Each word has its space already.
    if for_bert:
        if not is_bert(config := core.config.replace(**policies)):
            raise ValueError(f"{' and '.join(_BERT_FIELDS)} are for BERT's normalizer only")
        policies["normalization"] = dataclasses.replace(bert_options(config), **for_bert)
    return derive(core, engine_of(core).definition.reconfigured(**policies))


def with_template_end(config: Config, end: int, token: str | None) -> dict[str, Any]:
    """The templates with `token`, or nothing, in place of the token at one end: 0 or -1."""

    def edited(template: Template, had: str | None) -> Template:
        items = list(template)
        token_type = items[end][1]
        if items[end][0] == had:
            del items[end]
        if token:
            items.insert(len(items) if end else 0, (token, token_type))
        return tuple(items)

    single, pair = templates(config)
    had = None if single[end][0] == "$A" else single[end][0]
    is_derived = pair == templates(config.replace(pair_template=None))[1]
    return {
        "template": edited(single, had),
        "pair_template": None if is_derived else edited(pair, had),
    }
