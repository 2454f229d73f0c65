"""Provides what the benchmarks share: thread limits, timers, memory, tables and corpora."""

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any


def use_one_thread() -> None:
    """Limits the process to one thread and one core. Call this before importing any tokenizer.

    The process is pinned to a core because some peers have no setting for threads, and start one
    for each core that they may use.
    """
    os.environ |= {
        "RAYON_NUM_THREADS": "1",
        "TOKENIZERS_PARALLELISM": "false",
        "HF_TRIE_THREADS": "1",
    }
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def seconds(work: Callable[[], object], passes: int = 1) -> float:
    """Returns the shortest wall-clock time of `work` over the given number of passes."""

    def once() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return min(once() for _ in range(passes))


def megabytes(field: str) -> float:
    """Returns a memory field of /proc/self/status in MB, such as "VmRSS" or its peak, "VmHWM"."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 10**6


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    """Calls the function in a fresh interpreter, so that earlier work cannot affect the result."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_table(title: str, columns: list[str], rows: dict[str, list[str]]) -> None:
    """Prints a Markdown table. The title stands above the column of row names."""
    print(f"\n| {title} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def read_corpora(paths: list[Path], field: str = "text") -> dict[str, list[str]]:
    """Reads the documents of the files, and returns them by the name of their corpus.

    A corpus is named by the part of a file's name before the first dot, so english.train and
    english.test form one corpus.
    """
    # The import is deferred, so that a benchmark can call `use_one_thread` before it.
    from hf_trie_tokenizer.corpus import Corpus

    corpora: dict[str, list[str]] = {}
    for path in paths:
        try:
            texts = list(Corpus(path, field=field))
        except (OSError, ValueError) as error:
            raise SystemExit(error) from None
        if not any(texts):
            raise SystemExit(f"{path} holds no text")
        corpora.setdefault(path.name.partition(".")[0], []).extend(texts)
    return corpora
