"""The data of a comparison, which the terminal and the page show."""

from collections.abc import Sequence
from dataclasses import dataclass

TRIE, PHRASES, BPE = "Trie, in words", "Trie, phrases", "BPE"


@dataclass(frozen=True)
class Split:
    """One text under one tokenizer."""

    name: str
    vocab_size: int
    pieces: list[str]
    ids: list[int]
    offsets: list[tuple[int, int]]  # In code points. Tokens that share one overlap.
    unknown_id: int | None
    decoded: str
    losses: tuple[str, ...]  # Empty where the text comes back exactly.


@dataclass(frozen=True)
class Figures:
    """One tokenizer on one group of held-out text. None where there is nothing to divide by, or
    where it was not asked for.
    """

    tokens: int
    bytes_per_token: float | None
    tokens_per_word: float | None
    unknown_rate: float | None
    round_trips: float
    split_graphemes: float
    unused_ids: float
    renyi_efficiency: float | None
    encode_mb_per_second: float | None
    decode_mb_per_second: float | None
    losses: tuple[str, ...]
    bits_per_byte: float | None  # The mean over the seeds.
    against_cheapest: float | None  # Of parallel text: tokens over those of the cheapest group.
    cut_words: float | None  # Of the words that are one piece, the share that is cut all the same.


@dataclass(frozen=True)
class Measured:
    name: str
    library: str
    vocab_size: int
    training_seconds: float | None  # None where it was not trained for this comparison.
    load_seconds: float | None
    memory_mb: float | None
    files: dict[str, Figures]
    overall: Figures
    bits_per_byte_by_seed: list[float]  # Empty where no model was trained.


@dataclass(frozen=True)
class Amount:
    documents: int
    bytes: int


@dataclass(frozen=True)
class SourceShare:
    """One source's share of the bytes. A share is None where no text was drawn for that purpose."""

    requested: float
    training: float | None  # What the tokenizers got.
    pretraining: float | None  # What the tiny models drew their text from.


@dataclass(frozen=True)
class Pretraining:
    tokens: int
    seeds: int
    model: str
    device: str


@dataclass(frozen=True)
class TextResults:
    text: str
    splits: list[Split]
    notes: list[str]


@dataclass(frozen=True)
class CorpusResults:
    verdict: list[str]
    vocab_size: int | None  # None where no tokenizer was trained, as are `digits` and `training`.
    digits: int | None
    seed: int
    training_files: list[str]
    training: Amount | None
    by: str | None
    held_out: dict[str, Amount]
    pretraining: Pretraining | None
    tokenizers: list[Measured]
    examples: Sequence[TextResults]
    notes: list[str]
    shares: dict[str, SourceShare]  # Empty without weights or a balance.
