"""Builds a stock tokenizer.json that gives the same ids with only `tokenizers` installed.

The trie becomes a regular expression of nested groups, which splits the text into pieces for a
WordLevel model to look up. A tokenizer in WordPiece mode becomes a stock WordPiece model instead.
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

# The trie's pattern nests its groups about this deeply at most, since `tokenizers` 1.x refuses a
# depth of 64.
_MAX_NESTING = 60
_ESCAPES = {ord(character): escape_pattern(character) for character in ALPHABET}
BYTE_LEVEL_STEP = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": False,
    "use_regex": False,
}


def tokenizer_json(definition: Definition, *, inexact: bool = False) -> bytes:
    """Returns the bytes of the tokenizer.json that a save writes.

    With `inexact`, the stock normalizers may stand in for ours.

    Raises:
        NotExportableError: If no stock file would give the same ids.
    """
    return dumps(stock_tokenizer_json(definition, inexact=inexact))


def dumps(parts: Json) -> bytes:
    """Returns the content of a tokenizer.json as compact UTF-8 JSON."""
    return json.dumps(parts, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"


def stock_tokens(definition: Definition) -> dict[int, Json]:
    """Returns the added tokens by id, in the form that the stock classes read.

    If the normalizer converts text to the byte-level alphabet, each token gets `normalized=False`,
    so that it is matched before that conversion.
    """
    match_before_normalizing = is_spelled_by_normalizer(definition)
    return {
        id_: {"content": token.text, **token.flags()}
        | ({"normalized": False} if match_before_normalizing else {})
        for id_, token in sorted(definition.vocabulary.added.items())
    }


def decode_only_tokenizer_json(definition: Definition) -> Json:
    """Returns the content of a tokenizer.json that can only decode. Any definition has one.

    Encoding raises an error, because the normalizer prepends a mark that no stock name starts with,
    and the model has no unknown token.
    """
    parts = _base_parts(definition, _stock_names(definition))
    parts["model"] |= {"unk_token": ""}
    return parts | {"normalizer": {"type": "Prepend", "prepend": DECODE_ONLY_MARK}}


def stock_tokenizer_json(definition: Definition, *, inexact: bool = False) -> Json:
    """Returns the parsed form of what `tokenizer_json` returns, and raises as that does."""
    config, names = definition.config, _stock_names(definition)
    check_exportable(definition, names, inexact=inexact)
    normalizers = normalizing_steps(config)
    if rule := word_rule(config):
        splitters: list[Json] = [{"type": WORD_SPLITS[rule.split]}]
    else:
        pieces = sorted(plan.matched_ids(plan.matchable_pieces(definition.vocabulary, config)))
        trie = trie_pattern(list(map(to_byte_level, pieces)), _ESCAPES)
        if config.fallback == "unk":
            trie += ANY_CHARACTER
        # `convert` recognizes our pattern by its opening group. The group is added here because the
        # pattern of a trie does not always start with one.
        pattern = f"(?:{trie}){PATTERN_END}"
        split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}
        splitters = [*unmarking_steps(config), split | {"invert": False}]
        if is_spelled_by_normalizer(definition):
            normalizers.append({"type": "ByteLevel"})
        else:
            splitters.insert(0, BYTE_LEVEL_STEP)
    return _base_parts(definition, names) | {
        "normalizer": sequence("normalizers", normalizers),
        "pre_tokenizer": sequence("pretokenizers", splitters),
    }


def sequence(key: str, steps: list[Json]) -> Json | None:
    """Returns the steps as one component: None, a single step, or a `Sequence` under `key`."""
    if len(steps) > 1:
        return {"type": "Sequence", key: steps}
    return steps[0] if steps else None


def _stock_names(definition: Definition) -> dict[int, str]:
    """Returns the name that the stock model's vocabulary has for each id.

    Added tokens are included, because the stock library would otherwise give them the ids that
    follow its vocabulary, which are wrong if there is a gap.
    """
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
        # A WordPiece model would match added tokens inside words, so those at the end are left out.
        # Since the ids have no gap, the stock library still gives them the right ones.
        while vocabulary.pieces[last := len(names) - 1] is None and names[last] != config.unk:
            del names[last]
    return names


def _base_parts(definition: Definition, names: dict[int, str]) -> Json:
    """Returns the content of a tokenizer.json, without a normalizer or a pre-tokenizer."""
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
    """Returns the stock post-processor that applies the single and pair templates."""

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
    """Returns the stock decoder. `has_marks` tells whether any name has `DECODE_ONLY_MARK`."""
    config, rule = definition.config, word_rule(definition.config)
    steps = [replace_step("Regex", DECODE_ONLY_PATTERN, "")] if has_marks else []
    if rule:
        steps.append({"type": "WordPiece", "prefix": rule.prefix, "cleanup": rule.tidy})
        return sequence("decoders", steps)
    # `ByteLevel` would decode the `ü` of an added token as the byte 0xFC, so such a token is first
    # rewritten in the byte-level alphabet. The longest tokens go first, because the result of a
    # step is longer than its token, and so no later step can match it.
    texts = [token.text for _, token in sorted(definition.vocabulary.added.items())]
    garbled = [text for text in texts if from_byte_level(text) not in (None, text.encode())]
    steps[:0] = map(respelling_step, sorted(garbled, key=len, reverse=True))
    steps.append(BYTE_LEVEL_STEP)
    if config.add_prefix_space:
        steps.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return sequence("decoders", steps)


def trie_pattern(keys: list[str], escapes: dict[int, str]) -> str:
    """Returns a regular expression that matches the longest of the keys.

    Args:
        keys: Distinct texts in lexicographic order, under any one ordering of the characters.
        escapes: A table for `str.translate` that escapes the operators of the regex dialect.
    """

    def subtrie(keys: list[str], depth: int, nesting: int) -> str:
        """Returns the pattern for the keys after their shared first `depth` characters.

        Each child of the trie node is one alternative. If a key ends at the node, an empty
        alternative comes last, so that longer keys are preferred.
        """
        first, last, end = keys[0], keys[-1], depth
        if len(keys) == 1:
            return first[depth:].translate(escapes)
        while end < len(first) and first[end] == last[end]:
            end += 1
        ends_here = len(first) == end
        longer = keys[1:] if ends_here else keys
        if nesting < _MAX_NESTING:
            groups = itertools.groupby(longer, operator.itemgetter(end))
            # The engine tries alternatives in turn, so the child with the most pieces goes first,
            # as the likeliest to match.
            children = sorted([list(group) for _, group in groups], key=len, reverse=True)
        else:
            # No deeper group is allowed, so each key is an alternative of its own. In reverse
            # order, a key comes before its prefixes.
            children = [[key] for key in reversed(longer)]
        choices = [subtrie(child, end, nesting + 1) for child in children]
        if ends_here:
            choices.append("")
        return f"{first[depth:end].translate(escapes)}(?:{'|'.join(choices)})"

    return subtrie(keys, 0, 0) if keys else "(?!)"
