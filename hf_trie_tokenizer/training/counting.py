"""Reads a corpus once, counts its units, and keeps samples of its running text."""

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
_CHUNK_OVERHEAD = 64  # A stored chunk is charged this many bytes on top of its text.
_BATCH_BYTES = 2**23
_MAX_TABLE_BYTES = 2**26  # This limits the memory of all unit tables together.
# When counts or samples exceed their budget, the largest is reduced to this share of its size.
_SHRINK_FACTOR = 15 / 16
# The samples on which the result is measured have this many bytes together.
_MEASURED_BYTES = 4 * 10**6
# With fewer documents than this, much of the language occurs in only one of them. A piece then
# needs two occurrences, and not two documents.
_MIN_DOCUMENTS = 8
_SHARED_POOL = ""  # Without weights or a balance, all sources go to one pool of this name.

Chunk = tuple[int, bytes]  # A chunk is the number of its document, and a part of that text.
NewCounter = Callable[[], SupportsCount]


@dataclass(frozen=True)
class Source:
    """Describes what the trainer read of one source.

    Attributes:
        size: The bytes of text that the source has.
        counted: The bytes that were learned from, which are fewer if the corpus was sampled.
        share: The source's share of the training text.
        sample: Random chunks of the source, on which the trained tokenizer is measured.
    """

    size: int
    counted: int
    share: Fraction
    sample: list[bytes]


@dataclass(frozen=True)
class Budgets:
    """Limits how much of the corpus is used.

    Attributes:
        counted: The most bytes whose units are counted. A larger corpus is sampled.
        running_text: The most bytes that are kept as running text, to learn phrases from.
    """

    counted: int
    running_text: int


class _Pool:
    """Holds the counts and the running text of sources that are counted together.

    With weights or a balance each source has its own pool, so that its counts can be scaled to its
    share. Otherwise all sources share one pool.
    """

    def __init__(self, counter: SupportsCount, running_bytes: int, seed: int) -> None:
        self.table = UnitTable(counter, seed)
        self.running_text = Reservoir[Chunk](running_bytes, f"running text {seed}")
        self.size = self.counted = 0
        self.sampling_rate = 1.0  # This is the probability that a chunk is counted.
        self.pending: list[Chunk] = []
        self._random = random.Random(seed).random

    def count_pending(self) -> None:
        """Offers the pending chunks to the sample of running text, and counts their units."""
        pending, self.pending = self.pending, []
        self.size += sum([len(text) for _, text in pending])
        if self.running_text.budget:
            for chunk in pending:
                self.running_text.offer(chunk, len(chunk[1]) + _CHUNK_OVERHEAD)
        if self.sampling_rate < 1:
            pending = [chunk for chunk in pending if self._random() < self.sampling_rate]
        self.counted += sum([len(text) for _, text in pending])
        _add_chunks(self.table, pending)


class CorpusCounts:
    """Reads a corpus, and holds all that the trainer keeps of it.

    The result depends only on the texts and the arguments, and not on the number of threads.

    Attributes:
        sources: What was read of each source that has a share.
        is_over_budget: Whether the corpus was too large to count in full, and so was sampled.
    """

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
        self._shares = shares if mix else {_SHARED_POOL: Fraction(1)}
        self.sources = {name: self._describe_source(name, share) for name, share in shares.items()}
        self.is_over_budget = any(pool.sampling_rate < 1 for pool in self._pools.values())

    def take_counts(self) -> list[tuple[Counts, Fraction]]:
        """Returns the unit counts and the share of each pool.

        This frees the tables, so it can be called only once.
        """
        found = []
        for name, share in self._shares.items():
            found.append((_counts_of(self._pools[name].table), share))
            del self._pools[name].table
        return found

    def count_running_text(self, new_counter: NewCounter) -> list[tuple[Counts, Fraction]]:
        """Counts each pool's sample of running text, and returns the counts with the share.

        Phrases span words, so `new_counter` cuts this text into longer units than the first pass
        did.
        """
        found = []
        for name, share in self._shares.items():
            table = UnitTable(new_counter(), self._seed)
            _add_chunks(table, self._pools[name].running_text.in_order())
            found.append((_counts_of(table), share))
        return found

    def _read(self, texts: NamedParts) -> None:
        batch_bytes = min(_BATCH_BYTES, self._budgets.counted // 16)
        document = pending_bytes = 0
        for name, parts in texts:
            if name not in self._sizes:
                self._add_source(name)
            if self._mix.leaves_out(name):
                continue
            pool, sample = self._pool_of(name), self._samples[name]
            for text, is_last in chunks(parts, _CHUNK_BYTES):
                if size := len(text):
                    self._sizes[name] += size
                    pool.pending.append((document, text))
                    sample.offer(text, size + _CHUNK_OVERHEAD)
                    pending_bytes += size + _CHUNK_OVERHEAD
                    if pending_bytes >= batch_bytes:
                        self._count_pending()
                        pending_bytes = 0
                if is_last:
                    document += 1
        self._count_pending()

    def _pool_of(self, source: str) -> _Pool:
        return self._pools[source if self._mix else _SHARED_POOL]

    def _add_source(self, name: str) -> None:
        """Registers a source when its first text appears.

        The number of sources is not known in advance, so the samples of the earlier sources shrink
        to make room for the new one.
        """
        self._sizes[name] = 0
        if self._mix.leaves_out(name):
            return
        self._samples[name] = Reservoir(0, self._seed)
        for sample in self._samples.values():
            sample.shrink(_MEASURED_BYTES / len(self._samples))
        if self._mix or not self._pools:
            pool = _Pool(self._new_counter(), self._budgets.running_text, self._seed)
            self._pools[name if self._mix else _SHARED_POOL] = pool

    def _count_pending(self) -> None:
        """Counts the pending chunks of every pool, and then enforces the three limits.

        The limits are on the counted text, the running text and the memory of the tables. The
        largest pool is always the one that is reduced, so that a small source keeps all of its
        text.
        """
        pools = list(self._pools.values())
        for pool in pools:
            pool.count_pending()
        while sum(pool.counted for pool in pools) > self._budgets.counted:
            largest = max(pools, key=lambda pool: pool.counted)
            largest.table.subsample(_SHRINK_FACTOR)
            largest.sampling_rate *= _SHRINK_FACTOR
            largest.counted = int(largest.counted * _SHRINK_FACTOR)
        while sum(pool.running_text.used for pool in pools) > self._budgets.running_text:
            fullest = max((pool.running_text for pool in pools), key=lambda sample: sample.used)
            before = fullest.used
            fullest.shrink(before * _SHRINK_FACTOR)
            if fullest.used == before:  # A reservoir never drops its last chunk.
                break
        while sum(pool.table.memory for pool in pools) > _MAX_TABLE_BYTES:
            max(pools, key=lambda pool: pool.table.memory).table.halve()

    def _describe_source(self, name: str, share: Fraction) -> Source:
        pool, size = self._pool_of(name), self._sizes[name]
        counted = size * pool.counted // pool.size
        return Source(size, counted, share, self._samples[name].in_order())


def _add_chunks(table: UnitTable, batch: Sequence[Chunk]) -> None:
    if batch:
        documents = np.array([document for document, _ in batch], np.int64)
        table.counter.add(tuple([text for _, text in batch]), documents)


def _counts_of(table: UnitTable) -> Counts:
    return table.counts(by_documents=table.counter.documents() >= _MIN_DOCUMENTS)
