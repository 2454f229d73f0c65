"""Audits a vocabulary: what its pieces are, and how a corpus uses them."""

import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import regex  # type: ignore[import-untyped]
from numpy.typing import NDArray

from ..core import plan
from ..core.config import id_rules
from ..core.engine import Engine
from ..core.growth import Matchability
from ..core.plan import matched_ids
from ..core.vocabulary import as_text
from .chunks import Parts, chunks
from .digits import guaranteed_group_size

_SCRIPTS = """Latin Han Cyrillic Arabic Hiragana Katakana Hangul Devanagari Greek Hebrew Thai
    Bengali Tamil Telugu Kannada Malayalam Gujarati Gurmukhi Oriya Sinhala Khmer Lao Myanmar Tibetan
    Georgian Armenian Ethiopic Mongolian Bopomofo Syriac Thaana Nko Tifinagh Cherokee Yi Coptic
    Canadian_Aboriginal Ol_Chiki Meetei_Mayek Adlam Vai Javanese Balinese"""
# These labels take the place of a script for pieces that are not UTF-8, and for added tokens.
_BYTES_LABEL = "Bytes"
_ADDED_LABEL = "Added tokens"
_SAMPLE_NUMBERS = ("7", "100", "101", "2024", "1234567", "3.14159", "in 1999")
_SAMPLE_INDENTS = ("a\n  b", "a\n    b", "a\n        b", "a\n\tb", "a\n\t\tb")
_MAX_LISTED = 20


@dataclass(frozen=True)
class PieceFacts:
    """Describes one id. The field names are keys in the output of `hf-trie inspect --json`.

    Attributes:
        id: The id of the piece.
        piece: The name of the piece, as `Tokenizer.piece` gives it.
        script: The Unicode script of the piece's first letter, or a label such as "Numbers" if the
            piece has no letter.
        unreachable: The reason why no text gives this id, or None if some text does.
        uses: How often the corpus gave this id, or None if no corpus was read.
    """

    id: int
    piece: str
    script: str
    unreachable: str | None
    uses: int | None


@dataclass(frozen=True)
class Usage:
    """Records how a corpus was tokenized.

    Attributes:
        bytes: The size of the corpus in UTF-8.
        uses: How often each id occurred, indexed by id.
        fallbacks: How often each text without a piece occurred. Such a text was split into byte
            tokens, or became the unknown token.
    """

    bytes: int
    uses: NDArray[np.int64]
    fallbacks: Counter[str]


@dataclass(frozen=True)
class Audit:
    """Holds the result of an audit. docs/training.md describes each field, as a key of `--json`."""

    size: int
    bytes: int
    tokens: int
    ids_by_script: dict[str, int]
    longest: list[PieceFacts]
    unreachable: list[PieceFacts]
    unused: list[PieceFacts]
    fallback: str
    fallback_count: int
    commonest_fallbacks: dict[str, int]
    digits: int
    numbers: dict[str, list[str]]
    indentation: dict[str, list[str]]


def count_uses(engine: Engine, parts: Parts) -> Usage:
    """Tokenizes a corpus, and counts the uses of each id and the text that has no piece.

    Text that spells a special token is read as ordinary text.
    """
    contents, config = engine.definition.vocabulary.contents(), engine.definition.config
    # A token that starts with a UTF-8 continuation byte shows that a character was split.
    is_continuation = np.array([bool(piece and piece[0] & 0xC0 == 0x80) for piece in contents])
    unknown = engine.find(id_rules(config)["unk"]) if config.fallback == "unk" else -1
    size, uses, fallbacks = 0, np.zeros(len(contents), np.int64), Counter[str]()
    for chunk, _ in chunks(parts, 2**20):
        text = chunk.decode("utf-8", "replace")
        ids, _, spans = engine.encode_arrays((text,), plan.Recognize.ORDINARY, offsets=True)
        size += len(chunk)
        np.add.at(uses, ids, 1)
        split_offsets = np.unique(spans[is_continuation[ids], 0]).tolist()
        fallbacks.update(text[offset : offset + 1] for offset in split_offsets)
        fallbacks.update(text[start:end] for start, end in spans[ids == unknown].tolist())
    if not size:
        raise ValueError("the corpus holds no text")
    return Usage(size, uses, fallbacks)


