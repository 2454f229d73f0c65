"""The corpus."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator

from . import jsonl, parquet, text
from .blocks import is_divisible
from .inputs import FORMATS, File, find_files
from .reading import Batch, Reading, ReadOptions, record_limit

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_READERS = {"text": text.read, "jsonl": jsonl.read, "parquet": parquet.read}


class Corpus:
    r"""Read the documents of text, JSONL and Parquet files, in a fixed order.

    Iterating gives each as a `str`, and can be repeated. `skipped` and `changed` count, by cause,
    what the latest pass left out or repaired. Text and JSONL may be compressed.

    Args:
        inputs: A file, a folder, a glob or an fsspec URL, or a list of them.
        field: The JSONL field or the Parquet column that holds the text.
        format: "text", "jsonl" or "parquet". By default each file's name decides.
        split: What a document of plain text is: the "file", a "line" or a "paragraph".
        skip_bad: Whether to skip and count bad records. Otherwise the first is a `ValueError`.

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
        field: str = "text",
        format: str | None = None,
        split: str = "file",
        skip_bad: bool = False,
    ) -> None:
        if format not in (None, *FORMATS):
            raise ValueError(f"the input format must be text, jsonl or parquet, not {format!r}")
        if split not in ("file", "line", "paragraph"):
            raise ValueError(f"split must be file, line or paragraph, not {split!r}")
        given = [inputs] if isinstance(inputs, str | bytes | os.PathLike) else list(inputs)
        self.inputs = list(map(os.fsdecode, given))
        self.files, self.left_out = find_files(self.inputs, format)
        self.total_bytes = sum(file.size for file in self.files)
        self.options = ReadOptions(field, format, split, bool(skip_bad), record_limit())
        _refuse_idle_options(self.options, self.files)
        self._begin_pass()

    def __iter__(self) -> Iterator[str]:
        held: list[str] = []
        for texts, ends_document in self._batches():
            if held or not ends_document:
                held += texts
                if not ends_document:
                    continue
                texts, held = ["".join(held)], []
            yield from texts

    def parts(self) -> Iterator[tuple[bytes, bool]]:
        """UTF-8 text, and whether a document ends with it. A long text file comes in parts."""
        for texts, ends_document in self._batches():
            for part in texts:
                yield part.encode(), ends_document

    def __repr__(self) -> str:
        return f"<Corpus: {len(self.files):,} files, {self.total_bytes:,} bytes>"

    def _begin_pass(self) -> None:
        self.bytes_read = 0
        self.skipped: Counter[str] = self.left_out.copy()
        self.changed: Counter[str] = Counter()

    def _batches(self) -> Iterator[Batch]:
        self._begin_pass()
        done = 0
        for file in self.files:
            reading = Reading(file, 0, file.size, self.options, self.skipped, self.changed)
            for batch in read(reading):
                self.bytes_read = done + min(reading.position, file.size)
                yield batch
            self.bytes_read = done = done + file.size


def read(reading: Reading) -> Iterator[Batch]:
    return _READERS[reading.file.format](reading)


def most_ranges(file: File, options: ReadOptions) -> int:
    """Into how many the file can be divided, with something to read in each."""
    if file.format == "parquet":
        return parquet.row_groups(file)
    return file.size if is_divisible(file, options) else 1


def _refuse_idle_options(options: ReadOptions, files: list[File]) -> None:
    formats = {file.format for file in files}
    if options.split != "file" and "text" not in formats:
        raise ValueError(
            f"split={options.split!r} is for plain text, and no input is read as that: "
            "each record of JSONL or Parquet is one document"
        )
    if options.field != "text" and formats == {"text"}:
        raise ValueError(
            f"field={options.field!r} is for JSONL and Parquet, and every input is read as plain "
            "text. If that is wrong, name the format with --input-format (format= in Python)."
        )
