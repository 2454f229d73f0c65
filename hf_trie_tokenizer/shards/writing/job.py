"""What a run is asked to do, and how that is divided into units of work."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...corpus.corpus import Corpus, most_ranges
from ...corpus.inputs import File
from ...corpus.parquet import import_pyarrow
from ...corpus.reading import ReadOptions
from ..formats import FORMATS, MAX_LLMC_TOKENS
from ..mixing.shuffling import scrambled
from .encoding import DocumentEncoder

HASHED_CHARACTERS = 2**16
MIN_UNIT_BYTES = 4 * 2**20
MAX_UNIT_BYTES = 256 * 2**20
_WANTED_UNITS = 4096
_COST_OF_OPENING = 2**12  # In bytes, so that a unit does not get a million empty files.


@dataclass(frozen=True)
class ShardOptions:
    """Which documents go in which files."""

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
        """Decided by the text, so that copies stay together and any tokenizer gets one split."""
        keys = np.array([zlib.crc32(_hashed_bytes(text)) for text in texts], "u8")
        # A CRC is linear, and alone would put similar texts in a pattern.
        draws: NDArray[np.uint64] = scrambled(keys + np.uint64(scrambled(self.seed)))
        return (draws >> np.uint64(11)) < self.validation * 2**53


def as_str(text: str | bytes) -> str:
    return text if isinstance(text, str) else text.decode()


def _hashed_bytes(text: str | bytes) -> bytes:
    if isinstance(text, bytes) and len(text) <= HASHED_CHARACTERS:
        return text
    return as_str(text)[:HASHED_CHARACTERS].encode()


@dataclass(frozen=True)
class Job:
    """What every worker is given once."""

    encoder: DocumentEncoder
    output: ShardOptions
    reading: ReadOptions
    scratch: Path  # Inside the output folder. All is made here, and then moved out.

    def token_paths(self, unit: int, split: str) -> tuple[Path, Path]:
        """Of a token file's ids, and of the lengths of its documents."""
        return self.scratch / f"{unit}.{split}.ids", self.scratch / f"{unit}.{split}.lengths"


class Range(NamedTuple):
    file: File
    start: int
    stop: int


class Unit(NamedTuple):
    """A part of the input that one worker tokenizes in one task."""

    number: int
    ranges: list[Range]

    @property
    def size(self) -> int:
        return sum(stop - start for _, start, stop in self.ranges)


def divide(corpus: Corpus) -> list[Unit]:
    """Large files are cut, and small ones are gathered. The workers have no say in it."""
    size = min(max(corpus.total_bytes // _WANTED_UNITS, MIN_UNIT_BYTES), MAX_UNIT_BYTES)
    units: list[Unit] = []
    room = 0
    for file in corpus.files:
        count = -(-file.size // size)
        count = min(count, most_ranges(file, corpus.options)) if count > 1 else 1
        for index in range(count):
            start, stop = index * file.size // count, (index + 1) * file.size // count
            if stop - start + _COST_OF_OPENING > room:
                units.append(Unit(len(units), []))
                room = size
            units[-1].ranges.append(Range(file, start, stop))
            room -= stop - start + _COST_OF_OPENING
    return units
