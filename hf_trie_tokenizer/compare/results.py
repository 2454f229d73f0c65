"""Defines the data of a comparison, which the terminal and the page display.

The names of the fields are public: they are the keys of `to_dict()` and of `--json`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

TRIE, PHRASES, BPE = "Trie, in words", "Trie, phrases", "BPE"


@dataclass(frozen=True)
class Split:
    """Shows how one tokenizer splits one text."""

    name: str
    vocab_size: int
    pieces: list[str]
    ids: list[int]
    # Offsets count code points. The spans of tokens that share a code point overlap.
    offsets: list[tuple[int, int]]
    unknown_id: int | None
    decoded: str
    losses: tuple[str, ...]  # This is empty if the ids decode to exactly the text.


@dataclass(frozen=True)
class Figures:
    """Holds the figures of one tokenizer on some held-out text. docs/compare.md defines them.

    A figure is None if it was not requested, or if its denominator is zero.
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
    bits_per_byte: float | None  # This is the mean over the seeds.
    # For parallel text, this is the group's token count divided by that of the cheapest group.
    against_cheapest: float | None
    # This is the share of one-piece words that are split into several tokens anyway.
    cut_words: float | None


@dataclass(frozen=True)
class Measured:
    """Holds everything that was measured for one tokenizer."""

    name: str
    library: str
    vocab_size: int
    # This is None if the tokenizer was not trained for this comparison.
    training_seconds: float | None
    load_seconds: float | None
    memory_mb: float | None
    files: dict[str, Figures]  # The keys are the groups: files, or the values of a field.
    overall: Figures
    bits_per_byte_by_seed: list[float]  # This is empty if no model was trained.


@dataclass(frozen=True)
class Amount:
    """Gives the size of some text. Each passage of a long document counts as one document."""

    documents: int
    bytes: int


@dataclass(frozen=True)
class SourceShare:
    """Holds one source's share of the sampled bytes, as it was requested and as it turned out.

    `training` is its share of the tokenizers' sample, and `pretraining` its share of the tiny
    models' sample. Either is None if that sample is empty.
    """

    requested: float
    training: float | None
    pretraining: float | None


@dataclass(frozen=True)
class Pretraining:
    """Describes how the tiny models were trained."""

    tokens: int
    seeds: int
    model: str
    device: str


@dataclass(frozen=True)
class TextResults:
    """Holds the fields of a `TextComparison`, whose docstring describes them."""

    text: str
    splits: list[Split]
    notes: list[str]


@dataclass(frozen=True)
class CorpusResults:
    """Holds the fields of a `CorpusComparison`, whose docstring describes them."""

    verdict: list[str]
    vocab_size: int | None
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
    shares: dict[str, SourceShare]
