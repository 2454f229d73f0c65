"""Defines the settings that workers share, and divides the inputs into units of work."""

import secrets
import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...corpus.corpus import Corpus, most_ranges
from ...corpus.inputs import File
from ...corpus.parquet import import_pyarrow
from ...corpus.reading import ReadOptions
from ..formats import FORMATS, MAX_LLMC_TOKENS
from ..mixing.shuffling import scrambled
from .encoding import DocumentEncoder

# A hash of this many characters at the start of a document decides the document's split.
HASHED_CHARACTERS = 2**16
MIN_UNIT_BYTES = 4 * 2**20
MAX_UNIT_BYTES = 256 * 2**20
_WANTED_UNITS = 4096
# Each file adds this many bytes to a unit's size, so that a unit cannot get a million empty files.
_COST_OF_OPENING = 2**12


@dataclass(frozen=True)
class ShardOptions:
    """Holds and validates the options that decide which documents go into which files."""

    format: str
    shard_size: int
    validation: float
    seed: int
    tokenizer_name: str | None = None

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {self.format!r}")
        if self.format == "parquet":
            import_pyarrow()
        if self.format == "llmc" and self.shard_size > MAX_LLMC_TOKENS:
            raise ValueError(
                f"an llmc shard holds at most {MAX_LLMC_TOKENS:,} tokens: lower the shard size"
            )
        if self.tokenizer_name is not None and self.format != "datatrove":
            raise ValueError(
                f"only the datatrove format holds a tokenizer's name, and this is {self.format}"
            )
        if not 0 <= self.validation < 1:
            raise ValueError(
                f"validation is a share of the documents, from 0 to below 1, not {self.validation}"
            )
        if self.seed and not self.validation:
            raise ValueError("the seed only chooses a validation split, and none was asked for")

    def is_validation(self, texts: Sequence[str | bytes]) -> NDArray[np.bool_]:
        """Returns, for each text, whether it belongs to the validation split.

        Only the seed and the start of the text decide. So copies of a document fall in the same
        split, and the split is the same under every tokenizer.
        """
        keys = np.array([zlib.crc32(_hashed_bytes(text)) for text in texts], "u8")
        # A CRC is linear, so similar texts would fall into a pattern without this second hash.
        draws: NDArray[np.uint64] = scrambled(keys + np.uint64(scrambled(self.seed)))
        # The top 53 bits are compared, because a float holds that many exactly.
        return (draws >> np.uint64(11)) < self.validation * 2**53


def as_str(text: str | bytes) -> str:
    return text if isinstance(text, str) else text.decode()


def _hashed_bytes(text: str | bytes) -> bytes:
    """Returns the UTF-8 of the first `HASHED_CHARACTERS` characters of a text."""
    if isinstance(text, bytes) and len(text) <= HASHED_CHARACTERS:
        return text
    return as_str(text)[:HASHED_CHARACTERS].encode()


@dataclass(frozen=True)
class Job:
    """Holds the settings that all the tasks of a run share. Each worker receives them once."""

    encoder: DocumentEncoder
    output: ShardOptions
    reading: ReadOptions
    scratch: Path  # This is the scratch folder. Every file is written there before it is published.
    # Each worker fills its own copy of this, and shares it between the ranges that it reads.
    footer_cache: dict[Hashable, Any] = field(default_factory=dict)
    # A Ray worker reuses its last job if the pickle is the same. This value makes each run's pickle
    # differ, so that a footer is never kept from an earlier run.
    run_id: str = field(default_factory=secrets.token_hex)

    def token_paths(self, unit: int, split: str) -> tuple[Path, Path]:
        """Returns the paths of a token file's ids and of its documents' lengths."""
        return self.scratch / f"{unit}.{split}.ids", self.scratch / f"{unit}.{split}.lengths"


class Range(NamedTuple):
    """Names the stored bytes `[start, stop)` of one input file."""

    file: File
    start: int
    stop: int


class Unit(NamedTuple):
    """Lists the ranges of the input that one worker tokenizes in one task."""

    number: int
    ranges: list[Range]

    @property
    def size(self) -> int:
        return sum(stop - start for _, start, stop in self.ranges)


def divide(corpus: Corpus) -> list[Unit]:
    """Divides a corpus into units of similar size, by cutting large files and grouping small ones.

    The units depend only on the corpus, so a run can resume with another number of workers.
    """
    unit_bytes = min(max(corpus.total_bytes // _WANTED_UNITS, MIN_UNIT_BYTES), MAX_UNIT_BYTES)
    units: list[Unit] = []
    free_bytes = 0
    for file in corpus.files:
        count = -(-file.size // unit_bytes)
        count = min(count, most_ranges(file, corpus.options)) if count > 1 else 1
        for index in range(count):
            start, stop = index * file.size // count, (index + 1) * file.size // count
            if stop - start + _COST_OF_OPENING > free_bytes:
                units.append(Unit(len(units), []))
                free_bytes = unit_bytes
            units[-1].ranges.append(Range(file, start, stop))
            free_bytes -= stop - start + _COST_OF_OPENING
    return units
