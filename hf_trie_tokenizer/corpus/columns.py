"""Extracts documents from Arrow record batches, for the readers of Parquet and Arrow files."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..core.backend import default_backend
from ..core.batch import as_binary, packed_texts
from .fields import EACH, first_steps, first_with_values
from .json_records import not_text
from .labels import NO_LABEL, label_of
from .reading import BLOCK_BYTES, Batch, PackedTexts, Reading, no_such_field, not_utf8, too_long


class _Path(NamedTuple):
    """Describes where a field is in a file's schema."""

    field: str
    steps: list[str | None]  # Each step is a key, or None for every element of a list.
    arrow_type: Any  # This is the Arrow type that the steps lead to.
    leaves: range  # These are the Parquet indices of the leaf columns under the path.


class Columns:
    """Locates the text and label fields in one file's schema, and reads them from its rows.

    The constructor raises a `ValueError` if the schema has none of the text fields, or if one of
    them does not hold strings or bytes.
    """

    def __init__(self, schema: Any, reading: Reading) -> None:
        import pyarrow as pa

        self._reading, name, options = reading, reading.file.name, reading.options

        def find(field: str) -> _Path | None:
            return _resolve_path(pa.struct(schema), field, _Path(field, [], None, range(0)), name)

        self._texts = list(filter(None, map(find, options.fields)))
        self._label = find(options.label_field) if options.label_field else None
        self._paths = list(filter(None, [*self._texts, self._label]))
        if not self._texts:
            # A nested column is shown with its type, because the type names the inner fields.
            found = (f"{c.name}: {c.type}" if c.type.num_fields else c.name for c in schema)
            raise ValueError(f"{name}: {no_such_field(options.fields, found)}.")
        for field, _, arrow_type, _ in self._texts:
            values = str(
                arrow_type.value_type if pa.types.is_dictionary(arrow_type) else arrow_type
            )
            if values.removeprefix("large_").removesuffix("_view") not in (
                "string",
                "binary",
                "null",
            ):
                raise ValueError(
                    f"{name}: the column {field!r} holds {arrow_type!s:.200}, not strings. To read "
                    "text inside it, give --field a path, such as doc.body or 'files[].content'."
                )

    def names(self) -> list[str | None]:
        """Returns the names of the top-level columns that hold the text and label fields."""
        return list({path.steps[0] for path in self._paths})

    def leaves(self) -> list[int]:
        """Returns the Parquet indices of the leaf columns that must be read."""
        return sorted({leaf for path in self._paths for leaf in path.leaves})

    def has_dictionary(self) -> bool:
        """Returns whether every text field is dictionary-encoded."""
        return all(str(path.arrow_type).startswith("dictionary") for path in self._texts)

    def batches(self, numbered: Iterable[tuple[int, Any]]) -> Iterator[Batch]:
        """Turns pairs of a row number and a record batch into batches of documents.

        The row number is that of the batch's first row, and is used in errors. Consecutive record
        batches that take the fast path are gathered until they hold about `BLOCK_BYTES`.
        """
        pending, size = list[Any](), 0
        for first, rows in numbered:
            packed = self._packed_texts(rows)
            if packed is not None:
                pending += packed.parts
                size += packed.total_bytes() + len(packed)
            if pending and (packed is None or size >= BLOCK_BYTES):
                yield Batch(PackedTexts(*pending))
                pending, size = [], 0
            if packed is None:
                yield self._row_by_row(first, rows)
        yield Batch(PackedTexts(*pending))

    def _packed_texts(self, rows: Any) -> PackedTexts | None:
        """Returns the texts of the first field as packed UTF-8, without making a `str` of each.

        This is the fast path. It returns None if the caller needs `str` or labels, or if a value
        may be null, invalid or too long. `_row_by_row` handles those cases.
        """
        options = self._reading.options
        if not self._reading.takes_utf8 or options.label_field:
            return None
        values = as_binary(_flat_values(rows, self._texts[0])[0])
        # A row whose list is empty must fall back to a later field, which this path cannot do.
        if values.null_count or (self._texts[1:] and None in self._texts[0].steps):
            return None
        texts = PackedTexts(*packed_texts(values))
        if texts.total_bytes() > options.max_record_bytes:
            return None
        # Arrow's own check of UTF-8 is several times as slow on text that is not ASCII.
        return texts if default_backend().are_utf8(texts.parts) else None

    def _row_by_row(self, first: int, rows: Any) -> Batch:
        """Decodes and checks each value of `rows`, whose first row has the number `first`."""
        fields = [path.field for path in self._texts]
        alternatives = zip(*(_values_by_row(rows, path) for path in self._texts), strict=True)
        chosen = (first_with_values(list(zip(fields, each, strict=True))) for each in alternatives)
        texts, labels = [], []
        label_values = _values_by_row(rows, self._label, as_bytes=False) if self._label else None
        for place, (field, values) in enumerate(chosen):
            for value in values:
                if (text := self._text(field, value, first + place)) is not None:
                    texts.append(text)
                    labels.append(label_of(label_values[place], EACH) if label_values else NO_LABEL)
        return Batch(texts, labels=labels)

    def _text(self, field: str, value: bytes | None, row: int) -> str | None:
        """Decodes one value. If it is bad, this rejects the record and returns None."""
        limit = self._reading.options.max_record_bytes
        if value is None:
            problem = not_text(field, None)
        elif len(value) > limit:
            problem = too_long(limit)
        else:
            try:
                return value.decode()
            except UnicodeDecodeError as error:
                problem = not_utf8(error)
        self._reading.reject(problem, row, "row")
        return None


