"""Serves samples of a fixed length from one folder of shards, or from a mixture of folders."""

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
from .manifest import read_tokenizer_definition
from .mixing.blending import Blend, apportion
from .mixing.shuffling import DocumentShuffle, subkey
from .mixing.source import ShardSource, cached_mapper, changed_error

_Folder = str | os.PathLike[str]
_IGNORED_LABEL = -100


class PackedDataset:
    r"""Mix and shuffle folders of shards, and cut them into samples for `Trainer` or torch.

    The shards are memory-mapped, and nothing is copied. A sample is a dict of int64 arrays:
    `input_ids`, and a copy of them as `labels`. A sample depends only on its index, the documents
    and the arguments.

    Args:
        folder: A folder that `shard` wrote, in any format but Parquet. A list of folders is mixed
            by size. With a dict from folder to weight, the weights are shares of the tokens.
        length: The number of tokens in a sample.
        split: "train" or "validation".
        position_ids: Whether samples also have `position_ids`, which restart at each document.
            The first token of a document then has no label. `DataLoader` also adds a false
            `use_cache` to each batch, without which a model would attend across documents.
        seed: The seed for shuffling documents and samples, anew for each epoch. Without a seed
            they keep their order.
        tokens: The total number of tokens to serve, rounded down to whole samples. A folder
            repeats once it is used up. The default is one epoch. Weights require this argument.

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
        # The reader is built here and not on first use, so that a loader's forked workers share its
        # memory.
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
        # The collate function is registered on each access, because torch is optional and a
        # loader's worker may be a new process.
        if collation := sys.modules.get("torch.utils.data._utils.collate"):
            collation.default_collate_fn_map[_PackedSample] = _collate_packed
        return _PackedSample(input_ids=ids, labels=labels, position_ids=positions)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the reader, because pickling a memory map would copy the whole file."""
        return {name: value for name, value in vars(self).items() if name != "_reader"}

    @functools.cached_property
    def _reader(self) -> "_SampleReader":
        """Rebuilds the reader after unpickling, and checks that the folders have not changed."""
        sources = [ShardSource(folder, self._split) for folder in self._checksums]
        for source in sources:
            if source.checksum != self._checksums[source.folder]:
                raise changed_error(source.folder)
        return _SampleReader(sources, self._seed)


class _PackedSample(dict[str, NDArray[np.int64]]):
    """Marks a sample that has positions, so that torch collates it with `_collate_packed`."""


def _collate_packed(samples: list[_PackedSample], **_: Any) -> dict[str, Any]:
    """Stacks samples into a batch, and adds a false `use_cache`.

    A transformers model makes a cache by default, and then ignores where positions restart. The
    flag cannot be in each sample, because it would be stacked into a vector. It is a tensor so that
    a training loop can move every value of the batch to a device.
    """
    import torch

    batch = torch.utils.data.default_collate([dict(sample) for sample in samples])
    return {**batch, "use_cache": torch.tensor(False)}


class _SampleReader:
    """Holds a dataset's memory maps and document shuffles, which are not pickled."""

    def __init__(self, sources: list[ShardSource], seed: int | None) -> None:
        self._sources, self._mapper = sources, cached_mapper(is_random=seed is not None)
        self._shuffles = [
            DocumentShuffle(source.document_ends(), source.documents, subkey(seed, number))
            for number, source in enumerate(sources, 1)
            if seed is not None
        ]

    def read(self, number: int, position: int, count: int, *, cut: bool) -> list[NDArray[Any]]:
        """Returns `count` ids of the source `number`, as a list of arrays to be concatenated.

        `position` counts tokens through the source's epochs, laid end to end. If `cut` is true, no
        array spans two documents.
        """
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
    """Validates the `folder` argument, and returns its folders and its weights, if it has any."""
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
    """Raises a `ValueError` if two names lead to the same folder."""
    seen: dict[Path, _Folder] = {}
    for name, source in zip(names, sources, strict=True):
        if (place := source.folder.resolve()) in seen:
            raise ValueError(
                f"{seen[place]} and {name} are the same folder. Name it once, and to read more "
                "of it, give weights."
            )
        seen[place] = name


def _refuse_other_tokenizers(names: list[_Folder], sources: list[ShardSource]) -> None:
    """Raises a `ValueError` unless all folders' ids keep their meaning under the latest tokenizer.

    The latest tokenizer is the largest one, and is the one that the model will use.
    """
    distinct = {
        source.manifest["tokenizer"]["fingerprint"]: (name, source.manifest)
        for name, source in zip(names, sources, strict=True)
    }
    if len(distinct) == 1:
        return
    definitions = {
        name: read_tokenizer_definition(Path(name), manifest)
        for name, manifest in distinct.values()
    }
    latest = max(
        definitions, key=lambda name: (len(definitions[name].vocabulary), definitions[name].version)
    )
    for name, definition in definitions.items():
        if not (verdict := compatibility(definition, definitions[latest])).is_valid:
            raise ValueError(
                f"the ids in {name} are not valid under the tokenizer of {latest}: "
                f"{verdict.reason}. Shard them with one tokenizer, or with versions of one."
            )
