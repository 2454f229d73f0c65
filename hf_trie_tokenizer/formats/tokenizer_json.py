"""A stock tokenizer.json that gives the same ids with only `tokenizers` installed.

The trie becomes a regular expression of nested groups, which cuts the text into pieces for a
WordLevel model to look up. WordPiece mode is plain WordPiece.
"""

import itertools
import json
import operator

from ..core import plan
from ..core.config import SEQUENCES, Template, templates, word_rule
from ..core.definition import Definition
from .byte_level import ALPHABET, from_byte_level, to_byte_level
from .exactness import check_exportable, is_spelled_by_normalizer
from .schema import (
    ANY_CHARACTER,
    DECODE_ONLY_MARK,
    DECODE_ONLY_PATTERN,
    PATTERN_END,
    WORD_SPLITS,
    Json,
    escape_pattern,
    replace_step,
    respelling_step,
)
from .stock_normalizer import normalizing_steps, unmarking_steps

_DEEPEST_NESTING = 60  # Of groups. `tokenizers` 1.x refuses 64.
_ESCAPES = {ord(character): escape_pattern(character) for character in ALPHABET}
BYTE_LEVEL_STEP = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": False,
    "use_regex": False,
}


def tokenizer_json(definition: Definition, *, inexact: bool = False) -> bytes:
    """Raises `NotExportableError`, with the reason, where no stock file would be exact.

    With `inexact`, the stock normalizers may stand in for ours.
    """
    return dumps(stock_parts(definition, inexact=inexact))


def dumps(parts: Json) -> bytes:
    return json.dumps(parts, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"


def stock_tokens(definition: Definition) -> dict[int, Json]:
    """The added tokens as the stock classes read them. No step for our pieces may touch them."""
    are_raw = is_spelled_by_normalizer(definition)
    return {
        id_: {"content": token.text, **token.flags()} | ({"normalized": False} if are_raw else {})
        for id_, token in sorted(definition.vocabulary.added.items())
    }


def decoding_parts(definition: Definition) -> Json:
    """For any definition, a stock tokenizer that decodes, and that raises when it is to encode."""
    parts = _without_splitting(definition, _names(definition))
    parts["model"] |= {"unk_token": ""}
    return parts | {"normalizer": {"type": "Prepend", "prepend": DECODE_ONLY_MARK}}


def stock_parts(definition: Definition, *, inexact: bool = False) -> Json:
    config, names = definition.config, _names(definition)
    check_exportable(definition, names, inexact=inexact)
    normalizers = normalizing_steps(config)
    if rule := word_rule(config):
        splitters: list[Json] = [{"type": WORD_SPLITS[rule.split]}]
    else:
        pieces = sorted(set(filter(None, plan.matchable_pieces(definition.vocabulary, config))))
        trie = trie_pattern(list(map(to_byte_level, pieces)), _ESCAPES)
        # `convert` knows the export by its opening group, which a trie without a choice lacks.
        pattern = f"(?:{trie}{ANY_CHARACTER * (config.fallback == 'unk')}){PATTERN_END}"
        split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}
        splitters = [*unmarking_steps(config), split | {"invert": False}]
        if is_spelled_by_normalizer(definition):
            normalizers.append({"type": "ByteLevel"})
        else:
            splitters.insert(0, BYTE_LEVEL_STEP)
    return _without_splitting(definition, names) | {
        "normalizer": sequence("normalizers", normalizers),
        "pre_tokenizer": sequence("pretokenizers", splitters),
    }


def sequence(key: str, steps: list[Json]) -> Json | None:
    return {"type": "Sequence", key: steps} if steps[1:] else next(iter(steps), None)


def _names(definition: Definition) -> dict[int, str]:
    """The stock name of each id. Added tokens are included, or a gap would renumber them."""
    vocabulary, config = definition.vocabulary, definition.config
    emitted = plan.matched_ids(plan.matchable_pieces(vocabulary, config))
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
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": id_, **token} for id_, token in stock_tokens(definition).items()],
        "normalizer": None,
        "pre_tokenizer": None,
        "post_processor": _post_processor(definition),
        "decoder": _decoder(definition, any(DECODE_ONLY_MARK in name for name in names.values())),
        "model": model | {"vocab": {name: id_ for id_, name in names.items()}},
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


def _decoder(definition: Definition, has_marks: bool) -> Json | None:
    config, rule = definition.config, word_rule(definition.config)
    steps = [replace_step("Regex", DECODE_ONLY_PATTERN, "")] if has_marks else []
    if rule:
        steps.append({"type": "WordPiece", "prefix": rule.prefix, "cleanup": rule.tidy})
        return sequence("decoders", steps)
    # ByteLevel would read the `ü` of an added token as the byte 0xFC, so it gets the token's bytes.
    # The longest go first, since a step's result is longer than its token, and must stay.
    texts = [token.text for _, token in sorted(definition.vocabulary.added.items())]
    garbled = [text for text in texts if from_byte_level(text) not in (None, text.encode())]
    steps[:0] = map(respelling_step, sorted(garbled, key=len, reverse=True))
    steps.append(BYTE_LEVEL_STEP)
    if config.add_prefix_space:
        steps.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return sequence("decoders", steps)


def trie_pattern(keys: list[str], escapes: dict[int, str]) -> str:
    """Gives a regular expression that matches the longest of the keys.

    Args:
        keys: Distinct texts, sorted by any one order of the characters.
        escapes: How the pattern writes each character that would be syntax, for `str.translate`.
    """

    def subtrie(keys: list[str], depth: int, nesting: int) -> str:
        """Each child is one alternative, and an empty one comes last where a key ends."""
        first, last, end = keys[0], keys[-1], depth
        if len(keys) == 1:
            return first[depth:].translate(escapes)
        while end < len(first) and first[end] == last[end]:
            end += 1
        ends_here = len(first) == end
        longer = keys[1:] if ends_here else keys
        if nesting < _DEEPEST_NESTING:
            groups = itertools.groupby(longer, operator.itemgetter(end))
            # Alternatives are tried in turn, and a child with more pieces is the likelier.
            children = sorted([list(group) for _, group in groups], key=len, reverse=True)
        else:
            children = [[key] for key in reversed(longer)]
        choices = [subtrie(child, end, nesting + 1) for child in children]
        if ends_here:
            choices.append("")
        return f"{first[depth:end].translate(escapes)}(?:{'|'.join(choices)})"

    return subtrie(keys, 0, 0) if keys else "(?!)"
