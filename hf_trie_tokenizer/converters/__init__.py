"""Importing other tokenizers' vocabularies."""

import os
import warnings
from collections.abc import Iterable
from typing import Any

from ..config import POLICIES, Config
from ..definition import Definition
from ..tokenizer import Tokenizer
from ..vocabulary import as_text
from .formats import read_source
from .imported import Imported
from .lossless import make_lossless
from .report import SAMPLE, encode_with_source, make_report
from .source import Source

__all__ = ["convert"]


def convert(
    source: str | os.PathLike[str],
    *,
    lossless: bool = False,
    format: str | None = None,
    sample: Iterable[str] | None = None,
    **config: Any,
) -> Tokenizer:
    """Import a vocabulary file, a folder or a Hub name, keeping every id.

    `lossless` drops whatever would lose text. `format` names the file's format where detection
    would be wrong. `Config` fields override the source's. The result's `report` says what changed,
    and compares the two tokenizers on `sample`; what needs attention is also a warning.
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
    if isinstance(sample, str):
        raise TypeError("sample must be a list of texts, not one str")
    imported = read_source(Source(source), format)
    source_size = len(imported.pieces)
    samples = SAMPLE if sample is None else list(sample)
    source_ids = encode_with_source(imported, samples)
    if lossless:
        make_lossless(imported, overrides)
    if not imported.definition:
        _choose_match(imported, overrides)
    vocabulary = imported.vocabulary()
    config = Config().replace(**imported.config)
    changed = config.replace(**overrides)
    definition = Definition.create(vocabulary, changed, imported.settings)
    if imported.definition and (vocabulary, definition.config) == (
        imported.definition.vocabulary,
        imported.definition.config,
    ):
        definition = imported.definition
    imported.is_exact &= all(getattr(changed, name) == getattr(config, name) for name in POLICIES)
    tokenizer = Tokenizer(definition)
    return Tokenizer(
        definition,
        tokenizer._engine,
        make_report(str(source), imported, source_size, tokenizer, samples, source_ids),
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
