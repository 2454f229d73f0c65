"""Holds the flat columns that a result's `encodings` are views of, and builds them on first use."""

import bisect
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from .inputs import Inputs
from .layout import Layout, Rows
from .sequences import Ints

COLUMNS = (
    *("input_ids", "token_type_ids", "attention_mask", "special_tokens_mask"),
    *("offset_mapping", "word_ids", "sequence_ids"),
)


class Table:
    """Holds the rows of some samples as flat columns.

    A plain `Table` has every window of its samples and no reference to the tokenizer. It is what a
    pickled result contains, so its attributes cannot be renamed.

    Attributes:
        bounds: The position at which each row starts in a column, and then the column's end.
        is_pair: For each row, whether its sample is a pair.
        samples: For each row, the index of its sample.
        token_names: The name of each id that occurs in the rows.
    """

    bounds: list[int]
    is_pair: list[bool]
    samples: list[int]
    token_names: Mapping[int, str]
    _columns: dict[str, Ints]

    def column(self, name: str) -> Ints:
        return self._columns[name]

    def row(self, name: str, row: int) -> Any:
        return self.column(name)[self.bounds[row] : self.bounds[row + 1]].tolist()

    def locate_in_all_windows(self, row: int) -> tuple["Table", int]:
        """Returns a table that has every window of every sample, and the index of `row` in it."""
        return self, row

    def rows_of_sample(self, row: int) -> range:
        """Returns the indexes of all rows that belong to the same sample as `row`."""
        samples, sample = self.samples, self.samples[row]
        return range(bisect.bisect_left(samples, sample), bisect.bisect_right(samples, sample))

    def detached(self, rows: range) -> "Table":
        """Copies some rows into a plain `Table`, which does not refer to the tokenizer.

        A DataLoader worker pickles each result, and should not send the vocabulary along with it.
        """
        # Compute the offsets first. That pass yields the ids too, whereas starting with the ids
        # would encode the texts twice.
        self.column("offset_mapping")
        part, start, stop = Table(), self.bounds[rows.start], self.bounds[rows.stop]
        part._columns = {name: _narrowed(self.column(name)[start:stop]) for name in COLUMNS}
        part.bounds = [bound - start for bound in self.bounds[rows.start : rows.stop + 1]]
        part.is_pair = self.is_pair[rows.start : rows.stop]
        part.samples = [self.samples[row] - self.samples[rows.start] for row in rows]
        ids = np.unique(part.column("input_ids")).tolist()
        part.token_names = {id_: self.token_names[id_] for id_ in ids}
        return part


class LazyTable(Table):
    """A `Table` of the rows that a call returned, whose columns are computed on first use.

    Unless it is given the call's `rows`, it encodes the texts again on the general path.
    """

    def __init__(self, layout: Layout, inputs: Inputs, rows: Rows | None = None) -> None:
        self._layout, self._inputs, self._rows, self._columns = layout, inputs, rows, {}

    def column(self, name: str) -> Ints:
        if name not in self._columns:
            # Encoding with offsets is slower, so ask for them only if this column needs them.
            is_wordpiece = self._layout.engine.definition.config.wordpiece
            wants_offsets = name == "offset_mapping" or (name == "word_ids" and not is_wordpiece)
            self._columns[name] = self._get_rows(wants_offsets).flat(name)
        return self._columns[name]

    def _get_rows(self, wants_offsets: bool = False) -> Rows:
        if self._rows is None:
            self._rows = Rows(self._layout, self._inputs, wants_offsets=wants_offsets)
        return self._rows

    @property
    def bounds(self) -> list[int]:  # type: ignore[override]
        return self._get_rows().bounds

    @property
    def samples(self) -> list[int]:  # type: ignore[override]
        return self._get_rows().samples

    @cached_property
    def is_pair(self) -> list[bool]:  # type: ignore[override]
        return [is_pair for *_, is_pair in self._get_rows().windows]

    @property
    def token_names(self) -> Any:  # type: ignore[override]
        return self._layout.engine.names.names

    def locate_in_all_windows(self, row: int) -> tuple[Table, int]:
        if self._layout.options.overflow or not self._layout.options.truncation:
            return self, row
        # Without overflow each sample has one row, so `row` is also the index of its sample.
        return self._with_overflow, bisect.bisect_left(self._with_overflow.samples, row)

    @cached_property
    def _with_overflow(self) -> Table:
        """The table that the same call would give with `return_overflowing_tokens=True`."""
        options = self._layout.options._replace(overflow=True)
        return LazyTable(Layout(self._layout.engine, options), self._inputs)


def _narrowed(values: Ints) -> Ints:
    """Converts `values` to the smallest signed integer type that fits, to keep pickles small."""
    return values.astype(np.min_scalar_type(-int(values.max(initial=1)) - 1))
