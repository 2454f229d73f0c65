"""Chooses how many threads a call uses, and reads ahead in a background thread."""

import os
import sys
from collections.abc import Iterator

from .errors import checked_int, count_from_environment

MAX_THREADS = 256
# A text of up to this length gets one thread, without the cost of looking up the thread count.
SINGLE_THREAD_LENGTH = 100_000
_was_forked = False


def _note_fork() -> None:
    global _was_forked
    _was_forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def thread_count(threads: int | None = None) -> int:
    """Returns the number of threads to use, which is at most `MAX_THREADS`.

    The argument takes precedence, and then HF_TRIE_THREADS. Otherwise every available core is used,
    unless TOKENIZERS_PARALLELISM is off or this process is a worker.
    """
    if threads is not None:
        return min(checked_int(threads, "threads", 1), MAX_THREADS)
    if setting := count_from_environment("HF_TRIE_THREADS"):
        return thread_count(setting)
    is_off = os.environ.get("TOKENIZERS_PARALLELISM", "").lower() in ("0", "false", "off", "no")
    # Worker processes usually occupy every core already, so each of them gets one thread.
    return 1 if is_off or _is_worker() else thread_count(core_count())


def core_count() -> int:
    """Returns the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_for(*texts: str | bytes) -> int:
    """Returns the number of threads for one call on these texts, which is 1 if they are short."""
    return thread_count() if sum(map(len, texts)) > SINGLE_THREAD_LENGTH else 1


def _is_worker() -> bool:
    """Tells whether this process was forked, or started by a multiprocessing library."""
    # `datasets` starts its workers with `multiprocess`, a fork of the standard module.
    modules = filter(None, map(sys.modules.get, ("multiprocessing", "multiprocess")))
    return _was_forked or any(module.parent_process() is not None for module in modules)


def prefetch(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Yields the same blocks, while a background thread prefetches the next one."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as producer:
        coming = producer.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = producer.submit(next, blocks, None)
            yield block
