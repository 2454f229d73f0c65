"""Where tasks run: in this process, in a pool of processes, or on Ray."""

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
_MAX_PROCESSES_ON_WINDOWS = 61  # A larger pool is an error there.
_job: Job  # In the processes of a pool.


class Workers(NamedTuple):
    # Takes a task and its arguments, and calls it with the job before them.
    submit: Callable[..., Future[Any]]
    # How many tasks to keep submitted.
    backlog: Callable[[], int]
    is_this_process: bool = False


def default_count() -> int:
    """Not `thread_count`: training jobs set TOKENIZERS_PARALLELISM=false as a matter of course."""
    import multiprocessing

    if multiprocessing.parent_process() is not None:  # Its siblings have the other cores.
        return 1
    return core_count()


def start_workers(
    job: Job, count: int | None, ray_address: str | None
) -> contextlib.AbstractContextManager[Workers]:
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
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    if sys.platform == "win32":
        count = min(count, _MAX_PROCESSES_ON_WINDOWS)
    # A forked worker starts at once, shares the trie, and needs no guard in the user's script.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    their_end, our_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, context, _start_process, (job, their_end, our_end))
    with their_end, our_end, pool:
        try:
            pool.submit(os.getpid)  # Forks now, before the progress bar has a thread.
            yield Workers(lambda *call: pool.submit(_run_in_process, *call), lambda: 2 * count)
        except BaseException as error:
            our_end.close()
            if isinstance(error, BrokenExecutor):
                raise OSError(
                    "a worker was killed, perhaps for lack of memory. To resume, run the same "
                    "again; the number of workers may differ."
                ) from None
            raise


def _start_process(job: Job, their_end: "Connection", our_end: "Connection") -> None:
    def leave_with_the_run() -> None:
        with contextlib.suppress(EOFError):
            their_end.recv_bytes()
        os._exit(1)

    global _job
    _job = job
    our_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_the_run, daemon=True).start()


def _run_in_process(task: Callable[..., Any], *arguments: object) -> Any:
    return task(_job, *arguments)


@contextlib.contextmanager
def _on_ray(job: Job, count: int | None, address: str) -> Iterator[Workers]:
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
        packed = ray.put(pickle.dumps(job))

        def submit(task: Callable[..., Any], *arguments: object) -> Future[Any]:
            reference = remote.remote(packed, task, *arguments)
            future: Future[Any] = reference.future()
            running[future] = reference
            future.add_done_callback(running.pop)
            return future

        # Nodes come and go. A backlog beyond their cores is what makes an autoscaler add more.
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


_unpacked = functools.lru_cache(maxsize=1)(pickle.loads)


def _run_on_ray(packed: bytes, task: Callable[..., Any], *arguments: object) -> Any:
    job: Job = _unpacked(packed)
    if not (job.scratch.parent / LOCK).exists():
        raise ValueError(
            f"the node {platform.node()} cannot see {job.scratch.parent}. The output folder "
            "must be on a file system that all nodes share, at the same path."
        )
    return task(job, *arguments)
