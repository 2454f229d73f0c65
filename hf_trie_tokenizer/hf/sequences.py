"""The tokens of each text of a call, with their offsets and words on demand."""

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
    """Holds each sample's first text, and then, if any sample is a pair, each one's second.

    Attributes:
        ids: The ids of all those texts, end to end.
        bounds: Where the ids of each text start, and where the last end.
    """

    def __init__(self, engine: Engine, options: Options, inputs: Inputs, offsets: bool) -> None:
        self._engine, self._options = engine, options
        self._texts: tuple[Any, ...] = inputs.firsts
        if inputs.seconds:
            absent = () if options.are_words else ""
            self._texts += tuple([second or absent for second in inputs.seconds])

        self._limit = None
        cut = options.truncation
        if cut and cut.side == "right" and not options.overflow and not inputs.seconds:
            self._limit = max(0, cut.max_length) + 1  # One more shows whether any was cut.

        if options.are_words:
            self._word_counts = list(map(len, self._texts))
            self._texts = tuple(itertools.chain.from_iterable(map(self._spaced, self._texts)))
        self._encoded = self._encode(offsets)
        self.ids, self.bounds = self._encoded.ids, self._encoded.bounds.tolist()
        if options.are_words:
            ends = itertools.accumulate(self._word_counts, initial=0)
            self.bounds = [self.bounds[end] for end in ends]

    def offsets(self) -> Ints:
        encoded = self._with_offsets()
        offsets: Ints = encoded.offsets
        if self._options.trims_offsets:
            offsets = self._engine.trim_offsets(self._texts, encoded)
        if self._options.are_words and self._joins_words():
            # Offsets count within each word, and so leave out the space that was put before it.
            offsets = np.maximum(offsets - (self.words() > 0)[:, None], 0)
        return offsets

    def words(self) -> Ints:
        if self._options.are_words:
            numbers = itertools.chain.from_iterable(map(range, self._word_counts))
            bounds = self._encoded.bounds
            return np.fromiter(numbers, np.int32).repeat(bounds[1:] - bounds[:-1])
        is_wordpiece = self._engine.definition.config.wordpiece
        encoded = self._encoded if is_wordpiece else self._with_offsets()
        return self._engine.number_words(self._texts, encoded)

    def _joins_words(self) -> bool:
        """Words are read as if joined by spaces, unless the tokenizer marks each by itself."""
        config = self._engine.definition.config
        return not (config.add_prefix_space or config.wordpiece)

    def _spaced(self, words: Any) -> Any:
        return [*words[:1], *[" " + word for word in words[1:]]] if self._joins_words() else words

    def _with_offsets(self) -> Encoded:
        if self._encoded.offsets is None:
            self._encoded = self._encode(offsets=True)
        return self._encoded

    def _encode(self, offsets: bool) -> Encoded:
        engine, recognize = self._engine, self._options.recognize
        if marks := self._options.marks:
            # This gives offsets whether or not they are wanted, and so runs only once.
            self._texts, encoded = encode_marked(engine, self._texts, recognize, marks)
            return encoded
        threads = threads_for(*self._texts)
        return engine.encode_arrays(self._texts, recognize, threads, self._limit, offsets=offsets)
