"""Samples of one length, from one folder of shards or from a mixture."""

import functools
import operator
import os
import sys
from collections.abc import Iterable, Mapping, Set
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.growth import compatibility
from ..support.errors import checked_int, checked_weights
from .manifest import read_maker
from .mixing.blending import Blend, apportion
from .mixing.shuffling import DocumentShuffle, subkey
from .mixing.source import ShardSource, cached_mapper, changed

_Folder = str | os.PathLike[str]
_IGNORED_LABEL = -100


class PackedDataset:
    r"""Mix and shuffle folders of shards, and cut them into samples for `Trainer` or torch.

    The shards are memory-mapped, and nothing is copied. A sample is a dict of int64 arrays:
    `input_ids`, and the same as `labels`. It depends only on its index and on the arguments.

    Args:
        folder: What `shard` wrote, in any format but Parquet. A list of folders is mixed by
            size, and a dict from folder to weight is mixed by those shares of the tokens.
        length: The tokens in a sample.
        split: "train" or "validation".
        position_ids: Whether samples have these too. They restart at each document, whose first
            token then has no label. `DataLoader` then adds a false `use_cache` to each batch,
            without which a model would attend across documents.
        seed: Shuffles documents and samples, anew for each epoch. Without it they keep their order.
        tokens: The budget, rounded down to whole samples. A source repeats once it is used up.
            By default one epoch; with weights it must be given.

    Raises:
        ValueError: If the folders' tokenizers give one id different meanings.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("data.jsonl").write_text('{"text": "Hello"}\n{"text": "Hello world"}\n')
        >>> _ = shard("data.jsonl", "my-shards")
        >>> PackedDataset("my-shards", length=5, position_ids=True)[0]["position_ids"]
        array([0, 1, 0, 1, 2])
        >>> len(PackedDataset("my-shards", length=5, seed=1, tokens=20))
        4
    """

    def __init__(
        self,
        folder: _Folder | Iterable[_Folder] | Mapping[Any, float],
        *,
        length: int,
        split: str = "train",
        position_ids: bool = False,
        seed: int | None = None,
        tokens: int | None = None,
    ) -> None:
        self._length, self._has_positions = operator.index(length), position_ids
        self._split = split
        self._seed = None if seed is None else checked_int(seed, "seed", 0, 2**64 - 1)
        names, weights = _folders_and_weights(folder)
        if weights and tokens is None:
            raise ValueError(
                "weights need a budget: add tokens=, the number to train on. To read each folder "
                "once, give a list of them."
            )
        sources = [ShardSource(Path(name), split) for name in names]
        _refuse_repeats(names, sources)
        _refuse_other_tokenizers(names, sources)
        sizes = [source.tokens for source in sources]
        budget = sum(sizes) if tokens is None else checked_int(tokens, "tokens", 1)
        if not 1 <= self._length <= budget:
            where = f"{split} split in {', '.join(map(str, names))}"
            raise ValueError(
                f"length must be from 1 to the {budget:,} tokens of the "
                f"{where if tokens is None else 'budget'}, not {length:,}"
            )
        self._count = budget // self._length
        quotas = apportion(self._count * self._length, weights or list(map(Fraction, sizes)))
        self._epochs = dict(zip(names, map(operator.truediv, quotas, sizes), strict=True))
        key = None if self._seed is None else subkey(self._seed, 0)
        self._blend = Blend(quotas, sizes, self._length, key)
        self._checksums = {source.folder: source.checksum for source in sources}
        # Now, so that a loader's forked workers share the memory.
        self._reader = _SampleReader(sources, self._seed)

    @property
    def epochs(self) -> dict[_Folder, float]:
        """Tell how many times the samples go through each folder, under the name it was given.

        Example:
            >>> from pathlib import Path
            >>> _ = Path("data.txt").write_text("Hello world")
            >>> shard("data.txt", "my-shards")["tokens"]
            3
            >>> PackedDataset("my-shards", length=2, tokens=12).epochs
            {'my-shards': 4.0}
        """
        return dict(self._epochs)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> dict[str, NDArray[np.int64]]:
        if not -self._count <= operator.index(index) < self._count:
            raise IndexError(f"sample {index} is outside a dataset of {self._count}")
        runs = []
        for part in self._blend.parts(operator.index(index) % self._count):
            runs += self._reader.read(*part, cut=self._has_positions)
        ids = np.concatenate(runs, dtype=np.int64)
        labels = ids.copy()
        if not self._has_positions:
            return {"input_ids": ids, "labels": labels}
        sizes = np.array([len(run) for run in runs], np.int64)
        starts = sizes.cumsum() - sizes
        labels[starts] = _IGNORED_LABEL
        positions = np.arange(self._length) - starts.repeat(sizes)
        # This is done here, since torch is optional and a loader's worker may be a new process.
        if collation := sys.modules.get("torch.utils.data._utils.collate"):
            collation.default_collate_fn_map[_PackedSample] = _collate_packed
        return _PackedSample(input_ids=ids, labels=labels, position_ids=positions)

    def __getstate__(self) -> dict[str, Any]:
        """A pickled map would be a copy of its file."""
        return {name: value for name, value in vars(self).items() if name != "_reader"}

    @functools.cached_property
    def _reader(self) -> "_SampleReader":
        """After unpickling."""
        sources = [ShardSource(folder, self._split) for folder in self._checksums]
        for source in sources:
            if source.checksum != self._checksums[source.folder]:
                raise changed(source.folder)
        return _SampleReader(sources, self._seed)


