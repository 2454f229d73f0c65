"""Training every algorithm on one corpus, and measuring each on held-out text."""

import functools
import importlib.metadata
import math
import time
from collections.abc import Callable, Iterable

import numpy as np

from ..support.errors import blame_library, checked_int
from ..support.progress import progress_bar
from ..tokenizer import TokenizerLike
from ..training import train
from . import rivals
from .adapters import Adapter, StockAdapter, TrieAdapter
from .comparisons import CorpusComparison, TextComparison
from .costs import Timing, measure_costs
from .lineup import RIVALS, Entry, byte_entry
from .metrics import LOSSES, Passage, Tally, renyi_efficiency, tally
from .results import Amount, Figures, Measured
from .sampling import CorpusLike, Reader, TrainTestSplit, draw
from .sources import open_others
from .text import checked_text, others_notes, split_all

SMALLEST_SIZE = 300
# Never text of the corpus, since a report gets shared.
_EXAMPLES = (
    "One of the oldest questions is how to cut a text into pieces, and it took 1,250 tries.",
    "def mean(values):\n    return sum(values) / len(values)",
)


def compare_corpus(
    corpus: CorpusLike,
    vocab_size: int,
    *,
    held_out: CorpusLike | None = None,
    others: Iterable[TokenizerLike] = (),
    unsplit_bpe: bool = False,
    examples: Iterable[str] | None = None,
    sample_mb: float = 30,
    held_out_mb: float = 6,
    seed: int = 0,
    progress: bool | None = None,
) -> CorpusComparison:
    """Train each algorithm on the same text at one size, and measure it on held-out text.

    Args:
        corpus: Paths, a `Corpus`, or a mapping from a name to its documents.
        vocab_size: The ids that each may learn, 300 or more.
        held_out: Text to measure on, in the same forms. By default a tenth of each file.
        others: More tokenizers, which are measured but not trained: Hub names, folders, files,
            `Tokenizer`s or `TrieTokenizer`s.
        unsplit_bpe: Whether to add a BPE that may cross words. It is slow to train.
        examples: Texts to show token by token. By default two of our own.
        sample_mb: The most text to train on.
        held_out_mb: The most text to measure on.
        seed: Decides the split and the samples.
        progress: Whether to show progress on standard error. By default only on a terminal.

    Example:
        >>> texts = [f"day {n} was the {kind}" for n in range(99) for kind in ("best", "worst")]
        >>> result = compare_corpus({"diary": texts}, 300)
        >>> {each.name: each.overall.bytes_per_token for each in result.tokenizers}["Bytes"]
        1.0
    """
    vocab_size = checked_int(vocab_size, "the vocabulary size", SMALLEST_SIZE)
    seed = checked_int(seed, "the seed", 0, 2**64 - 1)
    for name, budget in (("training", sample_mb), ("held-out", held_out_mb)):
        if not 0 < budget < math.inf:
            raise ValueError(f"the MB of {name} text must be a number above 0, not {budget}")
    shown = None
    if examples is not None:
        shown = list(map(checked_text, [examples] if isinstance(examples, str) else examples))
    reader, named = Reader(corpus), None if held_out is None else Reader(held_out)
    added = open_others(others)

    total = reader.total_bytes + (named.total_bytes if named else 0)
    with progress_bar("Reading", total or None, shown=progress) as report:
        sample = draw(reader, named, sample_mb * 1e6, held_out_mb * 1e6, seed, report)
    trained, failures = _train(sample.training, vocab_size, unsplit_bpe, seed, progress)
    entries = [*trained, byte_entry(), *added]
    return CorpusComparison(
        vocab_size=vocab_size,
        seed=seed,
        training_files=reader.names,
        training=_amount(sample.training),
        held_out={name: _amount(texts) for name, texts in sample.held_out.items()},
        tokenizers=_measure(entries, sample, progress),
        examples=[
            TextComparison(text, split_all(entries, text), [])
            for text in (_EXAMPLES if shown is None else shown)
        ],
        notes=[
            *sample.notes,
            *failures,
            *_fairness_notes(trained, vocab_size, unsplit_bpe),
            *others_notes(added),
        ],
    )


