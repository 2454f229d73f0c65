"""Defines `ResolvedCall`, which encodes texts under options that have been resolved beforehand."""

from typing import Any

from transformers import BatchEncoding

from ..core.engine import Engine
from ..core.plan import RowRules
from . import compat
from .encodings import Encodings
from .inputs import read_inputs
from .layout import Layout, Rows
from .options import Options, Settings
from .tensors import convert_to_tensors

_NO_LIMIT = 2**62


class ResolvedCall:
    """Turns texts into model inputs under fixed options, by one of two paths with equal results.

    On the fast path, the kernel's `RowWriter` writes every column in one step. It handles texts and
    pairs that give one row each, and returns None for any other input. The general path, which is
    `layout.Rows`, handles every input.
    """

    def __init__(self, engine: Engine, settings: Settings, options: Options) -> None:
        self.settings, self.options, self._layout = settings, options, Layout(engine, options)
        self.input_names = settings.model_input_names
        self._warns_above = options.warns_above
        # Rows that are padded to the longest one are returned as NumPy arrays, so for
        # `return_tensors="np"` they need no conversion.
        pads_to_longest = (
            options.padding and options.padding.length is None and not options.overflow
        )
        needs_tensors = options.tensors and not (options.tensors == "np" and pads_to_longest)
        self._needs_no_finishing = not (options.with_length or needs_tensors)
        self._write = engine.row_writer(
            options.recognize,
            [(name, self._layout.column(name)) for name in options.names],
            RowRules(
                budgets=(self._fast_budget(is_pair=False), self._fast_budget(is_pair=True)),
                cuts_left=bool(options.truncation and options.truncation.side == "left"),
                padding=options.padding and (options.padding.length, options.padding.multiple),
                wants_arrays=options.tensors in ("np", "pt"),
            ),
            options.trims_offsets,
        ).write

    def _fast_budget(self, is_pair: bool) -> int | None:
        """Returns how many tokens of text fit in a row, or None if the fast path cannot be used."""
        options, truncation = self.options, self.options.truncation
        is_other_tensor = options.tensors not in (None, "np", "pt")
        if options.are_words or options.overflow or options.marks or is_other_tensor:
            return None
        if truncation is None:
            return _NO_LIMIT
        strategies = ["longest_first"] if is_pair else ["longest_first", "only_first"]
        budget = truncation.max_length - self._layout.template_sizes[is_pair]
        is_supported = truncation.strategy in strategies and not truncation.stride
        return budget if is_supported and budget >= 0 else None

    def ids(self, tokenizer: Any, text: Any, pair: Any) -> Any:
        """Returns only the `input_ids`, without building a `BatchEncoding` where it can."""
        if pair is None and self._needs_no_finishing and (written := self._write(text, None)):
            columns, longest = written
            if longest > self._warns_above:
                compat.warn_of_length(tokenizer, longest)
            return columns["input_ids"]
        return self.run(tokenizer, text, pair).data["input_ids"]

    def run(self, tokenizer: Any, text: Any, pair: Any) -> BatchEncoding[Any]:
        """Encodes a text or a batch, and any `pair`. `tokenizer` is only used to warn of length."""
        if type(text) is list:
            # Copy the list, since the result's `encodings` read the texts later, when the caller
            # may have changed it.
            text = tuple(text)
        written = self._write(text, None) if pair is None else None
        if written:
            columns, longest = written
            encoded = compat.batch_encoding(columns, Encodings(self._layout, text), 1)
        else:
            encoded, longest = self._run_on_any_input(text, pair)
        if longest > self._warns_above:
            compat.warn_of_length(tokenizer, longest)
        if not self._needs_no_finishing:
            self._finish(encoded)
        return encoded

    def _run_on_any_input(self, text: Any, pair: Any) -> tuple[BatchEncoding[Any], int]:
        """Encodes inputs of any form, and returns the result and the length of its longest row.

        It tries the fast path again once the inputs are normalized, and then the general path.
        """
        layout, options = self._layout, self.options
        inputs = firsts, seconds, is_batched = read_inputs(text, pair, options.are_words)
        if options.marks and (seconds or options.are_words):
            raise ValueError("sanitize_control_tokens is for chats, not for pairs or split words")
        n_sequences = 2 if seconds and seconds[0] is not None else 1
        if is_batched:
            written = self._write(firsts, seconds)
        else:
            written = None if options.are_words else self._write(firsts[0], seconds and seconds[0])
        if written:
            columns, longest = written
            return compat.batch_encoding(columns, Encodings(layout, inputs), n_sequences), longest

        rows = Rows(layout, inputs, wants_offsets="offset_mapping" in options.names)
        columns = rows.columns()
        if options.overflow:
            columns["overflow_to_sample_mapping"] = list(rows.samples)
        elif not (is_batched or options.tensors):
            columns = {name: column[0] for name, column in columns.items()}
        encodings = Encodings(layout, inputs, rows)
        return compat.batch_encoding(columns, encodings, n_sequences), max(rows.lengths, default=0)

    def _finish(self, encoded: BatchEncoding[Any]) -> None:
        """Adds the `length` column and converts the columns to tensors, if the call asks for it."""
        if self.options.with_length:
            ids = encoded.data["input_ids"]
            is_one_row = bool(encoded.encodings) and (len(ids) == 0 or isinstance(ids[0], int))
            encoded.data["length"] = [len(ids)] if is_one_row else list(map(len, ids))
        if self.options.tensors:
            convert_to_tensors(encoded, self.options.tensors)
