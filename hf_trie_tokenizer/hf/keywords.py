"""Checks the keywords that `TrieTokenizer` does not implement.

A keyword that would change ids in another library is refused, and never ignored. A keyword that
might hold a credential is kept out of saved files.
"""

import numbers
import re
import warnings
from collections.abc import Collection, Mapping
from typing import Any

from ..core.config import ROLES
from ..formats.policy_options import OPTION_NAMES
from ..formats.schema import SUBCLASS, is_credential

_SAMPLING_ADVICE = "for sampled ids, use core.tokenize with dropout"
_SPECIAL_TOKEN_ADVICE = (
    "split_special_tokens=True reads special tokens as text, and False as tokens"
)
_TEMPLATE_ADVICE = "set add_bos_token, add_eos_token or template in from_pretrained or from_core"
# These keywords belong to the core, SentencePiece, tiktoken or older versions of transformers. Each
# maps to advice on how to get the same effect from `TrieTokenizer`.
_FOREIGN = {
    **dict.fromkeys(["dropout", "bpe_dropout", "enable_sampling", "sample"], _SAMPLING_ADVICE),
    **dict.fromkeys(["nbest_size", "alpha", "sp_model_kwargs"], _SAMPLING_ADVICE),
    **dict.fromkeys(
        ["allow_special", "allowed_special", "disallowed_special"], _SPECIAL_TOKEN_ADVICE
    ),
    "encode_special_tokens": _SPECIAL_TOKEN_ADVICE,
    **dict.fromkeys(["add_bos", "add_eos", "prepend_bos", "append_eos"], _TEMPLATE_ADVICE),
    **dict.fromkeys(["post_processor", "special_tokens_pattern"], _TEMPLATE_ADVICE),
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
# Most foreign keywords ask for nothing when they are false, and are then accepted. These ask for
# something even then: `add_bos=False` asks for the template's first token to be left out.
_REFUSED_EVEN_IF_FALSE = {"allow_special", "allowed_special", "bos", "eos"}
_REFUSED_EVEN_IF_FALSE |= {name for name, advice in _FOREIGN.items() if advice == _TEMPLATE_ADVICE}
# These options belong to the tokenizer. A call may repeat their values, but cannot change them.
_FIXED = {*OPTION_NAMES, "add_bos_token", "add_eos_token", "truncation_side"}
_FIXED |= {f"{role}_token" for role in (*ROLES, "cls", "sep")}
_LOADING_OPTIONS = {"cache_dir", "revision", "subfolder", "proxies", "token", "gguf_file"}
_KNOWN_OPTIONS = {
    *(
        *_FIXED,
        *_LOADING_OPTIONS,
        "name_or_path",
        "padding_side",
        "model_input_names",
        "processor_class",
    ),
    SUBCLASS,
    *("chat_template", "response_template", "chat_control_tokens"),
    *("extra_special_tokens", "additional_special_tokens", "model_specific_special_tokens"),
}
# An API key is taken to be 16 or more characters without spaces or brackets, which include a digit,
# a run of 20 letters, or a capital letter after a small one.
_LOOKS_LIKE_KEY = re.compile(r"(?=.*([0-9]|[A-Za-z]{20}|[a-z][A-Z]))[\w.~+/=-]{16,}")


def check_call_keywords(tokenizer: Any, unknown: Mapping[str, Any]) -> None:
    """Raises a `TypeError` for an unknown keyword that would change ids, and warns of the rest."""
    _refuse_foreign(unknown)
    for name in _FIXED.intersection(unknown):
        owner = tokenizer if hasattr(tokenizer, name) else tokenizer.core.config
        if unknown[name] is not None and unknown[name] != getattr(owner, name, None):
            raise TypeError(
                f"{name} cannot change for one call: pass it to from_pretrained or from_core"
            )
    if stray := [name for name in unknown if name not in _FIXED and name not in _FOREIGN]:
        warnings.warn(f"TrieTokenizer does not know, and ignores: {', '.join(stray)}", stacklevel=5)


def checked_options(
    options: Mapping[str, Any], subclass_options: Collection[str]
) -> dict[str, Any]:
    """Returns those of a caller's options that a new tokenizer may keep, and therefore save.

    transformers turns any string whose keyword ends in `_token` into a special token, and saves
    every other keyword. Either could publish a credential. So an unknown option is kept only if it
    is None, a number or a flag, or if it names a special token that does not look like a key. The
    options named in `subclass_options` belong to a subclass's constructor, and are kept unchecked.
    """
    kept = {name: value for name, value in options.items() if name in subclass_options}
    options = {name: value for name, value in options.items() if name not in subclass_options}
    _refuse_foreign(options)
    for name, value in options.items():
        if name in _FOREIGN or (is_credential(name, value) and name not in _LOADING_OPTIONS):
            continue
        if (
            name.endswith("_token")
            and name not in _KNOWN_OPTIONS
            and _LOOKS_LIKE_KEY.fullmatch(str(value))
        ):
            raise ValueError(
                f"{name} looks like a key, and would be saved as a special token. The Hub's key "
                "goes in token=. If it is a special token, pass "
                f"extra_special_tokens={{{name!r}: ...}}"
            )
        if isinstance(value, Mapping) and name.endswith("_special_tokens"):
            _refuse_credentials(value)
        is_harmless = value is None or isinstance(value, numbers.Number)
        if is_harmless or name in _KNOWN_OPTIONS or name.endswith("_token"):
            kept[name] = value
    return kept


def _refuse_credentials(tokens: Mapping[str, Any]) -> None:
    """Raises a `ValueError` for a special token that saving would drop as a credential."""
    for name, token in tokens.items():
        if is_credential(name, token):
            raise ValueError(
                f"{name} is the name of a key, and so would not be saved. Give the special token "
                "another name, or a text in brackets, such as <api>"
            )


def _refuse_foreign(keywords: Mapping[str, Any]) -> None:
    """Raises a `TypeError` for a keyword of another library that asks for a change of ids."""
    for name, value in keywords.items():
        if name in _FOREIGN and (value or (name in _REFUSED_EVEN_IF_FALSE and value is not None)):
            raise TypeError(f"TrieTokenizer does not take {name}: {_FOREIGN[name]}")
