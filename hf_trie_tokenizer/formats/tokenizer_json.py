"""A stock tokenizer.json that gives the same ids with only `tokenizers` installed.

The trie becomes a regular expression of nested groups, which cuts the text into pieces for a
WordLevel model to look up. WordPiece mode is plain WordPiece.
"""

import functools
import itertools
import json

from ..core import plan
from ..core.config import SEQUENCES, Config, Template, bert_options, templates, word_rule
from ..core.definition import Definition
from ..core.unicode import is_bert
from .byte_level import from_byte_level, to_byte_level
from .exactness import check_exportable
from .schema import (
    ANY_CHARACTER,
    DECODE_ONLY_MARK,
    DECODE_ONLY_PATTERN,
    PREFIX_NORMALIZER,
    WORD_SPLITS,
    Json,
    escape_pattern,
    replace_step,
    respelling_step,
    stock_token,
)

_BYTE_LEVEL = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": False,
    "use_regex": False,
}
# No one stock part adds a space only at the very start, and even before another space. So every
# stretch gets "X ", Metaspace marks the first with a space, and then each loses two characters.
_PREFIX_STEPS = [
    {"type": "Metaspace", "replacement": " ", "prepend_scheme": "first", "split": False},
    {"type": "Split", "pattern": {"Regex": r"\A(?: X|X )"}, "behavior": "Removed", "invert": False},
]


def tokenizer_json(definition: Definition) -> bytes:
    """Raises `NotExportableError`, with the reason, where no stock file would be exact."""
    text = json.dumps(exact_parts(definition), ensure_ascii=False, separators=(",", ":"))
    return text.encode() + b"\n"


def decoding_parts(definition: Definition) -> Json:
    """For any definition, a stock tokenizer that decodes, and that raises when it is to encode."""
    parts = _without_splitting(definition, _names(definition))
    parts["model"] |= {"unk_token": ""}
    return parts | {"normalizer": {"type": "Prepend", "prepend": DECODE_ONLY_MARK}}


def exact_parts(definition: Definition) -> Json:
    config, names = definition.config, _names(definition)
    check_exportable(definition, names)
    parts = _without_splitting(definition, names)
    if is_bert(config):
        parts["normalizer"] = _bert_normalizer(config)
    if rule := word_rule(config):
        return parts | {"pre_tokenizer": {"type": WORD_SPLITS[rule.split]}}
    pattern = _trie_pattern(plan.matchable_pieces(definition.vocabulary, config))
    if config.fallback == "unk":
        # `convert` knows the export by its opening group, which a trie without a choice lacks.
        pattern = f"(?:{pattern}{ANY_CHARACTER})"
    steps = [
        _BYTE_LEVEL,
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False},
    ]
    if config.add_prefix_space:
        parts["normalizer"], steps = PREFIX_NORMALIZER, _PREFIX_STEPS + steps
    return parts | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}}


def _names(definition: Definition) -> dict[int, str]:
    """The stock name of each id. Added tokens are included, or a gap would renumber them."""
    vocabulary, config = definition.vocabulary, definition.config
    emitted = {
        piece: id_ for id_, piece in enumerate(plan.matchable_pieces(vocabulary, config)) if piece
    }
    names = {}
    for id_, piece in enumerate(vocabulary.pieces):
        if id_ in vocabulary.added:
            names[id_] = vocabulary.added[id_].text
        elif piece:
            name = piece.decode("utf-8", "replace") if config.wordpiece else to_byte_level(piece)
            names[id_] = name if emitted.get(piece) == id_ else f"{name}{DECODE_ONLY_MARK}{id_}"
    if config.wordpiece and len(names) == len(vocabulary):
        # A WordPiece model would match them inside words, and without gaps it can number them.
        while vocabulary.pieces[last := len(names) - 1] is None and names[last] != config.unk:
            del names[last]
    return names