def _resolve_path(arrow_type: Any, rest: str, so_far: _Path, file_name: str) -> _Path | None:
    """Follows the path `rest` through an Arrow type, and returns None if it leads nowhere.

    `so_far` holds the steps that led to `arrow_type`. The rules are those that
    `fields.values_at` applies to a JSON value.
    """
    import pyarrow as pa

    field, steps, _, leaves = so_far
    if steps and not rest:
        return _Path(
            field, steps, arrow_type, range(leaves.start, leaves.start + _leaf_count(arrow_type))
        )
    if rest.startswith(EACH) and arrow_type.num_fields and not pa.types.is_struct(arrow_type):
        inner = so_far._replace(steps=[*steps, None])
        return _resolve_path(
            arrow_type.field(0).type, rest.removeprefix(EACH).removeprefix("."), inner, file_name
        )
    for key, later in first_steps(rest) if pa.types.is_struct(arrow_type) else ():
        if len(places := arrow_type.get_all_field_indices(key)) > 1:
            raise ValueError(f"{file_name} has several columns named {key!r}")
        for place in places:
            start = leaves.start + sum(
                _leaf_count(arrow_type[before].type) for before in range(place)
            )
            inner = _Path(field, [*steps, key], None, range(start, start))
            return _resolve_path(arrow_type[place].type, later, inner, file_name)
    return None


def _leaf_count(arrow_type: Any) -> int:
    """Returns the number of leaf columns in which Parquet stores an Arrow type."""
    arrow_type = getattr(arrow_type, "storage_type", arrow_type)
    return (
        sum(_leaf_count(arrow_type.field(place).type) for place in range(arrow_type.num_fields))
        or 1
    )


def _flat_values(rows: Any, path: _Path) -> tuple[Any, Any]:
    """Returns an Arrow array of the values at a path, and the row index of each value.

    The second result is None if the path goes through no list, since each row then has one value.
    """
    values, row_indices = rows.column(path.steps[0]), None
    for step in path.steps[1:]:
        if step is None:
            lengths = values.value_lengths().fill_null(0).to_numpy()
            row_indices = np.repeat(
                np.arange(len(rows)) if row_indices is None else row_indices, lengths
            )
            values = values.flatten()
        else:  # Unlike `field`, `flatten` gives a null wherever the struct itself is null.
            values = values.flatten()[values.type.get_field_index(step)]
    return values, row_indices


def _values_by_row(rows: Any, path: _Path, *, as_bytes: bool = True) -> list[list[Any]]:
    """Returns, for each row, a Python list of the values at a path."""
    values, row_indices = _flat_values(rows, path)
    values = as_binary(values) if as_bytes else values
    by_row: list[list[Any]] = [[] for _ in range(len(rows))]
    owners = range(len(rows)) if row_indices is None else row_indices.tolist()
    for row, value in zip(owners, values.to_pylist(), strict=True):
        by_row[row].append(value)
    return by_row
