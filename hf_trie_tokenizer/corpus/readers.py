"""The reader of each format, and how far its files can be divided."""

from collections.abc import Iterator

from . import json_array, jsonl, parquet, tables, text
from .blocks import plain_head
from .inputs import File
from .reading import Batch, Reading, ReadOptions

_READERS = {
    "text": text.read,
    "parquet": parquet.read,
    "arrow": parquet.read_arrow,
    **dict.fromkeys(("jsonl", "json"), jsonl.read),
    **dict.fromkeys(("csv", "tsv", "raw-tsv"), tables.read),
}


def read(reading: Reading) -> Iterator[Batch]:
    return _READERS[reading.file.format](reading)


def most_ranges(file: File, options: ReadOptions) -> int:
    """Into how many the file can be divided, with something to read in each."""
    most = file.remote.most_ranges if file.remote else file.size
    reader = _READERS[file.format]
    is_one_document = reader is text.read and options.split == "file"
    if most <= 1 or reader in (tables.read, parquet.read_arrow) or is_one_document:
        return 1
    if reader is parquet.read:
        return min(most, parquet.row_groups(file))
    head = plain_head(file)
    return 1 if head is None or (reader is jsonl.read and json_array.spans_lines(head)) else most
