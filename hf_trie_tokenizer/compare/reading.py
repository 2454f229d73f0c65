"""Reads a corpus as passages, and labels each with its group and its source.

A passage is a document, or a part of a long one. A group is text for which the report gives
separate figures. A source is text to which the user can give a weight.
"""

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

MAX_FILES = 12  # More files than this are measured as one group, to keep the report readable.
MAX_LABELS = 300
# A longer document is cut into passages, so that no single text exceeds a sampling budget.
PASSAGE_BYTES = 65_536


class Excerpt(NamedTuple):
    """Holds one passage as UTF-8, with the names of its group and its source."""

    group: str
    source: str
    text: bytes


class Reader:
    """Iterates over the files of a corpus, or the values of a mapping, as names with passages.

    Each file or key is a group. Each key is also a source, and so is each file, unless
    `has_sources` is set: then all the files of one input, such as a glob, form one source. If `by`
    names a field of the records, each value of that field is both a group and a source instead.
    """

    def __init__(self, texts: CorpusLike, by: str | None = None, has_sources: bool = False) -> None:
        self.texts = texts if isinstance(texts, Corpus | Mapping) else Corpus(texts)
        self.by = by
        # This counts the records that were skipped or changed while reading, by cause.
        self.irregular: Counter[str] = Counter()
        if isinstance(self.texts, Corpus):
            # Reading updates the corpus's counters, so a copy leaves the caller's object unchanged.
            self.texts = copy.copy(self.texts)
            self.texts.bytes_read = 0
            self.names, self.total_bytes = file_names(self.texts), self.texts.total_bytes
        else:
            self.names, self.total_bytes = list(map(str, self.texts)), 0
        if not self.names:
            raise ValueError("the mapping of names to texts is empty")
        self._labelled = None if by is None else LabelledRecords(self.texts, by, MAX_LABELS)
        self.records = self._labelled.counts if self._labelled else Counter[str]()
        self.groups = len(self.names) if len(self.names) <= MAX_FILES else 1
        # This lists the source of each file or key. It is not used for records that `by` labels.
        self.sources = self.names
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
            passages = self._files(self.texts, names)
        else:
            documents = ([t] if isinstance(t, str) else t for t in self.texts.values())
            passages = map(excerpts, names, self.sources, (read_parts(t, False) for t in documents))
        if self.groups == len(names):
            return zip(names, passages, strict=True)
        return iter([(names[0], itertools.chain.from_iterable(passages))])

    def _files(self, corpus: Corpus, names: list[str]) -> Iterator[Iterator[Excerpt]]:
        """Yields an iterator over each file's passages, and at the end fills in `irregular`."""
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
    """Yields each nonempty document as one excerpt, or as several if it exceeds `limit` bytes."""
    return (Excerpt(group, source, chunk) for chunk, _ in chunks(parts, limit) if chunk)
