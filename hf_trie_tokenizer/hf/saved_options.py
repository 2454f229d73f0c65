"""The options of a `TrieTokenizer` that are not the core's policies, as JSON."""

import json
import warnings
from typing import Any

from transformers.tokenization_utils_base import VERY_LARGE_INTEGER

from ..core.config import ROLES
from ..formats.schema import without_credentials, without_listed_templates
from ..formats.tokenizer_config import PLAIN_TOKENS
from . import compat

_ATTRIBUTES = {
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
# Options that describe one act of loading, or that are saved under another name.
_NOT_SAVED = {
    *("name_or_path", "is_local", "local_files_only", "tokenizer_file", "files_loaded", "backend"),
    *("device_map", "max_len", "model_specific_special_tokens", "extra_special_tokens"),
    *("cache_dir", "revision", "subfolder"),
}


def current(tokenizer: Any) -> dict[str, Any]:
    """Also the options that the constructor was given and did not use, as the base class keeps."""
    config = tokenizer.core.config
    saved: dict[str, Any] = {
        name: value
        for name, value in tokenizer.init_kwargs.items()
        if name not in {*_NOT_SAVED, *_ATTRIBUTES, *tokenizer.SPECIAL_TOKENS_ATTRIBUTES}
        and _is_json(value)
    }
    for name, default in _ATTRIBUTES.items():
        if (value := getattr(tokenizer, name)) != default:
            saved[name] = value
    in_core = {f"{role}_token": getattr(config, role) for role in ROLES}
    special, plain = {None, *config.special_tokens}, dict[str, Any]()
    for name in tokenizer.SPECIAL_TOKENS_ATTRIBUTES:
        if (text := getattr(tokenizer, name)) not in special:
            plain[name], text = text, None
        if text != in_core.get(name):
            saved[name] = text
    extra = tokenizer.extra_special_tokens
    saved["extra_special_tokens"] = [text for text in extra if text in special]
    if not special.issuperset(extra):
        plain["extra_special_tokens"] = [text for text in extra if text not in special]
    if plain:
        saved[PLAIN_TOKENS] = plain
        warnings.warn(
            f"{plain} name no special tokens, so stock classes will not see them. "
            "To make them special, use add_special_tokens",
            stacklevel=4,
        )
    if processor := compat.processor_class(tokenizer):
        saved["processor_class"] = processor
    return without_listed_templates(without_credentials(saved))


def _is_json(value: object) -> bool:
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return False
    return True
