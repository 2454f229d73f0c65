"""What a vocabulary holds, and what text makes of it."""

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
from ..core.growth import Reach
from ..core.plan import matched_ids
from ..core.vocabulary import as_text
from .chunks import Parts, chunks
from .digits import group_of

_SCRIPTS = """Latin Han Cyrillic Arabic Hiragana Katakana Hangul Devanagari Greek Hebrew Thai
    Bengali Tamil Telugu Kannada Malayalam Gujarati Gurmukhi Oriya Sinhala Khmer Lao Myanmar Tibetan
    Georgian Armenian Ethiopic Mongolian Bopomofo Syriac Thaana Nko Tifinagh Cherokee Yi Coptic
    Canadian_Aboriginal Ol_Chiki Meetei_Mayek Adlam Vai Javanese Balinese"""
BYTES, TOKENS = "Bytes", "Added tokens"
_NUMBERS = ("7", "100", "101", "2024", "1234567", "3.14159", "in 1999")
_INDENTS = ("a\n  b", "a\n    b", "a\n        b", "a\n\tb", "a\n\t\tb")
_LISTED = 20


@dataclass(frozen=True)
class PieceFacts:
    id: int
    piece: str
    script: str  # Of its first letter, or else what kind of thing it is.
    unreachable: str | None  # Why no text gives this id.
    uses: int | None


@dataclass(frozen=True)
class Usage:
    bytes: int
    uses: NDArray[np.int64]  # Of each id.
    fallbacks: Counter[str]  # What had no piece: split into bytes, or unknown.


@dataclass(frozen=True)
class Audit:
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
    contents, config = engine.definition.vocabulary.contents(), engine.definition.config
    continues = np.array([bool(piece and piece[0] & 0xC0 == 0x80) for piece in contents])
    unknown = engine.find(id_rules(config)["unk"]) if config.fallback == "unk" else -1
    size, uses, fallbacks = 0, np.zeros(len(contents), np.int64), Counter[str]()
    for chunk, _ in chunks(parts, 2**20):
        text = chunk.decode("utf-8", "replace")
        ids, _, spans = engine.encode_arrays((text,), plan.Recognize.ORDINARY, offsets=True)
        size += len(chunk)
        np.add.at(uses, ids, 1)
        fallbacks.update(text[at : at + 1] for at in np.unique(spans[continues[ids], 0]).tolist())
        fallbacks.update(text[start:end] for start, end in spans[ids == unknown].tolist())
    if not size:
        raise ValueError("the corpus holds no text")
    return Usage(size, uses, fallbacks)


def list_pieces(engine: Engine, usage: Usage | None) -> Iterator[PieceFacts]:
    """Every id but the gaps."""
    vocabulary = engine.definition.vocabulary
    emitted = matched_ids(engine.matchable)
    reach = Reach(engine, plan.Recognize.ORDINARY)

    def why_unreachable(id_: int, piece: bytes) -> str | None:
        if emitted.get(piece, id_) != id_:
            return f"the id {emitted[piece]} has the same text"
        if reason := reach.why_never_matched(piece):
            return reason.partition(". Add ")[0]
        return None if piece in emitted else "it only decodes"

    for id_, (piece, name) in enumerate(zip(vocabulary.pieces, engine.names.names, strict=True)):
        uses = int(usage.uses[id_]) if usage else None
        if name and id_ in vocabulary.added:
            yield PieceFacts(id_, name, TOKENS, None, uses)
        elif name and piece:
            yield PieceFacts(id_, name, _script(piece), why_unreachable(id_, piece), uses)


def audit(engine: Engine, usage: Usage) -> Audit:
    every = list(list_pieces(engine, usage))
    pieces = [each for each in every if each.script != TOKENS]
    contents = engine.definition.vocabulary.pieces

    def cut(text: str) -> list[str]:
        ids = engine.encode_arrays((text,), plan.Recognize.ORDINARY).ids.tolist()
        return [engine.names.names[id_] or "" for id_ in ids]

    return Audit(
        size=len(contents),
        bytes=usage.bytes,
        tokens=int(usage.uses.sum()),
        ids_by_script=dict(Counter(each.script for each in every).most_common()),
        longest=sorted(pieces, key=lambda each: -len(contents[each.id] or b""))[:_LISTED],
        unreachable=[each for each in pieces if each.unreachable],
        # A single byte is there for the text that nobody foresaw.
        unused=[
            each
            for each in pieces
            if not (each.uses or each.unreachable) and len(contents[each.id] or b"") > 1
        ],
        fallback=engine.definition.config.fallback,
        fallback_count=usage.fallbacks.total(),
        commonest_fallbacks=dict(usage.fallbacks.most_common(_LISTED)),
        digits=group_of(engine),
        numbers={text: cut(text) for text in _NUMBERS},
        indentation={text: cut(text) for text in _INDENTS},
    )


def _script(piece: bytes) -> str:
    if (text := as_text(piece)) is None:
        return BYTES
    if found := _letters().search(text):
        return str(found.lastgroup).replace("_", " ")
    return (
        "Numbers" if regex.search(r"\p{N}", text) else "Symbols" if text.strip() else "Whitespace"
    )


@functools.cache
def _letters() -> Any:
    named = "|".join(rf"(?P<{name}>\p{{Script={name}}})" for name in _SCRIPTS.split())
    shared = r"\p{Script=Common}\p{Script=Inherited}"
    return regex.compile(rf"(?=[\p{{L}}\p{{M}}])(?:{named}|(?P<Other_scripts>[^{shared}]))")
