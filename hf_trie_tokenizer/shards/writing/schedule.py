"""Keeping the workers busy, and the journal true."""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from ...corpus.skipping import advising, refuse_mostly_bad
from ...support.progress import ProgressCallback, progress_bar
from ..formats import SPLITS
from .assembly import ShardPlan, ShardPlanner, write_shard
from .job import Job, Unit
from .run import Run
from .tokenizing import UnitResult, is_intact, tokenize_unit
from .workers import Workers
from .workspace import Journal


class _Progress:
    """Counts the bytes of finished units. A unit that runs in this process also reports its own."""

    def __init__(self, report: ProgressCallback, done: int, workers: Workers) -> None:
        self._report, self._done = report, done
        self.within_unit = self._show if workers.is_this_process else None

    def finish(self, unit: Unit) -> None:
        self._done += unit.size
        self._show(0)

    def _show(self, within_unit: int) -> None:
        self._report(self._done + within_unit)


def tokenize_and_assemble(run: Run, journal: Journal) -> None:
    """Both passes, until the journal lists every shard. They overlap, to spare the disk."""
    job, units = run.job, run.units
    _forget_harmed_token_files(job, journal)
    waiting = deque(unit for unit in units if unit.number not in journal.results)
    tokenizing: dict[Future[UnitResult], Unit] = {}
    # Shards enter the journal in order, so that it always holds the start of each split.
    writing: deque[tuple[Future[dict[str, Any]], ShardPlan]] = deque()
    plans, done = _plans(job, len(units), journal), _size(units) - _size(waiting)
    with (
        advising(),
        run.start_workers() as workers,
        progress_bar("Sharding", _size(units), shown=run.progress, done=done) as report,
    ):
        progress = _Progress(report, done, workers)
        while True:
            busy: list[Future[Any]] = [*tokenizing, *(f for f, _ in writing if not f.done())]
            # Shards go first, because each frees the disk of its token files.
            for _ in range(workers.backlog() - len(busy)):
                if plan := next(plans, None):
                    writing.append((workers.submit(write_shard, plan), plan))
                    busy.append(writing[-1][0])
                elif waiting:
                    unit = waiting.popleft()
                    future = workers.submit(tokenize_unit, unit, True, progress.within_unit)
                    busy.append(future)
                    tokenizing[future] = unit
            if not (tokenizing or writing):
                break
            if not (writing and writing[0][0].done()):
                wait(busy, return_when=FIRST_COMPLETED)
            for future in [future for future in tokenizing if future.done()]:
                unit = tokenizing.pop(future)
                journal.add_result(unit.number, future.result())
                progress.finish(unit)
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
        advising(),
        run.start_workers() as workers,
        progress_bar("Comparing the inputs", _size(units), shown=run.progress) as report,
    ):
        progress = _Progress(report, 0, workers)
        for count, unit in enumerate(units, 1):
            running.append((workers.submit(tokenize_unit, unit, False, progress.within_unit), unit))
            while len(running) >= (workers.backlog() if count < len(units) else 1):
                future, oldest = running.popleft()
                results.append(future.result())
                progress.finish(oldest)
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
    for path in job.scratch.glob("*.tmp"):
        path.unlink(missing_ok=True)
    used = {split: sum(each["documents"] for each in journal.shards[split]) for split in SPLITS}
    for unit, result in sorted(journal.results.items()):
        for split, token_file in result.token_files.items():
            used[split] -= token_file.documents
            if used[split] < 0 and not is_intact(job, unit, split, token_file):
                journal.results.pop(unit, None)


def _size(units: Iterable[Unit]) -> int:
    return sum(unit.size for unit in units)
