"""Shows the progress of long jobs on standard error."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from .display import escape_controls

# The callback takes the amount that is done so far, and not an increment.
ProgressCallback = Callable[[int], None]

_SECONDS_BETWEEN_LINES = 30


@contextlib.contextmanager
def progress_bar(
    title: str, total: int | None, *, shown: bool | None, counts_bytes: bool = True, done: int = 0
) -> Iterator[ProgressCallback]:
    """Shows progress while the block runs, and yields the callback that updates it.

    A terminal gets a bar. Anything else, such as a log, gets a line at most every 30 seconds and
    one at the end. With `shown=None`, progress is shown only on a terminal. `total` is None if it
    is unknown, and `done` is the amount that was finished before the block started.
    """
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    if not (on_terminal if shown is None else shown):
        yield lambda _: None
        return

    from rich import progress
    from rich.console import Console

    columns: list[progress.ProgressColumn] = [
        progress.TextColumn("{task.description}", markup=False)
    ]
    if on_terminal:
        columns.append(progress.BarColumn())
    if counts_bytes:
        columns += [progress.DownloadColumn(), progress.TransferSpeedColumn()]
    else:
        columns.append(progress.MofNCompleteColumn())
    bar = progress.Progress(
        *columns,
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        redirect_stdout=False,
        disable=not on_terminal,
    )
    task = bar.add_task(escape_controls(title), total=total, completed=done)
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
