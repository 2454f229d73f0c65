"""Dispatches a file to the reader of its format, and tells how far a file can be divided."""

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
    """Yields the documents in the reading's range, in file order.

    Each bad record is passed to `reading.reject`. The range must be the whole file unless
    `most_ranges` is above 1.
    """
    return _READERS[reading.file.format](reading)


def most_ranges(file: File, options: ReadOptions) -> int:
    """Returns the largest number of byte ranges into which a file can be divided for reading.

    The result is 1 for a file that can only be read from its start, such as a compressed file, a
    table or a JSON array. A Parquet file gets at most one range for each row group.
    """
    most = file.remote.most_ranges if file.remote else file.size
    reader = _READERS[file.format]
    is_one_document = reader is text.read and options.split == "file"
    if most <= 1 or reader in (tables.read, parquet.read_arrow) or is_one_document:
        return 1
    if reader is parquet.read:
        return min(most, parquet.row_groups(file))
    head = plain_head(file)
    if head is None or (reader is jsonl.read and json_array.spans_lines(head)):
        return 1
    return most
