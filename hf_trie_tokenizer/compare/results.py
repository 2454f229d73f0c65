"""What a comparison returns."""

import dataclasses
import shutil
from dataclasses import dataclass
from typing import Any

from rich.console import Console, ConsoleOptions, RenderResult

from . import page, terminal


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
    """One tokenizer on one file's held-out text. None where there is nothing to divide by."""

    tokens: int
    bytes_per_token: float | None
    tokens_per_word: float | None
    unknown_rate: float | None
    round_trips: float
    split_graphemes: float
    unused_ids: float
    renyi_efficiency: float | None
    encode_mb_per_second: float
    decode_mb_per_second: float
    losses: tuple[str, ...]


@dataclass(frozen=True)
class Measured:
    name: str
    library: str
    vocab_size: int
    training_seconds: float | None  # None where it was not trained for this comparison.
    load_seconds: float
    memory_mb: float | None
    files: dict[str, Figures]
    overall: Figures


@dataclass(frozen=True)
class Amount:
    documents: int
    bytes: int


class _Result:
    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        assert dataclasses.is_dataclass(self)
        return dataclasses.asdict(self)

    def to_html(self) -> str:
        """A whole page that needs no other file and no network."""
        return page.render(self, whole=True)

    def __str__(self) -> str:
        lines = terminal.render(self, shutil.get_terminal_size((120, 24)).columns)
        return "\n".join(line.plain.rstrip() for line in lines)

    __repr__ = __str__

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield from terminal.render(self, options.max_width)

    def _repr_html_(self) -> str:
        return page.render(self, whole=False)


@dataclass(frozen=True, repr=False)
class TextComparison(_Result):
    text: str
    splits: list[Split]
    notes: list[str]


@dataclass(frozen=True, repr=False)
class CorpusComparison(_Result):
    vocab_size: int
    seed: int
    training_files: list[str]
    training: Amount
    held_out: dict[str, Amount]
    tokenizers: list[Measured]
    examples: list[TextComparison]
    notes: list[str]
