"""What a tokenizer does to held-out text. docs/compare.md defines each figure."""

import math
from dataclasses import dataclass, field

import numpy as np
import regex  # type: ignore[import-untyped]

from ..support.sampling import batches
from .adapters import Adapter, Integers, Tokens

RENYI_ORDER = 2.5
LOSSES = UNKNOWN, WHITESPACE, CHARACTERS = ("unknown text", "whitespace", "characters")
_BATCH = 200_000  # Code points. With offsets, a token takes a library hundreds of bytes.


@dataclass(frozen=True)
class Passage:
    """A text, with what every tokenizer is measured against."""

    text: str
    bytes: int
    words: int
    grapheme_ends: Integers

    @classmethod
    def of(cls, text: str) -> "Passage":
        ends = np.cumsum(list(map(len, regex.findall(r"\X", text))), dtype=np.int64)
        return cls(text, len(text.encode()), len(text.split()), ends)


@dataclass
class Tally:
    uses: Integers  # Of each id.
    texts: int = 0
    bytes: int = 0
    words: int = 0
    graphemes: int = 0
    split_graphemes: int = 0
    round_trips: int = 0
    losses: set[str] = field(default_factory=set)

    def __add__(self, other: "Tally") -> "Tally":
        sums = {
            name: value | other.losses if name == "losses" else value + getattr(other, name)
            for name, value in vars(self).items()
        }
        return Tally(**sums)


def tally(adapter: Adapter, passages: list[Passage]) -> Tally:
    total = Tally(np.zeros(adapter.size, np.int64))
    for batch in batches(passages, lambda passage: len(passage.text), _BATCH):
        traced = adapter.trace([passage.text for passage in batch])
        decoded = adapter.decode([tokens.ids.tolist() for tokens in traced])
        for passage, tokens, back in zip(batch, traced, decoded, strict=True):
            np.add.at(total.uses, tokens.ids, 1)
            total.texts += 1
            total.bytes += passage.bytes
            total.words += passage.words
            total.graphemes += len(passage.grapheme_ends)
            total.split_graphemes += count_split_graphemes(passage.grapheme_ends, tokens)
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


def count_split_graphemes(grapheme_ends: Integers, tokens: Tokens) -> int:
    """How many are touched by more than one token."""
    covers_text, bins = tokens.ends > tokens.starts, len(grapheme_ends) + 2
    first = np.searchsorted(grapheme_ends, tokens.starts[covers_text], "right")
    last = np.searchsorted(grapheme_ends, tokens.ends[covers_text], "left")
    touching = np.cumsum(np.bincount(first, minlength=bins) - np.bincount(last + 1, minlength=bins))
    return int(np.count_nonzero(touching > 1))


def renyi_efficiency(uses: Integers) -> float | None:
    """The Rényi entropy of the ids' frequencies, over the most that the vocabulary allows."""
    if len(uses) < 2 or not uses.any():
        return None
    entropy = math.log(np.sum((uses / uses.sum()) ** RENYI_ORDER)) / (1 - RENYI_ORDER)
    return abs(entropy) / math.log(len(uses))
