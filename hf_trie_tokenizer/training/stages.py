"""From a corpus to new pieces: first characters, then words, and then phrases."""

import itertools
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..core.vocabulary import BYTES
from .characters import wanted_characters
from .counting import CorpusCounts
from .policy_adapter import PolicyAdapter
from .rules import WORDPIECE, PieceRules
from .search import Learned, Task, learn
from .units import Units


@dataclass(frozen=True)
class Order:
    """What is to be learned, and how."""

    adapter: PolicyAdapter
    rules: PieceRules
    required: list[bytes]
    count: int  # Of all new pieces, with the required ones.
    phrases: int
    seed: int
    threads: int
    progress: bool | None


class TooLittleTextError(Exception):
    def __init__(self, most: int) -> None:
        self.most = most  # An order for so many new pieces would succeed.


def learn_keys(corpus: CorpusCounts, order: Order) -> list[bytes]:
    """Gives the keys of the new pieces, in the order of their ids."""
    units, characters = _units_and_characters(corpus, order)
    # Characters leave a quarter of the ids to words, if the text has enough of those. Phrases take
    # their share first, unless text would then be unknown.
    room = order.count - len(order.required) - (order.phrases if order.adapter.has_bytes else 0)
    keys = [*order.required, *characters[: room - room // 4]]

    def search(units: Units, rules: PieceRules, count: int) -> Learned:
        fixed = _distinct(BYTES, order.adapter.keys, keys)
        task = Task(units, rules, fixed, order.adapter.are_usable, order.threads)
        return learn(task, count, order.progress) if count > 0 else Learned([], [])

    words = search(units, order.rules, order.count - len(keys) - order.phrases)
    keys += words.pieces
    phrases: list[bytes] = []
    if order.phrases and len(keys) < order.count:
        rules = replace(order.rules, phrases=True)
        new_counter = order.adapter.counter_maker(rules, keys, order.threads)
        clauses = Units.mixed(corpus.of_running_text(new_counter), order.seed)
        wanted = min(order.phrases, order.count - len(keys))
        # Where even the spare words are too few, phrases may make up for them.
        most = max(wanted, order.count - len(keys) - len(words.spare))
        keys += (phrases := search(clauses, rules, most).pieces)
        if len(keys) < order.count:
            words = search(units, order.rules, order.count - len(keys))
            keys += words.pieces
    keys = _distinct(keys, characters, words.spare)
    if len(keys) < order.count:
        raise TooLittleTextError(len(keys) - len(phrases))
    if len(phrases) < order.phrases:
        warnings.warn(
            f"only {len(phrases):,} phrases got an id, of {order.phrases:,} that were asked for: "
            "words fill the rest",
            stacklevel=5,
        )
    return keys[: order.count]


def _units_and_characters(corpus: CorpusCounts, order: Order) -> tuple[Units, list[bytes]]:
    adapter = order.adapter
    pools = [(adapter.without_unknown_words(each), share) for each, share in corpus.of_all_text()]
    units = Units.mixed(pools, order.seed)
    if not adapter.has_bytes:
        # Even a character that only a log has should not be unknown.
        pools = [(replace(each, weights=each.weights.clip(1)), share) for each, share in pools]
    is_same = adapter.has_bytes and len(pools) == 1
    each_alone = [units] if is_same else (Units.mixed([pool], order.seed) for pool in pools)
    wanted = wanted_characters(
        each_alone, order.count, order.rules.word is WORDPIECE, adapter.has_bytes
    )
    required = set(order.required)
    usable = itertools.compress(wanted, adapter.are_usable(wanted))
    return units, [key for key in usable if key not in required]


def _distinct(*lists: Iterable[bytes]) -> list[bytes]:
    return list(dict.fromkeys(itertools.chain(*lists)))
