"""From what a reader found, and the `Config` fields that the user gave, to a definition."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from ..core.config import (
    ROLES,
    Config,
    SentencePieceNormalization,
    fields_of,
    given_ids,
    id_rules,
    templates,
)
from ..core.definition import VERSIONED_FIELDS, Definition
from ..core.engine import Engine
from ..core.growth import why_policies_exclude
from ..core.vocabulary import as_text, brief
from .imported import Imported
from .wordpiece import BRACKETED


def place_special_tokens(imported: Imported, overrides: dict[str, Any]) -> None:
    """An id that the user gives is one that the source has, though its file does not hold it."""
    ids = given_ids(Config(special_tokens=overrides.get("special_tokens", ())))
    if ids and not imported.definition:
        placed = imported.vocabulary().with_tokens_at(ids)
        imported.pieces, imported.added = list(placed.pieces), dict(placed.added)
    imported.place_end_of_text(overrides.get("eos"))


def define(
    imported: Imported, overrides: dict[str, Any], added_tokens: Iterable[str]
) -> Definition:
    """Where the source is a trie tokenizer and no policy changes, its next version."""
    vocabulary, config = imported.vocabulary(), Config(**imported.config)
    if config.wordpiece and overrides.get("fallback") == "bytes" and "wordpiece" not in overrides:
        raise ValueError("WordPiece has no byte fallback: use lossless to give up its word rule")
    if "template" in overrides and "pair_template" not in overrides and config.pair_template:
        imported.notes.append("Pairs keep the source's template, unless you set pair_template.")
    changed = config.replace(**overrides)
    _follow_in_settings(imported.settings, config, changed)
    parent = imported.definition
    if parent and id_rules(parent.config) == id_rules(changed):
        placed = vocabulary.with_tokens_at(given_ids(changed))
        grown = placed.with_special(changed.special_tokens, changed)
    else:
        parent, grown = None, Definition.create(vocabulary, changed, {}).vocabulary
    if grown.added_ids().get(overrides.get("mask") or "", -1) >= len(vocabulary):
        grown = grown.with_spaced_mask(changed)  # No model knows it yet.
    grown = grown.with_ordinary(added_tokens, changed)
    before, after = ((id_rules(each), templates(each)) for each in (config, changed))
    # Once it is an added token, an ordinary piece comes out of text in other places, or in none.
    marked = grown.added.keys() - vocabulary.completed(config).added.keys()
    imported.is_exact &= before == after and all(id_ >= len(vocabulary) for id_ in marked)
    if parent is None:
        return Definition.create(grown, changed, imported.settings)
    definition = parent.changed(grown, **fields_of(changed, *VERSIONED_FIELDS))
    return dataclasses.replace(definition, settings=imported.settings)


def _follow_in_settings(settings: dict[str, Any], old: Config, new: Config) -> None:
    if new.pair_template != old.pair_template and any(kind for _, kind in templates(new)[1]):
        settings.pop("model_input_names", None)  # They may lack the token types.
    if (listed := settings.get("extra_special_tokens")) is not None:
        known = {*listed, *old.special_tokens, *(getattr(new, role) for role in ROLES)}
        settings["extra_special_tokens"] = listed + [
            t for t in new.special_tokens if t not in known
        ]


def check_decodable(imported: Imported, config: Config) -> None:
    """Refuses a normalizer whose marks only the source's denormalizer could take out again."""
    rule = config.normalization
    has_character_map = isinstance(rule, SentencePieceNormalization) and rule.character_map
    if imported.has_denormalizer and has_character_map:
        raise ValueError(
            "its denormalizer cannot be carried over, so decoded text would keep the marks that "
            "its normalizer writes. To take the pieces without either, use lossless (--lossless)."
        )


def check_matchable(engine: Engine) -> None:
    """Names in brackets, such as `[unused7]`, are never meant to match."""
    pieces = [p for p in engine.matchable if p and as_text(p) and not BRACKETED.fullmatch(p)]
    if engine.definition.config.fallback == "bytes":
        pieces = [piece for piece in pieces if len(piece) > 1]
    tried = pieces[:: len(pieces) // 1000 + 1]
    lost = [(piece, why) for piece in tried if (why := why_policies_exclude(engine, piece))]
    if 2 * len(lost) > len(tried):
        piece, why = lost[0]
        raise ValueError(
            f"most of its pieces could never match. For {brief(piece)}, "
            f"{why.partition('. Add ')[0]}. If the source's casing is wrong, set lowercase=False "
            "(--no-lowercase). To take the pieces as they are, use lossless."
        )


def choose_match(imported: Imported, overrides: dict[str, Any]) -> None:
    fragments = [
        piece
        for id_, piece in enumerate(imported.pieces)
        if piece
        and not piece.isascii()
        and id_ not in imported.decode_only
        and as_text(piece) is None
    ]
    if any(len(piece) > 1 for piece in fragments):
        imported.config["match"] = "byte"
        outcome = "they only decode" if overrides.get("match") == "codepoint" else 'match is "byte"'
        imported.notes.append(f"{len(fragments):,} pieces are not valid UTF-8, so {outcome}.")
