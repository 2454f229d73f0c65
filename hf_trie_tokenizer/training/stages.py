"""Learns the new pieces from a counted corpus: first characters, then words, then phrases."""

import itertools
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..core.vocabulary import BYTES
from .characters import wanted_characters
from .counting import CorpusCounts
from .policy_adapter import PolicyAdapter
from .rules import WORDPIECE, PieceRules
from .search import Learned, SearchTask, learn
from .units import Units


@dataclass(frozen=True)
class Request:
    """Says what is to be learned, and how.

    Attributes:
        adapter: The policies and the existing pieces of the tokenizer.
        rules: The limits on new words.
        required: The keys that must get an id, and have none yet.
        count: The number of all new pieces, including the required ones.
        phrases: How many of the new pieces should be phrases.
        seed: The seed of the sample of units.
        threads: The most threads to use.
        progress: Whether to show progress, or None to show it only on a terminal.
    """

    adapter: PolicyAdapter
    rules: PieceRules
    required: list[bytes]
    count: int
    phrases: int
    seed: int
    threads: int
    progress: bool | None


class TooLittleTextError(Exception):
    """Says that the corpus is too small. A request for `available` new pieces would succeed."""

    def __init__(self, available: int) -> None:
        self.available = available


def learn_keys(corpus: CorpusCounts, request: Request) -> list[bytes]:
    """Returns the keys of exactly `request.count` new pieces, in the order of their ids.

    Raises:
        TooLittleTextError: If the corpus does not have that many strings that may be pieces.
    """
    units, characters = _units_and_characters(corpus, request)
    free_ids = request.count - len(request.required)
    if request.adapter.has_bytes:
        # Phrases get their share before characters do. Without byte fallback the characters come
        # first, since a character without an id is lost.
        free_ids -= request.phrases
    # Characters leave a quarter of the free ids to words. If there are too few words, the remaining
    # characters are added at the end.
    keys = [*request.required, *characters[: free_ids - free_ids // 4]]

    def search(units: Units, rules: PieceRules, count: int) -> Learned:
        fixed = _distinct(BYTES, request.adapter.keys, keys)
        task = SearchTask(units, rules, fixed, request.adapter.are_usable, request.threads)
        return learn(task, count, request.progress) if count > 0 else Learned([], [])

    words = search(units, request.rules, request.count - len(keys) - request.phrases)
    keys += words.pieces
    phrases: list[bytes] = []
    if request.phrases and len(keys) < request.count:
        rules = replace(request.rules, phrases=True)
        new_counter = request.adapter.counter_factory(rules, keys, request.threads)
        clauses = Units.mixed(corpus.count_running_text(new_counter), request.seed)
        wanted = min(request.phrases, request.count - len(keys))
        # If even the fillers cannot complete the vocabulary, phrases may exceed their share.
        limit = max(wanted, request.count - len(keys) - len(words.fillers))
        phrases = search(clauses, rules, limit).pieces
        keys += phrases
        if len(keys) < request.count:
            # There were too few phrases, so more words take their ids.
            words = search(units, request.rules, request.count - len(keys))
            keys += words.pieces
    keys = _distinct(keys, characters, words.fillers)
    if len(keys) < request.count:
        raise TooLittleTextError(len(keys) - len(phrases))
    if len(phrases) < request.phrases:
        warnings.warn(
            f"only {len(phrases):,} phrases got an id, of {request.phrases:,} that were asked for: "
            "words fill the rest",
            stacklevel=5,
        )
    return keys[: request.count]


def _units_and_characters(corpus: CorpusCounts, request: Request) -> tuple[Units, list[bytes]]:
    """Returns the units of all sources mixed, and the new characters that deserve an id."""
    adapter = request.adapter
    pools = [(adapter.without_unknown_words(each), share) for each, share in corpus.take_counts()]
    units = Units.mixed(pools, request.seed)
    if not adapter.has_bytes:
        # A unit that occurs only in repetitive text, such as a log, has the weight 0. Its
        # characters must still be seen here, or they would become the unknown token.
        pools = [(replace(each, weights=each.weights.clip(1)), share) for each, share in pools]
    units_by_pool: Iterable[Units]
    if adapter.has_bytes and len(pools) == 1:
        units_by_pool = [units]
    else:
        units_by_pool = (Units.mixed([pool], request.seed) for pool in pools)
    wanted = wanted_characters(
        units_by_pool, request.count, request.rules.word is WORDPIECE, adapter.has_bytes
    )
    required = set(request.required)
    usable = itertools.compress(wanted, adapter.are_usable(wanted))
    return units, [key for key in usable if key not in required]


def _distinct(*lists: Iterable[bytes]) -> list[bytes]:
    """Concatenates the lists, and keeps only the first occurrence of each key."""
    return list(dict.fromkeys(itertools.chain(*lists)))
