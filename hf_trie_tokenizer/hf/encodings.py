"""Stand-ins for `tokenizers.Encoding`, behind `word_ids`, `char_to_token` and their kin."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .layout import NONE, Layout
from .outputs import shape_rows
from .request import Request
from .sequences import encode_sequences

Span = tuple[int, int]


@dataclass
class Encoding:
    ids: list[int]
    tokens: list[str]
    type_ids: list[int]
    attention_mask: list[int]
    special_tokens_mask: list[int]
    offsets: list[Span]
    word_ids: list[int | None]
    sequence_ids: list[int | None]
    n_sequences: int
    overflowing: list["Encoding"] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Encoding(num_tokens={len(self)})"

    def token_to_sequence(self, token_index: int) -> int | None:
        if not 0 <= token_index < len(self):
            return None
        return self.sequence_ids[token_index]

    def token_to_word(self, token_index: int) -> int | None:
        return None if self.token_to_sequence(token_index) is None else self.word_ids[token_index]

    def token_to_chars(self, token_index: int) -> Span | None:
        return None if self.token_to_sequence(token_index) is None else self.offsets[token_index]

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> Span | None:
        tokens = [i for i in self._tokens_of(sequence_index) if self.word_ids[i] == word_index]
        return (tokens[0], tokens[-1] + 1) if tokens else None

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> Span | None:
        tokens = self.word_to_tokens(word_index, sequence_index)
        return tokens and (self.offsets[tokens[0]][0], self.offsets[tokens[1] - 1][1])

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        tokens = self._tokens_of(sequence_index)
        return next(
            (i for i in tokens if self.offsets[i][0] <= char_pos < self.offsets[i][1]), None
        )

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.word_ids[token]

    def _tokens_of(self, sequence_index: int) -> list[int]:
        return [i for i, sequence in enumerate(self.sequence_ids) if sequence == sequence_index]


class LazyEncodings(Sequence[Encoding]):
    """Made on first use, by encoding again with offsets, so that other calls pay nothing."""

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
        # A batch that leaves a DataLoader worker must not take the tokenizer along.
        return list, (self._encodings,)

    @cached_property
    def _encodings(self) -> list[Encoding]:
        sequences = encode_sequences(
            self._request, overflow=True, want_offsets=True, want_words=True
        )
        layout = Layout(self._request, sequences, overflow=True)
        names: Any = self._request.engine.names.names
        columns = [
            shape_rows(column(), layout.bounds, None)
            for column in (
                *(layout.input_ids, layout.word_ids, layout.sequence_ids, layout.token_type_ids),
                *(layout.attention_mask, layout.special_tokens_mask, layout.offset_mapping),
            )
        ]
        rows = [
            Encoding(
                *(ids, [names[id_] for id_ in ids], types, attention, special, offsets),
                word_ids=_with_none(words),
                sequence_ids=_with_none(sequences),
                n_sequences=1 + is_pair,
            )
            for is_pair, ids, words, sequences, types, attention, special, offsets in zip(
                layout.is_pair.tolist(), *columns, strict=True
            )
        ]
        firsts = []
        for _, places in itertools.groupby(range(len(rows)), layout.samples.tolist().__getitem__):
            first, *others = (rows[place] for place in places)
            first.overflowing = others
            firsts.append(first)
        return rows if self._overflow else firsts


def _with_none(numbers: list[int]) -> list[int | None]:
    return [None if number == NONE else number for number in numbers]
