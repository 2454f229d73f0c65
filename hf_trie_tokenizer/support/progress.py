"""Progress of long jobs, on standard error."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from .display import visible

# Takes how much of the total is done.
ProgressCallback = Callable[[int], None]

_SECONDS_BETWEEN_LINES = 30


@contextlib.contextmanager
def progress_bar(
    title: str, total: int | None, *, shown: bool | None, counts_bytes: bool = True, done: int = 0
) -> Iterator[ProgressCallback]:
    """A bar on a terminal, and a line now and then in a log. `shown=None` is for terminals only."""
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    if not (on_terminal if shown is None else shown):
        yield lambda _: None
        return

    from rich import progress
    from rich.console import Console

    amounts = (
        [progress.DownloadColumn(), progress.TransferSpeedColumn()]
        if counts_bytes
        else [progress.MofNCompleteColumn()]
    )
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        *[progress.BarColumn()] * on_terminal,
        *amounts,
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        redirect_stdout=False,
        disable=not on_terminal,
    )
    task = bar.add_task(visible(title), total=total, completed=done)
    last_line = time.monotonic()

    def report(completed: int) -> None:
        nonlocal last_line
        bar.update(task, completed=completed)
        if not on_terminal and time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            bar.console.print(bar.get_renderable())
            last_line = time.monotonic()

    with bar if on_terminal else contextlib.nullcontext():
        yield report
    if not on_terminal:
        bar.console.print(bar.get_renderable())
