"""Keeping the workers busy, and the journal true."""

import contextlib
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any

from ...support.progress import progress_bar
from .assembly import Cutter, Draft, write_shard
from .job import SPLITS, Job, Unit
from .scratch import progress_path, spool_paths
from .tokenizing import Receipt, is_intact, spool_unit
from .workers import Workers
from .workspace import Journal


class Meter:
    """The bytes of finished units, and those that running ones have noted in their files."""

    def __init__(self, scratch: Path, done: int) -> None:
        self._scratch, self._done = scratch, done
        self._running: dict[int, int] = {}
        self._lock = threading.Lock()

    def start(self, unit: Unit) -> None:
        with self._lock:
            self._running[unit.number] = 0

    def finish(self, unit: Unit) -> None:
        with self._lock:
            del self._running[unit.number]
            self._done += unit.size
        progress_path(self._scratch, unit.number).unlink(missing_ok=True)

    def read(self) -> int:
        with self._lock:
            for number in self._running:
                with contextlib.suppress(OSError, ValueError):
                    self._running[number] = int(progress_path(self._scratch, number).read_text())
            return self._done + sum(self._running.values())


def run(
    job: Job, units: list[Unit], journal: Journal, workers: Workers, progress: bool | None
) -> None:
    """Until the journal lists every shard."""
    _forget_harmed_spools(job.scratch, journal)
    waiting = deque(unit for unit in units if unit.number not in journal.receipts)
    spooling: dict[Future[Receipt], Unit] = {}
    # Shards enter the journal in order, so that it always holds the start of each split.
    writing: deque[tuple[Future[dict[str, Any]], Draft]] = deque()
    drafts = _drafts(job, len(units), journal)
    with _metered("Sharding", job, units, list(waiting), progress) as meter:
        while True:
            busy: list[Future[Any]] = [*spooling, *(f for f, _ in writing if not f.done())]
            # Shards go first, because each frees the disk of its spools.
            for _ in range(workers.backlog() - len(busy)):
                if draft := next(drafts, None):
                    writing.append((workers.submit(write_shard, draft), draft))
                    busy.append(writing[-1][0])
                elif waiting:
                    meter.start(unit := waiting.popleft())
                    busy.append(future := workers.submit(spool_unit, unit))
                    spooling[future] = unit
            if not (spooling or writing):
                return
            if not (writing and writing[0][0].done()):
                wait(busy, return_when=FIRST_COMPLETED)
            for future in [future for future in spooling if future.done()]:
                unit = spooling.pop(future)
                journal.add_receipt(unit.number, future.result())
                meter.finish(unit)
            while writing and writing[0][0].done():
                written, draft = writing.popleft()
                journal.add_shard(draft.split, written.result())
                _remove_used_spools(job.scratch, draft, journal)


def reread(job: Job, units: list[Unit], workers: Workers, progress: bool | None) -> list[Receipt]:
    """The receipts that the units get now."""
    receipts: list[Receipt] = []
    running: deque[tuple[Future[Receipt], Unit]] = deque()
    with _metered("Comparing the inputs", job, units, units, progress) as meter:
        for count, unit in enumerate(units, 1):
            meter.start(unit)
            running.append((workers.submit(spool_unit, unit, False), unit))
            while len(running) >= (workers.backlog() if count < len(units) else 1):
                future, oldest = running.popleft()
                receipts.append(future.result())
                meter.finish(oldest)
    return receipts


def _drafts(job: Job, units: int, journal: Journal) -> Iterator[Draft | None]:
    """The shards that are still to be written, and None for as long as the next must wait."""
    cutters = {split: Cutter(job, split, journal.shards[split]) for split in SPLITS}
    for unit in range(units):
        while unit not in journal.receipts:
            yield None
        for split, spool in journal.receipts[unit].spools.items():
            yield from cutters[split].feed(unit, spool)
    for cutter in cutters.values():
        yield from cutter.finish()


def _remove_used_spools(scratch: Path, draft: Draft, journal: Journal) -> None:
    for stretch in draft.stretches:
        spool = journal.receipts[stretch.unit].spools[draft.split]
        if stretch.first_document + stretch.documents == spool.documents:
            for path in spool_paths(scratch, stretch.unit, draft.split):
                path.unlink(missing_ok=True)


def _forget_harmed_spools(scratch: Path, journal: Journal) -> None:
    """After an interruption: their units are done again."""
    for path in [*scratch.glob("*.tmp"), *scratch.glob("*.progress")]:
        path.unlink(missing_ok=True)
    used = {split: sum(each["documents"] for each in journal.shards[split]) for split in SPLITS}
    for unit, receipt in sorted(journal.receipts.items()):
        for split, spool in receipt.spools.items():
            used[split] -= spool.documents
            if used[split] < 0 and not is_intact(scratch, unit, split, spool):
                journal.receipts.pop(unit, None)


@contextlib.contextmanager
def _metered(
    title: str, job: Job, units: list[Unit], left: list[Unit], shown: bool | None
) -> Iterator[Meter]:
    total = sum(unit.size for unit in units)
    meter, ended = Meter(job.scratch, total - sum(unit.size for unit in left)), threading.Event()
    with progress_bar(title, total, shown=shown, done=meter.read()) as report:

        def follow() -> None:
            while not ended.wait(0.25):
                report(meter.read())
            report(meter.read())

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield meter
        finally:
            ended.set()
            follower.join()
