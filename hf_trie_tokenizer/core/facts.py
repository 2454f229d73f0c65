"""Collects the facts about a tokenizer that `hf-trie inspect` and a model card show."""

from typing import Any

from .backend import default_backend
from .config import POLICIES, ROLES, SentencePieceNormalization, Template, config_to_json, templates
from .definition import Definition
from .unicode import is_bert

# A conversion that does not give its source's ids records the source's format in this setting.
NO_DROP_IN = "no_drop_in_for"
# This setting names the token that ends a document, where that is not `eos`. Because the setting's
# name ends in `_token`, transformers keeps its value as a special token, and a renaming updates it.
DOCUMENT_END = "document_end_token"


def describe(definition: Definition) -> dict[str, Any]:
    """Returns the facts as JSON values. The keys are public, since `inspect --json` prints them."""
    vocabulary, config = definition.vocabulary, config_to_json(definition.config)
    if isinstance(rule := config["normalization"], dict) and rule.get("character_map"):
        rule["character_map"] = True  # The map itself is far too long to show.
    single, pair = templates(definition.config)
    return {
        "size": len(vocabulary),
        "version": definition.version,
        "fingerprint": definition.fingerprint,
        "parent_fingerprint": definition.parent_fingerprint(),
        "gaps": vocabulary.contents().count(None),
        "longest_piece": max(len(piece or b"") for piece in vocabulary.pieces),
        **{name: config[name] for name in POLICIES},
        **{role: config[role] for role in ROLES if config[role]},
        **{name: text for name, text in definition.settings.items() if name == DOCUMENT_END},
        "special_tokens": {
            token.text: id_ for id_, token in sorted(vocabulary.added.items()) if token.special
        },
        "added_tokens": {
            token.text: id_ for id_, token in sorted(vocabulary.added.items()) if not token.special
        },
        "template": _template_text(single),
        "pair_template": _template_text(pair),
        "chat_template": "chat_template" in definition.settings,
        "no_drop_in_for": definition.settings.get(NO_DROP_IN),
        "losses": list(losses(definition)),
        "matcher": "C++ kernel" if default_backend().__name__.endswith("native") else "pure Python",
    }


def losses(definition: Definition) -> tuple[str, ...]:
    """Names what encoding and then decoding a text can lose. A lossless tokenizer has no losses."""
    config, rule = definition.config, definition.config.normalization
    is_mapped = isinstance(rule, SentencePieceNormalization) and bool(rule.character_map)
    added = definition.vocabulary.added.values()
    found = {
        "case": config.lowercase,
        "control characters, and accents where it strips them (BERT's normalizer)": is_bert(config),
        f"the characters that {rule} changes": isinstance(rule, str) and rule.startswith("nf"),
        "the characters that the model's map changes": is_mapped,
        "repeated, leading and trailing spaces": getattr(rule, "collapse_spaces", False),
        "the whitespace between words": config.wordpiece,
        f"unknown {'words' if config.wordpiece else 'characters'}": config.fallback == "unk",
        "whitespace beside some added tokens": any(token.lstrip or token.rstrip for token in added),
    }
    return tuple(loss for loss, applies in found.items() if applies)


def _template_text(template: Template) -> str:
    """Writes a template as `Config` takes it, such as "[CLS] $A [SEP] $B:1"."""
    return " ".join(f"{text}:{token_type}" if token_type else text for text, token_type in template)
