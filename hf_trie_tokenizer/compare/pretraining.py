"""One run of the tiny model for each tokenizer and seed, at equal compute."""

import hashlib
import importlib.util
import json
import random
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..support.errors import checked_int
from ..support.files import write_atomically
from ..support.progress import progress_bar
from ..support.sampling import batches
from ..support.threads import thread_count
from ..training.chunks import chunks
from .adapters import id_rows
from .lineup import Entry
from .results import Pretraining
from .sampling import TrainTestSplit

FEWEST_TOKENS, MOST_TOKENS, MOST_SEEDS = 1000, 10**9, 100
BYTES_A_TOKEN = 12  # The text to set aside: more than a token has under any usual vocabulary.
_PASSAGE_BYTES = 4096
_SCORING_COST = 0.3  # Of a token that is scored, against one that is trained on.

Bits = list[float]  # Of each group of held-out text.


def check_request(tokens: int, seeds: int) -> None:
    """Raises now whatever would otherwise stop pretraining after the tokenizers were trained."""
    checked_int(tokens, "the tokens to pretrain on", FEWEST_TOKENS, MOST_TOKENS)
    checked_int(seeds, "the number of seeds", 1, MOST_SEEDS)
    advice = 'install hf-trie-tokenizer with its extra, as in: pip install ".[pretrain]"'
    if importlib.util.find_spec("torch") is None:
        raise ValueError(f"pretraining needs torch: {advice}")
    import torch

    if not hasattr(torch.cpu, "get_capabilities"):
        raise ValueError(f"torch {torch.__version__} is too old for pretraining: {advice}")
    _kept_runs()
    _check_device()


def _check_device() -> None:
    from . import tiny_model

    # The real runs have threads of their own, which do not share the caller's settings for torch.
    with tiny_model.using_threads(1), ThreadPoolExecutor(1) as pool:
        error = pool.submit(tiny_model.try_device).exception()
    if error is None:
        return
    first_line = str(error).strip().partition("\n")[0]
    cause = f"{type(error).__name__}: {first_line:.300}"
    if tiny_model.uses_gpu():
        raise ValueError(
            f"torch finds a GPU, but cannot train on it ({cause}). To pretrain on the CPU, set "
            "CUDA_VISIBLE_DEVICES= in the environment. To use a GPU, name a free one there, and "
            "install a build of torch that supports it"
        ) from error
    raise ValueError(
        f"torch cannot train on this CPU ({cause}). Install another build of torch, or leave out "
        "--pretrain (pretrain= in Python)"
    ) from error


def check_text(sample: TrainTestSplit, tokens: int) -> None:
    if (size := sum(map(len, sample.pretraining))) < tokens:
        raise ValueError(_too_little(f"{size:,} bytes", tokens))


def pretrain_all(
    entries: list[Entry], sample: TrainTestSplit, tokens: int, seeds: range, progress: bool | None
) -> tuple[Pretraining, list[list[Bits]], list[str]]:
    """What was done, each tokenizer's bits for each seed, and notes."""
    from . import tiny_model

    parts = ((text, True) for text in sample.pretraining)
    passages = [text for text, _ in chunks(parts, _PASSAGE_BYTES) if text]
    contestants = [_Contestant(entry, passages, sample.held_out, tokens) for entry in entries]
    # A run is known by all that decides it, so a kept one is never out of date.
    common = hashlib.sha256(json.dumps([tokens, tiny_model.hardware(), sample.held_out]).encode())
    for part in (Path(__file__).read_bytes(), Path(tiny_model.__file__).read_bytes(), *passages):
        common.update(hashlib.sha256(part).digest())
    runs = [
        _Run(each, seed, _kept_runs() / f"{common.hexdigest()[:24]}-{each.digest}-{seed}.json")
        for seed in seeds
        for each in contestants
    ]
    bits = {run: found for run in runs if (found := run.kept()) is not None}
    notes = [f"{len(bits)} of {len(runs)} runs were finished earlier, and kept."] if bits else []
    waiting = [run for run in runs if run not in bits]
    total, done = (sum(run.contestant.work for run in each) for each in (runs, bits))
    with progress_bar(
        "Pretraining", total, shown=progress, counts_bytes=False, done=done
    ) as report:
        bits |= _perform(waiting, lambda more: report(done + more)) if waiting else {}
    setup = Pretraining(tokens, len(seeds), tiny_model.DESCRIPTION, tiny_model.hardware())
    return setup, [[bits[r] for r in runs if r.contestant is c] for c in contestants], notes