def _without_splitting(definition: Definition, names: dict[int, str]) -> Json:
    config, rule = definition.config, word_rule(definition.config)
    model: Json = {"type": "WordLevel", "unk_token": config.unk if config.fallback == "unk" else ""}
    if rule:
        model |= {"type": "WordPiece", "continuing_subword_prefix": rule.prefix}
        model |= {"max_input_chars_per_word": rule.max_word_length}
    added = sorted(definition.vocabulary.added.items())
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": id_, **stock_token(token, config)} for id_, token in added],
        "normalizer": None,
        "pre_tokenizer": None,
        "post_processor": _post_processor(definition),
        "decoder": _decoder(definition, any(DECODE_ONLY_MARK in name for name in names.values())),
        "model": model | {"vocab": {name: id_ for id_, name in names.items()}},
    }


def _bert_normalizer(config: Config) -> Json:
    options = bert_options(config)
    return {
        "type": "BertNormalizer",
        "clean_text": options.clean_text,
        "handle_chinese_chars": options.split_cjk,
        "strip_accents": options.strip_accents,
        "lowercase": config.lowercase,
    }


def _post_processor(definition: Definition) -> Json:
    def items(template: Template) -> list[Json]:
        return [
            {"Sequence": {"id": text[1], "type_id": token_type}}
            if text in SEQUENCES
            else {"SpecialToken": {"id": text, "type_id": token_type}}
            for text, token_type in template
        ]

    single, pair = templates(definition.config)
    ids = definition.vocabulary.added_ids()
    special = {
        text: {"id": text, "ids": [ids[text]], "tokens": [text]}
        for text, _ in single + pair
        if text not in SEQUENCES
    }
    return {
        "type": "TemplateProcessing",
        "single": items(single),
        "pair": items(pair),
        "special_tokens": special,
    }


def _decoder(definition: Definition, has_marks: bool) -> Json:
    config, rule = definition.config, word_rule(definition.config)
    steps = [replace_step("Regex", DECODE_ONLY_PATTERN, "")] if has_marks else []
    if rule:
        steps.append({"type": "WordPiece", "prefix": rule.prefix, "cleanup": rule.tidy})
        return {"type": "Sequence", "decoders": steps} if has_marks else steps[0]
    # ByteLevel would read the `ü` of an added token as the byte 0xFC, so it gets the token's bytes.
    # The longest go first, since a step's result is longer than its token, and must stay.
    texts = [token.text for _, token in sorted(definition.vocabulary.added.items())]
    garbled = [text for text in texts if from_byte_level(text) not in (None, text.encode())]
    steps[:0] = map(respelling_step, sorted(garbled, key=len, reverse=True))
    steps.append(_BYTE_LEVEL)
    if config.add_prefix_space:
        steps.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return {"type": "Sequence", "decoders": steps}


@functools.cache
def _escape(byte: int) -> str:
    return escape_pattern(to_byte_level(bytes([byte])))


def _trie_pattern(pieces: plan.Keys) -> str:
    """One alternative for each child, and an empty one last where a piece ends."""
    out = []
    # A stack, since pieces can nest deeper than Python recurses.
    pending: list[str | tuple[list[bytes], int]] = [(sorted(set(filter(None, pieces))), 0)]
    while pending:
        if isinstance(item := pending.pop(), str):
            out.append(item)
            continue
        keys, depth = item
        if len(keys) <= 1:
            out.append("".join(map(_escape, keys[0][depth:])) if keys else "(?!)")
            continue
        ends_here = len(keys[0]) == depth
        steps: list[str | tuple[list[bytes], int]] = []
        for byte, below in itertools.groupby(keys[ends_here:], lambda key: key[depth]):  # noqa: B023
            steps += ["|", _escape(byte), (list(below), depth + 1)]
        is_choice = ends_here or len(steps) > 3
        pending += reversed(
            ["(?:", *steps[1:], "|)" if ends_here else ")"] if is_choice else steps[1:]
        )
    return "".join(out)
