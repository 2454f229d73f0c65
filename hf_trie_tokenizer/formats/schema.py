"""Holds the names, marks and JSON shapes of Hugging Face's files that readers and writers share.

"Stock" means Hugging Face's own classes and files, which need nothing from this package.
"""

import re
from collections.abc import Mapping
from typing import Any

from ..core.vocabulary import AddedToken, quote
from .byte_level import ALPHABET, to_byte_level

Json = dict[str, Any]

CONFIG_FILE = "tokenizer_config.json"
STOCK_FILE = "tokenizer.json"
CHAT_TEMPLATE_FILE = "chat_template.jinja"
CHAT_TEMPLATE_FOLDER = "additional_chat_templates"
# This setting names the subclass of `TrieTokenizer` that was saved, if its code can change ids.
SUBCLASS = "saved_by_subclass"
# A setting's lists and dicts may be nested this deeply.
_MAX_DEPTH = 100
_CREDENTIAL = re.compile(
    r"(?i)token|proxies|(.*_)?(password|secret|api_key|(auth|access|api|hf|hub|huggingface|bearer)_token)"
)

# This maps each value of `WordRule.split` to the stock pre-tokenizer that splits in that way.
WORD_SPLITS = {
    "bert": "BertPreTokenizer",
    "whitespace": "WhitespaceSplit",
    "word-characters": "Whitespace",
}
# In our tokenizer.json, the stock name of a piece that is never emitted ends in this mark and its
# id. That keeps the name unique and unmatchable, and the decoder removes it with the pattern.
DECODE_ONLY_MARK = " \0#"
DECODE_ONLY_PATTERN = r" \x00#\d+\z"
# With `fallback="unk"`, the trie's pattern gets this alternative. It matches one whole character in
# the byte-level alphabet, so that an unmatched character becomes one unknown token.
ANY_CHARACTER = f"|.[{ALPHABET[0x80:0xC0]}]*"
# This lookahead ends the trie's pattern, and makes `tokenizers` 1.x choose a faster engine. It
# always matches, because the text is in the byte-level alphabet by then, which has no NUL.
PATTERN_END = r"(?!\x00)"
# The guard of an exported template stands between these two lines.
GUARD_START = (
    "{#- This guard refuses a chat in which anything but the template writes a turn marker. -#}"
)
GUARD_END = "{#- The guard ends here, and the template follows. #}"


def without_guard(template: str) -> str:
    """Returns the template without the guard that an export put before it, if it has one."""
    is_guarded = template.startswith(GUARD_START) and f"{GUARD_END}\n" in template
    return template.partition(f"{GUARD_END}\n")[2] if is_guarded else template


def escape_pattern(text: str) -> str:
    """Escapes text for the regex engines of `tokenizers`: Oniguruma, and fancy-regex from 1.0."""
    return "".join("\\" + char if char in r"\.[]{}()*+?^$|-&" else char for char in text)


def replace_step(kind: str, pattern: str, content: str) -> Json:
    """Returns a stock `Replace` step. `kind` is "Regex" or "String"."""
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


def respelling_step(token: str) -> Json:
    """Returns the decoder step that rewrites one added token in the byte-level alphabet."""
    return replace_step("Regex", rf"\A{escape_pattern(token)}\z", to_byte_level(token.encode()))


def token_from_stock(entry: Mapping[str, Any]) -> AddedToken:
    """Returns the added token for an entry of a stock file, with the stock defaults for flags."""
    special = bool(entry.get("special", False))
    flags = {flag: bool(entry.get(flag, False)) for flag in ("single_word", "lstrip", "rstrip")}
    return AddedToken(
        entry["content"], special, **flags, normalized=bool(entry.get("normalized", not special))
    )


def is_credential(name: str, value: object) -> bool:
    """Tells whether a keyword holds an API key or a password, as `use_auth_token` does.

    A name that ends in `_token` can also define a special token. It is taken to do so if its value
    is in brackets, as in `api_token="<API>"`.
    """
    is_token = name.endswith("_token") and re.fullmatch(r"<.+>|\[.+\]", str(value))
    return bool(_CREDENTIAL.fullmatch(name)) and not is_token


def without_credentials(options: Mapping[str, Any]) -> Json:
    return {name: value for name, value in options.items() if not is_credential(name, value)}


def without_listed_templates(options: Json) -> Json:
    """Returns the options with a list of named chat templates turned into a dict by name.

    tokenizer_config.json stores several templates as a list, and our settings store them as a dict.
    """
    if not isinstance(listed := options.get("chat_template"), list | tuple):
        return options
    templates = {}
    for entry in listed:
        match entry:
            case {"name": str(name), "template": str(template)}:
                templates[name] = template
            case _:
                raise ValueError(
                    'each entry of a chat_template list needs the texts "name" and "template", '
                    f"but one is {entry!r:.60}"
                )
    return options | {"chat_template": templates}


def check_settings(settings: Mapping[str, Any]) -> None:
    """Raises `ValueError` unless the settings that were read from a file can be saved again."""
    template = settings.get("chat_template") or ""
    texts = template.items() if isinstance(template, dict) else [("default", template)]
    if not all(isinstance(name, str) and isinstance(text, str) for name, text in texts):
        raise ValueError(f"chat_template must be text, or names with text, not {template!r:.60}")
    for name, value in settings.items():
        _check_json([name, value], name, _MAX_DEPTH)


def _check_json(value: object, setting: str, depth: int) -> None:
    """Refuses a value that has a lone surrogate, or is nested more than `depth` levels deep."""
    if depth < 0:
        raise ValueError(f"the setting {quote(setting)} is nested too deeply")
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise ValueError(f"the setting {quote(setting)} has a lone surrogate") from None
    elif isinstance(value, list | dict):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_json(each, setting, depth - 1)
