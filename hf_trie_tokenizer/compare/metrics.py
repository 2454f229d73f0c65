"""Counts what a tokenizer does to held-out text. docs/compare.md defines each figure."""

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
# Passages are encoded in batches of about this size, because a library needs hundreds of bytes for
# each token when it tracks offsets.
_BATCH_CODE_POINTS = 200_000
_LETTER_RUN = regex.compile(r" ?(\p{L}[\p{L}\p{M}]*)")


@dataclass(frozen=True)
class Passage:
    """Holds a held-out text with its words and graphemes, found once for all tokenizers."""

    text: str
    bytes: int
    words: int
    # These offsets give the start of each grapheme, and then the end of the last one.
    grapheme_bounds: Integers
    letter_runs: list[str]  # A run of letters includes the space before it, if there is one.
    letter_spans: Integers  # Each row holds the start and the end of one run, without that space.

    @classmethod
    def from_text(cls, text: str) -> "Passage":
        bounds = np.cumsum([0, *map(len, regex.findall(r"\X", text))], dtype=np.int64)
        matches = list(_LETTER_RUN.finditer(text))
        # Most words recur, so sharing their strings saves most of the memory.
        runs = [sys.intern(match[0]) for match in matches]
        spans = np.array([match.span(1) for match in matches], np.int64).reshape(-1, 2)
        return cls(text, len(text.encode()), len(text.split()), bounds, runs, spans)


@dataclass
class Tally:
    """Accumulates the raw counts from which a tokenizer's figures are computed."""

    id_counts: Integers  # This holds how often each id was emitted.
    texts: int = 0
    bytes: int = 0
    words: int = 0
    graphemes: int = 0
    split_graphemes: int = 0
    one_piece_words: int = 0
    # This counts the one-piece words that were split into several tokens anyway.
    cut_words: int = 0
    round_trips: int = 0
    losses: set[str] = field(default_factory=set)

    def __add__(self, other: "Tally") -> "Tally":
        sums = {
            name: value | other.losses if name == "losses" else value + getattr(other, name)
            for name, value in vars(self).items()
        }
        return Tally(**sums)


def tally(adapter: Adapter, passages: list[Passage], is_piece: PieceTest) -> Tally:
    """Encodes and decodes the passages, and returns their combined counts.

    `is_piece` tells whether the tokenizer has a single token for a word.
    """
    total = Tally(np.zeros(adapter.size, np.int64))
    for batch in batches(passages, lambda passage: len(passage.text), _BATCH_CODE_POINTS):
        encoded = adapter.encode_with_offsets([passage.text for passage in batch])
        decoded = adapter.decode([tokens.ids.tolist() for tokens in encoded])
        for passage, tokens, decoded_text in zip(batch, encoded, decoded, strict=True):
            np.add.at(total.id_counts, tokens.ids, 1)
            total.texts += 1
            total.bytes += passage.bytes
            total.words += passage.words
            bounds = passage.grapheme_bounds
            total.graphemes += len(bounds) - 1
            total.split_graphemes += _count_cut(bounds[:-1], bounds[1:], tokens)
            spans = passage.letter_spans[np.fromiter(map(is_piece, passage.letter_runs), bool)]
            total.one_piece_words += len(spans)
            total.cut_words += _count_cut(spans[:, 0], spans[:, 1], tokens)
            total.round_trips += decoded_text == passage.text
            total.losses.update(losses(adapter, passage.text, tokens, decoded_text))
    return total


def losses(adapter: Adapter, text: str, tokens: Tokens, decoded: str) -> tuple[str, ...]:
    """Returns the reason why `decoded` differs from `text`, or an empty tuple if they are equal.

    At most one reason is given. If the ids include the unknown token, that is the reason, whatever
    else was lost.
    """
    if decoded == text:
        return ()
    if adapter.unknown_id is not None and adapter.unknown_id in tokens.ids:
        return (UNKNOWN,)
    return (WHITESPACE if "".join(decoded.split()) == "".join(text.split()) else CHARACTERS,)


def _count_cut(starts: Integers, ends: Integers, tokens: Tokens) -> int:
    """Counts the spans, given by `starts` and `ends`, that more than one token overlaps."""
    covers_text = tokens.ends > tokens.starts
    # The tokens that overlap a span are those that start before its end, minus those that end at or
    # before its start.
    begun = np.searchsorted(np.sort(tokens.starts[covers_text]), ends, "left")
    finished = np.searchsorted(np.sort(tokens.ends[covers_text]), starts, "right")
    return int(np.count_nonzero(begun - finished > 1))


def renyi_efficiency(id_counts: Integers) -> float | None:
    """Returns the Rényi entropy of the ids' frequencies, divided by the largest possible value.

    The result is None if there are no tokens, or if the vocabulary has fewer than two ids.
    """
    if len(id_counts) < 2 or not id_counts.any():
        return None
    entropy = math.log(np.sum((id_counts / id_counts.sum()) ** RENYI_ORDER)) / (1 - RENYI_ORDER)
    return abs(entropy) / math.log(len(id_counts))
