"""Builds the tokenizer.json of an export, in the byte-level BPE shape that Llama 3 uses.

A regular expression made from the trie splits the text into pieces, and the `ByteLevel` step writes
them in the byte-level alphabet. A BPE model with no merges then looks up each piece whole, and
emits single bytes for the text that no piece matched. Unlike the WordLevel shape that a save
writes, this shape also loads in transformers.js.
"""

from ..core import plan
from ..core.definition import Definition
from ..core.vocabulary import as_text, quote
from .byte_level import ALPHABET, to_byte_level
from .schema import Json
from .stock_normalizer import marks_stretches, rewriting_steps
from .tokenizer_json import BYTE_LEVEL_STEP, sequence, stock_tokenizer_json, trie_pattern

# Only these characters are escaped, because JavaScript's Unicode mode refuses a backslash before
# other punctuation, such as `-`.
_ESCAPES = {ord(character): "\\" + character for character in r"\.[]{}()*+?^$|"}
# This lookahead always matches, and makes `tokenizers` 1.x choose a faster engine.
_PATTERN_END = r"(?![^\s\S])"
_MODEL: Json = {"type": "BPE", "unk_token": None, "ignore_merges": True, "merges": []}


def why_not_expressible(definition: Definition) -> str | None:
    """Returns the reason why the byte-level BPE shape cannot express a tokenizer, or None.

    The reason is a clause to follow "because", in which "it" is the tokenizer.
    """
    config = definition.config
    if config.wordpiece:
        return "it is WordPiece"
    if config.fallback == "unk":
        return "it emits an unknown token"
    if marks_stretches(config):
        return "it adds or collapses spaces"
    pieces = plan.matchable_pieces(definition.vocabulary, config)
    if any(piece and len(piece) > 1 and as_text(piece) is None for piece in pieces):
        return "it has pieces that are not UTF-8"
    # The stock name of a piece that is never emitted includes `DECODE_ONLY_MARK`, which
    # `tokenizers` 1.x would decode as text.
    emitted = {*plan.matched_ids(pieces).values(), *definition.vocabulary.added}
    if any(piece and id_ not in emitted for id_, piece in enumerate(definition.vocabulary.pieces)):
        return "it has pieces that are never emitted, such as duplicates"
    rewrites = bool(rewriting_steps(config))
    for token in definition.vocabulary.added.values():
        # `tokenizers` 1.x would decode the `ü` of such a token as the byte 0xFC.
        if any(character in ALPHABET and not character.isascii() for character in token.text):
            return f"its added token {quote(token.text)} has a letter that also names a byte"
        # `tokenizers` 1.x looks up the unmatched text between two pieces as a whole, and could find
        # an added token that way. Unmatched text never has ASCII, so a token with ASCII is safe.
        may_reach_model = token.special or token.single_word or rewrites
        if may_reach_model and not any(character.isascii() for character in token.text):
            return f"ordinary text could become its added token {quote(token.text)}"
    return None


def bpe_parts(definition: Definition, *, inexact: bool) -> Json:
    """Returns the content of tokenizer.json in the byte-level BPE shape.

    `why_not_expressible` must return None for the definition. Like `stock_tokenizer_json`, this
    raises `NotExportableError` if the file would give other ids.
    """
    parts = stock_tokenizer_json(definition, inexact=inexact)
    vocabulary, config = definition.vocabulary, definition.config
    texts = {as_text(piece) for piece in plan.matchable_pieces(vocabulary, config) if piece}
    pattern = f"(?:{trie_pattern(sorted(filter(None, texts)), _ESCAPES)}){_PATTERN_END}"
    split = {
        "type": "Split",
        "pattern": {"Regex": pattern},
        "behavior": "Isolated",
        "invert": False,
    }
    return parts | {
        "added_tokens": [
            {"id": id_, "content": token.text, **token.flags()}
            for id_, token in sorted(vocabulary.added.items())
        ],
        "normalizer": sequence("normalizers", rewriting_steps(config)),
        "pre_tokenizer": sequence("pretokenizers", [split, BYTE_LEVEL_STEP]),
        "model": _MODEL | {"vocab": parts["model"]["vocab"]},
    }


def as_word_level(file: Json) -> Json:
    """Rewrites a tokenizer.json that `bpe_parts` made into the equivalent WordLevel shape.

    This lets `convert` read an export as it reads a save. Any other file is returned unchanged.
    """
    match file:
        case {
            "model": {"type": "BPE", "ignore_merges": True, "merges": [], "vocab": vocab},
            "pre_tokenizer": {
                "pretokenizers": [
                    {"pattern": {"Regex": str(pattern)}, "behavior": "Isolated"} as split,
                    {"type": "ByteLevel", "use_regex": False, "add_prefix_space": False},
                ]
            },
        } if pattern.startswith("(?:") and pattern.endswith(_PATTERN_END):
            # The pattern's operators are printable ASCII, which the byte-level alphabet leaves as
            # it is, so this converts only the pieces.
            trie = to_byte_level(pattern.removesuffix(_PATTERN_END).encode())
            # A WordLevel model has no fallback to bytes, so the pattern must also match each single
            # byte that is not ASCII.
            spelled = {"Regex": f"{trie}|[{ALPHABET[0x80:]}]"}
            splitters = [BYTE_LEVEL_STEP, split | {"pattern": spelled}]
            return file | {
                "pre_tokenizer": sequence("pretokenizers", splitters),
                "model": {"type": "WordLevel", "unk_token": "", "vocab": vocab},
            }
    return file
