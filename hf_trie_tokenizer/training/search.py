"""Searches for the pieces that give the training text the lowest total token cost.

A candidate's *value* is the cost that it saves under greedy matching, and *pricing* computes the
values of all candidates. Each round prices them, adds the best and drops the worst. A value assumes
that no other piece changes. So the vocabulary grows in steps, and at full size each round exchanges
fewer pieces than the last. Values are integers, so every machine makes the same choices.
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
from .candidates import Candidates, Substrings, apply_rules, find_redundant
from .rules import SYMBOL_LED_HANDICAP, PieceRules
from .units import Units

_GROWTH_FACTOR = 2
# A round may exchange this share of its pieces for better candidates.
_EXCHANGED_WHILE_GROWING = 0.2
_EXCHANGED_AT_FULL_SIZE = (0.15, 0.08, 0.04)
# The search reads this many bytes of units for each id, and takes a sample if there are more.
_BYTES_PER_PIECE = 512
_MIN_BYTES = 2**22
# While the vocabulary grows, rough values from a smaller sample are enough.
_ROUGH_BYTES_PER_PIECE = 128
_MIN_ROUGH_BYTES = 2**18

AreUsable = Callable[[list[bytes]], list[bool]]


@dataclass(frozen=True)
class SearchTask:
    """Holds the input of one search.

    Attributes:
        units: The text to learn from.
        rules: The limits on the new pieces.
        fixed: The keys that have ids already. They take part in matching, and are never dropped.
        are_usable: Tells, for each of some keys, whether the tokenizer can take it as a new piece.
        threads: The most threads to price on.
    """

    units: Units
    rules: PieceRules
    fixed: Sequence[bytes]
    are_usable: AreUsable
    threads: int


@dataclass(frozen=True)
class Learned:
    """Holds the result of one search.

    Attributes:
        pieces: The chosen keys, the most used first. There are fewer than were asked for if no
            other candidate saves anything.
        fillers: If `pieces` are too few, the other keys that the rules allow, which can fill the
            vocabulary to its size. Otherwise this is empty.
    """

    pieces: list[bytes]
    fillers: list[bytes]


class _Round(NamedTuple):
    """Plans a round, which aims at `size` pieces and may replace `exchanged` of them."""

    size: int
    exchanged: int
    is_growing: bool


def learn(task: SearchTask, count: int, progress: bool | None) -> Learned:
    """Chooses up to `count` new pieces. The result does not depend on the number of threads."""
    rounds = _plan_rounds(count)
    title = "Phrases" if task.rules.phrases else "Learning"
    with progress_bar(title, len(rounds), shown=progress, counts_bytes=False) as report:
        search = _Search(task, count)
        for number, each in enumerate(rounds, 1):
            search.run_round(each)
            report(number)
        return search.finish()


def _plan_rounds(count: int) -> list[_Round]:
    """Returns rounds that double the vocabulary up to `count`, and then three at full size."""
    sizes = [count]
    while sizes[-1] > min(128, count // 2):
        sizes.append(sizes[-1] // _GROWTH_FACTOR)
    growing = [
        _Round(size, int(size * _EXCHANGED_WHILE_GROWING), is_growing=True)
        for size in reversed(sizes)
        if size
    ]
    at_full_size = [
        _Round(count, 1 + int(count * share), is_growing=False) for share in _EXCHANGED_AT_FULL_SIZE
    ]
    return growing + at_full_size


def _substring_limit(vocabulary: int) -> int:
    """Returns how many of the heaviest substrings to consider for a vocabulary of this size.

    Dozens of a long word's substrings weigh at least as much as the word. A low limit therefore
    misses long words, which gives a worse model on code.
    """
    return min(2**16 + 32 * vocabulary, 3 * 2**18 + 8 * vocabulary)


class _Search:
    """Holds the state of one search.

    The candidates are found once. From then on the vocabulary is only a flag for each candidate,
    `_is_chosen`, so a round builds no trie. `_numbers` maps a candidate to its number in
    `_substrings`.
    """

    def __init__(self, task: SearchTask, count: int) -> None:
        self._task, self._count = task, count
        rules, backend = task.rules, default_backend()
        vocabulary = count + len(task.fixed)
        self._units = units = task.units.sample(max(_MIN_BYTES, _BYTES_PER_PIECE * vocabulary))
        costs = rules.costs().apply(units.text)
        # A phrase must start where a word starts, and those are the positions that cost 1.
        can_start = costs == 1 if rules.phrases else np.ones(len(costs), bool)
        # A WordPiece key can be one character longer than its piece, because of the leading space.
        length = rules.max_length + 1
        self._substrings = Substrings.find(units, can_start, _substring_limit(vocabulary), length)
        self._allowed, are_symbol_led = apply_rules(self._substrings, rules)
        wanted = self._allowed & ~find_redundant(self._substrings, self._allowed)
        candidates = Candidates.among(self._substrings, wanted)
        self._pricer = backend.Pricer(
            backend.Trie(tuple(task.fixed)),
            units.text,
            units.bounds,
            costs,
            candidates.longest,
            candidates.parents,
            candidates.sizes,
            rules.phrases,
        )
        self._numbers, self._parents = candidates.numbers, candidates.parents
        self._symbol_led = np.flatnonzero(are_symbol_led[candidates.numbers])
        self._is_chosen = np.zeros(len(candidates.numbers), bool)
        self._is_checked = np.zeros(len(candidates.numbers), bool)
        self._is_usable = np.ones(len(candidates.numbers), bool)

    def run_round(self, round_: _Round) -> None:
        """Prices the candidates, adds the best, and drops a part of the resulting surplus."""
        size, exchanged, is_growing = round_
        units = self._rough_sample(size) if is_growing else self._units
        values = self._values(units)
        kept_values = self._drop(values, size)
        room = size - len(kept_values)
        # A candidate for a free id only has to save something. Each further candidate must be worth
        # more than 90% of the piece that it would push out.
        thresholds = np.concatenate(
            [np.zeros(room, np.int64), kept_values[:exchanged].clip(0) * 9 // 10]
        )
        best = self._best(values, len(thresholds))
        self._is_chosen[best[values[best] > thresholds[: len(best)]]] = True
        # Two pieces that can replace each other both have a low value, though one is needed. So the
        # surplus is dropped in two steps, and the second step uses the next round's values.
        self._prune(units, size, share_left=0.35)

    def finish(self) -> Learned:
        """Drops the remaining surplus, and returns the pieces in the order of their uses."""
        for share_left in (0.4, 0):
            self._prune(self._units, self._count, share_left)
        uses = self._price(self._rough_sample(self._count), counts_uses=True)
        numbers = self._numbers[_ranked(np.flatnonzero(self._is_chosen), uses)]
        pieces = self._substrings.strings(numbers)
        return Learned(pieces, self._fillers() if len(pieces) < self._count else [])

    def _rough_sample(self, size: int) -> Units:
        """Returns enough units to price roughly for a vocabulary of `size` pieces.

        The pieces of a small vocabulary are frequent, so a small sample shows their values.
        """
        return self._units.sample(_MIN_ROUGH_BYTES + _ROUGH_BYTES_PER_PIECE * size)

    def _fillers(self) -> list[bytes]:
        """Returns the usable substrings that the rules allow and the search did not choose.

        The candidates that add no cost come first. Within each group, the heaviest come first.
        """
        is_harmless = np.zeros(len(self._allowed), bool)
        is_harmless[self._numbers] = self._values(self._units) >= 0
        is_left = self._allowed.copy()
        is_left[self._numbers[self._is_chosen]] = False
        numbers = _ranked(np.flatnonzero(is_left), self._substrings.weights)
        fillers = self._substrings.strings(_ranked(numbers, is_harmless.astype(np.int64)))
        return list(itertools.compress(fillers, self._task.are_usable(fillers)))

    def _best(self, values: Positions, count: int) -> Positions:
        """Returns up to `count` usable candidates that are not chosen, the most valuable first.

        Checking that a candidate is usable can be slow. So only the best are checked, and the
        selection is repeated until none of them fails.
        """
        while True:
            eligible = np.flatnonzero((values > 0) & self._is_usable & ~self._is_chosen)
            if len(eligible) > count > 0:
                eligible = eligible[
                    values[eligible] >= np.partition(values[eligible], -count)[-count]
                ]
            best = _ranked(eligible, values)[:count]
            new = best[~self._is_checked[best]]
            self._is_checked[new] = True
            self._is_usable[new] = self._task.are_usable(
                self._substrings.strings(self._numbers[new])
            )
            if self._is_usable[new].all():
                return best

    def _prune(self, units: Units, size: int, share_left: float) -> None:
        """Prices again, and drops the pieces above `size` except for `share_left` of them."""
        if (surplus := np.count_nonzero(self._is_chosen) - size) > 0:
            self._drop(self._values(units), size + int(surplus * share_left))

    def _drop(self, values: Positions, size: int) -> Positions:
        """Drops the least valuable pieces down to `size`, and returns the other values, sorted.

        The lowest of the returned values comes first.

        A piece's value assumes that its *replacement* stays, which is its longest prefix that is
        also a piece. So a piece and its replacement are not dropped together if other pieces can go
        instead. Otherwise all runs of spaces would be dropped at once, each because the others can
        do its work.
        """
        chosen = _ranked(np.flatnonzero(self._is_chosen), values)
        ranks = np.full(len(values), -1)
        ranks[chosen] = np.arange(len(chosen))
        # From here on a piece is named by its rank, and rank 0 has the highest value.
        is_protected = np.zeros(len(chosen), bool)
        dropped = np.arange(size, len(chosen))
        while len(dropped):
            replacements = ranks[self._replacements(chosen[dropped])]
            clashes = np.isin(replacements, dropped) & (values[chosen[dropped]] != 0)
            # Of two pieces that clash, the more valuable one stays.
            is_protected[np.minimum(dropped, replacements)[clashes]] = True
            others = np.flatnonzero(~is_protected)
            if not clashes.any() or len(others) < len(dropped):
                break
            dropped = others[-len(dropped) :]
        self._is_chosen[chosen[dropped]] = False
        return np.delete(values[chosen], dropped)[::-1]

    def _replacements(self, numbers: Positions) -> Positions:
        """Returns each candidate's longest proper prefix that is chosen, or 0 if it has none."""
        found = self._parents[numbers].astype(np.int64)
        while len(unresolved := np.flatnonzero((found != 0) & ~self._is_chosen[found])):
            found[unresolved] = self._parents[found[unresolved]]
        return found

    def _values(self, units: Units) -> Positions:
        """Returns the value of every candidate, with the handicap for symbol-led ones applied."""
        values = self._price(units, counts_uses=False)
        values[self._symbol_led] //= SYMBOL_LED_HANDICAP
        return values

    def _price(self, units: Units, *, counts_uses: bool) -> Positions:
        """Returns each candidate's value in `units`, or with `counts_uses` its weighted uses.

        `units` must be `self._units` or a sample of them. A sample is a prefix, so the pricer needs
        only its weights. Each thread prices a range of the units, and the results are summed.
        """
        threads = min(self._task.threads, 1 + len(units.text) // _MIN_ROUGH_BYTES)
        cuts = np.searchsorted(units.bounds, np.arange(threads + 1) * len(units.text) // threads)
        is_chosen = self._is_chosen.view(np.uint8)

        def price(part: tuple[int, int]) -> Positions:
            return self._pricer.price(is_chosen, units.weights, *part, counts_uses)

        if threads == 1:
            return price((0, len(units.weights)))
        with ThreadPoolExecutor(threads) as pool:
            return functools.reduce(np.add, pool.map(price, itertools.pairwise(cuts.tolist())))


def _ranked(numbers: Positions, values: Positions) -> Positions:
    """Sorts `numbers` by their values, the highest first.

    The sort is stable, so ascending numbers with equal values stay in alphabetical order.
    """
    return numbers[np.argsort(-values[numbers], kind="stable")]
