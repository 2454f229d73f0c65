"""Users' texts and sources, as parts of UTF-8."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from pathlib import Path

from ..corpus import Corpus
from ..support.errors import checked_weights
from ..support.progress import progress_bar
from ..support.text import utf8
from .sample import Parts

TrainingTexts = Iterable[str] | Mapping[str, Iterable[str]]

_CHARACTERS_A_PART = 2**20


def read_sources(texts: TrainingTexts, shown: bool | None) -> dict[str, Parts]:
    """All are checked now, and each is read when it is asked for."""
    if not isinstance(texts, Mapping):
        return {"": read_parts(texts, shown)}
    owners: dict[object, str] = {}
    for name, source in texts.items():
        for file in source.files if isinstance(source, Corpus) else ():
            place = file.name if file.remote else Path(file.location).resolve()
            if (owner := owners.setdefault(place, name)) != name:
                raise ValueError(f"{file.name} is in two sources, {owner!r} and {name!r}")
    named = len(texts) > 1
    return {
        name: read_parts(source, shown, name if named else None) for name, source in texts.items()
    }


def source_shares(texts: TrainingTexts, weights: Mapping[str, float]) -> dict[str, Fraction]:
    """Of the sources that have one."""
    if not isinstance(texts, Mapping) or not isinstance(weights, Mapping):
        raise TypeError(
            'weights go with named sources: train({"web": web, "code": code}, size, '
            'weights={"web": 0.7, "code": 0.3})'
        )
    if strangers := [name for name in weights if name not in texts]:
        raise ValueError(f"{strangers[0]!r} has a weight, but the sources are {list(texts)}")
    if missing := [name for name in texts if name not in weights]:
        raise ValueError(f"the source {missing[0]!r} has no weight. To leave it out, give it 0")
    exact = checked_weights({name: weights[name] for name in texts}, "source")
    return {name: each / sum(exact) for name, each in zip(texts, exact, strict=True) if each}


def read_parts(texts: Iterable[str], shown: bool | None, source: str | None = None) -> Parts:
    """Each with whether it ends a document. `shown` is for the progress bar."""
    where = "" if source is None else f" in the source {source!r}"
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise TypeError(
            f"expected an iterable of texts{where}, not one {type(texts).__name__}; "
            "for files, use hf_trie_tokenizer.corpus.Corpus"
        )
    if hasattr(texts, "columns"):  # A data frame would give the names of its columns.
        raise TypeError(f'give one column of the {type(texts).__name__}, such as table["text"]')
    if isinstance(texts, set | frozenset):
        raise TypeError("a set has another order in each process: give the texts as a list")
    return _parts(texts, shown, "Reading" if source is None else f"Reading {source}", where)


def _parts(
    texts: Iterable[str], shown: bool | None, title: str, where: str
) -> Iterator[tuple[bytes, bool]]:
    if isinstance(texts, Corpus):
        with progress_bar(title, texts.total_bytes, shown=shown) as report:
            for number, part in enumerate(texts.parts()):
                yield part
                if number % 256 == 0 or not part[1]:
                    report(texts.bytes_read)
            report(texts.bytes_read)
        return
    total = operator.length_hint(texts) or None
    with progress_bar(title, total, shown=shown, counts_bytes=False) as report:
        number = 0
        for number, text in enumerate(texts, 1):
            if not isinstance(text, str | bytes):
                hint = ': give one column, such as dataset["text"]' * isinstance(text, Mapping)
                kind = type(text).__name__
                raise TypeError(f"text {number - 1}{where} must be a str, not {kind}{hint}")
            for start in range(0, len(text), _CHARACTERS_A_PART):
                end = start + _CHARACTERS_A_PART
                yield utf8(text[start:end]), end >= len(text)
            if number % 256 == 0:
                report(number)
        report(number)
