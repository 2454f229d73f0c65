"""What a tokenizer does to held-out text. docs/compare.md defines each figure."""

import math
import sys
from dataclasses import dataclass, field

import numpy as np
import regex  # type: ignore[import-untyped]

from ..support.sampling import batches
from .adapters import Adapter, Integers, Tokens
from .spellings import PieceTest

RENYI_ORDER = 2.5
LOSSES = UNKNOWN, WHITESPACE, CHARACTERS = ("unknown text", "whitespace", "characters")
_BATCH = 200_000  # Code points. With offsets, a token takes a library hundreds of bytes.
_LETTER_RUN = regex.compile(r" ?(\p{L}[\p{L}\p{M}]*)")


@dataclass(frozen=True)
class Passage:
    """A text, with what every tokenizer is measured against."""

    text: str
    bytes: int
    words: int
    grapheme_bounds: Integers  # Where each grapheme starts, and where the last one ends.
    letter_runs: list[str]  # Each has its leading space, if a space precedes it.
    letter_spans: Integers  # The start and the end of each run's letters.

    @classmethod
    def of(cls, text: str) -> "Passage":
        bounds = np.cumsum([0, *map(len, regex.findall(r"\X", text))], dtype=np.int64)
        matches = list(_LETTER_RUN.finditer(text))
        # Most words recur, so sharing their strings saves most of the memory.
        runs = [sys.intern(match[0]) for match in matches]
        spans = np.array([match.span(1) for match in matches], np.int64).reshape(-1, 2)
        return cls(text, len(text.encode()), len(text.split()), bounds, runs, spans)


@dataclass
class Tally:
    uses: Integers  # Of each id.
    texts: int = 0
    bytes: int = 0
    words: int = 0
    graphemes: int = 0
    split_graphemes: int = 0
    one_piece_words: int = 0
    cut_words: int = 0  # Of those that are one piece.
    round_trips: int = 0
    losses: set[str] = field(default_factory=set)

    def __add__(self, other: "Tally") -> "Tally":
        sums = {
            name: value | other.losses if name == "losses" else value + getattr(other, name)
            for name, value in vars(self).items()
        }
        return Tally(**sums)


def tally(adapter: Adapter, passages: list[Passage], is_piece: PieceTest) -> Tally:
    total = Tally(np.zeros(adapter.size, np.int64))
    for batch in batches(passages, lambda passage: len(passage.text), _BATCH):
        traced = adapter.trace([passage.text for passage in batch])
        decoded = adapter.decode([tokens.ids.tolist() for tokens in traced])
        for passage, tokens, back in zip(batch, traced, decoded, strict=True):
            np.add.at(total.uses, tokens.ids, 1)
            total.texts += 1
            total.bytes += passage.bytes
            total.words += passage.words
            bounds = passage.grapheme_bounds
            total.graphemes += len(bounds) - 1
            total.split_graphemes += _count_cut(bounds[:-1], bounds[1:], tokens)
            spans = passage.letter_spans[np.fromiter(map(is_piece, passage.letter_runs), bool)]
            total.one_piece_words += len(spans)
            total.cut_words += _count_cut(spans[:, 0], spans[:, 1], tokens)
            total.round_trips += back == passage.text
            total.losses.update(losses(adapter, passage.text, tokens, back))
    return total


def losses(adapter: Adapter, text: str, tokens: Tokens, decoded: str) -> tuple[str, ...]:
    """Why a text did not come back. An unknown token hides whatever else was lost."""
    if decoded == text:
        return ()
    if adapter.unknown_id is not None and adapter.unknown_id in tokens.ids:
        return (UNKNOWN,)
    return (WHITESPACE if "".join(decoded.split()) == "".join(text.split()) else CHARACTERS,)


def _count_cut(starts: Integers, ends: Integers, tokens: Tokens) -> int:
    """Counts the spans of text that more than one token touches."""
    covers_text = tokens.ends > tokens.starts
    begun = np.searchsorted(np.sort(tokens.starts[covers_text]), ends, "left")
    finished = np.searchsorted(np.sort(tokens.ends[covers_text]), starts, "right")
    return int(np.count_nonzero(begun - finished > 1))


def renyi_efficiency(uses: Integers) -> float | None:
    """The Rényi entropy of the ids' frequencies, over the most that the vocabulary allows."""
    if len(uses) < 2 or not uses.any():
        return None
    entropy = math.log(np.sum((uses / uses.sum()) ** RENYI_ORDER)) / (1 - RENYI_ORDER)
    return abs(entropy) / math.log(len(uses))
