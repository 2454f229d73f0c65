"""Turning any source into a tokenizer that gives its text back."""

import dataclasses
from typing import Any

from ..core.config import Config, word_rule
from ..core.vocabulary import as_text
from .imported import Imported
from .spelling import Spelling

_LOSSLESS = {"normalization": "none", "lowercase": False, "fallback": "bytes", "wordpiece": False}


def make_lossless(imported: Imported, overrides: dict[str, Any]) -> None:
    for name, value in _LOSSLESS.items():
        if overrides.get(name, value) != value:
            raise ValueError(
                f"{name}={overrides[name]!r} loses text, so it cannot go with lossless"
            )
    config = Config(**imported.config)
    spell_word_starts(imported)
    added = {
        id_: dataclasses.replace(token, lstrip=False, rstrip=False)
        for id_, token in imported.added.items()
    }
    imported.is_exact &= config.replace(**_LOSSLESS) == config and added == imported.added
    imported.added = added
    imported.config |= _LOSSLESS


def spell_word_starts(imported: Imported) -> None:
    """Give up the word rule: a piece that starts a word gets a real space, and `##` goes."""
    if rule := word_rule(Config(**imported.config)):
        spelling = Spelling(continuation=rule.prefix)
        for id_, piece in enumerate(imported.pieces):
            if piece and id_ not in imported.added and (name := as_text(piece)):
                imported.pieces[id_] = spelling.spell(name)
        imported.config |= {"wordpiece": False, "add_prefix_space": True}
        imported.settings.pop("clean_up_tokenization_spaces", None)
        imported.is_exact = False