class _Contestant:
    def __init__(
        self, entry: Entry, passages: list[bytes], held_out: dict[str, list[str]], tokens: int
    ) -> None:
        self.entry, self._passages, self.tokens = entry, passages, tokens
        self.digest = hashlib.sha256(entry.adapter.save()).hexdigest()[:24]
        self.held_out = [self._ids(texts) for texts in held_out.values()]
        self.work = tokens + int(_SCORING_COST * sum(map(len, self.held_out)))
        self.stream(0)  # Too little text is refused before any run starts.

    def stream(self, seed: int) -> NDArray[np.int32]:
        """For one seed all read the same passages in the same order, each as far as it gets."""
        order = random.Random(seed).sample(self._passages, len(self._passages))
        parts, count = [], 0
        for batch in batches(order, len, 2**20):
            parts.append(self._ids(list(map(bytes.decode, batch))))
            if (count := count + len(parts[-1])) >= self.tokens:
                return np.concatenate(parts)[: self.tokens]
        raise ValueError(_too_little(f"{count:,} tokens under {self.entry.name}", self.tokens))

    def _ids(self, texts: list[str]) -> NDArray[np.int32]:
        rows = id_rows(self.entry.adapter, texts)
        return np.array([id_ for row in rows for id_ in row], np.int32)


@dataclass(frozen=True)
class _Run:
    contestant: _Contestant
    seed: int
    path: Path

    def kept(self) -> Bits | None:
        try:
            bits = list(map(float, json.loads(self.path.read_bytes())))
        except (OSError, ValueError, TypeError):
            return None
        return bits if len(bits) == len(self.contestant.held_out) else None


class _StoppedError(Exception):
    pass


def _perform(runs: list[_Run], report: Callable[[int], None]) -> dict[_Run, Bits]:
    """On a CPU, a core for each run does far more than all cores for one."""
    from . import tiny_model

    cores = thread_count(None)
    workers = 1 if tiny_model.uses_gpu() else min(cores, len(runs))
    stopping, lock, done = threading.Event(), threading.Lock(), 0.0

    def advance(tokens: int, is_scoring: bool) -> None:
        nonlocal done
        if stopping.is_set():
            raise _StoppedError
        with lock:
            done += tokens * (_SCORING_COST if is_scoring else 1)
            report(int(done))

    def perform(run: _Run) -> Bits:
        each = run.contestant
        with tiny_model.using_threads(cores // workers):
            ids, size = each.stream(run.seed), each.entry.adapter.size
            bits = tiny_model.pretrain(ids, each.held_out, size, run.seed, advance)
        write_atomically(run.path, json.dumps(bits).encode())
        return bits

    with tiny_model.using_threads(cores // workers), ThreadPoolExecutor(workers) as pool:
        try:
            started = {pool.submit(perform, run): run for run in runs}
            bits = {started[future]: future.result() for future in as_completed(started)}
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)
    report(sum(run.contestant.work for run in runs))
    return bits


def _kept_runs() -> Path:
    from huggingface_hub import cached_assets_path

    return cached_assets_path("hf_trie_tokenizer", subfolder="pretraining")


def _too_little(found: str, tokens: int) -> str:
    return (
        f"the training text has only {found}, and pretraining is to read {tokens:,} tokens. No "
        "text is repeated: give more, or ask for fewer. If there are weights, a short source may "
        "be what limits the text"
    )
