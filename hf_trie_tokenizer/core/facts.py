"""The facts about a tokenizer that `inspect` and a card show."""

from typing import Any

from .backend import default_backend
from .config import POLICIES, ROLES, SentencePieceNormalization, Template, config_to_json, templates
from .definition import Definition
from .unicode import is_bert

# The setting in which an import remembers the format of a source whose ids it does not give.
NO_DROP_IN = "no_drop_in_for"
# The setting that names the token which ends a document, where that is not `eos`. Because its name
# ends in `_token`, transformers keeps it as a special token, and it follows a renaming.
DOCUMENT_END = "document_end_token"


def describe(definition: Definition) -> dict[str, Any]:
    vocabulary, config = definition.vocabulary, config_to_json(definition.config)
    if isinstance(rule := config["normalization"], dict) and rule.get("character_map"):
        rule["character_map"] = True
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
        "template": _spelled(single),
        "pair_template": _spelled(pair),
        "chat_template": "chat_template" in definition.settings,
        "no_drop_in_for": definition.settings.get(NO_DROP_IN),
        "losses": list(losses(definition)),
        "matcher": "C++ kernel" if default_backend().__name__.endswith("native") else "pure Python",
    }


def losses(definition: Definition) -> tuple[str, ...]:
    """What a round trip loses. Empty for a lossless tokenizer."""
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


def _spelled(template: Template) -> str:
    return " ".join(f"{text}:{token_type}" if token_type else text for text, token_type in template)
