"""Drawing training and held-out text from a corpus, in one pass and bounded memory."""

import copy
import heapq
import itertools
import os
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from ..core.streaming import utf8
from ..corpus import Corpus
from ..support.progress import Report
from ..training.sample import Parts, chunks

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Texts = Corpus | Paths | Mapping[str, Iterable[str]]

MAX_FILES = 12  # More would make a report that nobody reads, so they are measured as one.
HELD_OUT_SHARE = 0.1
_PASSAGE = 65_536  # Bytes. A longer document is cut, so that no one text outgrows a budget.
_FEWEST_PASSAGES = 10
_OVERHEAD = 200  # Bytes of memory that a kept text takes, however short it is.


@dataclass(frozen=True)
class Sample:
    training: list[str]
    held_out: dict[str, list[str]]
    notes: list[str]


class Reader:
    """The files of a corpus, or the values of a mapping, one after another."""

    def __init__(self, texts: Texts) -> None:
        self.texts = texts if isinstance(texts, Corpus | Mapping) else Corpus(texts)
        self.irregular: Counter[str] = Counter()
        self.bytes_read = 0
        if isinstance(self.texts, Corpus):
            self.names = [file.name for file in self.texts.files]
            self.total_bytes = self.texts.total_bytes
        else:
            self.names, self.total_bytes = list(map(str, self.texts)), 0
        if not self.names:
            raise ValueError("the mapping of names to texts is empty")
        self.groups = len(self.names) if len(self.names) <= MAX_FILES else 1

    def __iter__(self) -> Iterator[tuple[str, Parts]]:
        if isinstance(self.texts, Corpus):
            each = self._files(self.texts)
        else:
            each = map(_documents, self.texts.values())
        if self.groups == len(self.names):
            return zip(self.names, each, strict=True)
        return iter([(f"{len(self.names):,} files", itertools.chain.from_iterable(each))])

    def _files(self, corpus: Corpus) -> Iterator[Parts]:
        self.irregular.update({f"Skipped {cause}": n for cause, n in corpus.left_out.items()})
        for file in corpus.files:
            alone = copy.copy(corpus)
            alone.files, alone.left_out = [file], Counter()
            yield self._parts(alone)

    def _parts(self, corpus: Corpus) -> Parts:
        before = self.bytes_read
        for part in corpus.parts():
            self.bytes_read = before + corpus.bytes_read
            yield part
        for verb, counts in (("Skipped", corpus.skipped), ("Changed", corpus.changed)):
            self.irregular.update({f"{verb} {cause}": n for cause, n in counts.items()})


class _Reservoir:
    """A uniform sample: the texts with the lowest random keys that fit the budget."""

    def __init__(self, budget: float, seed: str) -> None:
        self._budget, self._random = budget, random.Random(seed)
        self._heap: list[tuple[float, int, bytes]] = []
        self._cutoff, self._used, self._count = 1.0, 0, 0
        self.offered_bytes = 0

    def offer(self, text: bytes) -> None:
        size, key = len(text), self._random.random()
        self.offered_bytes += size
        self._count += 1
        if key >= self._cutoff:
            return
        heapq.heappush(self._heap, (-key, self._count, text))
        self._used += size
        while len(self._heap) > 1 and (
            self._used > self._budget or len(self._heap) * _OVERHEAD > 10 * self._budget
        ):
            highest, _, dropped = heapq.heappop(self._heap)
            self._cutoff, self._used = -highest, self._used - len(dropped)

    def in_order(self) -> list[str]:
        return [text.decode() for *_, text in sorted(self._heap, key=lambda item: item[1])]

    def shuffled(self, share: float) -> list[str]:
        """Up to that share of all that was offered, and at least one text."""
        kept: list[str] = []
        room = share * self.offered_bytes
        for *_, text in sorted(self._heap, reverse=True):
            if (room := room - len(text)) < 0 and kept:
                break
            kept.append(text.decode())
        return kept


def draw(
    corpus: Reader,
    named: Reader | None,
    training_bytes: float,
    held_out_bytes: float,
    seed: int,
    report: Report,
) -> Sample:
    """Without `named` held-out text, a share of each file of the corpus is held out."""
    training = _Reservoir(training_bytes, f"training {seed}")
    held_out: dict[str, list[str]] = {}
    notes = []
    for reader in filter(None, (corpus, named)):
        is_held_out = reader is (named or corpus)
        for name, parts in reader:
            passages = _passages(parts, _PASSAGE)
            first = list(itertools.islice(passages, _FEWEST_PASSAGES))
            if first and named is None and len(first) < _FEWEST_PASSAGES:
                limit = max(16, sum(map(len, first)) // (2 * _FEWEST_PASSAGES))
                first = list(_passages(((text, True) for text in first), limit))
                notes.append(
                    f"{name} has few documents, so parts of them are held out. Those are more "
                    "like the training text than new documents would be."
                )
            candidates = _Reservoir(held_out_bytes / reader.groups, f"held out {seed}")
            for passage in itertools.chain(first, passages):
                if reader is corpus:
                    training.offer(passage)
                if is_held_out:
                    candidates.offer(passage)
                report(corpus.bytes_read + (named.bytes_read if named else 0))
            if not first:
                notes.append(f"{name} holds no text.")
            elif is_held_out:
                held_out[name] = candidates.shuffled(1 if named else HELD_OUT_SHARE)
        notes += [f"{what}: {count:,}." for what, count in sorted(reader.irregular.items())]
    return Sample(_unseen(training.in_order(), held_out), held_out, notes)


def _unseen(training: list[str], held_out: dict[str, list[str]]) -> list[str]:
    if not training or not held_out:
        raise ValueError(f"there is no {'held-out' if training else 'training'} text")
    taken = {text for texts in held_out.values() for text in texts}
    if unseen := [text for text in training if text not in taken]:
        return unseen
    raise ValueError("nothing is left to train on: every document is also in the held-out text")


def _documents(texts: Iterable[str]) -> Parts:
    for text in [texts] if isinstance(texts, str) else texts:
        if not isinstance(text, str):
            raise TypeError(f"a document must be a str, not {type(text).__name__}")
        yield utf8(text), True


def _passages(parts: Parts, limit: int) -> Iterator[bytes]:
    """Whole documents. A longer one is cut where that harms least."""
    return (chunk for chunk, _ in chunks(parts, limit) if chunk)
