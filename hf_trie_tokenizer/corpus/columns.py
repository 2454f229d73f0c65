"""From rows in Arrow's columns to documents."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..core.batch import packed_texts
from .fields import EACH, first_steps, first_with_values
from .json_records import not_text
from .labels import NO_LABEL, label_of
from .reading import BLOCK_BYTES, Batch, PackedTexts, Reading, no_such_field, not_utf8, too_long


class _Path(NamedTuple):
    field: str
    steps: list[str | None]  # Each is a key, or None for every element of a list.
    kind: Any  # This is the Arrow type that the steps lead to.
    leaves: range  # These number the columns under it, as Parquet does.


class Columns:
    """Knows where the fields of a reading are in one file."""

    def __init__(self, schema: Any, reading: Reading) -> None:
        import pyarrow as pa

        self._reading, name, options = reading, reading.file.name, reading.options

        def find(field: str) -> _Path | None:
            return _find(pa.struct(schema), field, _Path(field, [], None, range(0)), name)

        self._texts = list(filter(None, map(find, options.fields)))
        self._label = find(options.label_field) if options.label_field else None
        self._paths = list(filter(None, [*self._texts, self._label]))
        if not self._texts:
            # A nested column is shown with its type, which has the names within it.
            found = (f"{c.name}: {c.type}" if c.type.num_fields else c.name for c in schema)
            raise ValueError(f"{name}: {no_such_field(options.fields, found)}.")
        for field, _, kind, _ in self._texts:
            values = str(kind.value_type if pa.types.is_dictionary(kind) else kind)
            if values.removeprefix("large_").removesuffix("_view") not in (
                "string",
                "binary",
                "null",
            ):
                raise ValueError(
                    f"{name}: the column {field!r} holds {kind!s:.200}, not strings. To read "
                    "text inside it, give --field a path, such as doc.body or 'files[].content'."
                )

    def names(self) -> list[str | None]:
        return list({path.steps[0] for path in self._paths})

    def leaves(self) -> list[int]:
        return sorted({leaf for path in self._paths for leaf in path.leaves})

    def has_dictionary(self) -> bool:
        return all(str(path.kind).startswith("dictionary") for path in self._texts)

    def batches(self, numbered: Iterable[tuple[int, Any]]) -> Iterator[Batch]:
        """Takes a few rows at a time, each after the number of its first row."""
        held, size = list[Any](), 0
        for first, rows in numbered:
            plain = self._plain(rows)
            if plain is not None:
                held += plain.parts
                size += plain.total_bytes() + len(plain)
            if held and (plain is None or size >= BLOCK_BYTES):
                yield Batch(PackedTexts(*held))
                held, size = [], 0
            if plain is None:
                yield self._row_by_row(first, rows)
        yield Batch(PackedTexts(*held))

    def _plain(self, rows: Any) -> PackedTexts | None:
        """Gives the first field's texts where they lie, if none of them needs a closer look."""
        import pyarrow as pa

        options = self._reading.options
        if not self._reading.takes_utf8 or options.label_field:
            return None
        values, _ = _values(rows, self._texts[0])
        # A row whose list is empty takes its text from a later field.
        if values.null_count or (self._texts[1:] and None in self._texts[0].steps):
            return None
        try:
            values.view(pa.large_string()).validate(full=True)
        except pa.ArrowInvalid:
            return None
        texts = PackedTexts(*packed_texts(values))
        return texts if texts.total_bytes() <= options.max_record_bytes else None

    def _row_by_row(self, first: int, rows: Any) -> Batch:
        fields = [path.field for path in self._texts]
        alternatives = zip(*(_by_row(rows, path) for path in self._texts), strict=True)
        chosen = (first_with_values(list(zip(fields, each, strict=True))) for each in alternatives)
        texts, labels = [], []
        label_values = _by_row(rows, self._label, as_bytes=False) if self._label else None
        for place, (field, values) in enumerate(chosen):
            for value in values:
                if (text := self._text(field, value, first + place)) is not None:
                    texts.append(text)
                    labels.append(label_of(label_values[place], EACH) if label_values else NO_LABEL)
        return Batch(texts, labels=labels)

    def _text(self, field: str, value: bytes | None, row: int) -> str | None:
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


def _find(kind: Any, rest: str, so_far: _Path, file_name: str) -> _Path | None:
    """Follows the rest of a path through a type, as `fields.values_at` does through a value."""
    import pyarrow as pa

    field, steps, _, leaves = so_far
    if steps and not rest:
        return _Path(field, steps, kind, range(leaves.start, leaves.start + _leaf_count(kind)))
    if rest.startswith(EACH) and kind.num_fields and not pa.types.is_struct(kind):
        inner = so_far._replace(steps=[*steps, None])
        return _find(
            kind.field(0).type, rest.removeprefix(EACH).removeprefix("."), inner, file_name
        )
    for key, later in first_steps(rest) if pa.types.is_struct(kind) else ():
        if len(places := kind.get_all_field_indices(key)) > 1:
            raise ValueError(f"{file_name} has several columns named {key!r}")
        for place in places:
            start = leaves.start + sum(_leaf_count(kind[before].type) for before in range(place))
            inner = _Path(field, [*steps, key], None, range(start, start))
            return _find(kind[place].type, later, inner, file_name)
    return None


def _leaf_count(kind: Any) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_leaf_count(kind.field(place).type) for place in range(kind.num_fields)) or 1


def _values(rows: Any, path: _Path, *, as_bytes: bool = True) -> tuple[Any, Any]:
    """Gives the values that a path leads to. If it goes through a list, each one's row follows."""
    import pyarrow as pa

    values, places = rows.column(path.steps[0]), None
    for step in path.steps[1:]:
        if step is None:
            lengths = values.value_lengths().fill_null(0).to_numpy()
            places = np.repeat(np.arange(len(rows)) if places is None else places, lengths)
            values = values.flatten()
        else:  # Unlike `field`, this gives a null wherever the struct is one.
            values = values.flatten()[values.type.get_field_index(step)]
    if as_bytes and pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    return values.cast(pa.large_binary()) if as_bytes else values, places


def _by_row(rows: Any, path: _Path, *, as_bytes: bool = True) -> list[list[Any]]:
    values, places = _values(rows, path, as_bytes=as_bytes)
    by_row: list[list[Any]] = [[] for _ in range(len(rows))]
    owners = range(len(rows)) if places is None else places.tolist()
    for place, value in zip(owners, values.to_pylist(), strict=True):
        by_row[place].append(value)
    return by_row
