"""The options of a `TrieTokenizer` that are not the core's policies, as JSON."""

import dataclasses
import functools
import json
from collections.abc import Callable, Mapping
from typing import Any

from transformers.tokenization_utils_base import VERY_LARGE_INTEGER

from ..core.config import ROLES
from ..formats.policy_options import OPTION_NAMES
from ..formats.schema import without_credentials, without_listed_templates
from ..formats.tokenizer_config import PLAIN_TOKENS
from ..tokenizer import Tokenizer, derive, engine_of
from . import compat
from .state import State

ATTRIBUTES = {
    "model_max_length": VERY_LARGE_INTEGER,
    "padding_side": "right",
    "truncation_side": "right",
    "model_input_names": None,
    "clean_up_tokenization_spaces": False,
    "split_special_tokens": False,
    "chat_template": None,
    "response_template": None,
    "chat_control_tokens": None,
    "sanitize_control_tokens": True,
    "trim_offsets": None,
}
# Options that describe one act of loading, or that are saved in another way.
_NOT_SAVED = {
    *("name_or_path", "is_local", "local_files_only", "tokenizer_file", "files_loaded", "backend"),
    *("device_map", "max_len", "model_specific_special_tokens", "extra_special_tokens"),
    *("cache_dir", "revision", "subfolder", "add_bos_token", "add_eos_token", *OPTION_NAMES),
}


def current(tokenizer: Any, state: State) -> dict[str, Any]:
    """Gives the settings of a tokenizer, with the special tokens of `state`."""
    read = functools.partial(getattr, tokenizer)
    saved = gather(state, tokenizer.init_kwargs, read, compat.processor_class(tokenizer))
    # A subclass can have defaults of its own, which would otherwise come back on loading.
    for name in ("padding_side", "truncation_side"):
        if getattr(type(tokenizer), name) != ATTRIBUTES[name]:
            saved[name] = read(name)
    return saved


def gather(
    state: State, given: Mapping[str, Any], read: Callable[[str, Any], Any], processor: str | None
) -> dict[str, Any]:
    """Gives what differs from the defaults, and from the core's own special tokens.

    Args:
        state: The core and the special tokens.
        given: The constructor's options. As in the base class, those that it did not use are kept.
        read: Gives the value of an attribute, or else the default that it is passed.
        processor: The name of the processor class that the tokenizer belongs to.
    """
    config, not_saved = state.core.config, {*_NOT_SAVED, *ATTRIBUTES, *state.named}
    saved = {
        name: value for name, value in given.items() if name not in not_saved and _is_json(value)
    }
    for name, default in ATTRIBUTES.items():
        if (value := read(name, default)) != default:
            saved[name] = value

    in_core = {f"{role}_token": getattr(config, role) for role in ROLES}
    special, plain = {None, *config.special_tokens}, dict[str, Any]()
    for name, text in state.named.items():
        if text not in special:
            plain[name], text = text, None
        if text == in_core.get(name):
            continue
        if name.endswith("_token"):
            saved[name] = text
        else:  # Only under this key does an option of any other name count as a token.
            saved.setdefault("model_specific_special_tokens", {})[name] = text
    saved["extra_special_tokens"] = [text for text in state.extra if text in special]
    if not special.issuperset(state.extra):
        plain["extra_special_tokens"] = [text for text in state.extra if text not in special]
    if plain:
        saved[PLAIN_TOKENS] = plain
    if processor:
        saved["processor_class"] = processor
    return without_listed_templates(without_credentials(saved))


def with_settings(core: Tokenizer, settings: Mapping[str, Any]) -> Tokenizer:
    return derive(core, dataclasses.replace(engine_of(core).definition, settings=settings))


def _is_json(value: object) -> bool:
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return False
    return True
