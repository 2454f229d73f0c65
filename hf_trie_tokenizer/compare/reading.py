"""Reading a corpus as passages, each with the group and the source that it belongs to."""

import copy
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ..corpus.corpus import Corpus, Paths, parts_by_file
from ..corpus.sources import LabelledRecords, file_names, input_of_each_file
from ..training.chunks import Parts, chunks
from ..training.texts import read_parts

CorpusLike = Corpus | Paths | Mapping[str, Iterable[str]]

MAX_FILES = 12  # More would make a report that nobody reads, so they are measured as one.
MAX_LABELS = 300
PASSAGE_BYTES = 65_536  # A longer document is cut, so that no one text outgrows a budget.


class Excerpt(NamedTuple):
    group: str  # The report has figures for each group.
    source: str  # Weights are given to sources.
    text: bytes


class Reader:
    """The files of a corpus, or the values of a mapping, one after another.

    Each is a group, and each input or key is a source. If the records are grouped `by` a field,
    each of its values is both. Without `has_sources`, the inputs are not told apart.
    """

    def __init__(self, texts: CorpusLike, by: str | None = None, has_sources: bool = False) -> None:
        self.texts = texts if isinstance(texts, Corpus | Mapping) else Corpus(texts)
        self.by = by
        self.irregular: Counter[str] = Counter()
        if isinstance(self.texts, Corpus):
            self.texts = copy.copy(self.texts)  # The counts of this pass are not the caller's.
            self.texts.bytes_read = 0
            self.names, self.total_bytes = file_names(self.texts), self.texts.total_bytes
        else:
            self.names, self.total_bytes = list(map(str, self.texts)), 0
        if not self.names:
            raise ValueError("the mapping of names to texts is empty")
        self._labelled = None if by is None else LabelledRecords(self.texts, by, MAX_LABELS)
        self.records = self._labelled.counts if self._labelled else Counter[str]()
        self.groups = len(self.names) if len(self.names) <= MAX_FILES else 1
        self.sources = self.names  # The source of each file or key, unless a field decides.
        if has_sources and by is None and isinstance(self.texts, Corpus):
            self.sources = input_of_each_file(self.texts, may_overlap=False)

    @property
    def bytes_read(self) -> int:
        return self.texts.bytes_read if isinstance(self.texts, Corpus) else 0

    def __iter__(self) -> Iterator[tuple[str, Iterator[Excerpt]]]:
        names = self.names
        if self.groups < len(names):
            names = [f"{len(names):,} files"] * len(names)
        if isinstance(self.texts, Corpus):
            each = self._files(self.texts, names)
        else:
            listed = ([t] if isinstance(t, str) else t for t in self.texts.values())
            each = map(excerpts, names, self.sources, (read_parts(t, False) for t in listed))
        if self.groups == len(names):
            return zip(names, each, strict=True)
        return iter([(names[0], itertools.chain.from_iterable(each))])

    def _files(self, corpus: Corpus, names: list[str]) -> Iterator[Iterator[Excerpt]]:
        if self._labelled:
            yield from map(_labelled_excerpts, self._labelled.by_file())
        else:
            for parts, name, source in zip(parts_by_file(corpus), names, self.sources, strict=True):
                yield excerpts(name, source, parts)
        for verb, counts in (("Skipped", corpus.skipped), ("Changed", corpus.changed)):
            self.irregular.update({f"{verb} {cause}": n for cause, n in counts.items()})


def _labelled_excerpts(records: Iterator[tuple[str, bytes]]) -> Iterator[Excerpt]:
    for label, text in records:
        yield from excerpts(label, label, [(text, True)])


def excerpts(
    group: str, source: str, parts: Parts, limit: int = PASSAGE_BYTES
) -> Iterator[Excerpt]:
    """Gives whole documents. One of more than `limit` bytes is cut where that harms least."""
    return (Excerpt(group, source, chunk) for chunk, _ in chunks(parts, limit) if chunk)
