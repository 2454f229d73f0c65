"""The algorithms that every comparison has, trained afresh or as the package ships them."""

import lzma
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import rivals
from .adapters import Adapter, SentencePieceAdapter, StockAdapter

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
    trainer: Callable[[list[str], int], Any]  # Gives the library's own tokenizer.

    def train(self, texts: list[str], size: int) -> Adapter:
        return self.kind(self.trainer(texts, size))

    def shipped(self) -> Entry:
        saved = lzma.decompress((VOCABULARIES / self.file).read_bytes())
        return Entry(self.name, self.kind.load(saved))


RIVALS = (
    Rival("BPE", "bpe.json.xz", StockAdapter, rivals.train_bpe),
    Rival("Unigram", "unigram.model.xz", SentencePieceAdapter, rivals.train_unigram),
    Rival("WordPiece", "wordpiece.json.xz", StockAdapter, rivals.train_wordpiece),
    Rival("Words", "words.json.xz", StockAdapter, rivals.train_words),
    Rival("Code points", "code_points.json.xz", StockAdapter, rivals.train_code_points),
)


def byte_entry() -> Entry:
    return Entry("Bytes", StockAdapter(rivals.build_bytes()))
