"""Submits the tasks of both passes to the workers, and records their results in the journal."""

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
    """Reports progress as the input bytes of the finished units.

    `within_unit` is a callback for progress inside the current unit. It is None unless tasks run in
    this process.
    """

    def __init__(self, report: ProgressCallback, done: int, workers: Workers) -> None:
        self._report, self._done = report, done
        self.within_unit = self._show if workers.is_this_process else None

    def finish(self, unit: Unit) -> None:
        self._done += unit.size
        self._show(0)

    def _show(self, within_unit: int) -> None:
        self._report(self._done + within_unit)


def tokenize_and_assemble(run: Run, journal: Journal) -> None:
    """Runs both passes until the journal lists every shard, and skips work that it lists already.

    The passes overlap, so that token files can be deleted early and take little disk space.
    """
    job, units = run.job, run.units
    _drop_damaged_units(job, journal)
    waiting = deque(unit for unit in units if unit.number not in journal.results)
    tokenizing: dict[Future[UnitResult], Unit] = {}
    # Shards enter the journal in order, so that it always lists a prefix of each split.
    writing: deque[tuple[Future[dict[str, Any]], ShardPlan]] = deque()
    plans, done = _shard_plans(job, len(units), journal), _size(units) - _size(waiting)
    with (
        advising(),
        run.start_workers() as workers,
        progress_bar("Sharding", _size(units), shown=run.progress, done=done) as report,
    ):
        progress = _Progress(report, done, workers)
        while True:
            busy: list[Future[Any]] = [*tokenizing, *(f for f, _ in writing if not f.done())]
            # Writing a shard has priority, because it allows token files to be deleted.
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


def retokenize(run: Run, units: list[Unit]) -> list[UnitResult]:
    """Tokenizes the units without writing anything, and returns their results in order."""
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
            # After the last unit is submitted, this waits for every remaining result.
            while len(running) >= (workers.backlog() if count < len(units) else 1):
                future, oldest = running.popleft()
                results.append(future.result())
                progress.finish(oldest)
    if len(units) == len(run.units):
        _refuse_mostly_bad(run, results)
    return results


def _refuse_mostly_bad(run: Run, results: Collection[UnitResult]) -> None:
    """Raises `MostlyBadError` if most records of all the units together were bad.

    Counting over all units makes the outcome independent of how the files were divided.
    """
    skipped = sum((result.skipped for result in results), Counter[str]())
    documents = sum(each.documents for result in results for each in result.token_files.values())
    refuse_mostly_bad(run.corpus.files, documents + skipped["empty documents"], skipped)


def _shard_plans(job: Job, units: int, journal: Journal) -> Iterator[ShardPlan | None]:
    """Yields the plans of the remaining shards, and None while the next unit is not tokenized."""
    planners = {split: ShardPlanner(job, split, journal.shards[split]) for split in SPLITS}
    for unit in range(units):
        while unit not in journal.results:
            yield None
        for split, token_file in journal.results[unit].token_files.items():
            yield from planners[split].feed(unit, token_file)
    for planner in planners.values():
        yield from planner.finish()


def _remove_used_token_files(job: Job, plan: ShardPlan, journal: Journal) -> None:
    """Deletes the token files whose last document is in the shard that was just written."""
    for each in plan.ranges:
        token_file = journal.results[each.unit].token_files[plan.split]
        if each.first_document + each.documents == token_file.documents:
            for path in job.token_paths(each.unit, plan.split):
                path.unlink(missing_ok=True)


def _drop_damaged_units(job: Job, journal: Journal) -> None:
    """Drops the units with a missing or damaged token file, so that they are tokenized again.

    Only token files that still have documents for an unwritten shard are checked. Temporary files
    of an interrupted run are deleted too.
    """
    for path in job.scratch.glob("*.tmp"):
        path.unlink(missing_ok=True)
    used = {split: sum(each["documents"] for each in journal.shards[split]) for split in SPLITS}
    for unit, result in sorted(journal.results.items()):
        for split, token_file in result.token_files.items():
            # The count goes below zero at the first token file that the shards have not used up.
            used[split] -= token_file.documents
            if used[split] < 0 and not is_intact(job, unit, split, token_file):
                journal.results.pop(unit, None)


def _size(units: Iterable[Unit]) -> int:
    return sum(unit.size for unit in units)
