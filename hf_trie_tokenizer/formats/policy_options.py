"""Applies the options of a Hugging Face tokenizer that change how text becomes ids."""

import dataclasses
from typing import Any

from ..core.config import POLICIES, Template, bert_options, templates
from ..core.definition import Definition
from ..core.unicode import is_bert

# These map the name of an option to the field that it sets, in `Config` or in BERT's normalizer.
_FIELDS = {"do_lower_case": "lowercase"} | {
    name: name for name in (*POLICIES, "template", "pair_template")
}
_BERT_FIELDS = {"strip_accents": "strip_accents", "tokenize_chinese_chars": "split_cjk"}
OPTION_NAMES = frozenset([*_FIELDS, *_BERT_FIELDS])


def with_policy_options(definition: Definition, options: dict[str, Any]) -> Definition:
    """Returns the definition with the policy options applied, and removes them from `options`.

    The policy options are those in `OPTION_NAMES`. One whose value is None changes nothing.
    """

    def take(fields: dict[str, str]) -> dict[str, Any]:
        given = {field: options.pop(name) for name, field in fields.items() if name in options}
        return {field: value for field, value in given.items() if value is not None}

    policies, for_bert = take(_FIELDS), take(_BERT_FIELDS)
    if definition.config.wordpiece:
        # WordPiece mode already marks the start of every word, so this option has no effect there.
        policies.pop("add_prefix_space", None)
    if for_bert:
        if not is_bert(config := definition.config.replace(**policies)):
            raise ValueError(f"{' and '.join(_BERT_FIELDS)} are for BERT's normalizer only")
        policies["normalization"] = dataclasses.replace(bert_options(config), **for_bert)
    return definition.reconfigured(**policies)


def with_bos_or_eos_in_template(
    definition: Definition, role: str, token: str | None, wanted: bool
) -> Definition:
    """Applies `add_bos_token` or `add_eos_token` to the single and pair templates.

    Args:
        definition: The tokenizer to change.
        role: "bos" for the start of each template, or "eos" for its end.
        token: The token that has this role, if there is one.
        wanted: Whether the token replaces any special token at that end, or that end is left
            without one.
    """
    config, end = definition.config, 0 if role == "bos" else -1
    if token is None:
        if wanted:
            raise ValueError(f"add_{role}_token=True needs a {role}_token")
        return definition

    def edited(template: Template, old_token: str | None) -> Template:
        items = list(template)
        token_type = items[end][1]
        if items[end][0] == old_token:
            del items[end]
        if wanted:
            items.insert(len(items) if end else 0, (token, token_type))
        return tuple(items)

    single, pair = templates(config)
    old_token = None if single[end][0] == "$A" else single[end][0]
    pair_is_default = pair == templates(config.replace(pair_template=None))[1]
    if (template := edited(single, old_token)) == single:
        return definition
    return definition.changed(
        definition.vocabulary.with_special([token] if wanted else [], config),
        template=template,
        pair_template=None if pair_is_default else edited(pair, old_token),
    )
