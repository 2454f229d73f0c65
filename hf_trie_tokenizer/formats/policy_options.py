"""Options of a Hugging Face tokenizer that change how text becomes ids."""

import dataclasses
from typing import Any

from ..core.config import POLICIES, Template, bert_options, templates
from ..core.definition import Definition
from ..core.unicode import is_bert

_FIELDS = {"do_lower_case": "lowercase"} | {
    name: name for name in (*POLICIES, "template", "pair_template")
}
_BERT_FIELDS = {"strip_accents": "strip_accents", "tokenize_chinese_chars": "split_cjk"}
OPTION_NAMES = frozenset([*_FIELDS, *_BERT_FIELDS])


def with_policy_options(definition: Definition, options: dict[str, Any]) -> Definition:
    """Takes those options out of `options`. None means that one is not set."""

    def take(fields: dict[str, str]) -> dict[str, Any]:
        given = {field: options.pop(name) for name, field in fields.items() if name in options}
        return {field: value for field, value in given.items() if value is not None}

    policies, for_bert = take(_FIELDS), take(_BERT_FIELDS)
    if definition.config.wordpiece:
        policies.pop("add_prefix_space", None)  # Each word has its space already.
    if for_bert:
        if not is_bert(config := definition.config.replace(**policies)):
            raise ValueError(f"{' and '.join(_BERT_FIELDS)} are for BERT's normalizer only")
        policies["normalization"] = dataclasses.replace(bert_options(config), **for_bert)
    return definition.reconfigured(**policies)


def with_template_end(
    definition: Definition, role: str, token: str | None, wanted: bool
) -> Definition:
    """What `add_bos_token` and `add_eos_token` do: `token`, or nothing, stands at that end."""
    config, end = definition.config, 0 if role == "bos" else -1
    if token is None:
        if wanted:
            raise ValueError(f"add_{role}_token=True needs a {role}_token")
        return definition

    def edited(template: Template, had: str | None) -> Template:
        items = list(template)
        token_type = items[end][1]
        if items[end][0] == had:
            del items[end]
        if wanted:
            items.insert(len(items) if end else 0, (token, token_type))
        return tuple(items)

    single, pair = templates(config)
    had = None if single[end][0] == "$A" else single[end][0]
    is_derived = pair == templates(config.replace(pair_template=None))[1]
    if (template := edited(single, had)) == single:
        return definition
    return definition.changed(
        definition.vocabulary.with_special([token] * wanted, config),
        template=template,
        pair_template=None if is_derived else edited(pair, had),
    )
