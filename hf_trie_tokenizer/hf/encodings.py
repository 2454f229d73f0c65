"""Stand-ins for `tokenizers.Encoding`, behind `word_ids`, `char_to_token` and their kin.

A batch is encoded again on first use, into flat arrays. An `Encoding` is a view of one row of
those, and makes each list or index when it is first asked for.
"""

import operator
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .layout import NONE, Layout
from .request import Request
from .sequences import encode_sequences
from .truncation import Ints

Span = tuple[int, int]
# Each is a method of `Layout`.
_COLUMNS = (
    *("input_ids", "token_type_ids", "attention_mask", "special_tokens_mask"),
    *("offset_mapping", "word_ids", "sequence_ids"),
)


class _Windows:
    """All windows of all samples, in order."""

    def __init__(self, request: Request) -> None:
        sequences = encode_sequences(request, overflow=True, want_offsets=True, want_words=True)
        self._layout = layout = Layout(request, sequences, overflow=True)
        self._columns: dict[str, Ints] = {}
        self.bounds, self.is_pair = layout.bounds.tolist(), layout.is_pair.tolist()
        self.samples = layout.samples

    def row(self, name: str, row: int) -> Any:
        return self._column(name)[self.bounds[row] : self.bounds[row + 1]].tolist()

    @cached_property
    def names(self) -> Any:
        return self._layout.request.engine.names.names

    def _column(self, name: str) -> Ints:
        if name not in self._columns:
            self._columns[name] = getattr(self._layout, name)()
        return self._columns[name]

    def detached(self, first: int, end: int) -> "_Windows":
        """Those rows alone. What leaves a DataLoader worker must not take the tokenizer along."""
        part, start, stop = object.__new__(_Windows), self.bounds[first], self.bounds[end]
        columns = {name: _narrowed(self._column(name)[start:stop]) for name in _COLUMNS}
        vars(part).update(
            _columns=columns,
            bounds=[bound - start for bound in self.bounds[first : end + 1]],
            is_pair=self.is_pair[first:end],
            samples=self.samples[first:end].copy(),
            names={id_: self.names[id_] for id_ in np.unique(columns["input_ids"]).tolist()},
        )
        return part

    def of_sample(self, row: int) -> list[int]:
        """The first row of that row's sample, and the end of its last."""
        return list(self.samples.searchsorted([self.samples[row], self.samples[row] + 1]).tolist())


class _Listed:
    """An attribute that is a row of a column, made into a list on first use."""

    def __init__(self, column: str, *, has_none: bool = False) -> None:
        self._column, self._has_none = column, has_none

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, encoding: Any, owner: type) -> Any:
        if encoding is None:
            return self
        items = encoding.windows.row(self._column, encoding.row)
        if self._has_none and NONE in items:
            items = [None if item == NONE else item for item in items]
        setattr(encoding, self._name, items)
        return items


class Encoding:
    ids = _Listed("input_ids")
    type_ids = _Listed("token_type_ids")
    attention_mask = _Listed("attention_mask")
    special_tokens_mask = _Listed("special_tokens_mask")
    word_ids = _Listed("word_ids", has_none=True)
    sequence_ids = _Listed("sequence_ids", has_none=True)

    def __init__(self, windows: _Windows, row: int) -> None:
        self.windows, self.row = windows, row

    @cached_property
    def offsets(self) -> list[Span]:
        return list(map(tuple, self.windows.row("offset_mapping", self.row)))

    @cached_property
    def tokens(self) -> list[str]:
        return list(map(self.windows.names.__getitem__, self.ids))

    @property
    def n_sequences(self) -> int:
        return 2 if self.windows.is_pair[self.row] else 1

    @property
    def overflowing(self) -> list["Encoding"]:
        """The other windows of a sample, if this is its first."""
        first, end = self.windows.of_sample(self.row)
        return [Encoding(self.windows, row) for row in range(first + 1, end) if first == self.row]

    def __len__(self) -> int:
        return len(self.ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Encoding) and self._contents() == other._contents()

    def __reduce__(self) -> tuple[Any, ...]:
        first, end = self.windows.of_sample(self.row)
        return Encoding, (self.windows.detached(first, end), self.row - first)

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
        tokens = self._token_by_char.get(sequence_index, {})
        return tokens.get(operator.index(char_pos))

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.word_ids[token]

    @cached_property
    def _tokens_by_word(self) -> dict[tuple[int, int], Span]:
        found: dict[tuple[int, int], Span] = {}
        for token, word in enumerate(zip(self.sequence_ids, self.word_ids, strict=True)):
            found[word] = found.get(word, (token,))[0], token + 1
        return found

    @cached_property
    def _token_by_char(self) -> dict[int, dict[int, int]]:
        """For each sequence. Of the tokens that share a character, the first has it."""
        backwards = [*enumerate(zip(self.sequence_ids, self.offsets, strict=True))][::-1]
        return {
            sequence: {
                char: token
                for token, (owner, span) in backwards
                if owner == sequence
                for char in range(*span)
            }
            for sequence in range(self.n_sequences)
        }

    def _contents(self) -> list[object]:
        columns = [self.windows.row(name, self.row) for name in _COLUMNS]
        return [columns, self.tokens, self.n_sequences, self.overflowing]


class LazyEncodings(Sequence[Encoding]):
    """Made on first use, so that other calls pay nothing."""

    def __init__(self, request: Request, count: int, overflow: bool, for_masks: bool) -> None:
        self._request, self._count, self._overflow = request, count, overflow
        self._asked = request
        if for_masks:
            # transformers compares these offsets with spans of the chat as it was rendered.
            marks = request.marks and request.marks._replace(are_counted=True)
            self._request = request._replace(trim_offsets=False, marks=marks)

    def end_masking(self) -> None:
        """From now on the offsets are those that the call asked for."""
        self._request = self._asked
        vars(self).pop("_encodings", None)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._encodings[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._encodings == list(other)

    def __add__(self, other: Sequence[Encoding]) -> list[Encoding]:
        return [*self, *other]

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._encodings:
            return list, ()
        windows, rows = self._encodings[0].windows, [each.row for each in self._encodings]
        return _views, (windows.detached(0, len(windows.samples)), rows)

    @cached_property
    def _encodings(self) -> list[Encoding]:
        windows = _Windows(self._request)
        is_wanted = (np.diff(windows.samples, prepend=-1) > 0) | bool(self._overflow)
        return _views(windows, np.flatnonzero(is_wanted).tolist())


def _views(windows: _Windows, rows: list[int]) -> list[Encoding]:
    return [Encoding(windows, row) for row in rows]


def _narrowed(values: Ints) -> Ints:
    return values.astype(np.min_scalar_type(-int(values.max(initial=1)) - 1))
