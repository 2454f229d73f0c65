"""Imports other tokenizers' vocabularies.

`readers` chooses a source's file and reads it into an `Imported`, and `model_folder` adds what the
files beside it say. `overrides` then applies the user's options and builds the definition, and
`report` compares the result with the source.

A conversion is a drop-in if weights that were trained with the source get the ids that they expect
from it.
"""

import dataclasses
import os
import shlex
import warnings
from collections.abc import Iterable
from typing import Any

from ..core.engine import Engine
from ..core.facts import NO_DROP_IN
from ..support.errors import checked_flag, refuse_dataframe
from ..support.naming import public_name
from ..tokenizer import Tokenizer
from . import piece_list
from .lossless import make_lossless, spell_word_starts
from .overrides import (
    build_definition,
    check_decodable,
    check_matchable,
    choose_match,
    place_special_tokens,
)
from .readers import read_source, stands_for_folder
from .report import encode_with_source, make_report
from .source import Source
from .special_tokens import check_special_pieces
from .wordpiece import choose_casing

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

    WordPiece and RWKV tokenizers already take the longest match, so their conversions can give
    text the same ids. A BPE or Unigram vocabulary often splits text differently here, so use it
    only to train new models. The result's `report` says what changed, and whatever needs
    attention is also issued as a warning.

    Args:
        source: A vocabulary file, a model's folder, or a name on the Hugging Face Hub.
        lossless: Whether to drop whatever would lose text, such as lowercasing and unknown tokens.
        format: The file's format, where neither its content nor its name shows it: "json",
            "sentencepiece", "sentencepiece-vocab", "wordpiece", "tiktoken", "rwkv" or "pieces".
        sample: The texts on which the report compares the result with the source.
        revision: A branch, a tag or a commit, for a name on the Hub.
        subfolder: The subfolder of the folder or repository that holds the files.
        **config: Fields of `Config`, which override the source's.

    Raises:
        FileNotFoundError: If the source does not exist, or has no vocabulary.
        ValueError: If the source cannot be read. The message names the file and the cause.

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
    """Converts `source`, and raises ValueError unless the result keeps the source's ids.

    This serves the commands and functions that accept another kind of tokenizer in place of ours,
    where the user expects its ids and sees no report.
    """
    tokenizer = convert_quietly(Source(source), False, None, None, {})
    report = tokenizer.report
    assert report is not None
    # A plain list has no tokenizer of its own from whose ids ours could differ.
    if not (report.is_drop_in or (report.format == piece_list.FORMAT and not report.not_honoured)):
        command = f"hf-trie convert {shlex.quote(str(source))} --out FOLDER"
        raise ValueError(
            f"{source} ({report.format}) would get other ids here than from its own tokenizer. "
            f"To train a new model on its vocabulary, run `{command}`, "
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
    added_tokens: Iterable[str] = (),
) -> Tokenizer:
    """Does the work of `convert`, but issues no warning, so that a command can print the report.

    `overrides` holds `Config` fields. `added_tokens` are appended as added tokens that are not
    special. The returned tokenizer always has a report.
    """
    if isinstance(sample, str):
        raise TypeError("sample must be a list of texts, not one str")
    refuse_dataframe(sample, "sample")
    lossless = checked_flag(lossless, "lossless")
    imported = read_source(source, format)
    samples = None if sample is None else list(sample)
    try:
        choose_casing(imported, overrides.get("lowercase"))
        source_ids = encode_with_source(imported, samples)
        place_special_tokens(imported, overrides)
        source_size = len(imported.pieces) - imported.appended
        if lossless:
            make_lossless(imported, overrides)
        elif overrides.get("wordpiece") is False:
            spell_word_starts(imported)
        if not imported.definition:
            choose_match(imported, overrides)
        engine = Engine(build_definition(imported, overrides, added_tokens))
        check_decodable(imported, engine.definition.config)
        check_special_pieces(imported, engine)
        if not imported.definition or engine.definition.config != imported.definition.config:
            check_matchable(engine)
    except ValueError as error:  # Some faults of a file only show together with the options.
        raise ValueError(f"{source.name} cannot be imported: {error}") from error
    if origin := imported.settings.get(NO_DROP_IN):
        imported.warnings.append(f"It is no drop-in for the {origin} that it first came from.")
    name = public_name(source.name)
    report = make_report(name, imported, source_size, Tokenizer(engine), samples, source_ids)
    # A saved conversion records that it is no drop-in, so that its card can say so. Two cases need
    # no such record: a plain list has no weights, and a new version of a trie tokenizer keeps the
    # meaning of every id.
    has_own_ids = imported.format == piece_list.FORMAT or engine.definition.version > 1
    if not (report.is_drop_in or has_own_ids or NO_DROP_IN in imported.settings):
        settings = {**engine.definition.settings, NO_DROP_IN: imported.format}
        engine = engine.derive(dataclasses.replace(engine.definition, settings=settings))
    drop_in_for = None
    if report.is_drop_in and source.folder and stands_for_folder(source):
        drop_in_for = source.folder.resolve()
    return Tokenizer(engine, report, drop_in_for)
