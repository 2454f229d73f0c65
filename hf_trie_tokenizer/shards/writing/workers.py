"""Runs tasks in this process, in a pool of processes, or on a Ray cluster."""

import contextlib
import functools
import logging
import os
import pickle
import platform
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from typing import TYPE_CHECKING, Any, NamedTuple

from ...support.threads import core_count
from .job import Job
from .workspace import LOCK

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_ATTEMPTS_ON_RAY = 10
_MAX_PROCESSES_ON_WINDOWS = 61  # Python refuses a larger pool on Windows.
_job: Job  # `_start_process` sets this in each process of a pool.


class Workers(NamedTuple):
    """Gives the scheduler one interface to the workers, wherever they run."""

    # `submit(task, *arguments)` has a worker call `task(job, *arguments)`, and returns a future.
    submit: Callable[..., Future[Any]]
    # `backlog()` returns the number of tasks that should be submitted and unfinished at a time.
    backlog: Callable[[], int]
    is_this_process: bool = False


def default_count() -> int:
    """Returns the default number of worker processes.

    This does not use `thread_count`, which obeys TOKENIZERS_PARALLELISM=false. Training jobs set
    that variable routinely, and it is not meant to limit processes.
    """
    import multiprocessing

    # This process is itself a child, so its siblings are probably using the other cores.
    if multiprocessing.parent_process() is not None:
        return 1
    return core_count()


def start_workers(
    job: Job, count: int | None, ray_address: str | None
) -> contextlib.AbstractContextManager[Workers]:
    """Returns a context manager that starts the workers, and stops them on exit."""
    if ray_address is not None:
        return _on_ray(job, count, ray_address)
    return _in_processes(job, count) if count and count > 1 else _in_this_process(job)


@contextlib.contextmanager
def _in_this_process(job: Job) -> Iterator[Workers]:
    def submit(task: Callable[..., Any], *arguments: object) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(task(job, *arguments))
        return future

    yield Workers(submit, lambda: 1, is_this_process=True)


@contextlib.contextmanager
def _in_processes(job: Job, count: int) -> Iterator[Workers]:
    """Runs tasks in a pool of processes, which exit as soon as this process fails or dies.

    Each worker waits on a pipe whose only writing end is in this process. Nothing is ever written,
    so the wait ends only when that end is closed.
    """
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    if sys.platform == "win32":
        count = min(count, _MAX_PROCESSES_ON_WINDOWS)
    # A forked worker starts at once, shares the trie's memory, and needs no `__main__` guard in the
    # user's script.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    read_end, write_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, context, _start_process, (job, read_end, write_end))
    with read_end, write_end, pool:
        try:
            # This forks the workers before the progress bar starts a thread.
            pool.submit(os.getpid)
            yield Workers(lambda *call: pool.submit(_run_in_process, *call), lambda: 2 * count)
        except BaseException as error:
            write_end.close()
            if isinstance(error, BrokenExecutor):
                raise OSError(
                    "a worker was killed, perhaps for lack of memory. To resume, run the same "
                    "again; the number of workers may differ."
                ) from None
            raise


def _start_process(job: Job, read_end: "Connection", write_end: "Connection") -> None:
    """Initializes a worker of the pool, which leaves Ctrl-C to the coordinating process."""

    def exit_with_parent() -> None:
        with contextlib.suppress(EOFError):
            read_end.recv_bytes()
        os._exit(1)

    global _job
    _job = job
    write_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _run_in_process(task: Callable[..., Any], *arguments: object) -> Any:
    return task(_job, *arguments)


@contextlib.contextmanager
def _on_ray(job: Job, count: int | None, address: str) -> Iterator[Workers]:
    """Runs tasks on a Ray cluster, and cancels the unfinished ones on exit."""
    try:
        import ray
    except ImportError:
        raise ValueError("a cluster needs Ray: pip install ray") from None

    was_connected = ray.is_initialized()
    if was_connected and address not in ("auto", ray.get_runtime_context().gcs_address):
        raise ValueError(f'this process is connected to Ray already: pass "auto", not {address!r}')
    if not was_connected:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    running: dict[Future[Any], Any] = {}
    try:
        remote: Any = ray.remote(max_retries=_ATTEMPTS_ON_RAY - 1)(_run_on_ray)
        pickled_job = ray.put(pickle.dumps(job))

        def submit(task: Callable[..., Any], *arguments: object) -> Future[Any]:
            reference = remote.remote(pickled_job, task, *arguments)
            future: Future[Any] = reference.future()
            running[future] = reference
            future.add_done_callback(running.pop)
            return future

        # The cores are counted on each call, because nodes come and go. An autoscaler adds nodes
        # only if there are more tasks than cores.
        yield Workers(submit, lambda: count or 2 * int(ray.cluster_resources().get("CPU", 1)) or 2)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise OSError(f"Ray gave up on a task. To resume, run the same again. {error}") from None
    finally:
        for reference in list(running.values()):
            ray.cancel(reference, force=True)
        if not was_connected:
            ray.shutdown()


# A Ray worker unpickles the job once, since that builds the tokenizer's trie.
_unpickle_job = functools.lru_cache(maxsize=1)(pickle.loads)


def _run_on_ray(pickled_job: bytes, task: Callable[..., Any], *arguments: object) -> Any:
    """Runs one task on a Ray node, after checking that the node sees the shared output folder."""
    job: Job = _unpickle_job(pickled_job)
    if not (job.scratch.parent / LOCK).exists():
        raise ValueError(
            f"the node {platform.node()} cannot see {job.scratch.parent}. The output folder "
            "must be on a file system that all nodes share, at the same path."
        )
    return task(job, *arguments)
