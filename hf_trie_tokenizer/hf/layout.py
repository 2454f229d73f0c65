"""The general path from texts to rows: truncation, windows, the templates and padding.

Python decides which tokens go into each row, and the kernel copies them into flat columns.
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

NONE = -1  # This stands for None among the numbers of words and of sequences.
_SOURCES = {"input_ids": Source.IDS, "word_ids": Source.IDS, "offset_mapping": Source.OFFSETS}


class Layout:
    """What a call's options make of any texts. Both the fast and the general path read it."""

    def __init__(self, engine: Engine, options: Options) -> None:
        self.engine, self.options = engine, options
        self._templates = [
            [item for item in template if options.add_special_tokens or item[0] in SEQUENCES]
            for template in templates(engine.definition.config)
        ]
        # These count the special tokens in the row of a single text, and in that of a pair.
        self.added = len(self._templates[0]) - 1, len(self._templates[1]) - 2
        self._columns: dict[str, SupportsJoin] = {}

    def column(self, name: str) -> SupportsJoin:
        if name not in self._columns:
            padding = self.options.padding
            filler = NONE if name in ("word_ids", "sequence_ids") else 0
            single, pair = ([self._item(name, *item) for item in each] for each in self._templates)
            self._columns[name] = self.engine.column(
                _SOURCES.get(name, Source.CONSTANT),
                (single, pair),
                padding.fillers.get(name, filler) if padding else filler,
                pads_left=bool(padding and padding.side == "left"),
            )
        return self._columns[name]

    def _item(self, name: str, text: str, token_type: int) -> tuple[int, int]:
        """Gives the number of the text that an item of a template is, and its value in a column."""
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
    """The rows of some inputs: one for each sample, or with overflow one for each window.

    Attributes:
        windows: The tokens that each row takes from its sample's texts.
        samples: The number of each row's sample.
        lengths: The length of each row, after padding.
        bounds: Where each row starts in a flat column, and where the last ends.
    """

    def __init__(self, layout: Layout, inputs: Inputs, *, wants_offsets: bool) -> None:
        self.layout, options, added = layout, layout.options, layout.added
        self._sequences = Sequences(layout.engine, options, inputs, wants_offsets)
        wholes = _whole_samples(self._sequences.bounds, inputs)
        self.windows, self.samples = wholes, list(range(len(wholes)))

        if truncation := options.truncation:
            kinds = {whole[4] for whole in wholes}
            budgets = {is_pair: truncation.budget(added[is_pair]) for is_pair in kinds}
            self.windows = [
                truncation.first_window(whole, budgets[whole[4]])
                if whole[1] + whole[3] > budgets[whole[4]]
                else whole
                for whole in wholes
            ]
        self.lengths = self._unpadded_lengths()
        # Later windows can be longer than the first ones, but do not make the padding longer.
        self._width = options.padding.target(max(self.lengths, default=0)) if options.padding else 0

        if truncation and options.overflow:
            by_sample = [
                [first] if first is whole else truncation.all_windows(whole, first)
                for whole, first in zip(wholes, self.windows, strict=True)
            ]
            self.windows = list(itertools.chain.from_iterable(by_sample))
            self.samples = [sample for sample, windows in enumerate(by_sample) for _ in windows]
            self.lengths = self._unpadded_lengths()
        if width := self._width:
            self.lengths = [length if length > width else width for length in self.lengths]
        self.bounds = list(itertools.accumulate(self.lengths, initial=0))

    def _unpadded_lengths(self) -> list[int]:
        added = self.layout.added
        return [added[is_pair] + first + second for _, first, _, second, is_pair in self.windows]

    def flat(self, name: str) -> Ints:
        """Gives all rows of a column, end to end."""
        tokens = self._sequences.ids
        if name == "offset_mapping":
            tokens = self._sequences.offsets()
        elif name == "word_ids":
            tokens = self._sequences.words()
        return self.layout.column(name).join(self.windows, self._width, tokens)

    def columns(self) -> dict[str, Any]:
        """Gives the columns that were asked for. Ragged rows stay lists, even for tensors."""
        options, lengths = self.layout.options, self.lengths
        flat = {name: self.flat(name) for name in options.names}
        if options.tensors in ("np", "pt") and len(set(lengths)) <= 1:
            shape = len(lengths), max(lengths, default=0)
            return {
                name: values.astype(np.int64).reshape(*shape, *values.shape[1:])
                for name, values in flat.items()
            }
        backend, bounds = default_backend(), np.array(self.bounds, np.int64)
        # Offsets go first: their tuples start garbage collections, which read the other lists.
        if (offsets := flat.get("offset_mapping")) is not None:
            pairs = backend.to_pair_lists(offsets, bounds)
        return {
            name: pairs if values is offsets else backend.to_lists(values, bounds)
            for name, values in flat.items()
        }


def _whole_samples(bounds: list[int], inputs: Inputs) -> list[Window]:
    counts = list(map(operator.sub, bounds[1:], bounds))
    if not inputs.seconds:
        zeros = itertools.repeat(0)
        return list(zip(bounds, counts, zeros, zeros, itertools.repeat(False), strict=False))
    # The first half of the texts are the samples' first ones, and `zip` stops after those.
    half, are_pairs = len(inputs.firsts), [second is not None for second in inputs.seconds]
    return list(zip(bounds, counts, bounds[half:], counts[half:], are_pairs, strict=False))
