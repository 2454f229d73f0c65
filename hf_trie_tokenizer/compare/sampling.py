"""Drawing training and held-out text from a corpus, in one pass and bounded memory."""

import bisect
import copy
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from ..corpus.corpus import Corpus, Paths, batches_by_file
from ..corpus.reading import Batch
from ..support.naming import numbered_repeats, public_names
from ..support.progress import ProgressCallback
from ..support.sampling import Reservoir
from ..training.sample import Parts, chunks
from ..training.texts import read_parts

CorpusLike = Corpus | Paths | Mapping[str, Iterable[str]]

MAX_FILES = 12  # More would make a report that nobody reads, so they are measured as one.
HELD_OUT_SHARE = 0.1
_PASSAGE = 65_536  # Bytes. A longer document is cut, so that no one text outgrows a budget.
_FEWEST_PASSAGES = 10
_LEAST_CHARGE = 20  # Bytes of the budget for a text, since even the shortest takes 200 of memory.


@dataclass(frozen=True)
class TrainTestSplit:
    training: list[str]
    held_out: dict[str, list[str]]
    notes: list[str]


class Reader:
    """The files of a corpus, or the values of a mapping, one after another."""

    def __init__(self, texts: CorpusLike) -> None:
        self.texts = texts if isinstance(texts, Corpus | Mapping) else Corpus(texts)
        self.irregular: Counter[str] = Counter()
        self.bytes_read = 0
        if isinstance(self.texts, Corpus):
            self.names = numbered_repeats(public_names(file.name for file in self.texts.files))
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
            listed = ([t] if isinstance(t, str) else t for t in self.texts.values())
            each = (read_parts(texts, False) for texts in listed)
        if self.groups == len(self.names):
            return zip(self.names, each, strict=True)
        return iter([(f"{len(self.names):,} files", itertools.chain.from_iterable(each))])

    def _files(self, corpus: Corpus) -> Iterator[Parts]:
        corpus = copy.copy(corpus)  # The counts of this pass are not the caller's.
        for batches in batches_by_file(corpus):
            yield self._parts(corpus, batches)
        for verb, counts in (("Skipped", corpus.skipped), ("Changed", corpus.changed)):
            self.irregular.update({f"{verb} {cause}": n for cause, n in counts.items()})

    def _parts(self, corpus: Corpus, batches: Iterator[Batch]) -> Parts:
        for texts, ends_document in batches:
            self.bytes_read = corpus.bytes_read
            for text in texts:
                yield text.encode(), ends_document


def draw(
    corpus: Reader,
    named: Reader | None,
    training_bytes: float,
    held_out_bytes: float,
    seed: int,
    report: ProgressCallback,
) -> TrainTestSplit:
    """Without `named` held-out text, a share of each file of the corpus is held out."""
    training = Reservoir[bytes](training_bytes, f"training {seed}")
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
            candidates = Reservoir[bytes](held_out_bytes / reader.groups, f"held out {seed}")
            size = 0
            for passage in itertools.chain(first, passages):
                size += len(passage)
                if reader is corpus:
                    training.offer(passage, max(len(passage), _LEAST_CHARGE))
                if is_held_out:
                    candidates.offer(passage, max(len(passage), _LEAST_CHARGE))
                report(corpus.bytes_read + (named.bytes_read if named else 0))
            if not first:
                notes.append(f"{name} holds no text.")
            elif is_held_out:
                held_out[name] = _share(
                    candidates.shuffled(), size * (1 if named else HELD_OUT_SHARE)
                )
        notes += [f"{what}: {count:,}." for what, count in sorted(reader.irregular.items())]
    return TrainTestSplit(
        _unseen(list(map(bytes.decode, training.in_order())), held_out), held_out, notes
    )


def _unseen(training: list[str], held_out: dict[str, list[str]]) -> list[str]:
    if not training or not held_out:
        raise ValueError(f"there is no {'held-out' if training else 'training'} text")
    taken = {text for texts in held_out.values() for text in texts}
    if unseen := [text for text in training if text not in taken]:
        return unseen
    raise ValueError("nothing is left to train on: every document is also in the held-out text")


def _share(shuffled: list[bytes], room: float) -> list[str]:
    """The first texts that fit in `room` bytes, and at least one."""
    count = bisect.bisect_right(list(itertools.accumulate(map(len, shuffled))), room)
    return [text.decode() for text in shuffled[: max(1, count)]]


def _passages(parts: Parts, limit: int) -> Iterator[bytes]:
    """Whole documents. A longer one is cut where that harms least."""
    return (chunk for chunk, _ in chunks(parts, limit) if chunk)
