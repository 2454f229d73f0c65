"""How a tokenizer cuts some text."""

from dataclasses import dataclass

import numpy as np

from ..core.plan import Recognize
from ..tokenizer import Tokenizer, engine_of
from .chunks import Parts, chunks
from .kinds import kinds_of


@dataclass
class Measures:
    bytes: int = 0
    tokens: int = 0
    word_ends: int = 0  # Places after a letter or number, and before anything else.
    word_ends_inside_tokens: int = 0

    @property
    def bytes_per_token(self) -> float:
        return self.bytes / max(1, self.tokens)

    @property
    def share_inside_tokens(self) -> float:
        return self.word_ends_inside_tokens / max(1, self.word_ends)


def measure(tokenizer: Tokenizer, parts: Parts) -> Measures:
    """A document of over a megabyte is counted in stretches, cut at lines."""
    engine, total = engine_of(tokenizer), Measures()
    for chunk, _ in chunks(parts, 2**20):
        text = chunk.decode("utf-8", "replace")
        ids, _, spans = engine.encode_arrays((text,), Recognize.ORDINARY, offsets=True)
        in_word = np.isin(kinds_of(text), list(b"aujd0"))
        word_ends = np.flatnonzero(in_word[:-1] & ~in_word[1:]) + 1
        # Some token starts before the place, and the last one that does ends after it.
        reach = np.concatenate([[0], spans[:, 1]])[np.searchsorted(spans[:, 0], word_ends)]
        total.bytes += len(chunk)
        total.tokens += len(ids)
        total.word_ends += len(word_ends)
        total.word_ends_inside_tokens += int(np.count_nonzero(reach > word_ends))
    return total
