"""Turns the texts that a user gives to `train` into named streams of UTF-8 parts."""

import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ..corpus.corpus import Corpus, parts_by_file
from ..corpus.sources import LabelledRecords, file_names, input_of_each_file
from ..support.errors import refuse_dataframe
from ..support.progress import ProgressCallback, progress_bar
from ..support.text import utf8
from .chunks import Parts
from .shares import Mix

TrainingTexts = Iterable[str] | Mapping[str, Iterable[str]]
# Each item is the name of a source and some of its documents. A name may occur many times.
NamedParts = Iterable[tuple[str, Parts]]

MAX_LABELS = 2000  # The field that `by` names may have this many values.
_MAX_REPORTED_SOURCES = 50  # Up to this many files or inputs are reported as separate sources.
_DEFAULT_SOURCE = "corpus"
_CHARACTERS_PER_PART = 2**20


def read_sources(texts: TrainingTexts, mix: Mix, by: str | None, shown: bool | None) -> NamedParts:
    """Returns the documents of each source, which are read only as the result is iterated.

    The types of the sources and the names in `mix` are checked at once, where the names are known.
    `by` is the field whose values are the sources, and `shown` says whether to show progress.
    """
    if by is not None:
        return _by_label(LabelledRecords(texts, by, MAX_LABELS), shown)
    if not isinstance(texts, Mapping):
        if mix:
            raise TypeError(
                'weights and balance go with named sources: train({"web": web, "code": code}, '
                'size, weights={"web": 0.7, "code": 0.3}), or train(corpus, size, by="lang", ...)'
            )
        if isinstance(texts, Corpus):
            return _by_file(texts, "Reading", shown)
        return [(_DEFAULT_SOURCE, read_parts(texts, shown))]
    mix.check_names(texts)
    owners: dict[object, str] = {}
    for name, source in texts.items():
        for file in source.files if isinstance(source, Corpus) else ():
            location = file.name if file.remote else Path(file.location).resolve()
            if (owner := owners.setdefault(location, name)) != name:
                raise ValueError(f"{file.name} is in two sources, {owner!r} and {name!r}")
    named = len(texts) > 1
    return [
        (name, read_parts(source, shown, name if named else None)) for name, source in texts.items()
    ]


def read_parts(texts: Iterable[str], shown: bool | None, source: str | None = None) -> Parts:
    """Checks that `texts` is an iterable of documents, and returns them as parts of UTF-8.

    `shown` says whether to show progress. `source` names the texts in the progress bar and in
    errors.
    """
    where = "" if source is None else f" in the source {source!r}"
    refuse_dataframe(texts, f"the texts{where}")
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise TypeError(
            f"expected an iterable of texts{where}, not one {type(texts).__name__}; "
            "for files, use hf_trie_tokenizer.corpus.Corpus"
        )
    if isinstance(texts, set | frozenset):
        raise TypeError("a set has another order in each process: give the texts as a list")
    return _parts(texts, shown, "Reading" if source is None else f"Reading {source}", where)


def _by_label(records: LabelledRecords, shown: bool | None) -> NamedParts:
    """Yields each record as one document of the source that its label names."""
    corpus = records.corpus
    with progress_bar("Reading", corpus.total_bytes, shown=shown) as report:
        for number, (label, text) in enumerate(itertools.chain.from_iterable(records.by_file())):
            yield label, [(text, True)]
            if number % 256 == 0:
                report(corpus.bytes_read)
        report(corpus.bytes_read)


def _by_file(corpus: Corpus, title: str, shown: bool | None) -> NamedParts:
    """Yields the documents of each file, with the name of the source to report them under.

    Each file is a source if there are few files. Otherwise each input is a source if there are few
    inputs. Otherwise the whole corpus is one source.
    """
    if len(corpus.files) <= _MAX_REPORTED_SOURCES:
        names = file_names(corpus)
    elif len(corpus.inputs) <= _MAX_REPORTED_SOURCES:
        names = input_of_each_file(corpus, may_overlap=True)
    else:
        names = [_DEFAULT_SOURCE] * len(corpus.files)

    def with_progress(parts: Parts, report: ProgressCallback) -> Parts:
        for number, part in enumerate(parts):
            yield part
            if number % 256 == 0 or not part[1]:
                report(corpus.bytes_read)

    with progress_bar(title, corpus.total_bytes, shown=shown) as report:
        for parts, name in zip(parts_by_file(corpus), names, strict=True):
            yield name, with_progress(parts, report)
        report(corpus.bytes_read)


def _parts(
    texts: Iterable[str], shown: bool | None, title: str, where: str
) -> Iterator[tuple[bytes, bool]]:
    if isinstance(texts, Corpus):
        for _, parts in _by_file(texts, title, shown):
            yield from parts
        return
    total = operator.length_hint(texts) or None
    with progress_bar(title, total, shown=shown, counts_bytes=False) as report:
        number = 0
        for number, text in enumerate(texts, 1):
            if isinstance(text, str) and 0 < len(text) <= _CHARACTERS_PER_PART:
                yield utf8(text), True
            else:
                yield from _long_parts(text, f"text {number - 1}{where}")
            if number % 256 == 0:
                report(number)
        report(number)


def _long_parts(text: object, name: str) -> Parts:
    """Yields the parts of a text that is not a short `str`, or refuses it for its type.

    The text is encoded one part at a time, so that a huge text is never held twice.
    """
    if not isinstance(text, str | bytes):
        hint = ': give one column, such as dataset["text"]' if isinstance(text, Mapping) else ""
        raise TypeError(f"{name} must be a str, not {type(text).__name__}{hint}")
    for start in range(0, len(text), _CHARACTERS_PER_PART):
        end = start + _CHARACTERS_PER_PART
        yield utf8(text[start:end]), end >= len(text)
