"""The corpus."""

import dataclasses
import os
from collections import Counter
from collections.abc import Iterable, Iterator

from ..support.errors import refuse_table
from .fields import checked_fields
from .inputs import File, find_files
from .names import FORMATS
from .readers import most_ranges, read
from .reading import Batch, Reading, ReadOptions, record_limit
from .skipping import advising, refuse_mostly_bad

__all__ = ["Corpus", "Paths", "batches_by_file", "most_ranges", "parts_by_file", "read"]

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Corpus:
    r"""Read the documents of text, JSON, CSV, TSV, Parquet and Arrow files, in a fixed order.

    Iterating gives each as a `str`, and can be repeated. `skipped` and `changed` count, by cause,
    what the latest pass left out or repaired. All but Parquet and Arrow may be compressed.

    Args:
        inputs: A file, a folder, a glob or an fsspec URL, or a list of them.
        field: The JSON field or the column that holds the text, or a path to it, such as
            "doc.body" or "files[].content". Of several, the first that a record has is read.
        format: "text", "jsonl", "json", "csv", "tsv", "raw-tsv", "parquet" or "arrow". By default
            each file's name decides.
        split: What a document of plain text is: the "file", a "line" or a "paragraph".
        skip_bad: Whether to skip and count bad records. Otherwise the first is a `ValueError`.
            A pass in which most records are bad ends in that error all the same.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("notes.jsonl").write_text('{"text": "one"}\n{"text": null}\n')
        >>> corpus = Corpus("notes.jsonl", skip_bad=True)
        >>> list(corpus), dict(corpus.skipped)
        (['one'], {'records whose field is not text': 1})
    """

    def __init__(
        self,
        inputs: Paths,
        *,
        field: str | Iterable[str] = "text",
        format: str | None = None,
        split: str = "file",
        skip_bad: bool = False,
    ) -> None:
        if format not in (None, *FORMATS):
            raise ValueError(
                f"the input format must be one of {', '.join(FORMATS)}, not {format!r}"
            )
        if split not in ("file", "line", "paragraph"):
            raise ValueError(f"split must be file, line or paragraph, not {split!r}")
        refuse_table(inputs, "the paths of a corpus")
        given = [inputs] if isinstance(inputs, str | bytes | os.PathLike) else list(inputs)
        self.inputs = list(map(os.fsdecode, given))
        self.files, self.inputs_of_files, self.left_out = find_files(self.inputs, format)
        self.total_bytes = sum(file.size for file in self.files)
        self.options = ReadOptions(
            checked_fields(field), format, split, bool(skip_bad), record_limit()
        )
        _refuse_idle_options(self.options, self.files)
        self.bytes_read = 0
        self.skipped: Counter[str] = self.left_out.copy()
        self.changed: Counter[str] = Counter()

    def __iter__(self) -> Iterator[str]:
        held: list[str] = []
        for texts, ends_document, _ in self._batches():
            if held or not ends_document:
                held += texts
                if not ends_document:
                    continue
                texts, held = ["".join(held)], []
            yield from texts

    def parts(self) -> Iterator[tuple[bytes, bool]]:
        """UTF-8 text, and whether a document ends with it. A long text file comes in parts."""
        for parts in parts_by_file(self):
            yield from parts

    def __repr__(self) -> str:
        return f"<Corpus: {len(self.files):,} files, {self.total_bytes:,} bytes>"

    def _batches(self) -> Iterator[Batch]:
        for batches in batches_by_file(self):
            yield from batches


def parts_by_file(corpus: Corpus) -> Iterator[Iterator[tuple[bytes, bool]]]:
    """Gives what `Corpus.parts` does, for one file after another."""
    for batches in batches_by_file(corpus, takes_utf8=True):
        yield (
            (part if isinstance(part, bytes) else part.encode(), ends_document)
            for texts, ends_document, _ in batches
            for part in texts
        )


def batches_by_file(
    corpus: Corpus, label_field: str | None = None, *, takes_utf8: bool = False
) -> Iterator[Iterator[Batch]]:
    """One pass, which sets the corpus's counts. Each file is to be read before the next."""
    corpus.bytes_read, corpus.skipped, corpus.changed = 0, corpus.left_out.copy(), Counter()
    skipped, changed, documents = corpus.skipped, corpus.changed, 0
    options = dataclasses.replace(corpus.options, label_field=label_field)

    def batches(file: File, done: int) -> Iterator[Batch]:
        nonlocal documents
        reading = Reading(file, 0, file.size, options, skipped, changed, takes_utf8)
        with advising():
            for batch in read(reading):
                corpus.bytes_read = done + min(reading.position, file.size)
                documents += len(batch.texts) * batch.ends_document
                yield batch
        corpus.bytes_read = done + file.size

    done = 0
    for file in corpus.files:
        yield batches(file, done)
        done += file.size
    refuse_mostly_bad(corpus.files, documents, skipped)


def _refuse_idle_options(options: ReadOptions, files: list[File]) -> None:
    formats = {file.format for file in files}
    if options.split != "file" and "text" not in formats:
        raise ValueError(
            f"split={options.split!r} is for plain text, and no input is read as that: "
            "each record of JSON, CSV or Parquet is one document"
        )
    if options.fields != ("text",) and formats == {"text"}:
        raise ValueError(
            f"field={options.fields[0]!r} is for JSON, CSV and Parquet, and every input is read as "
            "plain text. If that is wrong, name the format with --input-format "
            "(format= in Python)."
        )
