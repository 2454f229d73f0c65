"""Builds a definition from what a reader found and the `Config` fields that the user gave."""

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
from ..core.vocabulary import as_text, quote
from .imported import Imported
from .wordpiece import BRACKETED


def place_special_tokens(imported: Imported, overrides: dict[str, Any]) -> None:
    """Places the special tokens for which the user gave ids, and any end-of-text token at id 0.

    Such an id belongs to the source, although its file does not hold it, as with tiktoken's special
    tokens. So these tokens are placed before the source's size is measured.
    """
    ids = given_ids(Config(special_tokens=overrides.get("special_tokens", ())))
    if ids and not imported.definition:
        placed = imported.vocabulary().with_tokens_at(ids)
        imported.pieces, imported.added = list(placed.pieces), dict(placed.added)
    imported.place_end_of_text(overrides.get("eos"))


def build_definition(
    imported: Imported, overrides: dict[str, Any], added_tokens: Iterable[str]
) -> Definition:
    """Returns the definition of `imported` with the overrides and the added tokens applied.

    If the source is a trie tokenizer and no rule that decides ids changes, the result continues
    that tokenizer's versions. `imported.is_exact` is cleared if the overrides change the ids of any
    text.
    """
    vocabulary, config = imported.vocabulary(), Config(**imported.config)
    if config.wordpiece and overrides.get("fallback") == "bytes" and "wordpiece" not in overrides:
        raise ValueError("WordPiece has no byte fallback: use lossless to give up its word rule")
    if "template" in overrides and "pair_template" not in overrides and config.pair_template:
        imported.notes.append("Pairs keep the source's template, unless you set pair_template.")
    changed = config.replace(**overrides)
    _update_settings(imported.settings, config, changed)
    parent = imported.definition
    if parent and id_rules(parent.config) == id_rules(changed):
        placed = vocabulary.with_tokens_at(given_ids(changed))
        grown = placed.with_special(changed.special_tokens, changed)
    else:
        parent, grown = None, Definition.create(vocabulary, changed, {}).vocabulary
    if grown.added_ids().get(overrides.get("mask") or "", -1) >= len(vocabulary):
        # The mask token is new, so no trained model depends on how it treats a space before it.
        grown = grown.with_spaced_mask(changed)
    grown = grown.with_ordinary(added_tokens, changed)
    if id_rules(config) != id_rules(changed) or templates(config) != templates(changed):
        imported.is_exact = False
    # An ordinary piece that becomes an added token is matched in other places than before.
    newly_added = grown.added.keys() - vocabulary.completed(config).added.keys()
    if any(id_ < len(vocabulary) for id_ in newly_added):
        imported.is_exact = False
    if parent is None:
        return Definition.create(grown, changed, imported.settings)
    definition = parent.changed(grown, **fields_of(changed, *VERSIONED_FIELDS))
    return dataclasses.replace(definition, settings=imported.settings)


def _update_settings(settings: dict[str, Any], old: Config, new: Config) -> None:
    """Updates the settings that depend on the config, after it changed from `old` to `new`."""
    if new.pair_template != old.pair_template and any(type_id for _, type_id in templates(new)[1]):
        # The new template has token types, which the source's list of inputs may lack.
        settings.pop("model_input_names", None)
    if (listed := settings.get("extra_special_tokens")) is not None:
        known = {*listed, *old.special_tokens, *(getattr(new, role) for role in ROLES)}
        settings["extra_special_tokens"] = listed + [
            token for token in new.special_tokens if token not in known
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
    """Refuses a tokenizer whose normalizer or word rule keeps most of its pieces from matching.

    Names in brackets, such as `[unused7]`, are never meant to match, so they are not counted.
    """
    pieces = [p for p in engine.matchable if p and as_text(p) and not BRACKETED.fullmatch(p)]
    if engine.definition.config.fallback == "bytes":
        pieces = [piece for piece in pieces if len(piece) > 1]
    # An even sample of at most a thousand pieces is enough to find a majority.
    sampled = pieces[:: len(pieces) // 1000 + 1]
    unmatchable = [
        (piece, why) for piece in sampled if (why := why_policies_exclude(engine, piece))
    ]
    if 2 * len(unmatchable) > len(sampled):
        piece, why = unmatchable[0]
        raise ValueError(
            f"most of its pieces could never match. For {quote(piece)}, "
            f"{why.partition('. Add ')[0]}. If the source's casing is wrong, set lowercase=False "
            "(--no-lowercase). To take the pieces as they are, use lossless."
        )


def choose_match(imported: Imported, overrides: dict[str, Any]) -> None:
    """Sets `match` to "byte" if the source has multi-byte pieces that are not valid UTF-8."""
    invalid_pieces = [
        piece
        for id_, piece in enumerate(imported.pieces)
        if piece
        and not piece.isascii()
        and id_ not in imported.decode_only
        and as_text(piece) is None
    ]
    if any(len(piece) > 1 for piece in invalid_pieces):
        imported.config["match"] = "byte"
        outcome = "they only decode" if overrides.get("match") == "codepoint" else 'match is "byte"'
        imported.notes.append(f"{len(invalid_pieces):,} pieces are not valid UTF-8, so {outcome}.")
