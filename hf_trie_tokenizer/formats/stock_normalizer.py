"""The steps of a stock tokenizer.json that normalize, and that add or drop a space at the start."""

import base64

from ..core.config import UNICODE_FORMS, Config, SentencePieceNormalization, bert_options
from ..core.unicode import is_bert
from .schema import Json, replace_step

# For each stretch between added tokens, where the first is to be treated apart. No normalizer
# changes it, and no text starts with it, which matters since llguidance drops the step for it.
_MARK = "80462795130867"
# A space before another or at the end, unless it is the mark's.
COLLAPSING_STEP = replace_step("Regex", rf"(?<!\A{_MARK}) +(?= |\z)", "")


def collapses_spaces(config: Config) -> bool:
    """WordPiece's word split drops them in any case."""
    kind = config.normalization
    collapses = isinstance(kind, SentencePieceNormalization) and kind.collapse_spaces
    return collapses and not config.wordpiece


def marks_stretches(config: Config) -> bool:
    return config.add_prefix_space or collapses_spaces(config)


def rewriting_steps(config: Config) -> list[Json]:
    """Only BERT's are sure to be the same as ours."""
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
    return steps + [{"type": "Lowercase"}] * config.lowercase


def normalizing_steps(config: Config) -> list[Json]:
    return [
        *[{"type": "Prepend", "prepend": f"{_MARK} "}] * marks_stretches(config),
        *rewriting_steps(config),
        *[COLLAPSING_STEP] * collapses_spaces(config),
    ]


def unmarking_steps(config: Config) -> list[Json]:
    """No one stock part acts only at the very start of a text, and not after each added token.

    So every stretch gets a mark, Metaspace puts a space before the first, and a split removes what
    must not stay. The text is spelled as bytes by now, in which a space is `Ġ`.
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
