"""Trains and scores the tiny model once for each tokenizer and seed, and caches the scores.

Every run reads the same number of tokens, so runs with equal vocabulary sizes use equal compute.
torch is optional, so `tiny_model` is imported only inside the functions that need it.
"""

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
from .adapters import encode_to_lists
from .lineup import Entry
from .results import Pretraining
from .sampling import TrainTestSplit

MIN_TOKENS, MAX_TOKENS, MAX_SEEDS = 1000, 10**9, 100
# This many bytes of text are sampled for each token that a model will read. No usual vocabulary
# averages as many, so the sample is large enough for every tokenizer.
BUDGET_BYTES_PER_TOKEN = 12
_PASSAGE_BYTES = 4096
# For the progress bar, scoring a token counts as this fraction of training on one.
_SCORING_COST = 0.3

# The score of a run is the number of bits that its model needs for each group of held-out text.
Bits = list[float]


def check_request(tokens: int, seeds: int) -> None:
    """Checks the arguments, torch and the device, so that a problem shows before any slow work."""
    checked_int(tokens, "the tokens to pretrain on", MIN_TOKENS, MAX_TOKENS)
    checked_int(seeds, "the number of seeds", 1, MAX_SEEDS)
    advice = 'install hf-trie-tokenizer with its extra, as in: pip install ".[pretrain]"'
    if importlib.util.find_spec("torch") is None:
        raise ValueError(f"pretraining needs torch: {advice}")
    import torch

    if not hasattr(torch.cpu, "get_capabilities"):
        raise ValueError(f"torch {torch.__version__} is too old for pretraining: {advice}")
    _cache_folder()
    _check_device()


def _check_device() -> None:
    """Raises a ValueError with advice if one step of training fails on the GPU or CPU."""
    from . import tiny_model

    # The trial runs in a thread of its own, as the real runs do, so that it does not inherit the
    # caller's thread-local settings, such as `torch.no_grad()`.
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
    """Raises a ValueError if the sample has under `tokens` bytes, and so must be too short."""
    if (size := sum(map(len, sample.pretraining))) < tokens:
        raise ValueError(_too_little_text_message(f"{size:,} bytes", tokens))


def pretrain_all(
    entries: list[Entry], sample: TrainTestSplit, tokens: int, seeds: range, progress: bool | None
) -> tuple[Pretraining, list[list[Bits]], list[str]]:
    """Trains a model on `tokens` tokens for each entry and seed, unless its score is cached.

    Returns a description of the training, the scores indexed as `[entry][seed][group]`, and notes
    for the report.
    """
    from . import tiny_model

    parts = ((text, True) for text in sample.pretraining)
    passages = [text for text, _ in chunks(parts, _PASSAGE_BYTES) if text]
    datasets = [_TokenizedData(entry, passages, sample.held_out, tokens) for entry in entries]
    # The cache key covers the inputs of a run, the kind of device and the source code of both
    # modules, so that a change to any of them starts a new run.
    checksum = hashlib.sha256(json.dumps([tokens, tiny_model.hardware(), sample.held_out]).encode())
    for part in (Path(__file__).read_bytes(), Path(tiny_model.__file__).read_bytes(), *passages):
        checksum.update(hashlib.sha256(part).digest())
    runs = [
        _Run(each, seed, _cache_folder() / f"{checksum.hexdigest()[:24]}-{each.digest}-{seed}.json")
        for seed in seeds
        for each in datasets
    ]
    bits = {run: found for run in runs if (found := run.cached_bits()) is not None}
    notes = [f"{len(bits)} of {len(runs)} runs were finished earlier, and kept."] if bits else []
    pending = [run for run in runs if run not in bits]
    total = sum(run.data.work for run in runs)
    done = sum(run.data.work for run in bits)
    with progress_bar(
        "Pretraining", total, shown=progress, counts_bytes=False, done=done
    ) as report:
        if pending:
            bits |= _train_in_parallel(pending, lambda more: report(done + more))
    setup = Pretraining(tokens, len(seeds), tiny_model.DESCRIPTION, tiny_model.hardware())
    scores = [[bits[run] for run in runs if run.data is data] for data in datasets]
    return setup, scores, notes


