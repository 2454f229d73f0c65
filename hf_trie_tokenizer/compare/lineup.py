"""The algorithms that every comparison has, trained afresh or as the package ships them."""

import functools
import lzma
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..support.progress import progress_bar
from ..training import train
from . import rivals
from .adapters import (
    SENTENCEPIECE_VERSION,
    Adapter,
    SentencePieceAdapter,
    StockAdapter,
    TrieAdapter,
)
from .results import BPE, PHRASES, TRIE

VOCABULARIES = Path(__file__).with_name("vocabularies")


@dataclass(frozen=True)
class Entry:
    name: str
    adapter: Adapter
    training_seconds: float | None = None  # None where it was not trained for this comparison.
    note: str | None = None


@dataclass(frozen=True)
class Rival:
    name: str
    file: str
    kind: type[StockAdapter | SentencePieceAdapter]
    trainer: Callable[[list[str], int, int], Any]  # Gives the library's own tokenizer.
    is_usual: bool = True  # Whether a corpus comparison has it unasked.

    def train(self, texts: list[str], size: int, digits: int = 0) -> Adapter:
        return self.kind(self.trainer(texts, size, digits))

    def shipped(self) -> Entry:
        saved = lzma.decompress((VOCABULARIES / self.file).read_bytes())
        return Entry(self.name, self.kind.load(saved))


RIVALS = (
    Rival(BPE, "bpe.json.xz", StockAdapter, rivals.train_bpe),
    Rival("Unigram", "unigram.model.xz", SentencePieceAdapter, rivals.train_unigram),
    Rival("WordPiece", "wordpiece.json.xz", StockAdapter, rivals.train_wordpiece),
    Rival("Words", "words.json.xz", StockAdapter, rivals.train_words, is_usual=False),
    Rival(
        "Code points", "code_points.json.xz", StockAdapter, rivals.train_code_points, is_usual=False
    ),
)


def byte_entry() -> Entry:
    return Entry("Bytes", StockAdapter(rivals.build_bytes()))


@dataclass(frozen=True)
class Lineup:
    """Which tokenizers to train, and how."""

    size: int
    digits: int
    phrase_share: float | None
    all_algorithms: bool
    unsplit_bpe: bool
    seed: int

    @property
    def names(self) -> list[str]:
        return list(self._trainers([]))

    def train(self, texts: list[str], progress: bool | None) -> tuple[list[Entry], list[str]]:
        """Also gives notes on what is not like for like."""
        trainers, entries, notes = self._trainers(texts), [], []
        with progress_bar("Training", len(trainers), shown=progress, counts_bytes=False) as report:
            for done, (name, trainer) in enumerate(trainers.items(), 1):
                start = time.perf_counter()
                try:
                    entries.append(Entry(name, trainer(), time.perf_counter() - start))
                except ValueError as error:
                    if name in (TRIE, PHRASES, BPE):
                        raise
                    notes.append(f"{name} is left out. {error}")
                report(done)
        notes += [
            f"{entry.name} found only {entry.adapter.size:,} ids to learn, of {self.size:,}."
            for entry in entries
            if entry.adapter.size < self.size
        ]
        has_unigram = any(isinstance(entry.adapter, SentencePieceAdapter) for entry in entries)
        if has_unigram and SENTENCEPIECE_VERSION < (0, 2, 3):
            notes.append(
                "Unigram is at a disadvantage: sentencepiece learns worse pieces before 0.2.3, "
                "above all on code. For a fair comparison, upgrade it."
            )
        if not self.unsplit_bpe:
            notes.append(
                "Of those trained here, only the trie with phrases may cross words. For a BPE that "
                "may too, add --unsplit-bpe (unsplit_bpe=True in Python)."
            )
        return entries, notes

    def _trainers(self, texts: list[str]) -> dict[str, Callable[[], Adapter]]:
        # The trainer must not learn from less text than the rivals get.
        whole = 1 + math.ceil(sum(len(text.encode()) for text in texts) / 1e6)
        size, digits = self.size, self.digits
        trie = functools.partial(
            train, texts, size, digits=digits, sample_mb=whole, seed=self.seed, progress=False
        )
        trainers: dict[str, Callable[[], Adapter]] = {
            TRIE: lambda: TrieAdapter(trie()),
            PHRASES: lambda: TrieAdapter(trie(phrases=True, phrase_share=self.phrase_share)),
        }
        for rival in RIVALS:
            if rival.is_usual or self.all_algorithms:
                trainers[rival.name] = functools.partial(rival.train, texts, size, digits)
        if self.unsplit_bpe:
            trainers["BPE, unsplit"] = lambda: StockAdapter(
                rivals.train_bpe(texts, size, digits, split=rivals.LINES)
            )
        return trainers
