"""Samples the text that tokenizers and tiny models train on, uniformly or with given shares.

A pool is offered every passage of the corpus once, and keeps a bounded random sample. After the
held-out text has been chosen, the pool's `without` method removes it and returns the rest.
"""

import math
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from ..support.sampling import Reservoir
from ..training.shares import Mix
from .reading import PASSAGE_BYTES, Excerpt
from .results import SourceShare
from .wording import listed, megabytes

# Every text counts as at least this many bytes of a budget, because even the shortest one takes
# about 200 bytes of memory.
_MIN_BUDGET_COST = 20
# Each source keeps this many times its share, since held-out text is removed from it afterwards.
_OVERSAMPLING = 1.5
# When a source is too short for its share, the whole sample shrinks, but only down to this fraction
# of its usual size. The models' fraction is larger, because they fail if they get fewer tokens than
# were requested.
_MIN_FRACTION_FOR_TOKENIZERS, _MIN_FRACTION_FOR_MODELS = Fraction(1, 4), Fraction(1, 2)


@dataclass(frozen=True)
class Budgets:
    """Holds the size limit, in bytes, of each sample. With a limit of 0, nothing is sampled."""

    training: float
    held_out: float
    pretraining: float = 0

    @property
    def trains(self) -> bool:
        return bool(self.training or self.pretraining)


@dataclass(frozen=True)
class TrainingText:
    """Holds the passages for training tokenizers (`training`) and tiny models (`pretraining`)."""

    training: list[bytes]
    pretraining: list[bytes]
    shares: dict[str, SourceShare] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def budget_cost(text: bytes) -> int:
    """Returns how many bytes of a sampling budget the text uses up."""
    return max(len(text), _MIN_BUDGET_COST)


class UniformPool:
    """Samples passages with equal probability, whichever source they come from."""

    def __init__(self, budgets: Budgets, seed: int) -> None:
        # Both reservoirs get the same seed, so the smaller sample is a subset of the larger one.
        self._samples = [
            Reservoir[bytes](budget, f"training {seed}")
            for budget in (budgets.training, budgets.pretraining)
        ]

    def offer(self, excerpt: Excerpt) -> None:
        for sample in self._samples:
            if sample.budget:
                sample.offer(excerpt.text, budget_cost(excerpt.text))

    def is_empty(self) -> bool:
        return not any(sample.in_order() for sample in self._samples)

    def without(self, held_out: Container[bytes]) -> TrainingText:
        """Returns the sampled passages that are not in `held_out`, in the order of the corpus."""
        training, pretraining = (
            [text for text in sample.in_order() if text not in held_out] for sample in self._samples
        )
        return TrainingText(training, pretraining)


