"""Importing other tokenizers' vocabularies."""

import dataclasses
import os
import warnings
from collections.abc import Iterable
from typing import Any

from ..core.config import ROLES, Config, fields_of, given_ids, id_rules, templates
from ..core.definition import VERSIONED_FIELDS, Definition
from ..core.engine import Engine
from ..core.facts import NO_DROP_IN
from ..core.growth import why_never_matched
from ..core.vocabulary import as_text, brief
from ..support.errors import checked_flag
from ..support.naming import public_name
from ..tokenizer import Tokenizer
from . import piece_list
from .imported import Imported
from .lossless import make_lossless, spell_word_starts
from .readers import read_source
from .report import encode_with_source, make_report
from .source import Source
from .wordpiece import BRACKETED, settle_casing

__all__ = ["convert"]


def convert(
    source: str | os.PathLike[str],
    *,
    lossless: bool = False,
    format: str | None = None,
    sample: Iterable[str] | None = None,
    revision: str | None = None,
    subfolder: str | None = None,
    **config: Any,
) -> Tokenizer:
    r"""Import another tokenizer's vocabulary, keeping every id.

    WordPiece and RWKV are greedy already, and get their usual ids. A BPE or Unigram vocabulary
    often splits text differently here, so it is for training new models. The result's `report`
    says what changed, and whatever needs attention is also a warning.

    Args:
        source: A vocabulary file, a model's folder, or a name on the Hugging Face Hub.
        lossless: Whether to drop whatever would lose text, such as lowercasing and unknown tokens.
        format: The file's format, where detection would be wrong: "json", "sentencepiece",
            "sentencepiece-vocab", "wordpiece", "tiktoken", "rwkv" or "pieces".
        sample: Texts on which the report compares the two tokenizers.
        revision: A branch, a tag or a commit, for a name on the Hub.
        subfolder: Where in the folder or the repository the files are.
        **config: Fields of `Config`, which override the source's.

    Raises:
        FileNotFoundError: If the source does not exist, or has no vocabulary.
        ValueError: If it cannot be read. The message names the file and the cause.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("vocab.txt").write_text("[UNK]\nplay\n##ing\n")
        >>> convert("vocab.txt").encode("Playing golf")
        ['play', '##ing', '[UNK]']
    """
    tokenizer = convert_quietly(
        Source(source, revision, subfolder), lossless, format, sample, config
    )
    if tokenizer.report and (cautions := tokenizer.report.cautions):
        warnings.warn(
            " ".join([f"Converted {source}.", *cautions, *tokenizer.report.notes]), stacklevel=2
        )
    return tokenizer


def convert_drop_in(source: str | os.PathLike[str]) -> Tokenizer:
    """For whoever names a source where a tokenizer is expected, and so expects its ids."""
    tokenizer = convert_quietly(Source(source), False, None, None, {})
    report = tokenizer.report
    assert report is not None
    # A plain list has no ids but those that it gets here.
    if not (report.is_drop_in or (report.format == piece_list.FORMAT and not report.not_honoured)):
        raise ValueError(
            f"{source} ({report.format}) would get other ids here than from its own tokenizer. "
            f"To train a new model on its vocabulary, run `hf-trie convert {source} --out FOLDER`, "
            "which says what differs, and then name that folder."
        )
    for warning in report.warnings:
        warnings.warn(f"{source}: {warning}", stacklevel=2)
    return tokenizer


def convert_quietly(
    source: Source,
    lossless: bool,
    format: str | None,
    sample: Iterable[str] | None,
    overrides: dict[str, Any],
) -> Tokenizer:
    """`convert`, without the warning."""
    if isinstance(sample, str):
        raise TypeError("sample must be a list of texts, not one str")
    lossless = checked_flag(lossless, "lossless")
    imported = read_source(source, format)
    samples = None if sample is None else list(sample)
    try:
        settle_casing(imported, overrides.get("lowercase"))
        source_ids = encode_with_source(imported, samples)
        _place_special_tokens(imported, overrides)
        source_size = len(imported.pieces) - imported.appended
        if lossless:
            make_lossless(imported, overrides)
        elif overrides.get("wordpiece") is False:
            spell_word_starts(imported)
        if not imported.definition:
            _choose_match(imported, overrides)
        engine = Engine(_define(imported, overrides))
        if not imported.definition or engine.definition.config != imported.definition.config:
            _check_matchable(engine)
    except ValueError as error:  # Some faults of a file only show together with the options.
        raise ValueError(f"{source.name} cannot be imported: {error}") from error
    if origin := imported.settings.get(NO_DROP_IN):
        imported.warnings.append(f"It is no drop-in for the {origin} that it first came from.")
    name = public_name(source.name)
    report = make_report(name, imported, source_size, Tokenizer(engine), samples, source_ids)
    # A plain list has no weights, and those of a trie tokenizer serve under its next version.
    has_own_ids = imported.format == piece_list.FORMAT or engine.definition.version > 1
    if not (report.is_drop_in or has_own_ids or NO_DROP_IN in imported.settings):
        settings = {**engine.definition.settings, NO_DROP_IN: imported.format}
        engine = engine.derive(dataclasses.replace(engine.definition, settings=settings))
    return Tokenizer(engine, report)


