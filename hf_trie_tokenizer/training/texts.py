"""Users' texts, as parts of UTF-8."""

import operator
from collections.abc import Iterable, Iterator, Mapping

from ..corpus import Corpus
from ..support.progress import progress_bar
from ..support.text import utf8

_CHARACTERS_A_PART = 2**20


def read_parts(texts: Iterable[str], shown: bool | None) -> Iterator[tuple[bytes, bool]]:
    """Each with whether it ends a document. `shown` is for the progress bar."""
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise TypeError(
            f"expected an iterable of texts, not one {type(texts).__name__}; "
            "for files, use hf_trie_tokenizer.corpus.Corpus"
        )
    if hasattr(texts, "columns"):  # A data frame would give the names of its columns.
        raise TypeError(f'give one column of the {type(texts).__name__}, such as table["text"]')
    if isinstance(texts, set | frozenset):
        raise TypeError("a set has another order in each process: give the texts as a list")
    if isinstance(texts, Corpus):
        with progress_bar("Reading", texts.total_bytes, shown=shown) as report:
            for number, part in enumerate(texts.parts()):
                yield part
                if number % 256 == 0 or not part[1]:
                    report(texts.bytes_read)
            report(texts.bytes_read)
        return
    total = operator.length_hint(texts) or None
    with progress_bar("Reading", total, shown=shown, counts_bytes=False) as report:
        number = 0
        for number, text in enumerate(texts, 1):
            if not isinstance(text, str | bytes):
                hint = ': give one column, such as dataset["text"]' * isinstance(text, Mapping)
                raise TypeError(f"text {number - 1} must be a str, not {type(text).__name__}{hint}")
            for start in range(0, len(text), _CHARACTERS_A_PART):
                end = start + _CHARACTERS_A_PART
                yield utf8(text[start:end]), end >= len(text)
            if number % 256 == 0:
                report(number)
        report(number)
