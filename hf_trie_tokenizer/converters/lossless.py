"""Turning any source into a tokenizer that gives its text back."""

import dataclasses
from typing import Any

from ..config import Config, word_rule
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
    if rule := word_rule(config):
        spelling = Spelling(continuation=rule.prefix)
        imported.pieces = [
            piece if piece is None or id_ in imported.added else spelling.spell(piece.decode())
            for id_, piece in enumerate(imported.pieces)
        ]
        imported.config["add_prefix_space"] = True
    added = {
        id_: dataclasses.replace(token, lstrip=False, rstrip=False)
        for id_, token in imported.added.items()
    }
    imported.is_exact &= config.replace(**_LOSSLESS) == config and added == imported.added
    imported.added = added
    imported.config |= _LOSSLESS
    imported.settings.pop("clean_up_tokenization_spaces", None)
