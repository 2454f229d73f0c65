"""Keywords that this class does not take. One that would change ids is refused, never ignored."""

import numbers
import re
import warnings
from collections.abc import Collection, Mapping
from typing import Any

from ..core.config import ROLES
from ..formats.policy_options import OPTION_NAMES
from ..formats.schema import SUBCLASS, is_credential

_SAMPLING = "for sampled ids, use core.tokenize with dropout"
_SPECIALS = "split_special_tokens=True reads special tokens as text, and False as tokens"
_ENDS = "set add_bos_token, add_eos_token or template in from_pretrained or from_core"
# Names from the core, SentencePiece, tiktoken and older transformers, each with the way here.
_FOREIGN = {
    **dict.fromkeys(["dropout", "bpe_dropout", "enable_sampling", "sample"], _SAMPLING),
    **dict.fromkeys(["nbest_size", "alpha", "sp_model_kwargs"], _SAMPLING),
    **dict.fromkeys(["allow_special", "allowed_special", "disallowed_special"], _SPECIALS),
    "encode_special_tokens": _SPECIALS,
    **dict.fromkeys(["add_bos", "add_eos", "prepend_bos", "append_eos"], _ENDS),
    **dict.fromkeys(["post_processor", "special_tokens_pattern"], _ENDS),
    **{
        role: f"use {role}_token in from_pretrained or from_core" for role in (*ROLES, "cls", "sep")
    },
    "special_tokens": "use extra_special_tokens in from_pretrained or from_core",
    "add_dummy_prefix": "use add_prefix_space in from_pretrained or from_core",
    "lower_case": "use do_lower_case in from_pretrained or from_core",
    **dict.fromkeys(
        ["vocab", "merges", "tokenizer_object", "vocab_file", "merges_file", "tokenizer_file"],
        "use from_core with build or convert",
    ),
    "added_tokens_decoder": "use add_tokens",
    "limit": "use max_length with truncation=True",
    "pad_to_max_length": 'use padding="max_length"',
    "is_pretokenized": "use is_split_into_words",
}
# These ask for something even when they are false.
_NEVER_NEUTRAL = {"allow_special", "allowed_special", "bos", "eos"}
_NEVER_NEUTRAL |= {name for name, way in _FOREIGN.items() if way == _ENDS}
# Options of the tokenizer, which one call cannot have otherwise.
_FIXED = {*OPTION_NAMES, "add_bos_token", "add_eos_token", "truncation_side"}
_FIXED |= {f"{role}_token" for role in (*ROLES, "cls", "sep")}
_LOADING = {"cache_dir", "revision", "subfolder", "proxies", "token", "gguf_file"}
_KNOWN = {
    *(*_FIXED, *_LOADING, "name_or_path", "padding_side", "model_input_names", "processor_class"),
    SUBCLASS,
    *("chat_template", "response_template", "chat_control_tokens"),
    *("extra_special_tokens", "additional_special_tokens", "model_specific_special_tokens"),
}
_KEY_LIKE = re.compile(r"(?=.*([0-9]|[A-Za-z]{20}|[a-z][A-Z]))[\w.~+/=-]{16,}")


def check_call_keywords(tokenizer: Any, unknown: Mapping[str, Any]) -> None:
    """Refuses the keywords of a call that would change ids, and warns of the others."""
    _refuse_foreign(unknown)
    for name in _FIXED.intersection(unknown):
        owner = tokenizer if hasattr(tokenizer, name) else tokenizer.core.config
        if unknown[name] is not None and unknown[name] != getattr(owner, name, None):
            raise TypeError(
                f"{name} cannot change for one call: pass it to from_pretrained or from_core"
            )
    if stray := [name for name in unknown if name not in _FIXED and name not in _FOREIGN]:
        warnings.warn(f"TrieTokenizer does not know, and ignores: {', '.join(stray)}", stacklevel=5)


def checked_options(options: Mapping[str, Any], own: Collection[str]) -> dict[str, Any]:
    """Of a caller's options for a new tokenizer, those that it may keep, and so save.

    transformers makes a special token of any text whose keyword ends in `_token`, and saves every
    other keyword. So an unknown one stays only if it is a number or a flag, which holds no secret.
    Those that a subclass's constructor takes, its `own`, are left to it.
    """
    kept = {name: value for name, value in options.items() if name in own}
    options = {name: value for name, value in options.items() if name not in own}
    _refuse_foreign(options)
    for name, value in options.items():
        if name in _FOREIGN or (is_credential(name, value) and name not in _LOADING):
            continue
        if name.endswith("_token") and name not in _KNOWN and _KEY_LIKE.fullmatch(str(value)):
            raise ValueError(
                f"{name} looks like a key, and would be saved as a special token. The Hub's key "
                "goes in token=. If it is a special token, pass "
                f"extra_special_tokens={{{name!r}: ...}}"
            )
        if isinstance(value, Mapping) and name.endswith("_special_tokens"):
            _refuse_credentials(value)
        is_plain = value is None or isinstance(value, numbers.Number)
        if is_plain or name in _KNOWN or name.endswith("_token"):
            kept[name] = value
    return kept


def _refuse_credentials(tokens: Mapping[str, Any]) -> None:
    for name, token in tokens.items():
        if is_credential(name, token):
            raise ValueError(
                f"{name} is the name of a key, and so would not be saved. Give the special token "
                "another name, or a text in brackets, such as <api>"
            )


def _refuse_foreign(keywords: Mapping[str, Any]) -> None:
    for name, value in keywords.items():
        if name in _FOREIGN and (value or (name in _NEVER_NEUTRAL and value is not None)):
            raise TypeError(f"TrieTokenizer does not take {name}: {_FOREIGN[name]}")
