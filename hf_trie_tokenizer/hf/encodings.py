"""Replaces `tokenizers.Encoding`, on which `word_ids`, `char_to_token` and similar methods rely.

An `Encoding` is a view of one row of a `Table`. It computes each list and index on first use.
Stored pickles refer to `Encoding`, `_views` and `_Windows` by name, so those cannot be renamed.
"""

import operator
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from .inputs import Inputs, read_inputs
from .layout import NONE, Layout, Rows
from .tables import COLUMNS, LazyTable, Table

Span = tuple[int, int]


class _ColumnRow:
    """A descriptor that reads an `Encoding`'s row of one column, and caches it as a list.

    With `has_none`, the placeholder `NONE` in the column becomes None in the list.
    """

    def __init__(self, column: str, *, has_none: bool = False) -> None:
        self._column, self._has_none = column, has_none

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, encoding: Any, owner: type) -> Any:
        if encoding is None:
            return self
        items = encoding.table.row(self._column, encoding.row)
        if self._has_none and NONE in items:
            items = [None if item == NONE else item for item in items]
        setattr(encoding, self._name, items)
        return items


class Encoding:
    """Offers the read-only methods of `tokenizers.Encoding` for one row of a `Table`."""

    ids = _ColumnRow("input_ids")
    type_ids = _ColumnRow("token_type_ids")
    attention_mask = _ColumnRow("attention_mask")
    special_tokens_mask = _ColumnRow("special_tokens_mask")
    word_ids = _ColumnRow("word_ids", has_none=True)
    sequence_ids = _ColumnRow("sequence_ids", has_none=True)

    def __init__(self, table: Table, row: int) -> None:
        self.table, self.row = table, row

    @cached_property
    def offsets(self) -> list[Span]:
        return list(map(tuple, self.table.row("offset_mapping", self.row)))

    @cached_property
    def tokens(self) -> list[str]:
        return list(map(self.table.token_names.__getitem__, self.ids))

    @property
    def n_sequences(self) -> int:
        return 2 if self.table.is_pair[self.row] else 1

    @property
    def overflowing(self) -> list["Encoding"]:
        """The later windows of this row's sample. The list is empty unless this is the first."""
        table, row_in_table = self.table.locate_in_all_windows(self.row)
        first, *others = table.rows_of_sample(row_in_table)
        return [Encoding(table, row) for row in others] if first == row_in_table else []

    def __len__(self) -> int:
        return len(self.ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Encoding) and self._contents() == other._contents()

    def __reduce__(self) -> tuple[Any, ...]:
        table, row_in_table = self.table.locate_in_all_windows(self.row)
        rows = table.rows_of_sample(row_in_table)
        return Encoding, (table.detached(rows), row_in_table - rows.start)

    def __repr__(self) -> str:
        return f"Encoding(num_tokens={len(self)})"

    def token_to_sequence(self, token_index: int) -> int | None:
        return self.sequence_ids[token_index] if 0 <= token_index < len(self) else None

    def token_to_word(self, token_index: int) -> int | None:
        return None if self.token_to_sequence(token_index) is None else self.word_ids[token_index]

    def token_to_chars(self, token_index: int) -> Span | None:
        return None if self.token_to_sequence(token_index) is None else self.offsets[token_index]

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> Span | None:
        return self._tokens_by_word.get((sequence_index, operator.index(word_index)))

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> Span | None:
        tokens = self.word_to_tokens(word_index, sequence_index)
        return tokens and (self.offsets[tokens[0]][0], self.offsets[tokens[1] - 1][1])

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        tokens = self._token_by_char.get(sequence_index, ())
        return tokens[char_pos] if 0 <= operator.index(char_pos) < len(tokens) else None

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.word_ids[token]

    @cached_property
    def _tokens_by_word(self) -> dict[tuple[int, int], Span]:
        """Maps a sequence id and a word id to the start and the end of that word's tokens."""
        found: dict[tuple[int, int], Span] = {}
        for token, word in enumerate(zip(self.sequence_ids, self.word_ids, strict=True)):
            found[word] = found.get(word, (token,))[0], token + 1
        return found

    @cached_property
    def _token_by_char(self) -> dict[int, list[int | None]]:
        """Maps each sequence id to a list with the index of the token at each character.

        If several tokens share a character, the list has the first of them.
        """
        spans = self.table.row("offset_mapping", self.row)
        size = max(map(operator.itemgetter(1), spans), default=0)
        # Special tokens and padding cover no character, so their sequence id does not matter.
        is_pair = self.n_sequences == 2
        sequence_ids = self.table.row("sequence_ids", self.row) if is_pair else [0] * len(spans)
        found: dict[int, list[int | None]] = {
            sequence_id: [None] * size for sequence_id in set(sequence_ids)
        }
        for token in reversed(range(len(spans))):
            start, end = spans[token]
            found[sequence_ids[token]][start:end] = [token] * (end - start)
        return found

    def _contents(self) -> list[object]:
        """Returns the values that decide whether two encodings are equal."""
        columns = [self.table.row(name, self.row) for name in COLUMNS]
        return [columns, self.tokens, self.n_sequences, self.overflowing]


class Encodings(Sequence[Encoding]):
    """The `encodings` of a result: a list with one `Encoding` for each row, built on first use.

    A caller that never looks at the encodings thus pays almost nothing for them.

    Attributes:
        layout: The `Layout` of the call.
        given: The call's `Inputs`. The fast path stores its text or its tuple of texts instead.
        rows: The call's `Rows`, or None if the fast path served the call.
    """

    __slots__ = ("_encodings", "given", "layout", "rows")

    def __init__(self, layout: Layout, given: Any, rows: Rows | None = None) -> None:
        self.layout, self.given, self.rows = layout, given, rows
        self._encodings: list[Encoding] | None = None

    def inputs(self) -> Inputs:
        return self.given if type(self.given) is Inputs else read_inputs(self.given, None, False)

    def _as_list(self) -> list[Encoding]:
        if self._encodings is None:
            inputs = self.inputs()
            count = len(self.rows.windows if self.rows else inputs.firsts)
            self._encodings = _views(LazyTable(self.layout, inputs, self.rows), range(count))
        return self._encodings

    def __len__(self) -> int:
        return len(self._as_list())

    def __getitem__(self, index: Any) -> Any:
        return self._as_list()[index]

    def __iter__(self) -> Iterator[Encoding]:
        return iter(self._as_list())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._as_list() == list(other)

    def __add__(self, other: Sequence[Encoding]) -> list[Encoding]:
        return [*self, *other]

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._as_list():
            return list, ()
        tables, rows = zip(
            *(each.table.locate_in_all_windows(each.row) for each in self), strict=True
        )
        return _views, (tables[0].detached(range(len(tables[0].samples))), rows)


class _Windows(Table):
    """Loads the tables in results that version 0.2 pickled, under their old class and fields."""

    def __setstate__(self, stored: dict[str, Any]) -> None:
        vars(self).update(stored, token_names=stored["names"], samples=stored["samples"].tolist())


def _views(table: Table, rows: Iterable[int]) -> list[Encoding]:
    return [Encoding(table, row) for row in rows]
