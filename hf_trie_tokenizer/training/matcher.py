"""The real matcher, over a list of pieces that is still changing."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from ..core.backend import default_backend
from ..core.engine import PART_SIZE
from ..core.plan import Recognize
from .sample import Sample

_BYTES_A_CALL = 2**24  # Ctrl-C waits for one call.


class Matcher:
    def __init__(self, pieces: tuple[bytes, ...], threads: int) -> None:
        """The pieces include every byte."""
        self._backend = default_backend()
        self.pieces, self._threads = pieces, threads
        self._trie = self._backend.Trie(pieces)

    def tokenize(self, sample: Sample) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """The ids, and the bounds of each text among them."""
        nothing = self._backend.Normalizer([], False)
        encoder = self._backend.Encoder(
            self._trie, None, [], [], None, nothing, False, None, PART_SIZE
        )
        return encoder.arrays(sample.texts, Recognize.NONE, self._threads)[:2]

    def values(
        self, sample: Sample, word_cut_cost: int, candidates: tuple[bytes, ...] = ()
    ) -> NDArray[np.int64]:
        """The tokens that each piece saves, and then each candidate would, outside the document
        where it saves most. That leaves nothing for a string that only one document has.
        """
        pricer = self._backend.Pricer(self._trie, self.pieces, candidates, word_cut_cost)
        total, best = np.zeros((2, len(self.pieces) + len(candidates)), np.int64)
        runs = sample.split(self._threads * (1 + sample.size // (self._threads * _BYTES_A_CALL)))
        with ThreadPoolExecutor(self._threads) as pool:
            for prices in pool.map(lambda run: pricer.price(run.texts, run.documents), runs):
                total += prices[:, 0]
                np.maximum(best, prices[:, 1], out=best)
        return total - best
