"""Defines `Corpus`, and the functions that read one in a single pass, file by file."""

import dataclasses
import os
from collections import Counter
from collections.abc import Iterable, Iterator

from ..support.errors import refuse_dataframe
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

    Iterating gives each document as a `str`, and can be repeated. The attributes `skipped` and
    `changed` count, by cause, what the latest pass left out or repaired. Files in any format but
    Parquet and Arrow may be compressed.

    Args:
        inputs: A file, a folder, a glob or an fsspec URL, or a list of them.
        field: The JSON field or the column that holds the text, or a path to it, such as
            "doc.body" or "files[].content". Given a list of fields, each record is read from the
            first field that it has.
        format: "text", "jsonl", "json", "csv", "tsv", "raw-tsv", "parquet" or "arrow". By default
            each file's name decides.
        split: What a document of plain text is: the "file", a "line" or a "paragraph".
        skip_bad: Whether to skip and count bad records. Otherwise the first bad record raises a
            `ValueError`. A pass in which most records are bad raises one even with this option.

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
        refuse_dataframe(inputs, "the paths of a corpus")
        given = [inputs] if isinstance(inputs, str | bytes | os.PathLike) else list(inputs)
        self.inputs = list(map(os.fsdecode, given))
        self.files, self.inputs_of_files, self.left_out = find_files(self.inputs, format)
        self.total_bytes = sum(file.size for file in self.files)
        self.options = ReadOptions(
            checked_fields(field), format, split, bool(skip_bad), record_limit()
        )
        _refuse_unused_options(self.options, self.files)
        self.bytes_read = 0
        self.skipped: Counter[str] = self.left_out.copy()
        self.changed: Counter[str] = Counter()

    def __iter__(self) -> Iterator[str]:
        document_parts: list[str] = []
        for texts, ends_document, _ in self._batches():
            if document_parts or not ends_document:
                document_parts += texts
                if not ends_document:
                    continue
                texts, document_parts = ["".join(document_parts)], []
            yield from texts

    def parts(self) -> Iterator[tuple[bytes, bool]]:
        """Yields pairs of UTF-8 text and a flag that tells whether a document ends with that text.

        A long text file comes in several parts, so it is never in memory as a whole. Every other
        document is one part. A part never ends inside a character.
        """
        for parts in parts_by_file(self):
            yield from parts

    def __repr__(self) -> str:
        return f"<Corpus: {len(self.files):,} files, {self.total_bytes:,} bytes>"

    def _batches(self) -> Iterator[Batch]:
        for batches in batches_by_file(self):
            yield from batches


def parts_by_file(corpus: Corpus) -> Iterator[Iterator[tuple[bytes, bool]]]:
    """Yields one iterator for each file, over the pairs that `Corpus.parts` gives for the file."""
    for batches in batches_by_file(corpus, takes_utf8=True):
        yield (
            (part if isinstance(part, bytes) else part.encode(), ends_document)
            for texts, ends_document, _ in batches
            for part in texts
        )


def batches_by_file(
    corpus: Corpus, label_field: str | None = None, *, takes_utf8: bool = False
) -> Iterator[Iterator[Batch]]:
    """Reads the corpus once, and yields an iterator of batches for each file.

    The pass resets and updates `bytes_read`, `skipped` and `changed` on the corpus. The caller must
    finish with each file's iterator before it takes the next. With `label_field`, batches carry
    that field's values. With `takes_utf8`, texts may be bytes. The pass ends in a `ValueError` if
    most records were bad.
    """
    corpus.bytes_read, corpus.skipped, corpus.changed = 0, corpus.left_out.copy(), Counter()
    skipped, changed = corpus.skipped, corpus.changed
    documents = 0
    options = dataclasses.replace(corpus.options, label_field=label_field)

    def batches(file: File, earlier_bytes: int) -> Iterator[Batch]:
        nonlocal documents
        reading = Reading(file, 0, file.size, options, skipped, changed, takes_utf8)
        with advising():
            for batch in read(reading):
                corpus.bytes_read = earlier_bytes + min(reading.position, file.size)
                if batch.ends_document:
                    documents += len(batch.texts)
                yield batch
        corpus.bytes_read = earlier_bytes + file.size

    earlier_bytes = 0
    for file in corpus.files:
        yield batches(file, earlier_bytes)
        earlier_bytes += file.size
    refuse_mostly_bad(corpus.files, documents, skipped)


def _refuse_unused_options(options: ReadOptions, files: list[File]) -> None:
    """Raises a `ValueError` if `split` or `field` was given but would affect none of the files."""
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
