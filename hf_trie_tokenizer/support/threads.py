"""How many threads a call uses, and a way to keep a second one busy."""

import os
import sys
from collections.abc import Iterator

from .errors import checked_int, count_from_environment

MAX_THREADS = 256
LITTLE_TEXT = 100_000  # So much is done before the environment could be read.
_was_forked = False


def _note_fork() -> None:
    global _was_forked
    _was_forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def thread_count(threads: int | None = None) -> int:
    if threads is not None:
        return min(checked_int(threads, "threads", 1), MAX_THREADS)
    if setting := count_from_environment("HF_TRIE_THREADS"):
        return thread_count(setting)
    # Workers already run one to a core.
    is_off = os.environ.get("TOKENIZERS_PARALLELISM", "").lower() in ("0", "false", "off", "no")
    return 1 if is_off or _is_worker() else thread_count(core_count())


def core_count() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_for(*texts: str | bytes) -> int:
    return thread_count() if sum(map(len, texts)) > LITTLE_TEXT else 1


def _is_worker() -> bool:
    # `datasets` starts its workers with `multiprocess`, a fork of the standard module.
    modules = filter(None, map(sys.modules.get, ("multiprocessing", "multiprocess")))
    return _was_forked or any(module.parent_process() is not None for module in modules)


def one_ahead(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Gives the same blocks, while another thread already produces the next one."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as producer:
        coming = producer.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = producer.submit(next, blocks, None)
            yield block
