"""The general path from tokens to rows: truncation, the template and padding, with no loop.

Every row is a series of slices from one array, which holds the ids of the texts, then those of the
template, then padding. Each output is that array gathered, or one value repeated for each slice.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.config import SEQUENCES
from .request import Padding, Request
from .sequences import Sequences
from .truncation import Ints, Rows, all_windows, first_windows, kept_lengths

NONE = -1  # In place of None, among word and sequence numbers.


class _Slices(NamedTuple):
    """One slice for each row."""

    starts: Ints | int
    lengths: Ints
    token_type: int
    sequence: int = NONE
    attended: int = 1


class Layout:
    def __init__(self, request: Request, sequences: Sequences, *, overflow: bool = False) -> None:
        self.request, self._sequences, is_pair = request, sequences, sequences.is_pair
        bounds = np.pad(sequences.bounds, (0, 2 * len(is_pair) + 1 - len(sequences.bounds)), "edge")
        rows = self._choose_rows(np.diff(bounds).reshape(2, -1).T, is_pair, overflow)
        self.samples, self.is_pair = rows.samples, is_pair[rows.samples]
        text_starts = bounds[:-1].reshape(2, -1).T[rows.samples]
        self._extra_ids: list[int] = []
        self._slices = self._apply_templates(rows._replace(starts=rows.starts + text_starts))
        self.lengths: Ints = sum(
            (each.lengths for each in self._slices), np.zeros_like(self.samples)
        )
        if request.padding:
            self._pad(request.padding)
        self.bounds: Ints = np.concatenate([[0], np.cumsum(self.lengths)])
        self._sizes = self._by_slice([each.lengths for each in self._slices])

    def _choose_rows(self, lengths: Ints, is_pair: Ints, overflow: bool) -> Rows:
        truncation = self.request.truncation
        if truncation is None:
            return first_windows(lengths, lengths, "right")
        budgets = np.zeros(len(lengths), np.int64)
        for pair in set(is_pair.tolist()):
            budgets[is_pair == pair] = truncation.budget(
                len(self.request.template(pair=pair)) - 1 - pair
            )
        kept = kept_lengths(lengths, is_pair, budgets, truncation)
        return (
            all_windows(lengths, kept, truncation)
            if overflow
            else first_windows(lengths, kept, truncation.side)
        )

    def _apply_templates(self, rows: Rows) -> list[_Slices]:
        """Both templates in turn, each with empty slices in the rows that use the other."""
        slices = []
        for pair in set(self.is_pair.tolist()) or {False}:
            applies = (self.is_pair == pair).astype(np.int64)
            for text, token_type in self.request.template(pair=pair):
                if text in SEQUENCES:
                    which = SEQUENCES.index(text)
                    slices.append(
                        _Slices(
                            rows.starts[:, which],
                            rows.lengths[:, which] * applies,
                            token_type,
                            which,
                        )
                    )
                else:
                    start = self._append_ids([self.request.engine.added_ids[text]])
                    slices.append(_Slices(start, applies, token_type))
        return slices

    def _pad(self, padding: Padding) -> None:
        is_first_window = np.diff(self.samples, prepend=-1) > 0
        target = padding.target(int(self.lengths[is_first_window].max(initial=0)))
        missing = np.maximum(target - self.lengths, 0)
        start = self._append_ids([padding.id] * int(missing.max(initial=0)))
        place = 0 if padding.side == "left" else len(self._slices)
        self._slices.insert(place, _Slices(start, missing, padding.token_type, attended=0))
        self.lengths = self.lengths + missing

    def _append_ids(self, ids: list[int]) -> int:
        self._extra_ids += ids
        return len(self._sequences.ids) + len(self._extra_ids) - len(ids)

    def _by_slice(self, values: list[Ints | int] | list[Ints] | list[int]) -> Ints:
        table = np.empty((len(self.samples), len(values)), np.int64)
        for column, value in enumerate(values):
            table[:, column] = value
        return table.ravel()

    @cached_property
    def _places(self) -> Ints:
        starts = self._by_slice([each.starts for each in self._slices])
        places: Ints = np.repeat(starts - (np.cumsum(self._sizes) - self._sizes), self._sizes)
        places += np.arange(len(places))
        return places

    def _gather(self, values: Ints | None, extra: list[int] | int) -> Ints:
        assert values is not None, "the layout was made without this output"
        tail = np.full((len(self._extra_ids), *values.shape[1:]), extra, values.dtype)
        return np.concatenate([values, tail]).take(self._places, axis=0)

    def _repeat(self, values: list[int]) -> Ints:
        return np.repeat(self._by_slice(values), self._sizes)

    def input_ids(self) -> Ints:
        return self._gather(self._sequences.ids, self._extra_ids)

    def offset_mapping(self) -> Ints:
        return self._gather(self._sequences.offsets, 0)

    def word_ids(self) -> Ints:
        return self._gather(self._sequences.words, NONE)

    def token_type_ids(self) -> Ints:
        return self._repeat([each.token_type for each in self._slices])

    def attention_mask(self) -> Ints:
        return self._repeat([each.attended for each in self._slices])

    def special_tokens_mask(self) -> Ints:
        return self._repeat([each.sequence == NONE for each in self._slices])

    def sequence_ids(self) -> Ints:
        return self._repeat([each.sequence for each in self._slices])
