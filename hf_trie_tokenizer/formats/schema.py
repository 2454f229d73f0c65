"""Hugging Face's file names, step names and shapes, for those who write them and who read them."""

import re
from collections.abc import Mapping
from typing import Any

from ..core.vocabulary import AddedToken, brief
from .byte_level import ALPHABET, to_byte_level

Json = dict[str, Any]

CONFIG_FILE = "tokenizer_config.json"
STOCK_FILE = "tokenizer.json"
CHAT_TEMPLATE_FILE = "chat_template.jinja"
CHAT_TEMPLATE_FOLDER = "additional_chat_templates"
# This setting names the subclass of `TrieTokenizer` that was saved, if its code can change ids.
SUBCLASS = "saved_by_subclass"
_MAX_DEPTH = 100  # Of a setting.
_CREDENTIAL = re.compile(
    r"(?i)token|proxies|(.*_)?(password|secret|api_key|(auth|access|api|hf|hub|huggingface|bearer)_token)"
)

# The pre-tokenizer for each `WordRule.split`.
WORD_SPLITS = {
    "bert": "BertPreTokenizer",
    "whitespace": "WhitespaceSplit",
    "word-characters": "Whitespace",
}
# Our export gives this, and the id, to the name of a piece that only decodes.
DECODE_ONLY_MARK = " \0#"
DECODE_ONLY_PATTERN = r" \x00#\d+\z"
# And it adds this to its trie's pattern, where an unmatched character is one unknown token.
ANY_CHARACTER = f"|.[{ALPHABET[0x80:0xC0]}]*"
# This ends the pattern and always matches, but makes `tokenizers` 1.x choose a faster engine.
PATTERN_END = r"(?!\x00)"


def escape_pattern(text: str) -> str:
    """For the engines of `tokenizers`: Oniguruma, and from 1.0 fancy-regex."""
    return "".join("\\" + char if char in r"\.[]{}()*+?^$|-&" else char for char in text)


def replace_step(kind: str, pattern: str, content: str) -> Json:
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


def respelling_step(token: str) -> Json:
    """The decoder step by which our export spells one added token as bytes."""
    return replace_step("Regex", rf"\A{escape_pattern(token)}\z", to_byte_level(token.encode()))


def token_from_stock(entry: Mapping[str, Any]) -> AddedToken:
    special = bool(entry.get("special", False))
    flags = {flag: bool(entry.get(flag, False)) for flag in ("single_word", "lstrip", "rstrip")}
    return AddedToken(
        entry["content"], special, **flags, normalized=bool(entry.get("normalized", not special))
    )


def is_credential(name: str, value: object) -> bool:
    """Whether a keyword holds a key or a password, as `use_auth_token` does.

    No key is written in brackets, so `api_token="<API>"` names a special token.
    """
    is_token = name.endswith("_token") and re.fullmatch(r"<.+>|\[.+\]", str(value))
    return bool(_CREDENTIAL.fullmatch(name)) and not is_token


def without_credentials(options: Mapping[str, Any]) -> Json:
    return {name: value for name, value in options.items() if not is_credential(name, value)}


def without_listed_templates(options: Json) -> Json:
    """tokenizer_config.json holds several chat templates as a list, and our settings as a dict."""
    if not isinstance(listed := options.get("chat_template"), list | tuple):
        return options
    return options | {"chat_template": {entry["name"]: entry["template"] for entry in listed}}


def check_settings(settings: Mapping[str, Any]) -> None:
    """What a file gives must be something that can be saved again."""
    template = settings.get("chat_template") or ""
    texts = template.items() if isinstance(template, dict) else [("default", template)]
    if not all(isinstance(name, str) and isinstance(text, str) for name, text in texts):
        raise ValueError(f"chat_template must be text, or names with text, not {template!r:.60}")
    for name, value in settings.items():
        _check_json([name, value], name, _MAX_DEPTH)


def _check_json(value: object, setting: str, depth: int) -> None:
    if depth < 0:
        raise ValueError(f"the setting {brief(setting)} is nested too deeply")
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise ValueError(f"the setting {brief(setting)} has a lone surrogate") from None
    elif isinstance(value, list | dict):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_json(each, setting, depth - 1)