def _train(
    texts: list[str], size: int, unsplit_bpe: bool, seed: int, progress: bool | None
) -> tuple[list[Entry], list[str]]:
    # The trainer must not draw a smaller sample than the rivals get. It charges for each text too.
    whole = math.ceil((2 * _amount(texts).bytes + 256 * len(texts)) / 1e6)
    trie = functools.partial(train, texts, size, sample_mb=whole, seed=seed, progress=False)
    tries = {
        "Trie, phrases": lambda: TrieAdapter(trie(phrases=True)),
        "Trie, in words": lambda: TrieAdapter(trie(phrases=False)),
    }
    trainers: list[tuple[str, Callable[[], Adapter]]] = [
        *tries.items(),
        *[("BPE, unsplit", lambda: StockAdapter(rivals.train_bpe(texts, size, False)))]
        * unsplit_bpe,
        *((rival.name, functools.partial(rival.train, texts, size)) for rival in RIVALS),
    ]
    entries, failures = [], []
    with progress_bar("Training", len(trainers), shown=progress, counts_bytes=False) as report:
        for done, (name, trainer) in enumerate(trainers, 1):
            start = time.perf_counter()
            try:
                entries.append(Entry(name, trainer(), time.perf_counter() - start))
            except ValueError as error:
                if name in tries:
                    raise
                failures.append(f"{name} is left out. {error}")
            report(done)
    return entries, failures


def _measure(entries: list[Entry], sample: TrainTestSplit, progress: bool | None) -> list[Measured]:
    measured = []
    with progress_bar("Measuring", len(entries), shown=progress, counts_bytes=False) as report:
        files = [list(map(Passage.of, texts)) for texts in sample.held_out.values()]
        for entry in entries:
            adapter = entry.adapter
            with blame_library(entry.name):
                tallies = [tally(adapter, passages) for passages in files]
            costs = measure_costs(entry, list(sample.held_out.values()))
            each = zip(sample.held_out, tallies, costs.timings, strict=True)
            version = importlib.metadata.version(adapter.distribution)
            measured.append(
                Measured(
                    name=entry.name,
                    library=f"{adapter.distribution} {version}",
                    vocab_size=adapter.size,
                    training_seconds=entry.training_seconds,
                    load_seconds=costs.load_seconds,
                    memory_mb=None if costs.memory_bytes is None else costs.memory_bytes / 1e6,
                    files={name: _figures(adapter, one, [timing]) for name, one, timing in each},
                    overall=_figures(adapter, sum(tallies[1:], tallies[0]), costs.timings),
                )
            )
            report(len(measured))
    return measured


def _figures(adapter: Adapter, counts: Tally, timings: list[Timing]) -> Figures:
    tokens = int(counts.uses.sum())
    unknown = 0 if adapter.unknown_id is None else int(counts.uses[adapter.unknown_id])
    timed_mb = sum(timing.bytes for timing in timings) / 1e6
    return Figures(
        tokens=tokens,
        bytes_per_token=counts.bytes / tokens if tokens else None,
        tokens_per_word=tokens / counts.words if counts.words else None,
        unknown_rate=unknown / tokens if tokens else None,
        round_trips=counts.round_trips / counts.texts,
        split_graphemes=counts.split_graphemes / counts.graphemes,
        unused_ids=float(np.mean(counts.uses == 0)),
        renyi_efficiency=renyi_efficiency(counts.uses),
        encode_mb_per_second=timed_mb / sum(timing.encode_seconds for timing in timings),
        decode_mb_per_second=timed_mb / sum(timing.decode_seconds for timing in timings),
        losses=tuple(loss for loss in LOSSES if loss in counts.losses),
    )


def _fairness_notes(trained: list[Entry], size: int, unsplit_bpe: bool) -> list[str]:
    notes = [
        f"{entry.name} found only {entry.adapter.size:,} ids to learn, of {size:,}."
        for entry in trained
        if entry.adapter.size < size
    ]
    if not unsplit_bpe:
        notes.append(
            "Of those trained here, only the trie with phrases may cross words. For a BPE that "
            "may too, add --unsplit-bpe (unsplit_bpe=True in Python)."
        )
    return notes


def _amount(texts: list[str]) -> Amount:
    return Amount(len(texts), sum(len(text.encode()) for text in texts))
