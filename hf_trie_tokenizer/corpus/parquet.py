"""Reads the rows of Parquet files and Arrow files, a few at a time."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..support.files import refuse_lfs_pointer
from .columns import Columns
from .compression import compression_of
from .inputs import File
from .reading import BLOCK_BYTES, Batch, Reading
from .remote.reader import REQUEST_BYTES

# The size of the next rows is not known in advance, so only this many are decoded at a time.
_ROWS_PER_BATCH = 64
# Rows of a dictionary-encoded column are only indices, so they are small. Each batch of them copies
# the whole dictionary, so they are read in large batches.
_ROWS_PER_DICTIONARY_BATCH = 2**20
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


class _Footer(NamedTuple):
    """Holds the parsed footer of a Parquet file, which describes all of its row groups."""

    metadata: Any
    schema: Any
    first_rows: list[int]  # This is the number of each row group's first row, counted from 1.


def import_pyarrow() -> Any:
    """Returns `pyarrow`, or raises a `ValueError` that says how to install it."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise ValueError("Parquet and Arrow need pyarrow: pip install pyarrow") from None
    return pyarrow


def row_groups(file: File) -> int:
    """Returns the number of row groups in a Parquet file, and at least 1.

    An unreadable file gives 1, which leaves it to `read` to report the problem.
    """
    arrow = import_pyarrow()
    with contextlib.suppress(ValueError), _translating_errors(file), file.open() as stored:
        return int(arrow.parquet.read_metadata(stored).num_row_groups) or 1
    return 1


