"""Measures a tokenizer's speed, load time and memory, in a fresh process with one thread."""

import ctypes
import functools
import gc
import importlib
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..support.sampling import batches
from .adapters import Adapter, encode_to_lists
from .lineup import Entry

TIMED_BYTES = 1_000_000  # About this many bytes of each group of held-out text are timed.
_MAX_PASSES, _ENOUGH_SECONDS = 5, 0.5
_ONE_THREAD = {"TOKENIZERS_PARALLELISM": "false"} | dict.fromkeys(
    ("RAYON_NUM_THREADS", "HF_TRIE_THREADS", "OPENBLAS_NUM_THREADS"), "1"
)
# Processor time is used because, on a busy machine, only a short pass escapes interruption, so
# wall-clock time would favour the fastest library. Windows is the exception: it counts processor
# time in steps of 16 ms, which is too coarse.
_clock = time.perf_counter if sys.platform == "win32" else time.process_time


@dataclass(frozen=True)
class Timing:
    """Holds the size of one list of texts, and the best times to encode and to decode it."""

    bytes: int
    encode_seconds: float
    decode_seconds: float


@dataclass(frozen=True)
class Costs:
    """Holds what the worker process measured for one tokenizer."""

    load_seconds: float
    memory_bytes: int | None
    timings: list[Timing]  # There is one timing for each group of texts.


def measure_costs(entry: Entry, groups: list[list[str]]) -> Costs:
    """Times the tokenizer on the start of each group of texts, in a worker process.

    A fresh process is needed because some libraries take their thread count only from the
    environment, and because earlier allocations would distort the memory figure.
    """
    timed = [next(batches(texts, lambda t: len(t.encode()), TIMED_BYTES), []) for texts in groups]
    job = (type(entry.adapter), entry.adapter.save(), timed)
    worker = subprocess.run(
        [sys.executable, "-P", "-c", f"from {__name__} import _worker_main; _worker_main()"],
        input=pickle.dumps(job),
        capture_output=True,
        env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
        check=False,
    )
    if worker.returncode:
        last_line = worker.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise OSError(f"timing {entry.name} failed with status {worker.returncode}: {last_line}")
    costs: Costs = pickle.loads(worker.stdout)
    return costs


def _worker_main() -> None:
    """Reads a pickled job from standard input, and pickles its `Costs` to standard output."""
    adapter_class, saved, groups = pickle.load(sys.stdin.buffer)
    # The library is imported first, so that its own memory is not counted as the vocabulary's.
    importlib.import_module(adapter_class.distribution.replace("-", "_"))

    def load() -> Adapter:
        adapter: Adapter = adapter_class.load(saved)
        # Work that a library defers until its first call counts as loading too.
        adapter.encode(["ready"])
        return adapter

    before = _resident_bytes()
    adapter = load()
    after = _resident_bytes()
    memory = None if before is None or after is None else max(0, after - before)
    costs = Costs(_best_time(load), memory, [_time(adapter, texts) for texts in groups])
    pickle.dump(costs, sys.stdout.buffer)


def _time(adapter: Adapter, texts: list[str]) -> Timing:
    rows = encode_to_lists(adapter, texts)
    return Timing(
        sum(len(text.encode()) for text in texts),
        _best_time(functools.partial(adapter.encode, texts)),
        _best_time(functools.partial(adapter.decode, rows)),
    )


def _best_time(work: Callable[[], object]) -> float:
    """Returns the shortest time of two or more passes. Slow work gets fewer passes."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < _MAX_PASSES and sum(times) < _ENOUGH_SECONDS):
        start = _clock()
        result = work()
        times.append(_clock() - start)
        del result  # The result is freed here, so that freeing it is not timed in the next pass.
    return min(times)


def _resident_bytes() -> int | None:
    """Returns the resident memory of this process, or None on a system other than Linux.

    The figure leaves out shared pages, such as those of libraries. With glibc, it also leaves out
    memory that has been freed.
    """
    if not (statm := Path("/proc/self/statm")).exists():
        return None
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has this function.
        trim(0)
    _, resident, shared, *_ = map(int, statm.read_text().split())
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE")
