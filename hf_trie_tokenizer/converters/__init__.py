"""Importing other tokenizers' vocabularies."""

import dataclasses
import os
import warnings
from collections.abc import Iterable
from typing import Any

from ..core.config import ROLES, Config, id_rules, templates
from ..core.definition import Definition
from ..core.engine import Engine
from ..core.vocabulary import as_text
from ..support.errors import checked_flag
from ..support.naming import public_name
from ..tokenizer import Tokenizer
from .imported import Imported
from .lossless import make_lossless, spell_word_starts
from .readers import read_source
from .report import SAMPLE, encode_with_source, make_report
from .source import Source
from .wordpiece import settle_casing

__all__ = ["convert"]


def convert(
    source: str | os.PathLike[str],
    *,
    lossless: bool = False,
    format: str | None = None,
    sample: Iterable[str] | None = None,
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
        sample: Texts on which the report compares the two tokenizers. By default a few of our own.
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
    tokenizer = convert_quietly(source, lossless, format, sample, config)
    if tokenizer.report and (cautions := tokenizer.report.cautions):
        warnings.warn(
            " ".join([f"Converted {source}.", *cautions, *tokenizer.report.notes]), stacklevel=2
        )
    return tokenizer


def convert_quietly(
    source: str | os.PathLike[str],
    lossless: bool,
    format: str | None,
    sample: Iterable[str] | None,
    overrides: dict[str, Any],
) -> Tokenizer:
    """`convert`, without the warning."""
    if isinstance(sample, str):
        raise TypeError("sample must be a list of texts, not one str")
    lossless = checked_flag(lossless, "lossless")
    imported = read_source(Source(source), format)
    settle_casing(imported, overrides.get("lowercase"))
    source_size = len(imported.pieces) - imported.appended
    samples = SAMPLE if sample is None else list(sample)
    source_ids = encode_with_source(imported, samples)
    try:
        if lossless:
            make_lossless(imported, overrides)
        elif overrides.get("wordpiece") is False:
            spell_word_starts(imported)
        if not imported.definition:
            _choose_match(imported, overrides)
        engine = Engine(_define(imported, overrides))
    except ValueError as error:  # Some faults of a file only show together with the options.
        raise ValueError(f"{source} cannot be imported: {error}") from error
    report = make_report(
        public_name(os.fspath(source)),
        imported,
        source_size,
        Tokenizer(engine),
        samples,
        source_ids,
    )
    return Tokenizer(engine, report)


def _define(imported: Imported, overrides: dict[str, Any]) -> Definition:
    vocabulary, config = imported.vocabulary(), Config(**imported.config)
    if config.wordpiece and overrides.get("fallback") == "bytes" and "wordpiece" not in overrides:
        raise ValueError("WordPiece has no byte fallback: use lossless to give up its word rule")
    if "template" in overrides and "pair_template" not in overrides and config.pair_template:
        imported.warnings.append("Pairs keep the source's template: set pair_template too.")
    changed = config.replace(**overrides)
    if overrides.get("pair_template") and any(kind for _, kind in templates(changed)[1]):
        imported.settings.pop("model_input_names", None)  # They may lack the token types.
    definition = Definition.create(vocabulary, changed, imported.settings)
    if definition.vocabulary.added_ids().get(overrides.get("mask") or "", 0) >= len(vocabulary):
        spaced = definition.vocabulary.with_spaced_mask(definition.config)  # No model knows it yet.
        definition = dataclasses.replace(definition, vocabulary=spaced)
    before, after = ((id_rules(each), templates(each)) for each in (config, definition.config))
    imported.is_exact &= before == after
    if "special_tokens" in overrides or not overrides.keys().isdisjoint(ROLES):
        # Made special, an ordinary piece no longer comes out of text.
        added = vocabulary.completed(config).added
        marked = definition.vocabulary.added.keys() - added.keys()
        imported.is_exact &= all(id_ >= len(vocabulary) for id_ in marked)
    saved = imported.definition
    if saved and (saved.vocabulary, saved.config) == (definition.vocabulary, definition.config):
        return dataclasses.replace(saved, settings=imported.settings)  # With its earlier versions.
    return definition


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
