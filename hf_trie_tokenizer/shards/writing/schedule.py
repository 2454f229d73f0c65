"""Keeping the workers busy, and the journal true."""

import contextlib
import threading
from collections import Counter, deque
from collections.abc import Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from ...corpus.skipping import advising, refuse_mostly_bad
from ...support.progress import progress_bar
from ..formats import SPLITS
from .assembly import ShardPlan, ShardPlanner, write_shard
from .job import Job, Unit
from .run import Run
from .tokenizing import UnitResult, is_intact, tokenize_unit
from .workspace import Journal


class ProgressMeter:
    """The bytes of finished units, and those that running ones have noted in their files."""

    def __init__(self, job: Job, done: int) -> None:
        self._job, self._done = job, done
        self._running: dict[int, int] = {}
        self._lock = threading.Lock()

    def start(self, unit: Unit) -> None:
        with self._lock:
            self._running[unit.number] = 0

    def finish(self, unit: Unit) -> None:
        with self._lock:
            del self._running[unit.number]
            self._done += unit.size
        self._job.progress_path(unit.number).unlink(missing_ok=True)

    def read(self) -> int:
        with self._lock:
            for number in self._running:
                with contextlib.suppress(OSError, ValueError):
                    self._running[number] = int(self._job.progress_path(number).read_text())
            return self._done + sum(self._running.values())


def tokenize_and_assemble(run: Run, journal: Journal) -> None:
    """Both passes, until the journal lists every shard. They overlap, to spare the disk."""
    job, units = run.job, run.units
    _forget_harmed_token_files(job, journal)
    waiting = deque(unit for unit in units if unit.number not in journal.results)
    tokenizing: dict[Future[UnitResult], Unit] = {}
    # Shards enter the journal in order, so that it always holds the start of each split.
    writing: deque[tuple[Future[dict[str, Any]], ShardPlan]] = deque()
    plans = _plans(job, len(units), journal)
    with (
        advising(run.corpus.files, job.reading),
        run.start_workers() as workers,
        _metered("Sharding", run, units, list(waiting)) as meter,
    ):
        while True:
            busy: list[Future[Any]] = [*tokenizing, *(f for f, _ in writing if not f.done())]
            # Shards go first, because each frees the disk of its token files.
            for _ in range(workers.backlog() - len(busy)):
                if plan := next(plans, None):
                    writing.append((workers.submit(write_shard, plan), plan))
                    busy.append(writing[-1][0])
                elif waiting:
                    meter.start(unit := waiting.popleft())
                    busy.append(future := workers.submit(tokenize_unit, unit))
                    tokenizing[future] = unit
            if not (tokenizing or writing):
                break
            if not (writing and writing[0][0].done()):
                wait(busy, return_when=FIRST_COMPLETED)
            for future in [future for future in tokenizing if future.done()]:
                unit = tokenizing.pop(future)
                journal.add_result(unit.number, future.result())
                meter.finish(unit)
            while writing and writing[0][0].done():
                written, plan = writing.popleft()
                journal.add_shard(plan.split, written.result())
                _remove_used_token_files(job, plan, journal)
    _refuse_mostly_bad(run, journal.results.values())


def reread(run: Run, units: list[Unit]) -> list[UnitResult]:
    """The results that the units get now."""
    results: list[UnitResult] = []
    running: deque[tuple[Future[UnitResult], Unit]] = deque()
    with (
        advising(run.corpus.files, run.job.reading),
        run.start_workers() as workers,
        _metered("Comparing the inputs", run, units, units) as meter,
    ):
        for count, unit in enumerate(units, 1):
            meter.start(unit)
            running.append((workers.submit(tokenize_unit, unit, False), unit))
            while len(running) >= (workers.backlog() if count < len(units) else 1):
                future, oldest = running.popleft()
                results.append(future.result())
                meter.finish(oldest)
    if len(units) == len(run.units):
        _refuse_mostly_bad(run, results)
    return results


def _refuse_mostly_bad(run: Run, results: Collection[UnitResult]) -> None:
    """Over all units, so that it does not matter how the files were divided."""
    skipped = sum((result.skipped for result in results), Counter[str]())
    documents = sum(each.documents for result in results for each in result.token_files.values())
    refuse_mostly_bad(run.corpus.files, documents + skipped["empty documents"], skipped)


def _plans(job: Job, units: int, journal: Journal) -> Iterator[ShardPlan | None]:
    """The shards that are still to be written, and None for as long as the next must wait."""
    planners = {split: ShardPlanner(job, split, journal.shards[split]) for split in SPLITS}
    for unit in range(units):
        while unit not in journal.results:
            yield None
        for split, token_file in journal.results[unit].token_files.items():
            yield from planners[split].feed(unit, token_file)
    for planner in planners.values():
        yield from planner.finish()


def _remove_used_token_files(job: Job, plan: ShardPlan, journal: Journal) -> None:
    for held in plan.ranges:
        token_file = journal.results[held.unit].token_files[plan.split]
        if held.first_document + held.documents == token_file.documents:
            for path in job.token_paths(held.unit, plan.split):
                path.unlink(missing_ok=True)


def _forget_harmed_token_files(job: Job, journal: Journal) -> None:
    """After an interruption: their units are done again."""
    for path in [*job.scratch.glob("*.tmp"), *job.scratch.glob("*.progress")]:
        path.unlink(missing_ok=True)
    used = {split: sum(each["documents"] for each in journal.shards[split]) for split in SPLITS}
    for unit, result in sorted(journal.results.items()):
        for split, token_file in result.token_files.items():
            used[split] -= token_file.documents
            if used[split] < 0 and not is_intact(job, unit, split, token_file):
                journal.results.pop(unit, None)


@contextlib.contextmanager
def _metered(title: str, run: Run, units: list[Unit], left: list[Unit]) -> Iterator[ProgressMeter]:
    total = sum(unit.size for unit in units)
    meter, ended = (
        ProgressMeter(run.job, total - sum(unit.size for unit in left)),
        threading.Event(),
    )
    with progress_bar(title, total, shown=run.progress, done=meter.read()) as report:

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