def list_pieces(engine: Engine, usage: Usage | None) -> Iterator[PieceFacts]:
    """Yields the facts of every id in order, and skips the ids that have no piece."""
    vocabulary = engine.definition.vocabulary
    emitted = matched_ids(engine.matchable)
    reach = Matchability(engine, plan.Recognize.ORDINARY)

    def why_unreachable(id_: int, piece: bytes) -> str | None:
        if emitted.get(piece, id_) != id_:
            return f"the id {emitted[piece]} has the same text"
        if reason := reach.why_never_matched(piece):
            # The reason may end in advice on what to add instead, which does not fit an audit.
            return reason.partition(". Add ")[0]
        return None if piece in emitted else "it only decodes"

    for id_, (piece, name) in enumerate(zip(vocabulary.pieces, engine.names.names, strict=True)):
        uses = int(usage.uses[id_]) if usage else None
        if name and id_ in vocabulary.added:
            yield PieceFacts(id_, name, _ADDED_LABEL, None, uses)
        elif name and piece:
            yield PieceFacts(id_, name, _script_of(piece), why_unreachable(id_, piece), uses)


def audit(engine: Engine, usage: Usage) -> Audit:
    """Summarizes a vocabulary, given the `usage` that `count_uses` found for a corpus."""
    all_ids = list(list_pieces(engine, usage))
    pieces = [each for each in all_ids if each.script != _ADDED_LABEL]
    contents = engine.definition.vocabulary.pieces

    def pieces_of(text: str) -> list[str]:
        ids = engine.encode_arrays((text,), plan.Recognize.ORDINARY).ids.tolist()
        return [engine.names.names[id_] or "" for id_ in ids]

    return Audit(
        size=len(contents),
        bytes=usage.bytes,
        tokens=int(usage.uses.sum()),
        ids_by_script=dict(Counter(each.script for each in all_ids).most_common()),
        longest=sorted(pieces, key=lambda each: -len(contents[each.id] or b""))[:_MAX_LISTED],
        unreachable=[each for each in pieces if each.unreachable],
        # Single bytes are not listed as unused, since they exist to cover unforeseen text.
        unused=[
            each
            for each in pieces
            if not (each.uses or each.unreachable) and len(contents[each.id] or b"") > 1
        ],
        fallback=engine.definition.config.fallback,
        fallback_count=usage.fallbacks.total(),
        commonest_fallbacks=dict(usage.fallbacks.most_common(_MAX_LISTED)),
        digits=guaranteed_group_size(engine),
        numbers={text: pieces_of(text) for text in _SAMPLE_NUMBERS},
        indentation={text: pieces_of(text) for text in _SAMPLE_INDENTS},
    )


def _script_of(piece: bytes) -> str:
    """Returns the script of a piece's first letter, or a label for a piece without letters."""
    if (text := as_text(piece)) is None:
        return _BYTES_LABEL
    if found := _script_pattern().search(text):
        return str(found.lastgroup).replace("_", " ")
    if regex.search(r"\p{N}", text):
        return "Numbers"
    return "Symbols" if text.strip() else "Whitespace"


@functools.cache
def _script_pattern() -> Any:
    """Returns a pattern that matches one letter or mark, in a group named after its script."""
    named = "|".join(rf"(?P<{name}>\p{{Script={name}}})" for name in _SCRIPTS.split())
    shared = r"\p{Script=Common}\p{Script=Inherited}"
    return regex.compile(rf"(?=[\p{{L}}\p{{M}}])(?:{named}|(?P<Other_scripts>[^{shared}]))")