class MixedPool:
    """Gives each source its share of the bytes, as far as that is possible without repeating text.

    A share may depend on the sizes of all sources, which are known only at the end. But the chance
    that a passage is needed can only fall as more text is read. It is therefore safe to trim each
    source to the share that it would get if the corpus ended here, which keeps the memory bounded.
    """

    def __init__(self, budgets: Budgets, seed: int, mix: Mix, sources: Iterable[str]) -> None:
        """Starts an empty pool. `sources` lists the names that are known before reading."""
        self._budgets, self._seed, self._mix = budgets, seed, mix
        self._largest_budget = max(budgets.training, budgets.pretraining)
        self._samples: dict[str, Reservoir[bytes]] = {}
        self._sizes = Counter(dict.fromkeys(sources, 0))
        self._bytes_since_trim = 0

    def offer(self, excerpt: Excerpt) -> None:
        _, source, text = excerpt
        if source not in self._samples:
            self._samples[source] = Reservoir(math.inf, f"training {self._seed} {source}")
        self._sizes[source] += len(text)
        self._samples[source].offer(text, budget_cost(text))
        self._bytes_since_trim += budget_cost(text)
        if self._bytes_since_trim > max(self._largest_budget / 2, PASSAGE_BYTES):
            self._trim()

    def _trim(self) -> None:
        """Shrinks each source's reservoir to an upper bound on what it may have to supply."""
        # The weighted sources divide the whole budget among themselves, and so do the unweighted
        # ones, since it is not yet known whether the corpus has both kinds.
        weights = self._mix.weights or {}
        total = sum(weights.values())
        bounds = {name: weight / total for name, weight in weights.items() if weight}
        unweighted = {name: size for name, size in self._sizes.items() if name not in weights}
        by_size = Mix(balance=self._mix.balance).shares(unweighted)
        bounds |= {name: float(share) for name, share in by_size.items()}
        for name, sample in self._samples.items():
            sample.shrink(
                _OVERSAMPLING * self._largest_budget * bounds.get(name, 0) + 2 * PASSAGE_BYTES
            )
            sample.budget = math.inf  # The source's share may grow before the next trim.
        self._bytes_since_trim = 0

    def is_empty(self) -> bool:
        return not self._samples

    def without(self, held_out: Container[bytes]) -> TrainingText:
        """Removes the `held_out` passages, and then takes each source's share from what remains."""
        texts, sizes = {}, dict(self._sizes)
        for name, sample in self._samples.items():
            sampled = sample.shuffled()
            texts[name] = [text for text in sampled if text not in held_out]
            # The whole source is assumed to lose the same fraction to the held-out text as its
            # sample did.
            sizes[name] = sizes[name] * _total_bytes(texts[name]) // _total_bytes(sampled)
        if not any(sizes.values()):
            return TrainingText([], [])
        shares = self._mix.shares(sizes)
        available = {name: _total_bytes(texts[name]) for name in shares}
        samples, notes = [], []
        for budget, min_fraction, consumers in (
            (self._budgets.training, _MIN_FRACTION_FOR_TOKENIZERS, "tokenizers"),
            (self._budgets.pretraining, _MIN_FRACTION_FOR_MODELS, "models"),
        ):
            quotas = _byte_quotas(available, shares, int(budget), min_fraction)
            samples.append(
                {name: _first_bytes(texts[name], quota) for name, quota in quotas.items()}
            )
            if exhausted := [name for name, quota in quotas.items() if quota == sizes[name]]:
                notes.append(
                    f"The {consumers} got all the text of {listed(exhausted)}. No text is "
                    f"repeated, so their sample has {megabytes(sum(quotas.values()))}."
                )
        if emptied := [name for name in texts if not sizes[name]]:
            notes.append(f"All the text of {listed(emptied)} is held out, so none is trained on.")
        training, pretraining = samples
        source_shares = {
            name: SourceShare(float(shares.get(name, 0)), of_training, of_pretraining)
            for name, of_training, of_pretraining in zip(
                sizes,
                _actual_shares(training, sizes),
                _actual_shares(pretraining, sizes),
                strict=True,
            )
        }
        return TrainingText(_all_texts(training), _all_texts(pretraining), source_shares, notes)


def _byte_quotas(
    available: Mapping[str, int],
    shares: Mapping[str, Fraction],
    budget: int,
    min_fraction: Fraction,
) -> dict[str, int]:
    """Returns how many bytes each source contributes to a sample of at most `budget` bytes.

    A source that is too short for its share shrinks the whole sample, so that the shares hold. But
    one tiny source must not starve the rest, so the sample never shrinks below `min_fraction` of
    its usual size. The sources that are still too short then contribute all of their text, and the
    others divide what remains.
    """
    # For each source, this is the largest sample in which it could still fill its share.
    largest_sample = {name: available[name] / share for name, share in shares.items()}
    floor = min_fraction * min(budget, sum(available.values()))
    bytes_left = max(floor, min(Fraction(budget), *largest_sample.values()))
    share_left = Fraction(1)
    quotas = {}
    for name in sorted(shares, key=largest_sample.__getitem__):
        quotas[name] = min(available[name], int(bytes_left * shares[name] / share_left))
        bytes_left -= quotas[name]
        share_left -= shares[name]
    return quotas


def _first_bytes(texts: list[bytes], bytes_left: int) -> list[bytes]:
    """Returns the leading texts, up to a total of `bytes_left` bytes.

    The last text is truncated at a character boundary, because a small share may be less than one
    document.
    """
    first = []
    for text in texts:
        if len(text) > bytes_left:
            if start := text[:bytes_left].decode(errors="ignore").encode():
                first.append(start)
            break
        first.append(text)
        bytes_left -= len(text)
    return first


def _actual_shares(sample: Mapping[str, list[bytes]], names: Iterable[str]) -> list[float | None]:
    """Returns each named source's share of the sample's bytes, or Nones if the sample is empty."""
    total = sum(map(_total_bytes, sample.values()))
    return [_total_bytes(sample.get(name, [])) / total if total else None for name in names]


def _all_texts(sample: Mapping[str, list[bytes]]) -> list[bytes]:
    return [text for texts in sample.values() for text in texts]


def _total_bytes(texts: list[bytes]) -> int:
    return sum(map(len, texts))
