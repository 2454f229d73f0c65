"""Measures how well a tokenizer compresses text, and how often its tokens span words."""

from dataclasses import dataclass

import numpy as np

from ..core.plan import Recognize
from ..tokenizer import Tokenizer, engine_of
from .chunks import Parts, chunks
from .kinds import kinds_of


@dataclass
class Measures:
    """Holds the totals for some text under one tokenizer.

    Attributes:
        bytes: The size of the text in UTF-8.
        tokens: The number of its tokens.
        word_ends: The positions between a letter or number and a character of another kind.
        word_ends_inside_tokens: The word ends that fall inside a token, as in ` of the`.
    """

    bytes: int = 0
    tokens: int = 0
    word_ends: int = 0
    word_ends_inside_tokens: int = 0

    @property
    def bytes_per_token(self) -> float:
        return self.bytes / max(1, self.tokens)

    @property
    def share_inside_tokens(self) -> float:
        return self.word_ends_inside_tokens / max(1, self.word_ends)


def measure(tokenizer: Tokenizer, parts: Parts) -> Measures:
    """Tokenizes documents, and returns their totals.

    A document of over a megabyte is tokenized in chunks, which end at line breaks where possible.
    """
    engine, total = engine_of(tokenizer), Measures()
    for chunk, _ in chunks(parts, 2**20):
        text = chunk.decode("utf-8", "replace")
        ids, _, spans = engine.encode_arrays((text,), Recognize.ORDINARY, offsets=True)
        in_word = np.isin(kinds_of(text), list(b"aujd0"))
        word_ends = np.flatnonzero(in_word[:-1] & ~in_word[1:]) + 1
        # For each word end, find where the last token that starts before it ends. The word end is
        # inside that token if the token ends later.
        token_ends = np.concatenate([[0], spans[:, 1]])[np.searchsorted(spans[:, 0], word_ends)]
        total.bytes += len(chunk)
        total.tokens += len(ids)
        total.word_ends += len(word_ends)
        total.word_ends_inside_tokens += int(np.count_nonzero(token_ends > word_ends))
    return total
