"""The search for the pieces that leave the fewest tokens.

Each round proposes candidates, prices them and the present pieces under the real matcher, adds the
best and drops the worst. A price assumes that nothing else changes, so the vocabulary grows by
steps, and then ever fewer pieces are exchanged. Everything is decided on whole numbers.

Words are searched for first, and phrases afterwards with the words fixed.
"""

import itertools
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..support.progress import ProgressCallback, progress_bar
from . import proposals
from .matcher import Matcher
from .rules import PieceRules
from .sample import Sample

_GROWTH = 1.5
_EXCHANGED_WHILE_GROWING = 0.2
_EXCHANGED_AT_FULL_SIZE = (0.15, 0.11, 0.08, 0.06, 0.04)
_CANDIDATES_A_PIECE = 2
_PROPOSAL_BYTES_AN_ID = 500
# ` of a` would leave `nything` of ` of anything`. A cut inside a word costs so many more tokens.
_WORD_CUT_COST = 2
_LEAST_BYTES = 2**22
_GOLDEN_RATIO = 0.6180339887  # Its multiples spread the rounds evenly over the sample.


@dataclass(frozen=True)
class Stage:
    size: int  # How many pieces should have been learned after it.
    rules: PieceRules


@dataclass(frozen=True)
class Round:
    size: int  # How many pieces its stage should have learned after it.
    exchanged: int
    rules: PieceRules


@dataclass(frozen=True)
class Material:
    sample: Sample
    is_usable: Callable[[bytes], bool]
    threads: int


def learn(
    material: Material, fixed: Sequence[bytes], stages: list[Stage], progress: bool | None
) -> list[bytes]:
    """New pieces beside `fixed`, which has every byte, most used first.

    Fewer than asked if the sample has no more. Asking for that many then succeeds.
    """
    learned: list[bytes] = []
    for number, stage in enumerate(stages, 1):
        if not (count := stage.size - len(learned)):
            continue
        rounds = _plan_rounds(count, stage.rules)
        title = "Phrases" if stage.rules.phrases else "Learning"
        with progress_bar(title, len(rounds), shown=progress, counts_bytes=False) as report:
            learned += _Search(material, [*fixed, *learned], count).run(rounds, report)
        if len(learned) < stage.size:
            # Long pieces cover a small corpus. The shorter ones on the way to them help elsewhere.
            spare = _Search(material, fixed, stage.size).grow_until_spent(stages[:number])
            found = count - stage.size + len(learned)
            learned = list(dict.fromkeys([*learned, *spare]))[: stage.size]
            if number == len(stages) and len(learned) < stage.size:
                return spare
            if stage.rules.phrases:
                problem = f"the text has only {found:,} phrases that are worth an id, of {count:,}"
                warnings.warn(f"{problem}: words fill the rest", stacklevel=5)
    return _Search(material, fixed, len(learned)).by_use(learned)


