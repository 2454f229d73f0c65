"""Groups a corpus into sources, for weights and reports: by file, by input or by a label field."""

from collections import Counter
from collections.abc import Iterator

from ..support.naming import numbered_repeats, public_name, public_names
from .corpus import Corpus, batches_by_file
from .fields import EACH
from .labels import NO_LABEL
from .reading import Batch


def file_names(corpus: Corpus) -> list[str]:
    """Returns a distinct name for each file, without private folders or credentials."""
    return numbered_repeats(public_names(file.name for file in corpus.files))


def input_names(corpus: Corpus) -> list[str]:
    """Returns a distinct name for each input, by which weights and reports refer to it."""
    return numbered_repeats(public_names(corpus.inputs))


def input_of_each_file(corpus: Corpus, *, may_overlap: bool) -> list[str]:
    """Returns, for each file, the name of the first input that leads to it.

    Unless `may_overlap` is true, a file that two inputs lead to raises a `ValueError`.
    """
    names = input_names(corpus)
    for file, numbers in zip(corpus.files, corpus.inputs_of_files, strict=True):
        if numbers[0] != numbers[-1] and not may_overlap:
            raise ValueError(
                f"{public_name(file.name)} is in two sources, {names[numbers[0]]!r} and "
                f"{names[numbers[-1]]!r}"
            )
    return [names[numbers[0]] for numbers in corpus.inputs_of_files]


class LabelledRecords:
    """Reads a corpus as pairs of a label and a UTF-8 text.

    A text's label is the value of the field `by` in its record. Reading raises a `ValueError` if
    there are more than `most_labels` distinct labels, or if no record has the field.
    """

    def __init__(self, corpus: object, by: str, most_labels: int) -> None:
        if not (
            isinstance(corpus, Corpus)
            and isinstance(by, str)
            and by
            and all(file.format != "text" for file in corpus.files)
        ):
            raise ValueError(
                "--by names a field of JSON, CSV or Parquet records. In Python, by= needs a Corpus "
                "of such files"
            )
        if EACH in by and any(EACH in field for field in corpus.options.fields):
            raise ValueError(f"--by labels whole records, and {by!r} has a value for each element")
        self.corpus, self._by, self._most_labels = corpus, by, most_labels
        self.counts: Counter[str] = Counter()  # This counts the texts that have each label.

    def by_file(self) -> Iterator[Iterator[tuple[str, bytes]]]:
        """Reads the corpus once, and yields an iterator of pairs for each file.

        The pass updates the corpus's counts. The caller must exhaust each iterator before it takes
        the next.
        """
        yield from map(self._records, batches_by_file(self.corpus, self._by))
        if list(self.counts) == [NO_LABEL]:
            first, *others = file_names(self.corpus)
            where = f"{first} or the files after it" if others else first
            raise ValueError(f"no record of {where} has the field {self._by!r}")

    def _records(self, batches: Iterator[Batch]) -> Iterator[tuple[str, bytes]]:
        for batch in batches:
            self.counts.update(batch.labels)
            if len(self.counts) > self._most_labels:
                raise ValueError(
                    f"the field {self._by!r} has over {self._most_labels:,} values, which is the "
                    "limit: choose one with fewer, such as a language or a source"
                )
            yield from zip(batch.labels, map(str.encode, batch.texts), strict=True)