class _PackedSample(dict[str, NDArray[np.int64]]):
    """A sample with positions has a type of its own, by which torch picks `_collate_packed`."""


def _collate_packed(samples: list[_PackedSample], **_: Any) -> dict[str, Any]:
    """A transformers model makes a cache by default, and then ignores where positions restart.

    The flag cannot be in each sample, where it would be stacked into a vector. It is a tensor so
    that a loop can move every value of the batch to a device.
    """
    import torch

    batch = torch.utils.data.default_collate([dict(sample) for sample in samples])
    return {**batch, "use_cache": torch.tensor(False)}


class _SampleReader:
    """All that a dataset holds of its files."""

    def __init__(self, sources: list[ShardSource], seed: int | None) -> None:
        self._sources, self._mapper = sources, cached_mapper(is_random=seed is not None)
        self._shuffles = [
            DocumentShuffle(source.document_ends(), source.documents, subkey(seed, number))
            for number, source in enumerate(sources, 1)
            if seed is not None
        ]

    def read(self, number: int, position: int, count: int, *, cut: bool) -> list[NDArray[Any]]:
        """Ids from a source's epochs laid end to end. With `cut`, no run has two documents."""
        source, runs = self._sources[number], []
        source.check_unchanged()
        while count:
            epoch, start = divmod(position, source.tokens)
            size = min(count, source.tokens - start)
            if self._shuffles:
                spans = self._shuffles[number].spans(epoch, start, size)
                runs += source.documents_at(spans, self._mapper)
            else:
                runs += source.run_at(start, size, self._mapper, cut=cut)
            position, count = position + size, count - size
        return runs


def _folders_and_weights(given: Any) -> tuple[list[_Folder], list[Fraction]]:
    if isinstance(given, str | os.PathLike):
        return [given], []
    if isinstance(given, Set) or not isinstance(given, Iterable):  # A set's order varies by run.
        raise TypeError(
            "folder must be a folder, a list of folders, or a dict from folder to weight, "
            f"not a {type(given).__name__}"
        )
    if not (names := list(given)):
        raise ValueError("there is no folder to read: name at least one")
    for name in names:
        if not isinstance(name, str | os.PathLike):
            raise TypeError(f"{name!r:.60} is not a folder. Weights go in a dict: {{folder: 0.7}}")
    if not isinstance(given, Mapping):
        return names, []
    return names, checked_weights(given, "folder")


def _refuse_repeats(names: list[_Folder], sources: list[ShardSource]) -> None:
    seen: dict[Path, _Folder] = {}
    for name, source in zip(names, sources, strict=True):
        if (place := source.folder.resolve()) in seen:
            raise ValueError(
                f"{seen[place]} and {name} are the same folder. Name it once, and to read more "
                "of it, give weights."
            )
        seen[place] = name


def _refuse_other_tokenizers(names: list[_Folder], sources: list[ShardSource]) -> None:
    """All ids must keep their meaning under the latest tokenizer, which the model will use."""
    distinct = {
        source.manifest["tokenizer"]["fingerprint"]: (name, source.manifest)
        for name, source in zip(names, sources, strict=True)
    }
    if len(distinct) == 1:
        return
    makers = {name: read_maker(Path(name), manifest) for name, manifest in distinct.values()}
    latest = max(makers, key=lambda name: (len(makers[name].vocabulary), makers[name].version))
    for name, maker in makers.items():
        if not (verdict := compatibility(maker, makers[latest])).is_valid:
            raise ValueError(
                f"the ids in {name} are not valid under the tokenizer of {latest}: "
                f"{verdict.reason}. Shard them with one tokenizer, or with versions of one."
            )
