"""Where the stock normalizers differ from ours, found by running both."""

import json
import re
import unicodedata
from collections.abc import Callable

import tokenizers

from ..core.engine import Engine
from ..formats.stock_normalizer import rewriting_steps

_PLANES = 3  # No normalizer changes a character beyond these.
_SETTINGS: dict[str, Callable[[str], list[str]]] = {
    "alone": lambda char: [char],
    "decomposed": lambda char: [unicodedata.normalize("NFD", char)],
    # U+0345 and U+0334 sort last and first, so any other mark moves one of them.
    "beside a combining mark": lambda char: [f"{char}\u0301", f"\u4e00\u0345{char}\u0334"],
}


def differing_characters(engine: Engine) -> dict[str, list[str]]:
    """Each under the first setting in which it comes out differently."""
    steps = {"type": "Sequence", "normalizers": rewriting_steps(engine.definition.config)}
    model = {"type": "WordLevel", "vocab": {}, "unk_token": ""}
    stock = tokenizers.Tokenizer.from_str(json.dumps({"normalizer": steps, "model": model}))
    normalize = stock.normalizer.normalize_str

    def differs(text: str) -> bool:
        own, other = engine.normalize(text.encode()).decode(), normalize(text)
        # Spaces collapse in another step, which is exact.
        return own != other and own != re.sub(" +", " ", other)

    found: dict[str, list[str]] = {setting: [] for setting in _SETTINGS}
    for char in (chr(code) for code in range(_PLANES << 16) if not 0xD800 <= code < 0xE000):
        if setting := next((n for n, f in _SETTINGS.items() if any(map(differs, f(char)))), None):
            found[setting].append(char)
    return {setting: characters for setting, characters in found.items() if characters}