def _place_special_tokens(imported: Imported, overrides: dict[str, Any]) -> None:
    """An id that the user gives is one that the source has, though its file does not hold it."""
    ids = given_ids(Config(special_tokens=overrides.get("special_tokens", ())))
    if ids and not imported.definition:
        placed = imported.vocabulary().with_tokens_at(ids)
        imported.pieces, imported.added = list(placed.pieces), dict(placed.added)
    imported.place_end_of_text(overrides.get("eos"))


def _define(imported: Imported, overrides: dict[str, Any]) -> Definition:
    vocabulary, config = imported.vocabulary(), Config(**imported.config)
    if config.wordpiece and overrides.get("fallback") == "bytes" and "wordpiece" not in overrides:
        raise ValueError("WordPiece has no byte fallback: use lossless to give up its word rule")
    if "template" in overrides and "pair_template" not in overrides and config.pair_template:
        imported.notes.append("Pairs keep the source's template, unless you set pair_template.")
    changed, saved = config.replace(**overrides), imported.definition
    if overrides.get("pair_template") and any(kind for _, kind in templates(changed)[1]):
        imported.settings.pop("model_input_names", None)  # They may lack the token types.
    if (listed := imported.settings.get("extra_special_tokens")) is not None:
        roles = [getattr(changed, role) for role in ROLES]
        new = [
            text for text in changed.special_tokens if text not in (*config.special_tokens, *roles)
        ]
        imported.settings["extra_special_tokens"] = list(dict.fromkeys([*listed, *new]))
    is_next_version = saved and id_rules(saved.config) == id_rules(changed)
    if is_next_version:
        grown = vocabulary.with_tokens_at(given_ids(changed)).with_special(
            changed.special_tokens, changed
        )
    else:
        grown = Definition.create(vocabulary, changed, {}).vocabulary
    if grown.added_ids().get(overrides.get("mask") or "", -1) >= len(vocabulary):
        grown = grown.with_spaced_mask(changed)  # No model knows it yet.
    imported.is_exact &= (id_rules(config), templates(config)) == (
        id_rules(changed),
        templates(changed),
    )
    # Made special, an ordinary piece no longer comes out of text.
    marked = grown.added.keys() - vocabulary.completed(config).added.keys()
    imported.is_exact &= all(id_ >= len(vocabulary) for id_ in marked)
    if saved and is_next_version:
        definition = saved.changed(grown, **fields_of(changed, *VERSIONED_FIELDS))
        return dataclasses.replace(definition, settings=imported.settings)
    return Definition.create(grown, changed, imported.settings)


def _check_matchable(engine: Engine) -> None:
    """Names in brackets, such as `[unused7]`, are never meant to match."""
    pieces = [p for p in engine.matchable if p and as_text(p) and not BRACKETED.fullmatch(p)]
    if engine.definition.config.fallback == "bytes":
        pieces = [piece for piece in pieces if len(piece) > 1]
    tried = pieces[:: len(pieces) // 1000 + 1]
    lost = [(piece, why) for piece in tried if (why := why_never_matched(engine, piece))]
    if 2 * len(lost) > len(tried):
        piece, why = lost[0]
        raise ValueError(
            f"most of its pieces could never match. For {brief(piece)}, "
            f"{why.partition('. Add ')[0]}. If the source's casing is wrong, set lowercase=False "
            "(--no-lowercase). To take the pieces as they are, use lossless."
        )


def _choose_match(imported: Imported, overrides: dict[str, Any]) -> None:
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
