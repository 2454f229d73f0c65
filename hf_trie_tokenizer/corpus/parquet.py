"""One column of a Parquet file."""

from collections.abc import Iterator
from typing import Any

from ..support.files import refuse_lfs_pointer
from .inputs import File
from .reading import (
    BLOCK_BYTES,
    BadRecordError,
    Batch,
    Reading,
    no_such_field,
    not_utf8,
    too_long,
)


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
    arrow = import_pyarrow()
    with reading.file.open() as stored:
        try:
            table = arrow.parquet.ParquetFile(
                stored, buffer_size=BLOCK_BYTES, pre_buffer=False, page_checksum_verification=True
            )
            _check_column(arrow, table.schema_arrow, reading)
            for first, values in _numbered_values(arrow, table, reading):
                texts = (_text(reading, value, row) for row, value in enumerate(values, first))
                yield Batch([text for text in texts if text is not None])
        except (arrow.ArrowException, OSError) as error:
            if _is_the_systems(error):
                raise
            if reading.file.size < 1024:
                stored.seek(0)
                refuse_lfs_pointer(reading.file.name, stored.read())
            raise ValueError(
                f"{reading.file.name} cannot be read as Parquet ({str(error).strip():.200}). "
                "If it is damaged or cut short, get a fresh copy."
            ) from None


def _is_the_systems(error: Exception) -> bool:
    """And not the file's fault."""
    return isinstance(error, MemoryError) or bool(getattr(error, "errno", None))


def _check_column(arrow: Any, schema: Any, reading: Reading) -> None:
    name, field = reading.file.name, reading.options.field
    if field not in schema.names:
        raise ValueError(f"{name}: {no_such_field(field, schema.names)}.")
    if schema.names.count(field) > 1:
        raise ValueError(f"{name} has several columns named {field!r}")
    kind = schema.field(field).type
    values = str(kind.value_type if arrow.types.is_dictionary(kind) else kind)
    if values.removeprefix("large_").removesuffix("_view") not in ("string", "binary", "null"):
        raise ValueError(f"{name}: the column {field!r} holds {kind}, not strings")


def _numbered_values(arrow: Any, table: Any, reading: Reading) -> Iterator[tuple[int, list[Any]]]:
    """Runs of bytes or None, each after the number of its first row."""
    groups, size = table.num_row_groups, reading.file.size
    row = 1
    for index in range(groups):
        group = table.metadata.row_group(index)
        # Row groups are dealt out to ranges as if they were all of one size.
        if reading.start <= index * size // groups < reading.stop and group.num_rows:
            rows = group.num_rows * BLOCK_BYTES // max(1, group.total_byte_size)
            done = 0
            for batch in table.iter_batches(
                min(max(rows, 1), 1024), [index], [reading.options.field], use_threads=False
            ):
                reading.position = int((index + done / group.num_rows) * size / groups)
                yield row + done, batch.column(0).cast(arrow.large_binary()).to_pylist()
                done += len(batch)
        row += group.num_rows


def _text(reading: Reading, value: bytes | None, row: int) -> str | None:
    if value is None:
        problem = BadRecordError(
            "records whose field is not text",
            f"the field {reading.options.field!r} is null, not a string",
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
