"""Drawing training and held-out text from a corpus, in one pass and bounded memory."""

import bisect
import copy
import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from ..corpus.corpus import Corpus, Paths, batches_by_file
from ..corpus.labels import NO_LABEL
from ..corpus.reading import Batch
from ..support.naming import numbered_repeats, public_names
from ..support.progress import ProgressCallback
from ..support.sampling import Reservoir
from ..training.sample import Parts, chunks
from ..training.texts import read_parts

CorpusLike = Corpus | Paths | Mapping[str, Iterable[str]]
Grouped = Iterator[tuple[str, bytes]]  # Passages, each after the name of its group.

MAX_FILES = 12  # More would make a report that nobody reads, so they are measured as one.
MAX_LABELS = 300
HELD_OUT_SHARE = 0.1
_PASSAGE = 65_536  # Bytes. A longer document is cut, so that no one text outgrows a budget.
_FEWEST_PASSAGES = 10
_LEAST_CHARGE = 20  # Bytes of the budget for a text, since even the shortest takes 200 of memory.


@dataclass(frozen=True)
class Budgets:
    """In bytes."""

    training: float
    held_out: float
    pretraining: float = 0


@dataclass(frozen=True)
class TrainTestSplit:
    training: list[str]
    held_out: dict[str, list[str]]
    notes: list[str]
    pretraining: list[bytes]
    whole_bytes: dict[str, int]  # Of each group that is held out, before it was sampled.


