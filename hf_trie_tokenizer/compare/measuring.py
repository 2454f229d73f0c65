"""Turns token counts, timings and model scores into the figures of each tokenizer."""

import importlib.metadata
import statistics
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..support.errors import blame_library
from ..support.progress import progress_bar
from .adapters import Adapter
from .costs import Timing, measure_costs
from .lineup import Entry
from .metrics import LOSSES, Passage, Tally, renyi_efficiency, tally
from .results import Figures, Measured
from .sampling import TrainTestSplit
from .spellings import piece_test


def measure_all(
    entries: list[Entry], sample: TrainTestSplit, timed: bool, progress: bool | None
) -> list[Measured]:
    """Measures each entry on the held-out text, and returns the results in the same order.

    Speed, load time and memory are measured only if `timed` is set. `with_premiums` and `with_bits`
    fill in `against_cheapest` and `bits_per_byte` afterwards.
    """
    measured = []
    with progress_bar("Measuring", len(entries), shown=progress, counts_bytes=False) as report:
        groups = {
            name: list(map(Passage.from_text, texts)) for name, texts in sample.held_out.items()
        }
        for entry in entries:
            measured.append(_measure(entry, groups, timed))
            report(len(measured))
    return measured


def _measure(entry: Entry, groups: dict[str, list[Passage]], timed: bool) -> Measured:
    adapter = entry.adapter
    texts = [[passage.text for passage in passages] for passages in groups.values()]
    costs = measure_costs(entry, texts) if timed else None
    timings = costs.timings if costs else []
    files, total = {}, Tally(np.zeros(adapter.size, np.int64))
    with blame_library(entry.name):
        is_piece = piece_test(adapter)
    for index, (name, passages) in enumerate(groups.items()):
        with blame_library(entry.name):
            counts = tally(adapter, passages, is_piece)
        files[name] = _figures(adapter, counts, timings[index : index + 1])
        total += counts
    memory = costs.memory_bytes if costs else None
    return Measured(
        name=entry.name,
        library=f"{adapter.distribution} {importlib.metadata.version(adapter.distribution)}",
        vocab_size=adapter.size,
        training_seconds=entry.training_seconds,
        load_seconds=costs.load_seconds if costs else None,
        memory_mb=None if memory is None else memory / 1e6,
        files=files,
        overall=_figures(adapter, total, timings),
        bits_per_byte_by_seed=[],
    )


def _figures(adapter: Adapter, counts: Tally, timings: list[Timing]) -> Figures:
    """Computes the figures for one tally. The speeds are None if `timings` is empty."""
    tokens = int(counts.id_counts.sum())
    unknown = 0 if adapter.unknown_id is None else int(counts.id_counts[adapter.unknown_id])

    def speed(seconds: float) -> float | None:
        return sum(timing.bytes for timing in timings) / 1e6 / seconds if timings else None

    return Figures(
        tokens=tokens,
        bytes_per_token=counts.bytes / tokens if tokens else None,
        tokens_per_word=tokens / counts.words if counts.words else None,
        unknown_rate=unknown / tokens if tokens else None,
        round_trips=counts.round_trips / counts.texts,
        split_graphemes=counts.split_graphemes / counts.graphemes,
        unused_ids=float(np.mean(counts.id_counts == 0)),
        renyi_efficiency=renyi_efficiency(counts.id_counts),
        encode_mb_per_second=speed(sum(timing.encode_seconds for timing in timings)),
        decode_mb_per_second=speed(sum(timing.decode_seconds for timing in timings)),
        losses=tuple(loss for loss in LOSSES if loss in counts.losses),
        bits_per_byte=None,
        against_cheapest=None,
        cut_words=counts.cut_words / counts.one_piece_words if counts.one_piece_words else None,
    )


def with_premiums(measured: Measured, whole_bytes: Mapping[str, int]) -> Measured:
    """Returns a copy of `measured` with `against_cheapest` filled in for each group.

    A group's premium is its token count divided by that of the group with the fewest tokens. This
    is meaningful only if the groups are translations of each other. Their samples may hold
    different records, so each count is extrapolated to `whole_bytes`, the group's size before
    sampling.
    """
    tokens = {
        name: whole_bytes[name] / row.bytes_per_token
        for name, row in measured.files.items()
        if row.bytes_per_token
    }
    premiums = {name: count / min(tokens.values()) for name, count in tokens.items()}
    files = {n: replace(row, against_cheapest=premiums.get(n)) for n, row in measured.files.items()}
    return replace(measured, files=files)


def with_bits(measured: Measured, runs: list[list[float]], sizes: list[int]) -> Measured:
    """Returns a copy of `measured` with the tiny models' bits per byte filled in.

    `runs[seed][group]` is the number of bits that one model needed for one group of held-out text,
    and `sizes[group]` is the size of that text in bytes.
    """
    by_seed = [sum(bits) / sum(sizes) for bits in runs]
    groups = zip(measured.files.items(), zip(*runs, strict=True), sizes, strict=True)
    return replace(
        measured,
        files={
            name: replace(row, bits_per_byte=statistics.mean(bits) / size)
            for (name, row), bits, size in groups
        },
        overall=replace(measured.overall, bits_per_byte=statistics.mean(by_seed)),
        bits_per_byte_by_seed=by_seed,
    )
