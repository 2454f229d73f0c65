"""The facts about a tokenizer that `inspect` and a card show."""

from typing import Any

from ..tokenizer import Tokenizer
from .backend import default_backend
from .config import POLICIES, ROLES, Template, config_to_json, templates


def describe(core: Tokenizer) -> dict[str, Any]:
    from ..converters.report import losses

    vocabulary, config = core._definition.vocabulary, config_to_json(core.config)
    if isinstance(rule := config["normalization"], dict) and rule.get("character_map"):
        rule["character_map"] = True
    single, pair = templates(core.config)
    return {
        "size": len(core),
        "version": core.version,
        "fingerprint": core.fingerprint,
        "parent_fingerprint": core.parent_fingerprint,
        "gaps": vocabulary.contents().count(None),
        "longest_piece": max(len(piece or b"") for piece in vocabulary.pieces),
        **{name: config[name] for name in POLICIES},
        **{role: config[role] for role in ROLES if config[role]},
        "special_tokens": {
            token.text: id_ for id_, token in sorted(vocabulary.added.items()) if token.special
        },
        "added_tokens": {
            token.text: id_ for id_, token in sorted(vocabulary.added.items()) if not token.special
        },
        "template": _spelled(single),
        "pair_template": _spelled(pair),
        "chat_template": "chat_template" in core._definition.settings,
        "losses": list(losses(core)),
        "matcher": "C++ kernel" if default_backend().__name__.endswith("native") else "pure Python",
    }


def _spelled(template: Template) -> str:
    return " ".join(f"{text}:{token_type}" if token_type else text for text, token_type in template)