class Reader:
    """The files of a corpus, or the values of a mapping, one after another.

    Each is a group, unless the records are grouped `by` a field.
    """

    def __init__(self, texts: CorpusLike, by: str | None = None) -> None:
        self.texts = texts if isinstance(texts, Corpus | Mapping) else Corpus(texts)
        self.by, self.bytes_read = by, 0
        self.irregular: Counter[str] = Counter()
        self.records: Counter[str] = Counter()  # With each label.
        if isinstance(self.texts, Corpus):
            self.names = numbered_repeats(public_names(file.name for file in self.texts.files))
            self.total_bytes = self.texts.total_bytes
        else:
            self.names, self.total_bytes = list(map(str, self.texts)), 0
        if not self.names:
            raise ValueError("the mapping of names to texts is empty")
        if by is not None and not (by and self._has_records()):
            raise ValueError("--by (by= in Python) names a field of JSON, CSV or Parquet records")
        self.groups = len(self.names) if len(self.names) <= MAX_FILES else 1

    def _has_records(self) -> bool:
        return isinstance(self.texts, Corpus) and all(f.format != "text" for f in self.texts.files)

    def __iter__(self) -> Iterator[tuple[str, Grouped]]:
        names = self.names
        if self.groups < len(names):
            names = [f"{len(names):,} files"] * len(names)
        if isinstance(self.texts, Corpus):
            each = self._files(self.texts, names)
        else:
            listed = ([t] if isinstance(t, str) else t for t in self.texts.values())
            each = map(_passages, names, (read_parts(texts, False) for texts in listed))
        if self.groups == len(names):
            return zip(names, each, strict=True)
        return iter([(names[0], itertools.chain.from_iterable(each))])

    def _files(self, corpus: Corpus, names: list[str]) -> Iterator[Grouped]:
        corpus = copy.copy(corpus)  # The counts of this pass are not the caller's.
        corpus.options = dataclasses.replace(corpus.options, label_field=self.by)
        for batches, name in zip(batches_by_file(corpus), names, strict=True):
            counted = self._counted(corpus, batches)
            if self.by:
                yield self._labelled(counted)
            else:
                yield _passages(name, ((t.encode(), ends) for ts, ends, _ in counted for t in ts))
        for verb, counts in (("Skipped", corpus.skipped), ("Changed", corpus.changed)):
            self.irregular.update({f"{verb} {cause}": n for cause, n in counts.items()})
        if list(self.records) == [NO_LABEL]:
            raise ValueError(f"no record of the held-out text has the field {self.by!r}")

    def _counted(self, corpus: Corpus, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.bytes_read = corpus.bytes_read
            yield batch

    def _labelled(self, batches: Iterator[Batch]) -> Grouped:
        for batch in batches:
            for label, text in zip(batch.labels, batch.texts, strict=True):
                self.records[label] += 1
                if len(self.records) > MAX_LABELS:
                    raise ValueError(
                        f"the field {self.by!r} has over {MAX_LABELS} values, which is the limit: "
                        "choose one with fewer, such as a language or a source"
                    )
                yield from _passages(label, [(text.encode(), True)])


class _HeldOut:
    """Every group gets an equal part of the budget, though labels turn up one by one."""

    def __init__(self, budget: float, groups: int, seed: int) -> None:
        self._budget, self._groups, self._seed = budget, groups, seed
        self._drawn: dict[str, Reservoir[bytes]] = {}
        self.sizes: Counter[str] = Counter()

    def offer(self, group: str, passage: bytes) -> None:
        if group not in self._drawn:
            self._drawn[group] = Reservoir(self._budget, f"held out {self._seed}")
            for each in self._drawn.values():
                each.shrink(self._budget / max(self._groups, len(self._drawn)))
        self._drawn[group].offer(passage, max(len(passage), _LEAST_CHARGE))
        self.sizes[group] += len(passage)

    def texts(self, share: float) -> dict[str, list[str]]:
        return {
            group: _share(drawn.shuffled(), share * self.sizes[group])
            for group, drawn in self._drawn.items()
        }


def draw(
    corpus: Reader, named: Reader | None, budgets: Budgets, seed: int, report: ProgressCallback
) -> TrainTestSplit:
    """Without `named` held-out text, a share of each group of the corpus is held out."""
    # With the same keys, the smaller sample is a part of the larger.
    training, pretraining = (
        Reservoir[bytes](budget, f"training {seed}")
        for budget in (budgets.training, budgets.pretraining)
    )
    measured = named or corpus
    candidates = _HeldOut(budgets.held_out, 1 if measured.by else measured.groups, seed)
    notes = []
    for reader in filter(None, (corpus, named)):
        for name, passages in reader:
            first = list(itertools.islice(passages, _FEWEST_PASSAGES))
            if not first:
                notes.append(f"{name} holds no text.")
            elif named is None and len(first) < _FEWEST_PASSAGES:
                limit = max(16, sum(len(text) for _, text in first) // (2 * _FEWEST_PASSAGES))
                first = [
                    p for group, text in first for p in _passages(group, [(text, True)], limit)
                ]
                notes.append(
                    f"{name} has few documents, so parts of them are held out. Those are more "
                    "like the training text than new documents would be."
                )
            for group, passage in itertools.chain(first, passages):
                for each in (training, pretraining) if reader is corpus else ():
                    each.offer(passage, max(len(passage), _LEAST_CHARGE))
                if reader is measured:
                    candidates.offer(group, passage)
                report(corpus.bytes_read + (named.bytes_read if named else 0))
        notes += [f"{what}: {count:,}." for what, count in sorted(reader.irregular.items())]
    held_out = candidates.texts(1 if named else HELD_OUT_SHARE)
    if not training.in_order() or not held_out:
        raise ValueError(f"there is no {'held-out' if training.in_order() else 'training'} text")
    taken = {text.encode() for texts in held_out.values() for text in texts}
    if not (unseen := [text.decode() for text in training.in_order() if text not in taken]):
        raise ValueError("nothing is left to train on: every document is also in the held-out text")
    return TrainTestSplit(
        unseen,
        dict(sorted(held_out.items())) if measured.by else held_out,
        notes,
        [text for text in pretraining.in_order() if text not in taken],
        candidates.sizes,
    )


def _share(shuffled: list[bytes], room: float) -> list[str]:
    """The first texts that fit in `room` bytes, and at least one."""
    count = bisect.bisect_right(list(itertools.accumulate(map(len, shuffled))), room)
    return [text.decode() for text in shuffled[: max(1, count)]]


def _passages(group: str, parts: Parts, limit: int = _PASSAGE) -> Grouped:
    """Whole documents. A longer one is cut where that harms least."""
    return ((group, chunk) for chunk, _ in chunks(parts, limit) if chunk)