class _TokenizedData:
    """Supplies the training ids and held-out ids of one tokenizer to all of its runs."""

    def __init__(
        self, entry: Entry, passages: list[bytes], held_out: dict[str, list[str]], tokens: int
    ) -> None:
        self.entry, self._passages, self.tokens = entry, passages, tokens
        self.digest = hashlib.sha256(entry.adapter.save()).hexdigest()[:24]
        self.held_out = [self._ids(texts) for texts in held_out.values()]
        # This is the length of one run on the progress bar.
        self.work = tokens + int(_SCORING_COST * sum(map(len, self.held_out)))
        self.training_ids(0)  # This raises if the text is too short, before any run starts.

    def training_ids(self, seed: int) -> NDArray[np.int32]:
        """Returns the first `self.tokens` ids of the passages, in an order that `seed` decides.

        For one seed, all tokenizers read the same passages in the same order. A tokenizer that
        compresses better gets further through them.
        """
        order = random.Random(seed).sample(self._passages, len(self._passages))
        parts, count = [], 0
        for batch in batches(order, len, 2**20):
            parts.append(self._ids(list(map(bytes.decode, batch))))
            if (count := count + len(parts[-1])) >= self.tokens:
                return np.concatenate(parts)[: self.tokens]
        raise ValueError(
            _too_little_text_message(f"{count:,} tokens under {self.entry.name}", self.tokens)
        )

    def _ids(self, texts: list[str]) -> NDArray[np.int32]:
        rows = encode_to_lists(self.entry.adapter, texts)
        return np.array([id_ for row in rows for id_ in row], np.int32)


@dataclass(frozen=True)
class _Run:
    """Identifies the training of one model, and the cache file that holds its score."""

    data: _TokenizedData
    seed: int
    path: Path

    def cached_bits(self) -> Bits | None:
        """Returns the score from the cache, or None if the file is missing or damaged."""
        try:
            bits = list(map(float, json.loads(self.path.read_bytes())))
        except (OSError, ValueError, TypeError):
            return None
        return bits if len(bits) == len(self.data.held_out) else None


class _StoppedError(Exception):
    """Ends a run in a worker thread, after another run has failed or the user has interrupted."""


def _train_in_parallel(runs: list[_Run], report: Callable[[int], None]) -> dict[_Run, Bits]:
    """Trains and scores each run, and caches each score as soon as it is known.

    On a CPU the runs share out the cores, which is much faster than giving all cores to one run
    after another. On a GPU they run one at a time.
    """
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

    def train_one(run: _Run) -> Bits:
        data = run.data
        with tiny_model.using_threads(cores // workers):
            ids, size = data.training_ids(run.seed), data.entry.adapter.size
            bits = tiny_model.pretrain(ids, data.held_out, size, run.seed, advance)
        write_atomically(run.path, json.dumps(bits).encode())
        return bits

    with tiny_model.using_threads(cores // workers), ThreadPoolExecutor(workers) as pool:
        try:
            started = {pool.submit(train_one, run): run for run in runs}
            bits = {started[future]: future.result() for future in as_completed(started)}
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)
    report(sum(run.data.work for run in runs))
    return bits


def _cache_folder() -> Path:
    """Returns the folder, in Hugging Face's cache, that holds the scores of finished runs."""
    from huggingface_hub import cached_assets_path

    return cached_assets_path("hf_trie_tokenizer", subfolder="pretraining")


def _too_little_text_message(found: str, tokens: int) -> str:
    return (
        f"the training text has only {found}, and pretraining is to read {tokens:,} tokens. No "
        "text is repeated: give more, or ask for fewer. If there are weights, a short source may "
        "be what limits the text"
    )
