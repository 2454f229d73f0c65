"""Finds the characters on which the stock normalizers differ from ours, by running both."""

import json
import re
import unicodedata
from collections.abc import Callable

import tokenizers

from ..core.engine import Engine
from ..formats.stock_normalizer import rewriting_steps

# The normalizers that can differ change no character beyond the first three Unicode planes.
_PLANES = 3
# Each context has a name for the report, and a function that builds test texts from a character.
_CONTEXTS: dict[str, Callable[[str], list[str]]] = {
    "alone": lambda char: [char],
    "decomposed": lambda char: [unicodedata.normalize("NFD", char)],
    # U+0345 has the highest combining class and U+0334 the lowest, so canonical reordering moves
    # any combining mark that stands between them.
    "beside a combining mark": lambda char: [f"{char}\u0301", f"\u4e00\u0345{char}\u0334"],
}


def differing_characters(engine: Engine) -> dict[str, list[str]]:
    """Returns the characters that the two normalizers treat differently, grouped by context.

    A character is listed only under the first context in which it differs. A context without any
    such character is left out.
    """
    steps = {"type": "Sequence", "normalizers": rewriting_steps(engine.definition.config)}
    model = {"type": "WordLevel", "vocab": {}, "unk_token": ""}
    stock = tokenizers.Tokenizer.from_str(json.dumps({"normalizer": steps, "model": model}))
    normalize = stock.normalizer.normalize_str

    def differs(text: str) -> bool:
        own, other = engine.normalize(text.encode()).decode(), normalize(text)
        # Our normalizer may also collapse spaces. The export does that in a separate step, which is
        # not compared here.
        return own != other and own != re.sub(" +", " ", other)

    found: dict[str, list[str]] = {context: [] for context in _CONTEXTS}
    for code in range(_PLANES << 16):
        if 0xD800 <= code < 0xE000:  # Surrogates are no characters.
            continue
        char = chr(code)
        for context, test_texts in _CONTEXTS.items():
            if any(map(differs, test_texts(char))):
                found[context].append(char)
                break
    return {context: characters for context, characters in found.items() if characters}
