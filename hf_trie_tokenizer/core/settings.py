"""Checking the settings that a file gives, so that whatever is loaded can be saved again."""

from collections.abc import Mapping
from typing import Any

from .vocabulary import brief

_MAX_DEPTH = 100


def check_settings(settings: Mapping[str, Any]) -> None:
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
