"""The text that tokenizers and models train on: a uniform sample, or one with given shares."""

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

_LEAST_CHARGE = 20  # Bytes of the budget for a text, since even the shortest takes 200 of memory.
# A source keeps this many times its share, since what is held out is taken from it afterwards.
_SPARE = 1.5
# To keep its shares, a sample may shrink to this part of what it would be without them. The models
# get more, since they cannot do with less text than they are to read.
_LEAST_FOR_TOKENIZERS, _LEAST_FOR_MODELS = Fraction(1, 4), Fraction(1, 2)


@dataclass(frozen=True)
class Budgets:
    """The most bytes to draw for each purpose. A budget of 0 means that nothing is drawn."""

    training: float
    held_out: float
    pretraining: float = 0

    @property
    def trains(self) -> bool:
        return bool(self.training or self.pretraining)


@dataclass(frozen=True)
class TrainingText:
    training: list[bytes]
    pretraining: list[bytes]
    shares: dict[str, SourceShare] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def charge(text: bytes) -> int:
    """Gives what a text takes of a budget."""
    return max(len(text), _LEAST_CHARGE)


class UniformPool:
    """Gives every passage the same chance."""

    def __init__(self, budgets: Budgets, seed: int) -> None:
        # With the same keys, the smaller sample is a part of the larger.
        self._samples = [
            Reservoir[bytes](budget, f"training {seed}")
            for budget in (budgets.training, budgets.pretraining)
        ]

    def offer(self, excerpt: Excerpt) -> None:
        for sample in self._samples:
            if sample.budget:
                sample.offer(excerpt.text, charge(excerpt.text))

    def is_empty(self) -> bool:
        return not any(sample.in_order() for sample in self._samples)

    def without(self, held_out: Container[bytes]) -> TrainingText:
        training, pretraining = (
            [text for text in sample.in_order() if text not in held_out] for sample in self._samples
        )
        return TrainingText(training, pretraining)


class MixedPool:
    """Gives each source its share of the bytes, as far as that is possible without repeating text.

    A share may depend on the sizes of all sources, which are known only at the end. But the chance
    that a passage is needed can only fall as more text is read. So it is safe to trim each source
    to the share that it would get if the corpus ended here, and that keeps the memory bounded.
    """

    def __init__(self, budgets: Budgets, seed: int, mix: Mix, sources: Iterable[str]) -> None:
        """`sources` are those that are known before any text is read."""
        self._budgets, self._seed, self._mix = budgets, seed, mix
        self._largest = max(budgets.training, budgets.pretraining)
        self._samples: dict[str, Reservoir[bytes]] = {}
        self._sizes = Counter(dict.fromkeys(sources, 0))
        self._untrimmed = 0

    def offer(self, excerpt: Excerpt) -> None:
        _, source, text = excerpt
        if source not in self._samples:
            self._samples[source] = Reservoir(math.inf, f"training {self._seed} {source}")
        self._sizes[source] += len(text)
        self._samples[source].offer(text, charge(text))
        self._untrimmed += charge(text)
        if self._untrimmed > max(self._largest / 2, PASSAGE_BYTES):
            self._trim()

    def _trim(self) -> None:
        # Sources with and without a weight each divide the whole budget, since it is not yet known
        # whether both kinds will turn up.
        weights = self._mix.weights or {}
        total = sum(weights.values())
        bounds = {name: weight / total for name, weight in weights.items() if weight}
        unnamed = {name: size for name, size in self._sizes.items() if name not in weights}
        by_size = Mix(balance=self._mix.balance).shares(unnamed)
        bounds |= {name: float(share) for name, share in by_size.items()}
        for name, sample in self._samples.items():
            sample.shrink(_SPARE * self._largest * bounds.get(name, 0) + 2 * PASSAGE_BYTES)
            sample.budget = math.inf  # Its share may grow before the next trim.
        self._untrimmed = 0

    def is_empty(self) -> bool:
        return not self._samples

    def without(self, held_out: Container[bytes]) -> TrainingText:
        texts, sizes = {}, dict(self._sizes)
        for name, sample in self._samples.items():
            kept = sample.shuffled()
            texts[name] = [text for text in kept if text not in held_out]
            # The source is taken to have lost as much to the held-out text as its sample has.
            sizes[name] = sizes[name] * _size(texts[name]) // _size(kept)
        if not any(sizes.values()):
            return TrainingText([], [])
        shares = self._mix.shares(sizes)
        available = {name: _size(texts[name]) for name in shares}
        samples, notes = [], []
        for budget, least, who in (
            (self._budgets.training, _LEAST_FOR_TOKENIZERS, "tokenizers"),
            (self._budgets.pretraining, _LEAST_FOR_MODELS, "models"),
        ):
            rooms = _rooms(available, shares, int(budget), least)
            samples.append({name: _first_bytes(texts[name], room) for name, room in rooms.items()})
            if short := [name for name, room in rooms.items() if room == sizes[name]]:
                notes.append(
                    f"The {who} got all the text of {listed(short)}. No text is repeated, so "
                    f"their sample has {megabytes(sum(rooms.values()))}."
                )
        if emptied := [name for name in texts if not sizes[name]]:
            notes.append(f"All the text of {listed(emptied)} is held out, so none is trained on.")
        training, pretraining = samples
        reached = {
            name: SourceShare(float(shares.get(name, 0)), of_training, of_pretraining)
            for name, of_training, of_pretraining in zip(
                sizes, _reached(training, sizes), _reached(pretraining, sizes), strict=True
            )
        }
        return TrainingText(_joined(training), _joined(pretraining), reached, notes)


def _rooms(
    available: Mapping[str, int], shares: Mapping[str, Fraction], budget: int, least: Fraction
) -> dict[str, int]:
    """Decides how many bytes each source gives.

    A short source shrinks the whole sample, so that the shares hold. But one tiny source must not
    starve the rest, so the shrinking stops at `least` of the usual size. The sources that are still
    too short then give all that they have, and the others divide what remains.
    """
    largest_sample = {name: available[name] / share for name, share in shares.items()}
    floor = least * min(budget, sum(available.values()))
    bytes_left = max(floor, min(Fraction(budget), *largest_sample.values()))
    share_left = Fraction(1)
    rooms = {}
    for name in sorted(shares, key=largest_sample.__getitem__):
        rooms[name] = min(available[name], int(bytes_left * shares[name] / share_left))
        bytes_left -= rooms[name]
        share_left -= shares[name]
    return rooms


def _first_bytes(texts: list[bytes], room: int) -> list[bytes]:
    """The last text is cut short, since a small share may be less than one document."""
    first = []
    for text in texts:
        if len(text) > room:
            if start := text[:room].decode(errors="ignore").encode():
                first.append(start)
            break
        first.append(text)
        room -= len(text)
    return first


def _reached(sample: Mapping[str, list[bytes]], names: Iterable[str]) -> list[float | None]:
    total = sum(map(_size, sample.values()))
    return [_size(sample.get(name, [])) / total if total else None for name in names]


def _joined(sample: Mapping[str, list[bytes]]) -> list[bytes]:
    return [text for texts in sample.values() for text in texts]


def _size(texts: list[bytes]) -> int:
    return sum(map(len, texts))
