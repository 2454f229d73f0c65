"""The algorithms that every comparison has, trained afresh or as the package ships them."""

import lzma
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import rivals
from .adapters import Contender, SentencePiece, Stock

VOCABULARIES = Path(__file__).with_name("vocabularies")


@dataclass(frozen=True)
class Entry:
    name: str
    contender: Contender
    training_seconds: float | None = None  # None where it was not trained for this comparison.
    note: str | None = None


@dataclass(frozen=True)
class Rival:
    name: str
    file: str
    kind: type[Contender]
    train: Callable[[list[str], int], Contender]

    def shipped(self) -> Entry:
        saved = lzma.decompress((VOCABULARIES / self.file).read_bytes())
        return Entry(self.name, self.kind.load(saved))


RIVALS = (
    Rival(
        "BPE",
        "bpe.json.xz",
        Stock,
        lambda texts, size: Stock(rivals.train_bpe(texts, size)),
    ),
    Rival(
        "Unigram",
        "unigram.model.xz",
        SentencePiece,
        lambda texts, size: SentencePiece(rivals.train_unigram(texts, size)),
    ),
    Rival(
        "WordPiece",
        "wordpiece.json.xz",
        Stock,
        lambda texts, size: Stock(rivals.train_wordpiece(texts, size)),
    ),
    Rival(
        "Words", "words.json.xz", Stock, lambda texts, size: Stock(rivals.train_words(texts, size))
    ),
    Rival(
        "Code points",
        "code_points.json.xz",
        Stock,
        lambda texts, size: Stock(rivals.train_code_points(texts, size)),
    ),
)


def byte_entry() -> Entry:
    return Entry("Bytes", Stock(rivals.build_bytes()))
