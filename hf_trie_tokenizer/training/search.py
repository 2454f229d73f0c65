"""The search for the pieces that leave the cheapest tokens.

Each round prices every candidate under greedy matching, adds the best and drops the worst. A price
assumes that nothing else changes, so the vocabulary grows by steps, and then ever fewer pieces are
exchanged. Everything is decided on whole numbers.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.backend import Positions, default_backend
from ..support.progress import progress_bar
from .candidates import Candidates, Substrings, are_outdone, judge
from .rules import SYMBOL_LED_HANDICAP, PieceRules
from .units import Units

_GROWTH = 2
_EXCHANGED_WHILE_GROWING = 0.2
_EXCHANGED_AT_FULL_SIZE = (0.15, 0.08, 0.04)
# So many bytes of units are read for each id. More than that are sampled.
_BYTES_A_PIECE, _LEAST_BYTES = 512, 2**22
_ROUGH_BYTES_A_PIECE, _LEAST_ROUGH_BYTES = 128, 2**18

AreUsable = Callable[[list[bytes]], list[bool]]


@dataclass(frozen=True)
class Task:
    """The text that a search learns from, its rules, and the pieces that it cannot change."""

    units: Units
    rules: PieceRules
    fixed: Sequence[bytes]  # The keys that have ids already.
    are_usable: AreUsable
    threads: int


@dataclass(frozen=True)
class Learned:
    pieces: list[bytes]  # The most used first. There are fewer than asked if no more save anything.
    spare: list[bytes]  # Other strings that may be pieces, if those are too few.


class _Round(NamedTuple):
    size: int  # How many pieces there should be after it.
    exchanged: int
    is_growing: bool


def learn(task: Task, count: int, progress: bool | None) -> Learned:
    rounds = _plan_rounds(count)
    title = "Phrases" if task.rules.phrases else "Learning"
    with progress_bar(title, len(rounds), shown=progress, counts_bytes=False) as report:
        search = _Search(task, count)
        for number, each in enumerate(rounds, 1):
            search.play(each)
            report(number)
        return search.finish()


def _plan_rounds(count: int) -> list[_Round]:
    sizes = [count]
    while sizes[-1] > min(128, count // 2):
        sizes.append(sizes[-1] // _GROWTH)
    return [
        *(_Round(n, int(n * _EXCHANGED_WHILE_GROWING), True) for n in reversed(sizes) if n),
        *(_Round(count, 1 + int(count * share), False) for share in _EXCHANGED_AT_FULL_SIZE),
    ]


def _strings_for(vocabulary: int) -> int:
    """Gives how many of the most frequent strings to choose from.

    A long word brings dozens of its parts with it. With too few strings, long words are therefore
    missed, and code gets a worse model.
    """
    return min(2**16 + 32 * vocabulary, 3 * 2**18 + 8 * vocabulary)


class _Search:
    def __init__(self, task: Task, count: int) -> None:
        self._task, self._count = task, count
        rules, backend = task.rules, default_backend()
        vocabulary = count + len(task.fixed)
        self._units = units = task.units.sample(max(_LEAST_BYTES, _BYTES_A_PIECE * vocabulary))
        costs = rules.costs().apply(units.text)
        can_start = costs == 1 if rules.phrases else np.ones(len(costs), bool)
        # WordPiece's space before a word comes on top of a piece's length.
        length = rules.max_length + 1
        self._found = Substrings.find(units, can_start, _strings_for(vocabulary), length)
        self._allowed, are_symbol_led = judge(self._found, rules)
        wanted = self._allowed & ~are_outdone(self._found, self._allowed)
        each = Candidates.among(self._found, wanted)
        self._pricer = backend.Pricer(
            backend.Trie(tuple(task.fixed)),
            *(units.text, units.bounds, costs, each.longest, each.parents, each.sizes),
            rules.phrases,
        )
        self._numbers, self._parents = each.numbers, each.parents
        self._symbol_led = np.flatnonzero(are_symbol_led[each.numbers])
        self._is_chosen = np.zeros(len(each.numbers), bool)
        self._is_checked = np.zeros(len(each.numbers), bool)
        self._is_usable = np.ones(len(each.numbers), bool)

    def play(self, round_: _Round) -> None:
        size, exchanged, is_growing = round_
        units = self._sample_for(size) if is_growing else self._units
        values = self._values(units)
        losses = self._drop(values, size)
        room = size - len(losses)
        # Once the room is filled, a candidate must be worth about as much as what it pushes out.
        bars = np.concatenate([np.zeros(room, np.int64), losses[:exchanged].clip(0) * 9 // 10])
        best = self._best(values, len(bars))
        self._is_chosen[best[values[best] > bars[: len(best)]]] = True
        # Two pieces that stand in for each other both look cheap. So the surplus goes in two steps,
        # of which the second uses the next round's prices.
        self._prune(units, size, 0.35)

    def finish(self) -> Learned:
        for kept in (0.4, 0):
            self._prune(self._units, self._count, kept)
        uses = self._price(self._sample_for(self._count), counts_uses=True)
        numbers = self._numbers[_ranked(np.flatnonzero(self._is_chosen), uses)]
        pieces = self._found.strings(numbers)
        return Learned(pieces, self._spare() if len(pieces) < self._count else [])

    def _sample_for(self, size: int) -> Units:
        """Gives enough units for rough prices. The first pieces are frequent, and need few."""
        return self._units.sample(_LEAST_ROUGH_BYTES + _ROUGH_BYTES_A_PIECE * size)

    def _spare(self) -> list[bytes]:
        """Gives all other strings that may be pieces: the harmless first, and then by weight."""
        is_harmless = np.zeros(len(self._allowed), bool)
        is_harmless[self._numbers] = self._values(self._units) >= 0
        is_left = self._allowed.copy()
        is_left[self._numbers[self._is_chosen]] = False
        numbers = _ranked(np.flatnonzero(is_left), self._found.weights)
        spare = self._found.strings(_ranked(numbers, is_harmless.astype(np.int64)))
        return list(itertools.compress(spare, self._task.are_usable(spare)))

    def _best(self, values: Positions, count: int) -> Positions:
        """The usable candidates that would save most. Few are ever checked, as that is slow."""
        while True:
            open_ = np.flatnonzero((values > 0) & self._is_usable & ~self._is_chosen)
            if len(open_) > count > 0:
                open_ = open_[values[open_] >= np.partition(values[open_], -count)[-count]]
            best = _ranked(open_, values)[:count]
            new = best[~self._is_checked[best]]
            self._is_checked[new] = True
            self._is_usable[new] = self._task.are_usable(self._found.strings(self._numbers[new]))
            if self._is_usable[new].all():
                return best

    def _prune(self, units: Units, size: int, kept: float) -> None:
        """Drops pieces towards `size`, and leaves that share of the surplus."""
        if (surplus := np.count_nonzero(self._is_chosen) - size) > 0:
            self._drop(self._values(units), size + int(surplus * kept))

    def _drop(self, values: Positions, size: int) -> Positions:
        """Keeps `size` pieces, and gives their values, the lowest first.

        A piece's value assumes that its stand-in stays: the longest piece that it starts with. So
        the two never go together if other pieces can. Or else every run of spaces would go at
        once, each because the others can do its work.
        """
        chosen = _ranked(np.flatnonzero(self._is_chosen), values)
        ranks = np.full(len(values), -1)
        ranks[chosen] = np.arange(len(chosen))
        is_spared = np.zeros(len(chosen), bool)
        going = np.arange(size, len(chosen))
        while len(going):
            stand_ins = ranks[self._stand_ins(chosen[going])]
            clashes = np.isin(stand_ins, going) & (values[chosen[going]] != 0)
            is_spared[np.minimum(going, stand_ins)[clashes]] = True
            others = np.flatnonzero(~is_spared)
            if not clashes.any() or len(others) < len(going):
                break
            going = others[-len(going) :]
        self._is_chosen[chosen[going]] = False
        return np.delete(values[chosen], going)[::-1]

    def _stand_ins(self, numbers: Positions) -> Positions:
        """For each candidate, the longest piece that it starts with, or else 0."""
        found = self._parents[numbers].astype(np.int64)
        while len(further := np.flatnonzero((found != 0) & ~self._is_chosen[found])):
            found[further] = self._parents[found[further]]
        return found

    def _values(self, units: Units) -> Positions:
        values = self._price(units, counts_uses=False)
        values[self._symbol_led] //= SYMBOL_LED_HANDICAP
        return values

    def _price(self, units: Units, *, counts_uses: bool) -> Positions:
        threads = min(self._task.threads, 1 + len(units.text) // _LEAST_ROUGH_BYTES)
        cuts = np.searchsorted(units.bounds, np.arange(threads + 1) * len(units.text) // threads)
        is_chosen = self._is_chosen.view(np.uint8)

        def price(part: tuple[int, int]) -> Positions:
            return self._pricer.price(is_chosen, units.weights, *part, counts_uses)

        if threads == 1:
            return price((0, len(units.weights)))
        with ThreadPoolExecutor(threads) as pool:
            return functools.reduce(np.add, pool.map(price, itertools.pairwise(cuts.tolist())))


def _ranked(numbers: Positions, values: Positions) -> Positions:
    """Puts the highest value first. Of equal ones, the first in the alphabet leads."""
    return numbers[np.argsort(-values[numbers], kind="stable")]
