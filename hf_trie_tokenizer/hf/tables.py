"""The flat columns behind a result's `encodings`, made on first use."""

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
    """Has every window of some samples. This is what a pickle holds, with no tokenizer in it.

    Attributes:
        bounds: Where each row starts in a column, and where the last ends.
        is_pair: For each row, whether its sample is a pair.
        samples: For each row, the number of its sample.
        token_names: The name of each id that occurs.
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

    def among_windows(self, row: int) -> tuple["Table", int]:
        """Gives the table that has every window of every sample, and the place of a row in it."""
        return self, row

    def rows_of_sample(self, row: int) -> range:
        samples, sample = self.samples, self.samples[row]
        return range(bisect.bisect_left(samples, sample), bisect.bisect_right(samples, sample))

    def detached(self, rows: range) -> "Table":
        """Copies some rows. What leaves a DataLoader worker must not take the tokenizer along."""
        self.column("offset_mapping")  # Asked first, it spares the texts a second pass.
        part, start, stop = Table(), self.bounds[rows.start], self.bounds[rows.stop]
        part._columns = {name: _narrowed(self.column(name)[start:stop]) for name in COLUMNS}
        part.bounds = [bound - start for bound in self.bounds[rows.start : rows.stop + 1]]
        part.is_pair = self.is_pair[rows.start : rows.stop]
        part.samples = [self.samples[row] - self.samples[rows.start] for row in rows]
        ids = np.unique(part.column("input_ids")).tolist()
        part.token_names = {id_: self.token_names[id_] for id_ in ids}
        return part


class LazyTable(Table):
    """Has the rows that a call returned. It encodes the texts again, unless it is given `rows`."""

    def __init__(self, layout: Layout, inputs: Inputs, rows: Rows | None = None) -> None:
        self._layout, self._inputs, self._rows, self._columns = layout, inputs, rows, {}

    def column(self, name: str) -> Ints:
        if name not in self._columns:
            # Offsets take longer than ids, so they are found at once only if they will be needed.
            is_wordpiece = self._layout.engine.definition.config.wordpiece
            wants_offsets = name == "offset_mapping" or (name == "word_ids" and not is_wordpiece)
            self._columns[name] = self._made_rows(wants_offsets).flat(name)
        return self._columns[name]

    def _made_rows(self, wants_offsets: bool = False) -> Rows:
        if self._rows is None:
            self._rows = Rows(self._layout, self._inputs, wants_offsets=wants_offsets)
        return self._rows

    @property
    def bounds(self) -> list[int]:  # type: ignore[override]
        return self._made_rows().bounds

    @property
    def samples(self) -> list[int]:  # type: ignore[override]
        return self._made_rows().samples

    @cached_property
    def is_pair(self) -> list[bool]:  # type: ignore[override]
        return [is_pair for *_, is_pair in self._made_rows().windows]

    @property
    def token_names(self) -> Any:  # type: ignore[override]
        return self._layout.engine.names.names

    def among_windows(self, row: int) -> tuple[Table, int]:
        if self._layout.options.overflow or not self._layout.options.truncation:
            return self, row
        # Without overflow there is one row for each sample.
        return self._with_overflow, bisect.bisect_left(self._with_overflow.samples, row)

    @cached_property
    def _with_overflow(self) -> Table:
        options = self._layout.options._replace(overflow=True)
        return LazyTable(Layout(self._layout.engine, options), self._inputs)


def _narrowed(values: Ints) -> Ints:
    return values.astype(np.min_scalar_type(-int(values.max(initial=1)) - 1))
