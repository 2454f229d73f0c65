"""Reading a corpus as passages, each with the group and the source that it belongs to."""

import copy
import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ..corpus.corpus import Corpus, Paths, batches_by_file
from ..corpus.inputs import find_files
from ..corpus.labels import NO_LABEL
from ..corpus.reading import Batch
from ..support.naming import numbered_repeats, public_name, public_names
from ..training.sample import Parts, chunks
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
        self.sources = self.names  # The source of each file or key, unless a field decides.
        if has_sources and by is None and isinstance(self.texts, Corpus):
            self.sources = _input_of_each_file(self.texts)

    def _has_records(self) -> bool:
        return isinstance(self.texts, Corpus) and all(f.format != "text" for f in self.texts.files)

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
        corpus = copy.copy(corpus)  # The counts of this pass are not the caller's.
        corpus.options = dataclasses.replace(corpus.options, label_field=self.by)
        for batches, name, source in zip(batches_by_file(corpus), names, self.sources, strict=True):
            counted = self._counted(corpus, batches)
            if self.by:
                yield self._labelled(counted)
            else:
                parts = ((text.encode(), ends) for texts, ends, _ in counted for text in texts)
                yield excerpts(name, source, parts)
        for verb, counts in (("Skipped", corpus.skipped), ("Changed", corpus.changed)):
            self.irregular.update({f"{verb} {cause}": n for cause, n in counts.items()})
        if list(self.records) == [NO_LABEL]:
            others = " or the files after it" if self.names[1:] else ""
            raise ValueError(f"no record of {self.names[0]}{others} has the field {self.by!r}")

    def _counted(self, corpus: Corpus, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.bytes_read = corpus.bytes_read
            yield batch

    def _labelled(self, batches: Iterator[Batch]) -> Iterator[Excerpt]:
        for batch in batches:
            for label, text in zip(batch.labels, batch.texts, strict=True):
                self.records[label] += 1
                if len(self.records) > MAX_LABELS:
                    raise ValueError(
                        f"the field {self.by!r} has over {MAX_LABELS} values, which is the limit: "
                        "choose one with fewer, such as a language or a source"
                    )
                yield from excerpts(label, label, [(text.encode(), True)])


def excerpts(
    group: str, source: str, parts: Parts, limit: int = PASSAGE_BYTES
) -> Iterator[Excerpt]:
    """Gives whole documents. One of more than `limit` bytes is cut where that harms least."""
    return (Excerpt(group, source, chunk) for chunk, _ in chunks(parts, limit) if chunk)


def input_names(corpus: Corpus) -> list[str]:
    """Gives the names by which weights and reports know the inputs."""
    return numbered_repeats(public_names(corpus.inputs))


def _input_of_each_file(corpus: Corpus) -> list[str]:
    """A corpus lists its inputs' files in order, and leaves out one that it has met before."""
    names: list[str] = []
    for name, given in zip(input_names(corpus), corpus.inputs, strict=True):
        for file in find_files([given], corpus.options.format)[0]:
            if len(names) == len(corpus.files) or corpus.files[len(names)].name != file.name:
                raise ValueError(
                    f"{public_name(file.name)} is in two sources, {name!r} and an earlier one"
                )
            names.append(name)
    return names
