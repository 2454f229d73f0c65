"""Encodes the texts of a call for the general path, and finds offsets and word ids on demand."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.engine import Encoded, Engine
from ..support.threads import threads_for
from .inputs import Inputs
from .marks import encode_marked
from .options import Options

Ints = NDArray[Any]


class Sequences:
    """Holds the tokens of every text of a call, before the template and padding are applied.

    The first texts of all samples come first. If any sample is a pair, the second texts of all
    samples follow, with an empty text for a sample that has none.

    Attributes:
        ids: The ids of all those texts, end to end.
        bounds: The position in `ids` at which each text starts, and then the end of the last.
    """

    def __init__(self, engine: Engine, options: Options, inputs: Inputs, offsets: bool) -> None:
        self._engine, self._options = engine, options
        self._texts: tuple[Any, ...] = inputs.firsts
        if inputs.seconds:
            absent = () if options.are_words else ""
            self._texts += tuple([second or absent for second in inputs.seconds])

        self._limit = None
        truncation = options.truncation
        if (
            truncation
            and truncation.side == "right"
            and not options.overflow
            and not inputs.seconds
        ):
            # Tokens past `max_length` would be dropped, so encoding can stop there. One extra token
            # shows whether the text needs truncating.
            self._limit = max(0, truncation.max_length) + 1

        if options.are_words:
            # Encode each word as a text of its own, so that no token spans two words.
            self._word_counts = list(map(len, self._texts))
            self._texts = tuple(
                itertools.chain.from_iterable(map(self._with_leading_spaces, self._texts))
            )
        self._encoded = self._encode(offsets)
        self.ids, self.bounds = self._encoded.ids, self._encoded.bounds.tolist()
        if options.are_words:
            ends = itertools.accumulate(self._word_counts, initial=0)
            self.bounds = [self.bounds[end] for end in ends]

    def offsets(self) -> Ints:
        """Returns the start and the end of each token of `ids`, in characters."""
        encoded = self._with_offsets()
        offsets: Ints = encoded.offsets
        if self._options.trims_offsets:
            offsets = self._engine.trim_offsets(self._texts, encoded)
        if self._options.are_words and self._joins_words():
            # Offsets are relative to each word, so subtract the space that was put before it.
            offsets = np.maximum(offsets - (self.words() > 0)[:, None], 0)
        return offsets

    def words(self) -> Ints:
        """Returns, for each token of `ids`, the index of its word within its text."""
        if self._options.are_words:
            numbers = itertools.chain.from_iterable(map(range, self._word_counts))
            bounds = self._encoded.bounds
            return np.fromiter(numbers, np.int32).repeat(bounds[1:] - bounds[:-1])
        is_wordpiece = self._engine.definition.config.wordpiece
        encoded = self._encoded if is_wordpiece else self._with_offsets()
        return self._engine.number_words(self._texts, encoded)

    def _joins_words(self) -> bool:
        """Returns whether split words need a space between them, because the core adds none."""
        config = self._engine.definition.config
        return not (config.add_prefix_space or config.wordpiece)

    def _with_leading_spaces(self, words: Any) -> Any:
        return [*words[:1], *[" " + word for word in words[1:]]] if self._joins_words() else words

    def _with_offsets(self) -> Encoded:
        """Returns the tokens with offsets, and encodes the texts again if those are missing."""
        if self._encoded.offsets is None:
            self._encoded = self._encode(offsets=True)
        return self._encoded

    def _encode(self, offsets: bool) -> Encoded:
        engine, recognize = self._engine, self._options.recognize
        if marks := self._options.marks:
            # `encode_marked` always returns offsets. So this branch runs only once, and can replace
            # the marked texts with the unmarked ones.
            self._texts, encoded = encode_marked(engine, self._texts, recognize, marks)
            return encoded
        threads = threads_for(*self._texts)
        return engine.encode_arrays(self._texts, recognize, threads, self._limit, offsets=offsets)
