"""Implements the general path from texts to rows: truncation, windows, templates and padding.

Python decides which tokens go into each row, and the kernel copies them into flat columns. A flat
column is one array that holds all rows end to end. `resolved.py` has the fast path.
"""

import itertools
import operator
from typing import Any

import numpy as np

from ..core.backend import SupportsJoin, default_backend
from ..core.config import SEQUENCES, templates
from ..core.engine import Engine
from ..core.plan import NO_TEXT, Source, Window
from .inputs import Inputs
from .options import Options
from .sequences import Ints, Sequences

NONE = -1  # This placeholder stands for None in the integer columns `word_ids` and `sequence_ids`.
# These columns take a value from each token. In the others, all tokens of a text get one constant.
_SOURCES = {"input_ids": Source.IDS, "word_ids": Source.IDS, "offset_mapping": Source.OFFSETS}


class Layout:
    """Describes how one call's options arrange tokens in a row, whatever the texts are.

    The fast path and the general path both use it, so they share their templates and padding
    values.
    """

    def __init__(self, engine: Engine, options: Options) -> None:
        self.engine, self.options = engine, options
        self._templates = [
            [item for item in template if options.add_special_tokens or item[0] in SEQUENCES]
            for template in templates(engine.definition.config)
        ]
        # The template adds this many special tokens to a single text, and this many to a pair.
        self.template_sizes = len(self._templates[0]) - 1, len(self._templates[1]) - 2
        self._columns: dict[str, SupportsJoin] = {}

    def column(self, name: str) -> SupportsJoin:
        """Returns the kernel's object that writes the column `name`, and caches it."""
        if name not in self._columns:
            padding = self.options.padding
            filler = NONE if name in ("word_ids", "sequence_ids") else 0
            single, pair = (
                [self._template_item(name, *item) for item in each] for each in self._templates
            )
            self._columns[name] = self.engine.column(
                _SOURCES.get(name, Source.CONSTANT),
                (single, pair),
                padding.fillers.get(name, filler) if padding else filler,
                pads_left=bool(padding and padding.side == "left"),
            )
        return self._columns[name]

    def _template_item(self, name: str, text: str, token_type: int) -> tuple[int, int]:
        """Translates one item of a template into the form that the kernel takes for a column.

        `text` is `$A`, `$B` or a special token. The result is the index of the sample's text that
        the item stands for, or `NO_TEXT` for a special token, and the item's value in the column
        `name`.
        """
        number = SEQUENCES.index(text) if text in SEQUENCES else NO_TEXT
        values = {
            "input_ids": self.engine.added_ids.get(text, 0),
            "token_type_ids": token_type,
            "attention_mask": 1,
            "special_tokens_mask": int(number == NO_TEXT),
            "offset_mapping": 0,
            "word_ids": NONE,
            "sequence_ids": NONE if number == NO_TEXT else number,
        }
        return number, values[name]


class Rows:
    """Encodes the inputs of a call, and divides their tokens into rows.

    There is one row for each sample, or with `return_overflowing_tokens` one for each window.

    Attributes:
        windows: For each row, the ranges of tokens that it takes from its sample's texts.
        samples: For each row, the index of its sample.
        lengths: The length of each row, after padding.
        bounds: The position at which each row starts in a flat column, and then the column's end.
    """

    def __init__(self, layout: Layout, inputs: Inputs, *, wants_offsets: bool) -> None:
        self.layout, options, template_sizes = layout, layout.options, layout.template_sizes
        self._sequences = Sequences(layout.engine, options, inputs, wants_offsets)
        untruncated = _untruncated_windows(self._sequences.bounds, inputs)
        self.windows, self.samples = untruncated, list(range(len(untruncated)))

        if truncation := options.truncation:
            # In a `Window`, items 1 and 3 count the tokens of the two texts, and item 4 says
            # whether the sample is a pair.
            pair_flags = {whole[4] for whole in untruncated}
            budgets = {
                is_pair: truncation.budget(template_sizes[is_pair]) for is_pair in pair_flags
            }
            self.windows = [
                truncation.first_window(whole, budgets[whole[4]])
                if whole[1] + whole[3] > budgets[whole[4]]
                else whole
                for whole in untruncated
            ]
        self.lengths = self._unpadded_lengths()
        # As in the stock class, only each sample's first window decides the width to pad to,
        # although a later window can be longer.
        self._width = options.padding.target(max(self.lengths, default=0)) if options.padding else 0

        if truncation and options.overflow:
            by_sample = [
                [first] if first is whole else truncation.all_windows(whole, first)
                for whole, first in zip(untruncated, self.windows, strict=True)
            ]
            self.windows = list(itertools.chain.from_iterable(by_sample))
            self.samples = [sample for sample, windows in enumerate(by_sample) for _ in windows]
            self.lengths = self._unpadded_lengths()
        if width := self._width:
            self.lengths = [length if length > width else width for length in self.lengths]
        self.bounds = list(itertools.accumulate(self.lengths, initial=0))

    def _unpadded_lengths(self) -> list[int]:
        template_sizes = self.layout.template_sizes
        return [
            template_sizes[is_pair] + first + second
            for _, first, _, second, is_pair in self.windows
        ]

    def flat(self, name: str) -> Ints:
        """Returns the column `name` as one array, with all rows end to end."""
        tokens = self._sequences.ids
        if name == "offset_mapping":
            tokens = self._sequences.offsets()
        elif name == "word_ids":
            tokens = self._sequences.words()
        return self.layout.column(name).join(self.windows, self._width, tokens)

    def columns(self) -> dict[str, Any]:
        """Returns the columns that the call asked for.

        They are NumPy arrays if the call wants NumPy or PyTorch tensors and all rows are equally
        long. Otherwise they are lists of rows.
        """
        options, lengths = self.layout.options, self.lengths
        flat = {name: self.flat(name) for name in options.names}
        if options.tensors in ("np", "pt") and len(set(lengths)) <= 1:
            shape = len(lengths), max(lengths, default=0)
            return {
                name: values.astype(np.int64).reshape(*shape, *values.shape[1:])
                for name, values in flat.items()
            }
        backend, bounds = default_backend(), np.array(self.bounds, np.int64)
        # Convert the offsets first. Allocating their many tuples triggers garbage collections,
        # which would have to traverse the other columns' lists if those existed already.
        if (offsets := flat.get("offset_mapping")) is not None:
            pairs = backend.to_pair_lists(offsets, bounds)
        return {
            name: pairs if values is offsets else backend.to_lists(values, bounds)
            for name, values in flat.items()
        }


def _untruncated_windows(bounds: list[int], inputs: Inputs) -> list[Window]:
    """Returns, for each sample, the window that holds all of its tokens."""
    counts = list(map(operator.sub, bounds[1:], bounds))
    if not inputs.seconds:
        zeros = itertools.repeat(0)
        return list(zip(bounds, counts, zeros, zeros, itertools.repeat(False), strict=False))
    # `bounds` covers all first texts and then all second texts. `zip` stops after one item for each
    # sample, because `are_pairs` ends there.
    half, are_pairs = len(inputs.firsts), [second is not None for second in inputs.seconds]
    return list(zip(bounds, counts, bounds[half:], counts[half:], are_pairs, strict=False))
