"""Turns any source into a lossless tokenizer, which decodes every text exactly."""

import dataclasses
from typing import Any

from ..core.config import Config, word_rule
from ..core.vocabulary import as_text
from .imported import Imported
from .spelling import Spelling

_LOSSLESS = {"normalization": "none", "lowercase": False, "fallback": "bytes", "wordpiece": False}


def make_lossless(imported: Imported, overrides: dict[str, Any]) -> None:
    """Removes each rule of `imported` that loses text, and refuses overrides that would add one."""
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
    if config.replace(**_LOSSLESS) != config or added != imported.added:
        imported.is_exact = False
    imported.added = added
    imported.config |= _LOSSLESS


def spell_word_starts(imported: Imported) -> None:
    """Replaces WordPiece's word rule with real spaces, if the source has that rule.

    A piece that starts a word gets a leading space, and a continuation loses its `##`.
    """
    if rule := word_rule(Config(**imported.config)):
        spelling = Spelling(continuation=rule.prefix)
        for id_, piece in enumerate(imported.pieces):
            if piece and id_ not in imported.added and (name := as_text(piece)):
                imported.pieces[id_] = spelling.spell(name)
        imported.config |= {"wordpiece": False, "add_prefix_space": True}
        imported.settings.pop("clean_up_tokenization_spaces", None)
        imported.is_exact = False