def _plan_rounds(count: int, rules: PieceRules) -> list[Round]:
    sizes = [count]
    while sizes[-1] > min(128, count // 2):
        sizes.append(int(sizes[-1] / _GROWTH))
    return [
        *(Round(n, int(n * _EXCHANGED_WHILE_GROWING), rules) for n in reversed(sizes) if n),
        *(Round(count, 1 + int(count * share), rules) for share in _EXCHANGED_AT_FULL_SIZE),
    ]


class _Search:
    def __init__(self, material: Material, fixed: Sequence[bytes], count: int) -> None:
        self._sample, self._fixed, self._count = material.sample, tuple(fixed), count
        self._is_usable, self._threads = material.is_usable, material.threads
        self._learned: list[bytes] = []
        self._runners_up: list[bytes] = []
        self._starts = (turn * _GOLDEN_RATIO % 1 for turn in itertools.count())

    def run(self, rounds: list[Round], report: ProgressCallback) -> list[bytes]:
        for number, each in enumerate(rounds, 1):
            self._play(each)
            report(number)
        whole = self._sample.part(0, self._sample.size)
        for kept in (0.4, 0):
            self._prune(rounds[-1], kept, whole)
        return self._learned

    def grow_until_spent(self, stages: list[Stage]) -> list[bytes]:
        """The steps do not depend on the size asked for, so any size that they reach is safe."""
        whole = self._sample.part(0, self._sample.size)
        for stage in stages:
            while len(self._learned) < self._count:
                size = int(len(self._learned) * _GROWTH) + 1
                if not self._add(Round(size, 0, stage.rules), whole):
                    break
        return self._learned

    def by_use(self, learned: list[bytes]) -> list[bytes]:
        self._learned = learned
        ids, _ = self._matcher().tokenize(self._proposal_text(self._count))
        uses = np.bincount(ids, minlength=len(self._fixed) + len(learned))
        return [learned[i] for i in _best_first(uses[len(self._fixed) :])]

    def _play(self, round_: Round) -> None:
        # The first pieces are frequent ones, which little text can price.
        text = self._part(self._sample.size * round_.size // self._count)
        self._add(round_, text)
        # Two pieces that stand in for each other both look cheap. So the surplus goes in two steps,
        # of which the second uses the next round's prices.
        self._prune(round_, 0.35, text)

    def _add(self, round_: Round, text: Sample) -> int:
        matcher = self._matcher()
        candidates = self._candidates(matcher, round_)
        values = matcher.values(text, _cut_cost(round_), candidates)[len(self._fixed) :]
        losses, gains = np.split(values, [len(self._learned)])
        losses = self._drop(len(self._learned) - round_.size, losses)
        room = round_.size - len(self._learned)
        # Once the room is filled, a candidate must be worth about as much as what it pushes out.
        bars = [0] * room + (np.sort(losses)[: round_.exchanged].clip(0) * 9 // 10).tolist()
        ranked = [i for i in _best_first(gains)[: 3 * len(bars)] if self._is_usable(candidates[i])]
        new = [candidates[i] for i, bar in zip(ranked, bars, strict=False) if gains[i] > bar]
        self._runners_up += [candidates[i] for i in ranked[len(new) :] if gains[i] > 0]
        self._learned += new
        return len(new)

    def _candidates(self, matcher: Matcher, round_: Round) -> tuple[bytes, ...]:
        fresh = proposals.propose(matcher, self._proposal_text(round_.size), round_.rules)
        wanted = _CANDIDATES_A_PIECE * round_.size + 2000
        earlier, self._runners_up = self._runners_up, []
        return tuple(dict.fromkeys([*itertools.islice(fresh, wanted), *earlier]))

    def _prune(self, round_: Round, kept: float, text: Sample) -> None:
        """Towards the round's size, leaving that share of the surplus."""
        if (surplus := len(self._learned) - round_.size) > 0:
            losses = self._matcher().values(text, _cut_cost(round_))[len(self._fixed) :]
            self._drop(surplus - int(surplus * kept), losses)

    def _drop(self, count: int, losses: NDArray[np.int64]) -> NDArray[np.int64]:
        """The cheapest pieces. Returns the losses of the others."""
        is_kept = np.ones(len(losses), bool)
        is_kept[np.argsort(losses, kind="stable")[: max(0, count)]] = False
        self._runners_up += itertools.compress(self._learned, (~is_kept).tolist())
        self._learned = list(itertools.compress(self._learned, is_kept.tolist()))
        return losses[is_kept]

    def _matcher(self) -> Matcher:
        return Matcher((*self._fixed, *self._learned), self._threads)

    def _proposal_text(self, size: int) -> Sample:
        wanted = _PROPOSAL_BYTES_AN_ID * (len(self._fixed) + size)
        return self._part(min(wanted, proposals.MAX_TEXT_BYTES))

    def _part(self, size: int) -> Sample:
        return self._sample.part(next(self._starts), max(size, _LEAST_BYTES))


def _cut_cost(round_: Round) -> int:
    return _WORD_CUT_COST * round_.rules.phrases


def _best_first(values: NDArray[np.int64]) -> list[int]:
    order: list[int] = np.argsort(-values, kind="stable").tolist()
    return order
