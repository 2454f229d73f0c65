"""The special tokens that a folder names, and the roles that it gives them."""

import dataclasses
from typing import Any

from ..core.config import ROLES
from ..core.vocabulary import AddedToken
from ..formats.schema import token_from_stock, without_credentials
from .imported import Imported

# Older folders leave these to their tokenizer class. transformers numbers new ones in this order.
_USUAL_NAMES = {
    "bos": ["<s>", "<|startoftext|>"],
    "eos": ["</s>"],
    "unk": ["<unk>", "[UNK]"],
    "sep": ["[SEP]"],
    "pad": ["<pad>", "[PAD]"],
    "cls": ["[CLS]"],
    "mask": ["<mask>", "[MASK]"],
}


def name_special_tokens(imported: Imported, options: dict[str, Any]) -> None:
    named, extra = _listed_tokens(options)
    if isinstance(eos := named.get("eos"), str | dict):
        imported.place_end_of_text(eos if isinstance(eos, str) else eos["content"])
    own = {role: imported.config[role] for role in ROLES if role in imported.config}
    tokens = dict.fromkeys(_USUAL_NAMES) | _usual_tokens(imported, bool(named)) | own | named
    for role, token in tokens.items():
        appended, text = imported.appended, _make_special(imported, token) if token else None
        if role == "unk" and imported.appended > appended and imported.config.get("wordpiece"):
            imported.may_be_cut(f"It lacks its unknown token, {text!r:.60}")
        if role in ROLES and not (role == "unk" and _keeps_own_unknown(imported, text)):
            imported.config[role] = text
        elif text and text != imported.config.get(role):
            imported.settings[f"{role}_token"] = text
    if extra:
        imported.settings["extra_special_tokens"] = [_make_special(imported, t) for t in extra]
    if named or options.get("tokenizer_class"):
        # The folder has had its say, so a piece that got no role is an ordinary one.
        for id_ in imported.presumed:
            del imported.added[id_]


def _listed_tokens(options: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    """Those with a role, and the rest. A role that is set to None has no token."""
    extra = options.get("extra_special_tokens")
    with_roles = options | extra if isinstance(extra, dict) else options
    named = {
        name.removesuffix("_token"): token
        for name, token in without_credentials(with_roles).items()
        if name.endswith("_token")
        and not name.startswith("add_")
        and isinstance(token, str | dict | None)
    }
    listed = extra if isinstance(extra, list) else []
    return named, listed or options.get("additional_special_tokens") or []


def _usual_tokens(imported: Imported, has_named: bool) -> dict[str, str]:
    special = {token.text for token in imported.added.values() if token.special}
    is_gpt2 = (
        imported.family in ("gpt2", "gptneo", "gptneox", "gptj") and "<|endoftext|>" in special
    )
    if is_gpt2 or (special == {"<|endoftext|>"} and not has_named):
        padding = {"pad": "<|padding|>"} if "<|padding|>" in special else {}
        return dict.fromkeys(["bos", "eos", "unk"], "<|endoftext|>") | padding
    roberta = {"cls": "<s>", "sep": "</s>"} if {"<s>", "</s>", "<mask>"} <= special else {}
    return roberta | {
        role: text for role, texts in _USUAL_NAMES.items() for text in texts if text in special
    }


def _keeps_own_unknown(imported: Imported, named: str | None) -> bool:
    """A model emits the unknown token that its own file names, whatever the config calls one."""
    return imported.config.get("fallback") == "unk" and (imported.kind != "bare" or not named)


def _make_special(imported: Imported, listed: str | dict[str, Any]) -> str:
    if isinstance(listed, str):
        token = AddedToken(listed)
    else:
        token = token_from_stock(listed | {"special": True})
    id_ = imported.find(token.text)
    if id_ is not None and id_ in imported.added:
        token = dataclasses.replace(imported.added[id_], special=True)
    imported.add_token(token, id_)
    return token.text
