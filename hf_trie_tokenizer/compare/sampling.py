"""Splits a corpus into training text and held-out text, in one pass and with bounded memory."""

import bisect
import itertools
from collections import Counter
from dataclasses import dataclass

from ..support.progress import ProgressCallback
from ..support.sampling import Reservoir
from ..training.shares import Mix
from .pools import Budgets, MixedPool, UniformPool, budget_cost
from .reading import Reader, excerpts
from .results import SourceShare
from .wording import megabytes

HELD_OUT_SHARE = 0.1
_MIN_PASSAGES = 10


@dataclass(frozen=True)
class TrainTestSplit:
    """Holds the sampled text. No held-out passage is among the passages for training.

    `training` is for the tokenizers and `pretraining` is for the tiny models. `held_out` maps each
    group to the passages that are measured.
    """

    training: list[str]
    held_out: dict[str, list[str]]
    notes: list[str]
    pretraining: list[bytes]
    whole_bytes: dict[str, int]  # This gives the size of each measured group before it was sampled.
    shares: dict[str, SourceShare]


class _HeldOutSampler:
    """Samples candidates for the held-out text, with an equal part of the budget for each group.

    The values of a field are not known in advance, so every reservoir shrinks when a new group
    appears beyond the expected number.
    """

    def __init__(self, budget: float, groups: int, seed: int) -> None:
        self._budget, self._groups, self._seed = budget, groups, seed
        self._reservoirs: dict[str, Reservoir[bytes]] = {}
        self.sizes: Counter[str] = Counter()

    def offer(self, group: str, passage: bytes) -> None:
        if group not in self._reservoirs:
            self._reservoirs[group] = Reservoir(self._budget, f"held out {self._seed}")
            for each in self._reservoirs.values():
                each.shrink(self._budget / max(self._groups, len(self._reservoirs)))
        self._reservoirs[group].offer(passage, budget_cost(passage))
        self.sizes[group] += len(passage)

    def texts(self, share: float) -> dict[str, list[str]]:
        """Returns each group's sample, limited to `share` of the group's total bytes."""
        return {
            group: _leading_texts(drawn.shuffled(), share * self.sizes[group])
            for group, drawn in self._reservoirs.items()
        }


def draw(
    corpus: Reader,
    held_out_reader: Reader | None,
    budgets: Budgets,
    seed: int,
    report: ProgressCallback,
    mix: Mix | None = None,
) -> TrainTestSplit:
    """Reads the text once, and returns the samples for training and for measuring.

    The held-out text comes from `held_out_reader`, or else it is a tenth of each group of `corpus`.
    If the budgets leave nothing to train, all of the text may be measured, and a corpus that is not
    measured is not read. `mix` gives the sources' shares of the training text, and `report` is
    called with the number of bytes read so far.
    """
    sources = [] if corpus.by else corpus.sources
    pool = MixedPool(budgets, seed, mix, sources) if mix else UniformPool(budgets, seed)
    measured = held_out_reader or corpus
    readers = [corpus, held_out_reader] if held_out_reader and budgets.trains else [measured]
    holds_out_from_corpus = budgets.trains and held_out_reader is None
    candidates = _HeldOutSampler(budgets.held_out, 1 if measured.by else measured.groups, seed)
    notes = []
    for reader in readers:
        for name, passages in reader:
            first = list(itertools.islice(passages, _MIN_PASSAGES))
            if not first:
                notes.append(f"{name} holds no text.")
            elif holds_out_from_corpus and len(first) < _MIN_PASSAGES:
                # A tenth of so few documents would be less than one, so they are cut into shorter
                # passages.
                limit = max(16, sum(len(each.text) for each in first) // (2 * _MIN_PASSAGES))
                first = [
                    part
                    for group, source, text in first
                    for part in excerpts(group, source, [(text, True)], limit)
                ]
                notes.append(
                    f"{name} has few documents, so parts of them are held out. Those are more "
                    "like the training text than new documents would be."
                )
            for excerpt in itertools.chain(first, passages):
                if reader is corpus:
                    pool.offer(excerpt)
                if reader is measured:
                    candidates.offer(excerpt.group, excerpt.text)
                report(corpus.bytes_read + (held_out_reader.bytes_read if held_out_reader else 0))
        notes += [f"{what}: {count:,}." for what, count in sorted(reader.irregular.items())]
    if budgets.trains and pool.is_empty():
        raise ValueError("there is no training text")
    if not (held_out := candidates.texts(HELD_OUT_SHARE if holds_out_from_corpus else 1)):
        raise ValueError(f"there is no {'held-out text' if held_out_reader else 'text to measure'}")
    held_out_bytes = sum(len(text.encode()) for texts in held_out.values() for text in texts)
    if not budgets.trains and held_out_bytes < candidates.sizes.total():
        notes.append(
            f"This is a sample from {megabytes(candidates.sizes.total())}, with equal room for "
            "each group. To measure more, raise --held-out-mb (held_out_mb= in Python)."
        )
    drawn = pool.without({text.encode() for texts in held_out.values() for text in texts})
    if budgets.trains and not (drawn.training if budgets.training else drawn.pretraining):
        raise ValueError("nothing is left to train on: every document is also in the held-out text")
    return TrainTestSplit(
        [text.decode() for text in drawn.training],
        dict(sorted(held_out.items())) if measured.by else held_out,
        notes + drawn.notes,
        drawn.pretraining,
        candidates.sizes,
        drawn.shares,
    )


def _leading_texts(shuffled: list[bytes], max_bytes: float) -> list[str]:
    """Decodes the leading texts that fit in `max_bytes`, and always at least the first."""
    count = bisect.bisect_right(list(itertools.accumulate(map(len, shuffled))), max_bytes)
    return [text.decode() for text in shuffled[: max(1, count)]]
