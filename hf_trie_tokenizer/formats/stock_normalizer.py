"""Builds the steps of a stock tokenizer.json that normalize text and handle its leading space.

The stock library splits a text at its added tokens, and normalizes each stretch between them
separately. A prefix space, and the removal of leading spaces, apply only to the stretch that starts
the text. `unmarking_steps` explains how that stretch is told from the others.
"""

import base64

from ..core.config import UNICODE_FORMS, Config, SentencePieceNormalization, bert_options
from ..core.unicode import is_bert
from .schema import Json, replace_step

# This mark is put before every stretch when the first stretch needs special treatment. It is a
# string of digits because no normalizer changes those. It is long so that no real text starts with
# it, which matters because llguidance drops the step that adds the mark.
_MARK = "80462795130867"
# This step removes each space that precedes another space or ends the stretch, except the space
# that follows the mark.
COLLAPSING_STEP = replace_step("Regex", rf"(?<!\A{_MARK}) +(?= |\z)", "")


def collapses_spaces(config: Config) -> bool:
    """Tells whether the file needs the step that collapses runs of spaces.

    In WordPiece mode it does not, because splitting into words drops the spaces anyway.
    """
    kind = config.normalization
    collapses = isinstance(kind, SentencePieceNormalization) and kind.collapse_spaces
    return collapses and not config.wordpiece


def marks_stretches(config: Config) -> bool:
    """Tells whether stretches need the mark, because the start of a text is treated specially."""
    return config.add_prefix_space or collapses_spaces(config)


def rewriting_steps(config: Config) -> list[Json]:
    """Returns the stock normalizers that stand for the config's normalization and lowercasing.

    Only BERT's normalizer is certain to give the same text as ours.
    """
    kind = config.normalization
    if is_bert(config):
        options = bert_options(config)
        return [
            {
                "type": "BertNormalizer",
                "clean_text": options.clean_text,
                "handle_chinese_chars": options.split_cjk,
                "strip_accents": options.strip_accents,
                "lowercase": config.lowercase,
            }
        ]
    steps: list[Json] = []
    if kind in UNICODE_FORMS:
        steps.append({"type": str(kind).upper()})
    elif isinstance(kind, SentencePieceNormalization) and kind.character_map:
        character_map = base64.b64encode(kind.character_map).decode()
        steps.append({"type": "Precompiled", "precompiled_charsmap": character_map})
    if config.lowercase:
        steps.append({"type": "Lowercase"})
    return steps


def normalizing_steps(config: Config) -> list[Json]:
    """Returns the normalizer steps that mark each stretch, rewrite it, and collapse its spaces."""
    steps: list[Json] = []
    if marks_stretches(config):
        steps.append({"type": "Prepend", "prepend": f"{_MARK} "})
    steps += rewriting_steps(config)
    if collapses_spaces(config):
        steps.append(COLLAPSING_STEP)
    return steps


def unmarking_steps(config: Config) -> list[Json]:
    """Returns the pre-tokenizer steps that remove the mark, and leave the right leading space.

    No single stock step does what is needed at the start of a text without also doing it after each
    added token. So the normalizer puts the mark and a space before every stretch. `Metaspace` then
    puts a further space before the first stretch only, by which `Split` recognizes it. From a later
    stretch, `Split` removes the mark and its space. From the first, it removes the mark, and keeps
    the mark's space if a prefix space is wanted.

    These steps see the text in the byte-level alphabet, in which a space is `Ġ`.
    """
    if not marks_stretches(config):
        return []
    spaces = "ĠĠ?"
    if config.add_prefix_space:
        spaces = r"(?:Ġ(?=Ġ|\z))?" if collapses_spaces(config) else r"(?:Ġ\z)?"
    removed = {"Regex": rf"\A(?:Ġ{_MARK}{spaces}|{_MARK}Ġ)"}
    return [
        {"type": "Metaspace", "replacement": "Ġ", "prepend_scheme": "first", "split": False},
        {"type": "Split", "pattern": removed, "behavior": "Removed", "invert": False},
    ]
