"""One column of a Parquet file."""

from collections.abc import Iterator
from typing import Any

from ..support.files import refuse_lfs_pointer
from .compression import compression_of
from .inputs import File
from .labels import label_of
from .reading import (
    BLOCK_BYTES,
    BadRecordError,
    Batch,
    Fault,
    Reading,
    no_such_field,
    not_utf8,
    too_long,
)
from .remote.reader import REQUEST_BYTES


def import_pyarrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ValueError("Parquet needs pyarrow: pip install pyarrow") from None
    return pyarrow


def row_groups(file: File) -> int:
    """1 for a file that cannot be read: `read` will say why."""
    arrow = import_pyarrow()
    try:
        with file.open() as stored:
            return int(arrow.parquet.read_metadata(stored).num_row_groups) or 1
    except (arrow.ArrowException, OSError) as error:
        if _is_the_systems(error):
            raise
        return 1


def read(reading: Reading) -> Iterator[Batch]:
    arrow, file = import_pyarrow(), reading.file
    try:
        with file.open() as stored:
            footer = arrow.parquet.ParquetFile(stored)
            metadata, schema = footer.metadata, footer.schema_arrow
        _check_column(arrow, schema, reading)
        with file.open(until=_worth_reading_ahead(metadata, reading)) as stored:
            table = arrow.parquet.ParquetFile(
                stored,
                metadata=metadata,
                buffer_size=REQUEST_BYTES if file.remote else BLOCK_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            for first, rows in _numbered_rows(table, reading):
                yield _batch(arrow, rows, first, reading)
    except (arrow.ArrowException, OSError) as error:
        if _is_the_systems(error):
            raise
        with file.open() as stored:
            refuse_lfs_pointer(file.name, head := stored.read(1024))
        advice = "If it is damaged or cut short, get a fresh copy."
        if compression_of(head):
            advice = "It is stored or served compressed as a whole: unpack it first."
        raise ValueError(
            f"{file.name} cannot be read as Parquet ({str(error).strip():.200}). {advice}"
        ) from None


def _is_in_range(index: int, groups: int, reading: Reading) -> bool:
    """Row groups are dealt out to ranges as if they were all of one size."""
    return reading.start <= index * reading.file.size // groups < reading.stop


def _worth_reading_ahead(metadata: Any, reading: Reading) -> int:
    """To the end of the range's text, unless other columns would be most of what is fetched."""
    if reading.file.remote is None:
        return 0
    paths = [metadata.schema.column(index).path for index in range(metadata.num_columns)]
    column, groups = paths.index(reading.options.fields[0]), metadata.num_row_groups
    wanted = (index for index in range(groups) if _is_in_range(index, groups, reading))
    chunks = [metadata.row_group(index).column(column) for index in wanted]
    starts = [chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks]
    sizes = [chunk.total_compressed_size for chunk in chunks]
    end: int = starts[-1] + sizes[-1] if chunks else 0
    return end if chunks and 4 * sum(sizes) > end - starts[0] else 0


def _is_the_systems(error: Exception) -> bool:
    """And not the file's fault."""
    return isinstance(error, MemoryError) or bool(getattr(error, "errno", None))


def _check_column(arrow: Any, schema: Any, reading: Reading) -> None:
    name, field = reading.file.name, reading.options.fields[0]
    if field not in schema.names:
        raise ValueError(f"{name}: {no_such_field([field], schema.names)}.")
    if schema.names.count(field) > 1:
        raise ValueError(f"{name} has several columns named {field!r}")
    kind = schema.field(field).type
    values = str(kind.value_type if arrow.types.is_dictionary(kind) else kind)
    if values.removeprefix("large_").removesuffix("_view") not in ("string", "binary", "null"):
        raise ValueError(f"{name}: the column {field!r} holds {kind}, not strings")


def _numbered_rows(table: Any, reading: Reading) -> Iterator[tuple[int, Any]]:
    """Record batches, each after the number of its first row."""
    columns = [reading.options.fields[0], *_label_columns(table.schema_arrow, reading)]
    groups, size = table.num_row_groups, reading.file.size
    row = 1
    for index in range(groups):
        group = table.metadata.row_group(index)
        if _is_in_range(index, groups, reading) and group.num_rows:
            rows = group.num_rows * BLOCK_BYTES // max(1, group.total_byte_size)
            done = 0
            for batch in table.iter_batches(
                min(max(rows, 1), 1024), [index], list(dict.fromkeys(columns)), use_threads=False
            ):
                reading.position = int((index + done / group.num_rows) * size / groups)
                yield row + done, batch
                done += len(batch)
        row += group.num_rows


def _label_columns(schema: Any, reading: Reading) -> list[str]:
    by = reading.options.label_field
    return [name for name in schema.names if by and name in (by, by.partition(".")[0])]


def _batch(arrow: Any, rows: Any, first: int, reading: Reading) -> Batch:
    values = rows.column(reading.options.fields[0]).cast(arrow.large_binary()).to_pylist()
    found = (_text(reading, value, row) for row, value in enumerate(values, first))
    texts = {place: text for place, text in enumerate(found) if text is not None}
    if not (by := reading.options.label_field):
        return Batch(list(texts.values()))
    records = rows.select(_label_columns(rows.schema, reading)).to_pylist()
    return Batch(list(texts.values()), labels=[label_of(records[place], by) for place in texts])


def _text(reading: Reading, value: bytes | None, row: int) -> str | None:
    if value is None:
        problem = BadRecordError(
            Fault.FIELD_NOT_TEXT,
            f"the field {reading.options.fields[0]!r} is null, not a string",
        )
    elif len(value) > reading.options.max_record_bytes:
        problem = too_long(reading.options.max_record_bytes)
    else:
        try:
            return value.decode()
        except UnicodeDecodeError as error:
            problem = not_utf8(error)
    reading.reject(problem, row, "row")
    return None
