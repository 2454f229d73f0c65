"""The rows of a Parquet file or an Arrow file."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ..support.files import refuse_lfs_pointer
from .columns import Columns
from .compression import compression_of
from .inputs import File
from .reading import BLOCK_BYTES, Batch, Reading
from .remote.reader import REQUEST_BYTES

# Nothing tells how long the next rows are, so only a few are unpacked at a time.
_ROWS = 64
# A dictionary's rows are only its indices, but each batch of them copies the whole dictionary.
_ROWS_WITH_DICTIONARY = 2**20
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def import_pyarrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ValueError("Parquet and Arrow need pyarrow: pip install pyarrow") from None
    return pyarrow


def row_groups(file: File) -> int:
    """1 for a file that cannot be read: `read` will say why."""
    arrow = import_pyarrow()
    with contextlib.suppress(ValueError), _blaming(file), file.open() as stored:
        return int(arrow.parquet.read_metadata(stored).num_row_groups) or 1
    return 1


def read(reading: Reading) -> Iterator[Batch]:
    arrow, file = import_pyarrow(), reading.file
    with _blaming(file):
        with file.open() as stored:
            footer = arrow.parquet.ParquetFile(stored)
            metadata, columns = footer.metadata, Columns(footer.schema_arrow, reading)
        leaves = columns.leaves()
        with file.open(until=_worth_reading_ahead(metadata, leaves, reading)) as stored:
            table = arrow.parquet.ParquetFile(
                stored,
                metadata=metadata,
                buffer_size=REQUEST_BYTES if file.remote else BLOCK_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            size = _ROWS_WITH_DICTIONARY if columns.has_dictionary() else _ROWS
            yield from columns.batches(_numbered_rows(table, leaves, size, reading))


def read_arrow(reading: Reading) -> Iterator[Batch]:
    """Reads Arrow's stream format, which `datasets` saves, or its file format."""
    arrow, file = import_pyarrow(), reading.file
    # A mapped file is read where it lies, however large its batches are.
    with _blaming(file), file.open() if file.remote else arrow.memory_map(file.location) as stored:
        is_stream = stored.read(6) != b"ARROW1"
        stored.seek(0)
        table = arrow.ipc.open_stream(stored) if is_stream else arrow.ipc.open_file(stored)
        batches = table if is_stream else map(table.get_batch, range(table.num_record_batches))
        columns = Columns(table.schema, reading)

        def numbered() -> Iterator[tuple[int, Any]]:
            row = 1
            for count, batch in enumerate(batches):
                # The format has no checksums, and a damaged offset would lead anywhere in memory.
                batch.select(columns.names()).validate(full=True)
                share = stored.tell() / file.size if is_stream else count / table.num_record_batches
                reading.position = int(share * file.size)
                yield from _in_slices(row, batch)
                row += len(batch)

        yield from columns.batches(numbered())
        # A stream that was cut between two batches, or that ends in zeros, reads like a whole one.
        stored.seek(max(0, stored.tell() - len(_END_OF_STREAM)))
        if is_stream and stored.read(len(_END_OF_STREAM) + 1) != _END_OF_STREAM:
            raise ValueError(
                f"{file.name} is cut short, or has more after its end: get a fresh copy"
            )


@contextlib.contextmanager
def _blaming(file: File) -> Iterator[None]:
    """Turns what Arrow finds wrong with a file into an error that names it."""
    try:
        yield
    except (import_pyarrow().ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise  # This is the system's fault, and not the file's.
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


def _is_in_range(index: int, groups: int, reading: Reading) -> bool:
    """Row groups are dealt out to ranges as if they were all of one size."""
    return reading.start <= index * reading.file.size // groups < reading.stop


def _worth_reading_ahead(metadata: Any, leaves: list[int], reading: Reading) -> int:
    """To the end of the range's text, unless other columns would be most of what is fetched."""
    if reading.file.remote is None:
        return 0
    groups = metadata.num_row_groups
    wanted = (index for index in range(groups) if _is_in_range(index, groups, reading))
    chunks = [metadata.row_group(index).column(leaf) for index in wanted for leaf in leaves]
    starts = [chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks]
    sizes = [chunk.total_compressed_size for chunk in chunks]
    end: int = starts[-1] + sizes[-1] if chunks else 0
    return end if chunks and 4 * sum(sizes) > end - starts[0] else 0


def _numbered_rows(
    table: Any, leaves: list[int], most_rows: int, reading: Reading
) -> Iterator[tuple[int, Any]]:
    """Gives record batches, each after the number of its first row."""
    groups, size, row = table.num_row_groups, reading.file.size, 1
    for index in range(groups):
        group = table.metadata.row_group(index)
        if _is_in_range(index, groups, reading) and group.num_rows:
            rows = most_rows
            if most_rows == _ROWS:  # Rows that are long on average come fewer at a time.
                rows = min(rows, group.num_rows * BLOCK_BYTES // max(1, group.total_byte_size) or 1)
            done = 0
            for batch in table.reader.iter_batches(rows, [index], leaves, use_threads=False):
                reading.position = int((index + done / group.num_rows) * size / groups)
                yield from _in_slices(row + done, batch)
                done += len(batch)
            if done != group.num_rows:
                raise OSError(f"a row group has {done:,} rows, and not {group.num_rows:,}")
        row += group.num_rows


def _in_slices(first: int, batch: Any) -> Iterator[tuple[int, Any]]:
    return ((first + at, batch.slice(at, _ROWS)) for at in range(0, len(batch), _ROWS))
