"""Lists the algorithms that are compared, and trains them or loads their shipped vocabularies."""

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
    TokenizersAdapter,
    TrieAdapter,
)
from .results import BPE, PHRASES, TRIE

VOCABULARIES = Path(__file__).with_name("vocabularies")


@dataclass(frozen=True)
class Entry:
    """Holds one tokenizer that takes part in a comparison, under the name that the report shows."""

    name: str
    adapter: Adapter
    # This is None if the tokenizer was not trained for this comparison.
    training_seconds: float | None = None
    note: str | None = None


@dataclass(frozen=True)
class Rival:
    """Describes another algorithm: how to train it, and which file holds its shipped vocabulary."""

    name: str
    file: str
    adapter_class: type[TokenizersAdapter | SentencePieceAdapter]
    # The trainer takes the texts, the vocabulary size and the size of digit groups, and returns a
    # tokenizer of the rival's own library.
    trainer: Callable[[list[str], int, int], Any]
    # If this is False, a corpus comparison includes the rival only with `all_algorithms`.
    is_default: bool = True

    def train(self, texts: list[str], size: int, digits: int = 0) -> Adapter:
        return self.adapter_class(self.trainer(texts, size, digits))

    def shipped(self) -> Entry:
        """Loads the vocabulary that was trained on the same text as the built-in tokenizer."""
        saved = lzma.decompress((VOCABULARIES / self.file).read_bytes())
        return Entry(self.name, self.adapter_class.load(saved))


RIVALS = (
    Rival(BPE, "bpe.json.xz", TokenizersAdapter, rivals.train_bpe),
    Rival("Unigram", "unigram.model.xz", SentencePieceAdapter, rivals.train_unigram),
    Rival("WordPiece", "wordpiece.json.xz", TokenizersAdapter, rivals.train_wordpiece),
    Rival("Words", "words.json.xz", TokenizersAdapter, rivals.train_words, is_default=False),
    Rival(
        "Code points",
        "code_points.json.xz",
        TokenizersAdapter,
        rivals.train_code_points,
        is_default=False,
    ),
)


def byte_entry() -> Entry:
    """Returns the baseline that has one token for each byte, and needs no training."""
    return Entry("Bytes", TokenizersAdapter(rivals.build_bytes()))


@dataclass(frozen=True)
class Lineup:
    """Holds the options that decide which tokenizers a corpus comparison trains, and how."""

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
        """Trains every tokenizer on `texts`, and returns the entries and notes for the report.

        The notes say where the comparison is not like for like. A rival that cannot be trained is
        left out with a note. If BPE or a trie fails, the error is raised, since the verdict needs
        all three.
        """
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
        """Maps the name of each tokenizer to a function that trains it on `texts`."""
        # `train` samples its input if that exceeds `sample_mb`. The limit is set above the size of
        # the texts, so that the trie learns from all the text that the rivals get.
        sample_mb = 1 + math.ceil(sum(len(text.encode()) for text in texts) / 1e6)
        size, digits = self.size, self.digits
        train_trie = functools.partial(
            train, texts, size, digits=digits, sample_mb=sample_mb, seed=self.seed, progress=False
        )
        trainers: dict[str, Callable[[], Adapter]] = {
            TRIE: lambda: TrieAdapter(train_trie()),
            PHRASES: lambda: TrieAdapter(train_trie(phrases=True, phrase_share=self.phrase_share)),
        }
        for rival in RIVALS:
            if rival.is_default or self.all_algorithms:
                trainers[rival.name] = functools.partial(rival.train, texts, size, digits)
        if self.unsplit_bpe:
            trainers["BPE, unsplit"] = lambda: TokenizersAdapter(
                rivals.train_bpe(texts, size, digits, split=rivals.LINES)
            )
        return trainers
