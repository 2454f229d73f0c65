"""Drawing training and held-out text from a corpus, in one pass and bounded memory."""

import bisect
import itertools
from collections import Counter
from dataclasses import dataclass

from ..support.progress import ProgressCallback
from ..support.sampling import Reservoir
from ..training.shares import Mix
from .pools import Budgets, MixedPool, UniformPool, charge
from .reading import Reader, excerpts
from .results import SourceShare
from .wording import megabytes

HELD_OUT_SHARE = 0.1
_FEWEST_PASSAGES = 10


@dataclass(frozen=True)
class TrainTestSplit:
    training: list[str]
    held_out: dict[str, list[str]]
    notes: list[str]
    pretraining: list[bytes]
    whole_bytes: dict[str, int]  # Of each group that is held out, before it was sampled.
    shares: dict[str, SourceShare]


class _HeldOut:
    """Every group gets an equal part of the budget, though labels turn up one by one."""

    def __init__(self, budget: float, groups: int, seed: int) -> None:
        self._budget, self._groups, self._seed = budget, groups, seed
        self._drawn: dict[str, Reservoir[bytes]] = {}
        self.sizes: Counter[str] = Counter()

    def offer(self, group: str, passage: bytes) -> None:
        if group not in self._drawn:
            self._drawn[group] = Reservoir(self._budget, f"held out {self._seed}")
            for each in self._drawn.values():
                each.shrink(self._budget / max(self._groups, len(self._drawn)))
        self._drawn[group].offer(passage, charge(passage))
        self.sizes[group] += len(passage)

    def texts(self, share: float) -> dict[str, list[str]]:
        return {
            group: _share(drawn.shuffled(), share * self.sizes[group])
            for group, drawn in self._drawn.items()
        }


def draw(
    corpus: Reader,
    named: Reader | None,
    budgets: Budgets,
    seed: int,
    report: ProgressCallback,
    mix: Mix | None = None,
) -> TrainTestSplit:
    """Without `named` held-out text, a share of each group of the corpus is held out.

    If nothing is to be trained, any of the text may be measured, and only that text is read.
    """
    sources = [] if corpus.by else corpus.sources
    pool = MixedPool(budgets, seed, mix, sources) if mix else UniformPool(budgets, seed)
    measured = named or corpus
    readers = [corpus, named] if named and budgets.trains else [measured]
    is_divided = budgets.trains and named is None
    candidates = _HeldOut(budgets.held_out, 1 if measured.by else measured.groups, seed)
    notes = []
    for reader in readers:
        for name, passages in reader:
            first = list(itertools.islice(passages, _FEWEST_PASSAGES))
            if not first:
                notes.append(f"{name} holds no text.")
            elif is_divided and len(first) < _FEWEST_PASSAGES:
                limit = max(16, sum(len(each.text) for each in first) // (2 * _FEWEST_PASSAGES))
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
                report(corpus.bytes_read + (named.bytes_read if named else 0))
        notes += [f"{what}: {count:,}." for what, count in sorted(reader.irregular.items())]
    if budgets.trains and pool.is_empty():
        raise ValueError("there is no training text")
    if not (held_out := candidates.texts(HELD_OUT_SHARE if is_divided else 1)):
        raise ValueError(f"there is no {'held-out text' if named else 'text to measure'}")
    kept = sum(len(text.encode()) for texts in held_out.values() for text in texts)
    if not budgets.trains and kept < candidates.sizes.total():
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


def _share(shuffled: list[bytes], room: float) -> list[str]:
    """The first texts that fit in `room` bytes, and at least one."""
    count = bisect.bisect_right(list(itertools.accumulate(map(len, shuffled))), room)
    return [text.decode() for text in shuffled[: max(1, count)]]
