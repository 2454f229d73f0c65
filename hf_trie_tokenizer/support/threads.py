"""How many threads a call uses."""

import operator
import os
import sys

MAX_THREADS = 256
_was_forked = False


def _note_fork() -> None:
    global _was_forked
    _was_forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def thread_count(threads: int | None = None) -> int:
    if threads is not None:
        if isinstance(threads, bool) or operator.index(threads) < 1:
            raise ValueError(f"threads must be 1 or more, or None, not {threads!r}")
        return min(operator.index(threads), MAX_THREADS)
    if setting := os.environ.get("HF_TRIE_THREADS", "").strip():
        if not setting.isdecimal() or int(setting) < 1:
            raise ValueError(f"HF_TRIE_THREADS must be 1 or more, not {setting!r}")
        return thread_count(int(setting))
    # Workers already run one to a core.
    if _is_worker() or os.environ.get("TOKENIZERS_PARALLELISM", "").lower() in (
        "0",
        "false",
        "off",
        "no",
    ):
        return 1
    return thread_count(core_count())


def core_count() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_for(*texts: str | bytes) -> int:
    """A little text is done before the environment could be read."""
    return thread_count() if sum(map(len, texts)) > 100_000 else 1


def _is_worker() -> bool:
    # `datasets` starts its workers with `multiprocess`, a fork of the standard module.
    modules = filter(None, map(sys.modules.get, ("multiprocessing", "multiprocess")))
    return _was_forked or any(module.parent_process() is not None for module in modules)
