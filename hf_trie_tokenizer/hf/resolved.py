"""A call whose options are resolved: the way from its texts to its result."""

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
    """Has two paths to the same rows.

    On the fast path the kernel writes every column in one step. That serves texts and pairs that
    give one row each. The general path, `layout.Rows`, serves those too, and all the rest.
    """

    def __init__(self, engine: Engine, settings: Settings, options: Options) -> None:
        self.settings, self.options, self._layout = settings, options, Layout(engine, options)
        self.input_names = settings.model_input_names
        self._warns_above = options.warns_above
        # Rows that come out equally long are arrays already, and so need no more for NumPy.
        is_even = options.padding and options.padding.length is None and not options.overflow
        needs_tensors = options.tensors and not (options.tensors == "np" and is_even)
        self._is_finished = not (options.with_length or needs_tensors)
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
        """Gives how many tokens of text a row may have, or None if the fast path cannot serve."""
        options, cut = self.options, self.options.truncation
        is_other_tensor = options.tensors not in (None, "np", "pt")
        if options.are_words or options.overflow or options.marks or is_other_tensor:
            return None
        if cut is None:
            return _NO_LIMIT
        strategies = ["longest_first"] if is_pair else ["longest_first", "only_first"]
        budget = cut.max_length - self._layout.added[is_pair]
        is_plain = cut.strategy in strategies and not cut.stride
        return budget if is_plain and budget >= 0 else None

    def ids(self, tokenizer: Any, text: Any, pair: Any) -> Any:
        """Gives the `input_ids` alone, and so can spare a lone text the `BatchEncoding`."""
        if pair is None and self._is_finished and (written := self._write(text, None)):
            if written[1] > self._warns_above:
                compat.warn_of_length(tokenizer, written[1])
            return written[0]["input_ids"]
        return self.run(tokenizer, text, pair).data["input_ids"]

    def run(self, tokenizer: Any, text: Any, pair: Any) -> BatchEncoding[Any]:
        if type(text) is list:
            text = tuple(text)  # The result's `encodings` read it later, so it must not change.
        written = self._write(text, None) if pair is None else None
        if written:
            columns, longest = written
            encoded = compat.batch_encoding(columns, Encodings(self._layout, text), 1)
        else:
            encoded, longest = self._run_on_any_input(text, pair)
        if longest > self._warns_above:
            compat.warn_of_length(tokenizer, longest)
        if not self._is_finished:
            self._finish(encoded)
        return encoded

    def _run_on_any_input(self, text: Any, pair: Any) -> tuple[BatchEncoding[Any], int]:
        layout, options = self._layout, self.options
        inputs = firsts, seconds, is_batched = read_inputs(text, pair, options.are_words)
        if options.marks and (seconds or options.are_words):
            raise ValueError("sanitize_control_tokens is for chats, not for pairs or split words")
        sequences = 2 if seconds and seconds[0] is not None else 1
        if is_batched:
            written = self._write(firsts, seconds)
        else:
            written = None if options.are_words else self._write(firsts[0], seconds and seconds[0])
        if written:
            return compat.batch_encoding(written[0], Encodings(layout, inputs), sequences), written[
                1
            ]

        rows = Rows(layout, inputs, wants_offsets="offset_mapping" in options.names)
        columns = rows.columns()
        if options.overflow:
            columns["overflow_to_sample_mapping"] = list(rows.samples)
        elif not (is_batched or options.tensors):
            columns = {name: column[0] for name, column in columns.items()}
        encodings = Encodings(layout, inputs, rows)
        return compat.batch_encoding(columns, encodings, sequences), max(rows.lengths, default=0)

    def _finish(self, encoded: BatchEncoding[Any]) -> None:
        """Adds the lengths, and makes the tensors."""
        if self.options.with_length:
            ids = encoded.data["input_ids"]
            is_one_row = bool(encoded.encodings) and (len(ids) == 0 or isinstance(ids[0], int))
            encoded.data["length"] = [len(ids)] if is_one_row else list(map(len, ids))
        if self.options.tensors:
            convert_to_tensors(encoded, self.options.tensors)
