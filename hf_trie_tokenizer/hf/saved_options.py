"""Collects the settings of a `TrieTokenizer` that are saved beside its core, as JSON values.

The settings are options such as `padding_side` and `chat_template`, which are not part of the
core's `Config`.
"""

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

# Each of these attributes is saved if it differs from the default that is given here.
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
# These constructor options either describe how one particular load was done, or are saved in
# another form.
_NOT_SAVED = {
    *("name_or_path", "is_local", "local_files_only", "tokenizer_file", "files_loaded", "backend"),
    *("device_map", "max_len", "model_specific_special_tokens", "extra_special_tokens"),
    *("cache_dir", "revision", "subfolder", "add_bos_token", "add_eos_token", *OPTION_NAMES),
}


def current(tokenizer: Any, state: State) -> dict[str, Any]:
    """Returns the settings to save for `tokenizer`, with the special tokens of `state`."""
    read = functools.partial(getattr, tokenizer)
    saved = gather(state, tokenizer.init_kwargs, read, compat.processor_class(tokenizer))
    # If a subclass has its own default, always save the value. Otherwise a value that equals our
    # default would be left out, and loading would replace it with the subclass's.
    for name in ("padding_side", "truncation_side"):
        if getattr(type(tokenizer), name) != ATTRIBUTES[name]:
            saved[name] = read(name)
    return saved


def gather(
    state: State, given: Mapping[str, Any], read: Callable[[str, Any], Any], processor: str | None
) -> dict[str, Any]:
    """Returns the settings that differ from the defaults, or from the core's own special tokens.

    Args:
        state: The core and the special tokens.
        given: The constructor's options. As in the stock class, unused ones are saved too.
        read: A function of an attribute's name and a default, which returns the attribute's value.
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
    # A role can name an ordinary token, as after `pad_token_id = 0`. Such tokens are saved under
    # `PLAIN_TOKENS`, since under their usual key loading would make them special.
    special, plain = {None, *config.special_tokens}, dict[str, Any]()
    for name, text in state.named.items():
        if text not in special:
            plain[name], text = text, None
        if text == in_core.get(name):
            continue
        if name.endswith("_token"):
            saved[name] = text
        else:
            # Loading recognizes a name that does not end in `_token` only under this key.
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
    """Returns a tokenizer like `core` whose saved settings are replaced by `settings`."""
    return derive(core, dataclasses.replace(engine_of(core).definition, settings=settings))


def _is_json(value: object) -> bool:
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return False
    return True