def read(reading: Reading) -> Iterator[Batch]:
    """Yields the documents of the Parquet row groups that belong to the reading's range."""
    arrow, file = import_pyarrow(), reading.file
    with _translating_errors(file):
        metadata, schema, first_rows = _footer(reading)
        columns = Columns(schema, reading)
        leaves = columns.leaves()
        with file.open(until=_read_ahead_limit(metadata, leaves, reading)) as stored:
            table = arrow.parquet.ParquetFile(
                stored,
                metadata=metadata,
                buffer_size=REQUEST_BYTES if file.remote else BLOCK_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            size = _ROWS_PER_DICTIONARY_BATCH if columns.has_dictionary() else _ROWS_PER_BATCH
            yield from columns.batches(_numbered_rows(table, first_rows, leaves, size, reading))


def read_arrow(reading: Reading) -> Iterator[Batch]:
    """Yields the documents of an Arrow stream, which `datasets` saves, or of an Arrow file."""
    arrow, file = import_pyarrow(), reading.file
    # A local file is memory-mapped, so its batches are not copied however large they are.
    with (
        _translating_errors(file),
        file.open() if file.remote else arrow.memory_map(file.location) as stored,
    ):
        is_stream = stored.read(6) != b"ARROW1"
        stored.seek(0)
        table = arrow.ipc.open_stream(stored) if is_stream else arrow.ipc.open_file(stored)
        batches = table if is_stream else map(table.get_batch, range(table.num_record_batches))
        columns = Columns(table.schema, reading)

        def numbered() -> Iterator[tuple[int, Any]]:
            row = 1
            for count, batch in enumerate(batches):
                # The format has no checksums, and a damaged offset could point anywhere in memory.
                batch.select(columns.names()).validate(full=True)
                share = stored.tell() / file.size if is_stream else count / table.num_record_batches
                reading.position = int(share * file.size)
                yield from _in_slices(row, batch)
                row += len(batch)

        yield from columns.batches(numbered())
        # Arrow raises no error for a stream that was cut between two batches, or that ends in
        # zeros. So the end-of-stream marker must be checked to be the last thing in the file.
        stored.seek(max(0, stored.tell() - len(_END_OF_STREAM)))
        if is_stream and stored.read(len(_END_OF_STREAM) + 1) != _END_OF_STREAM:
            raise ValueError(
                f"{file.name} is cut short, or has more after its end: get a fresh copy"
            )


@contextlib.contextmanager
def _translating_errors(file: File) -> Iterator[None]:
    """Turns pyarrow's errors about a file's content into a `ValueError` that names the file."""
    try:
        yield
    except (import_pyarrow().ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise  # The operating system or the network failed, and the file may be sound.
        file.refuse_if_changed()
        with file.open() as stored:
            refuse_lfs_pointer(file.name, head := stored.read(1024))
        advice = "If it is damaged or cut short, get a fresh copy."
        if isinstance(error, NotImplementedError):
            advice = "Save the text in a column of plain strings."
        elif compression_of(head):
            advice = "It is stored or served compressed as a whole: unpack it first."
        raise ValueError(
            f"{file.name} cannot be read as {file.format.title()} ({str(error).strip():.200}). "
            f"{advice}"
        ) from None


def _footer(reading: Reading) -> _Footer:
    """Returns the footer of the reading's file, and caches it in place of any other file's.

    A large file is read in hundreds of ranges, and its footer can be larger than one of them.
    """
    file, cache = reading.file, reading.footer_cache
    # No two files of a corpus have the same key, although two URLs may have the same public name.
    key = file.remote.identity if file.remote else file.location
    if key not in cache:
        cache.clear()
        with file.open() as stored:
            table = import_pyarrow().parquet.ParquetFile(stored)
        metadata = table.metadata
        rows = (metadata.row_group(index).num_rows for index in range(metadata.num_row_groups))
        first_rows = list(itertools.accumulate(rows, initial=1))
        cache[key] = _Footer(metadata, table.schema_arrow, first_rows)
    footer: _Footer = cache[key]
    return footer


def _groups_in_range(groups: int, reading: Reading) -> range:
    """Returns the indices of the row groups that belong to the reading's range, out of `groups`.

    Row groups are assigned to ranges as if they all had the same size, so each belongs to exactly
    one range.
    """
    size = reading.file.size
    first, end = (-(-offset * groups // size) for offset in (reading.start, reading.stop))
    return range(groups)[first:end]


def _read_ahead_limit(metadata: Any, leaves: list[int], reading: Reading) -> int:
    """Returns the offset up to which a remote file should be read ahead, or 0 for no read-ahead.

    The offset is the end of the wanted columns in the range's last row group. Reading ahead also
    fetches the other columns in between, so it is done only if the wanted columns are over a
    quarter of those bytes.
    """
    if reading.file.remote is None:
        return 0
    wanted = _groups_in_range(metadata.num_row_groups, reading)
    chunks = [metadata.row_group(index).column(leaf) for index in wanted for leaf in leaves]
    starts = [chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks]
    sizes = [chunk.total_compressed_size for chunk in chunks]
    end: int = starts[-1] + sizes[-1] if chunks else 0
    return end if chunks and 4 * sum(sizes) > end - starts[0] else 0


def _numbered_rows(
    table: Any, first_rows: list[int], leaves: list[int], max_rows: int, reading: Reading
) -> Iterator[tuple[int, Any]]:
    """Yields the range's record batches, each with its first row's number, counted from 1."""
    groups, size = table.num_row_groups, reading.file.size
    for index in _groups_in_range(groups, reading):
        group = table.metadata.row_group(index)
        if group.num_rows:
            rows = max_rows
            # If rows are long on average, fewer are decoded at a time.
            if max_rows == _ROWS_PER_BATCH:
                rows = min(rows, group.num_rows * BLOCK_BYTES // max(1, group.total_byte_size) or 1)
            done = 0
            for batch in table.reader.iter_batches(rows, [index], leaves, use_threads=False):
                reading.position = int((index + done / group.num_rows) * size / groups)
                yield from _in_slices(first_rows[index] + done, batch)
                done += len(batch)
            if done != group.num_rows:
                raise OSError(f"a row group has {done:,} rows, and not {group.num_rows:,}")


def _in_slices(first: int, batch: Any) -> Iterator[tuple[int, Any]]:
    """Yields slices of at most `_ROWS_PER_BATCH` rows, each with the number of its first row."""
    return (
        (first + at, batch.slice(at, _ROWS_PER_BATCH))
        for at in range(0, len(batch), _ROWS_PER_BATCH)
    )
