"""Speed, load time and memory, each tokenizer in a fresh process with one thread."""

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
from .adapters import Adapter, id_rows
from .lineup import Entry

TIMED_BYTES = 1_000_000  # Of each file.
_PASSES, _ENOUGH_SECONDS = 5, 0.5
_ONE_THREAD = {"TOKENIZERS_PARALLELISM": "false"} | dict.fromkeys(
    ("RAYON_NUM_THREADS", "HF_TRIE_THREADS", "OPENBLAS_NUM_THREADS"), "1"
)
# On a busy machine only a short pass escapes interruption, so the wall clock would flatter the
# fastest. Windows counts processor time in steps of 16 ms, which is too coarse.
_clock = time.perf_counter if sys.platform == "win32" else time.process_time


@dataclass(frozen=True)
class Timing:
    bytes: int
    encode_seconds: float
    decode_seconds: float


@dataclass(frozen=True)
class Costs:
    load_seconds: float
    memory_bytes: int | None
    timings: list[Timing]  # One for each list of texts.


def measure_costs(entry: Entry, files: list[list[str]]) -> Costs:
    timed = [next(batches(texts, lambda t: len(t.encode()), TIMED_BYTES), []) for texts in files]
    job = (type(entry.adapter), entry.adapter.save(), timed)
    done = subprocess.run(
        [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
        input=pickle.dumps(job),
        capture_output=True,
        env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
        check=False,
    )
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise OSError(f"timing {entry.name} failed with status {done.returncode}: {last_line}")
    costs: Costs = pickle.loads(done.stdout)
    return costs


def _serve() -> None:
    kind, saved, files = pickle.load(sys.stdin.buffer)
    importlib.import_module(kind.distribution.replace("-", "_"))

    def load() -> Adapter:
        adapter: Adapter = kind.load(saved)
        adapter.encode(["ready"])  # Whatever a library puts off until first use counts too.
        return adapter

    before = _resident_bytes()
    adapter = load()
    after = _resident_bytes()
    memory = None if before is None or after is None else max(0, after - before)
    costs = Costs(_best_time(load), memory, [_time(adapter, texts) for texts in files])
    pickle.dump(costs, sys.stdout.buffer)


def _time(adapter: Adapter, texts: list[str]) -> Timing:
    rows = id_rows(adapter, texts)
    return Timing(
        sum(len(text.encode()) for text in texts),
        _best_time(functools.partial(adapter.encode, texts)),
        _best_time(functools.partial(adapter.decode, rows)),
    )


def _best_time(work: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 2 or (len(times) < _PASSES and sum(times) < _ENOUGH_SECONDS):
        start = _clock()
        result = work()
        times.append(_clock() - start)
        del result  # Freeing it is not timed.
    return min(times)


def _resident_bytes() -> int | None:
    """Without the pages of shared libraries, or those that have been freed. None off Linux."""
    if not (statm := Path("/proc/self/statm")).exists():
        return None
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has it.
        trim(0)
    _, resident, shared, *_ = map(int, statm.read_text().split())
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE")
