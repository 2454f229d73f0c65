"""One pass over a corpus, which counts its units and keeps samples of its running text."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..core.backend import SupportsCount
from ..support.sampling import Reservoir
from .chunks import chunks
from .shares import Mix
from .texts import NamedParts
from .unit_table import UnitTable
from .units import Counts

_CHUNK_BYTES = 2**16
_CHUNK_OVERHEAD = 64  # What keeping a chunk takes besides its text.
_BATCH_BYTES = 2**23
_MOST_LOAD = 2**26  # Of all tables together.
_KEPT_AT_THE_LIMIT = 15 / 16
_MEASURED_BYTES = 4 * 10**6
# With fewer documents than this, what only one of them has is much of the language.
_FEWEST_DOCUMENTS = 8
_ALL = ""  # The name of the only pool, where no shares were asked for.

Chunk = tuple[int, bytes]  # The number of a document, and a part of its text.
NewCounter = Callable[[], SupportsCount]


@dataclass(frozen=True)
class Source:
    """What the trainer read of one source."""

    size: int  # In bytes, like `counted`.
    counted: int
    share: Fraction
    sample: list[bytes]


@dataclass(frozen=True)
class Budgets:
    """The most bytes of text to count, and to keep as running text."""

    counted: int
    running_text: int


class _Pool:
    """The text that is counted together: one source if shares were asked for, and otherwise all."""

    def __init__(self, counter: SupportsCount, running_bytes: int, seed: int) -> None:
        self.table = UnitTable(counter, seed)
        self.running_text = Reservoir[Chunk](running_bytes, f"running text {seed}")
        self.size, self.counted, self.rate = 0, 0, 1.0
        self.waiting: list[Chunk] = []
        self._random = random.Random(seed).random

    def count_waiting(self) -> None:
        waiting, self.waiting = self.waiting, []
        self.size += sum([len(text) for _, text in waiting])
        for chunk in waiting if self.running_text.budget else ():
            self.running_text.offer(chunk, len(chunk[1]) + _CHUNK_OVERHEAD)
        if self.rate < 1:
            waiting = [chunk for chunk in waiting if self._random() < self.rate]
        self.counted += sum([len(text) for _, text in waiting])
        _count(self.table, waiting)


class CorpusCounts:
    """All that the trainer keeps of a corpus. It depends on the texts and the arguments alone."""

    def __init__(
        self,
        texts: NamedParts,
        new_counter: NewCounter,
        mix: Mix,
        budgets: Budgets,
        seed: int,
    ) -> None:
        self._new_counter, self._mix, self._budgets, self._seed = new_counter, mix, budgets, seed
        self._pools: dict[str, _Pool] = {}
        self._samples: dict[str, Reservoir[bytes]] = {}
        self._sizes: dict[str, int] = {}
        self._read(texts)
        if not self._sizes or not (shares := mix.shares(self._sizes)):
            raise ValueError("the corpus holds no text")
        self._shares = shares if mix else {_ALL: Fraction(1)}
        self.sources = {name: self._source(name, share) for name, share in shares.items()}
        self.is_over_budget = any(pool.rate < 1 for pool in self._pools.values())

    def of_all_text(self) -> list[tuple[Counts, Fraction]]:
        """The counts and the share of each pool. This frees the tables, so it works once."""
        found = []
        for name, share in self._shares.items():
            found.append((_counts(self._pools[name].table), share))
            del self._pools[name].table
        return found

    def of_running_text(self, new_counter: NewCounter) -> list[tuple[Counts, Fraction]]:
        """The same for the samples of running text, cut into other units."""
        found = []
        for name, share in self._shares.items():
            table = UnitTable(new_counter(), self._seed)
            _count(table, self._pools[name].running_text.in_order())
            found.append((_counts(table), share))
        return found

    def _read(self, texts: NamedParts) -> None:
        batch_bytes = min(_BATCH_BYTES, self._budgets.counted // 16)
        document = waiting_bytes = 0
        for name, parts in texts:
            if name not in self._sizes:
                self._add_source(name)
            if self._mix.leaves_out(name):
                continue
            pool, sample = self._pool_of(name), self._samples[name]
            for text, is_last in chunks(parts, _CHUNK_BYTES):
                if size := len(text):
                    self._sizes[name] += size
                    pool.waiting.append((document, text))
                    sample.offer(text, size + _CHUNK_OVERHEAD)
                    if (waiting_bytes := waiting_bytes + size + _CHUNK_OVERHEAD) >= batch_bytes:
                        self._count_waiting()
                        waiting_bytes = 0
                document += is_last
        self._count_waiting()

    def _pool_of(self, source: str) -> _Pool:
        return self._pools[source if self._mix else _ALL]

    def _add_source(self, name: str) -> None:
        """Sources turn up one by one, so the sample of each takes room from the others."""
        self._sizes[name] = 0
        if self._mix.leaves_out(name):
            return
        self._samples[name] = Reservoir(0, self._seed)
        for sample in self._samples.values():
            sample.shrink(_MEASURED_BYTES / len(self._samples))
        if self._mix or not self._pools:
            pool = _Pool(self._new_counter(), self._budgets.running_text, self._seed)
            self._pools[name if self._mix else _ALL] = pool

    def _count_waiting(self) -> None:
        """Past a limit the largest pool gives way, so that a small one keeps all of its text."""
        pools = list(self._pools.values())
        for pool in pools:
            pool.count_waiting()
        while sum(pool.counted for pool in pools) > self._budgets.counted:
            largest = max(pools, key=lambda pool: pool.counted)
            largest.table.shrink(_KEPT_AT_THE_LIMIT)
            largest.rate *= _KEPT_AT_THE_LIMIT
            largest.counted = int(largest.counted * _KEPT_AT_THE_LIMIT)
        while sum(pool.running_text.used for pool in pools) > self._budgets.running_text:
            fullest = max((pool.running_text for pool in pools), key=lambda sample: sample.used)
            before = fullest.used
            fullest.shrink(before * _KEPT_AT_THE_LIMIT)
            if fullest.used == before:  # A sample always keeps one chunk.
                break
        while sum(pool.table.load for pool in pools) > _MOST_LOAD:
            max(pools, key=lambda pool: pool.table.load).table.thin()

    def _source(self, name: str, share: Fraction) -> Source:
        pool, size = self._pool_of(name), self._sizes[name]
        counted = size * pool.counted // pool.size
        return Source(size, counted, share, self._samples[name].in_order())


def _count(table: UnitTable, found: Sequence[Chunk]) -> None:
    if found:
        documents = np.array([document for document, _ in found], np.int64)
        table.counter.add(tuple([text for _, text in found]), documents)


def _counts(table: UnitTable) -> Counts:
    return table.counts(by_documents=table.counter.documents() >= _FEWEST_DOCUMENTS)
