"""What each piece is worth, in tokens, under greedy matching.

A piece is worth the tokens that are added, at each of its uses, if the next longest piece is taken
there instead. A candidate is worth the tokens that are saved if it is taken wherever it is longer
than the match. Both can be negative: ` of the` costs a token in ` of theory`, whose `ory` is two.

A token that starts inside a word counts as `word_cut_cost` more. Words are taken to be ASCII
letters and all other scripts, which needs no table and is close enough for a price.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .trie import Trie

_TWO_LETTERS = re.compile(rb"[A-Za-z\x80-\xff]{2}")


class Pricer:
    def __init__(
        self, trie: Trie, pieces: Sequence[bytes], candidates: Sequence[bytes], word_cut_cost: int
    ) -> None:
        """`trie` holds `pieces`, and those include every byte."""
        self.trie, self.candidates, self.word_cut_cost = trie, Trie(candidates), word_cut_cost
        self.first_candidate, self.size = len(pieces), len(pieces) + len(candidates)

    def price(self, texts: Sequence[bytes], documents: NDArray[np.int64]) -> NDArray[np.int64]:
        """For the pieces and then the candidates: the tokens saved in all, and in the best
        document. The texts of one document stand together.
        """
        savings = Counter[tuple[int, int]]()
        for text, document in zip(texts, documents.tolist(), strict=True):
            for index, tokens in self._savings(text):
                savings[index, document] += tokens
        prices = np.zeros((self.size, 2), np.int64)
        for (index, _), tokens in savings.items():
            prices[index] = prices[index, 0] + tokens, max(prices[index, 1], tokens)
        return prices

    def _savings(self, text: bytes) -> Iterator[tuple[int, int]]:
        tokens_left = [0] * (len(text) + 1)
        for at in reversed(range(len(text))):
            *_, (_, end) = self.trie.prefixes(text, at)
            cuts_word = at > 0 and _TWO_LETTERS.match(text, at - 1) is not None
            tokens_left[at] = 1 + self.word_cut_cost * cuts_word + tokens_left[end]
        busy_until = Counter[int]()  # A candidate cannot be taken again inside itself.
        at = 0
        while at < len(text):
            *shorter, (id_, end) = self.trie.prefixes(text, at)
            if shorter:
                yield id_, tokens_left[shorter[-1][1]] - tokens_left[end]
            for index, further in self.candidates.prefixes(text, at):
                if further > end and busy_until[index] <= at:
                    busy_until[index] = further
                    yield self.first_candidate + index, tokens_left[end] - tokens_left[further]
            at = end
