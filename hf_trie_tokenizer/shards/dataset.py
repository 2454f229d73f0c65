"""Samples of one length, read from memory-mapped shards."""

import bisect
import functools
import itertools
import operator
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .formats import id_dtype, map_boundaries
from .manifest import read_manifest, size_problem

_IGNORED_LABEL = -100
_OPEN_SHARDS = 128  # Each map holds a file descriptor.


class PackedDataset:
    r"""Lay the tokens of a split end to end, and cut them into samples for `Trainer` or torch.

    The shards are memory-mapped. A sample is a dict of int64 arrays: `input_ids`, and the same as
    `labels`. The last, short one is dropped.

    Args:
        folder: What `shard` wrote, in any format but Parquet.
        length: The tokens in a sample.
        split: "train" or "validation".
        position_ids: Whether samples have these too. They restart at each document, whose first
            token then has no label.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("data.jsonl").write_text('{"text": "Hello"}\n{"text": "Hello world"}\n')
        >>> _ = shard("data.jsonl", "my-shards")
        >>> PackedDataset("my-shards", length=5, position_ids=True)[0]["position_ids"]
        array([0, 1, 0, 1, 2])
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        length: int,
        split: str = "train",
        position_ids: bool = False,
    ) -> None:
        self._folder, self._has_positions = Path(folder).absolute(), position_ids
        manifest = read_manifest(Path(folder))
        self._format = manifest["options"]["format"]
        if self._format == "parquet":
            raise ValueError(
                f"{folder} holds Parquet, which cannot be memory-mapped: open it with "
                "datasets.load_dataset, or shard to another format"
            )
        if split not in manifest["splits"]:
            raise ValueError(f"{folder} has no split {split!r}, only {list(manifest['splits'])}")
        self._dtype = id_dtype(manifest["options"]["bits"])
        self._shards = manifest["splits"][split]["shards"]
        self._starts = [0, *itertools.accumulate(shard["tokens"] for shard in self._shards)]
        self._length = operator.index(length)
        if not 1 <= self._length <= self._starts[-1]:
            raise ValueError(
                f"length must be from 1 to the {self._starts[-1]:,} tokens of the {split} split "
                f"in {folder}, not {length:,}"
            )
        for file in (file for shard in self._shards for file in shard["files"]):
            if problem := size_problem(self._folder, file):
                raise ValueError(f"{problem}: restore it from a copy")
        self._maps = functools.lru_cache(_OPEN_SHARDS)(self._map)

    def __len__(self) -> int:
        return int(self._starts[-1] // self._length)

    def __getitem__(self, index: int) -> dict[str, NDArray[np.int64]]:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"sample {index} is outside a dataset of {len(self)}")
        first = operator.index(index) % len(self) * self._length
        ids, begins = np.empty(self._length, np.int64), np.zeros(self._length, bool)
        filled = 0
        while filled < self._length:
            number = bisect.bisect_right(self._starts, first + filled) - 1
            tokens, boundaries, scale = self._maps(number)
            start = first + filled - self._starts[number]
            run = tokens[start : start + self._length - filled]
            ids[filled : filled + len(run)] = run
            if self._has_positions:
                # Not `searchsorted`: it would copy Megatron's index, which is not aligned.
                low = bisect.bisect_left(boundaries, start * scale)
                high = bisect.bisect_left(boundaries, (start + len(run)) * scale, low)
                inside = boundaries[low:high] // scale - start
                if len(inside) and not 0 <= inside.min() <= inside.max() < len(run):
                    index_path = self._folder / self._shards[number]["files"][1]["name"]
                    raise ValueError(f"{index_path} is damaged: restore it from a copy")
                begins[filled] = True
                begins[inside + filled] = True
            filled += len(run)
        if not self._has_positions:
            return {"input_ids": ids, "labels": ids.copy()}
        places = np.arange(self._length)
        return {
            "input_ids": ids,
            "labels": np.where(begins, _IGNORED_LABEL, ids),
            "position_ids": places - np.maximum.accumulate(places * begins),
        }

    def __getstate__(self) -> dict[str, Any]:
        """A pickled map would be a copy of its file."""
        return {name: value for name, value in vars(self).items() if name != "_maps"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._maps = functools.lru_cache(_OPEN_SHARDS)(self._map)

    def _map(self, number: int) -> tuple[NDArray[Any], NDArray[np.int64], int]:
        shard = self._shards[number]
        ids, index = (self._folder / file["name"] for file in shard["files"][:2])
        width = self._dtype.itemsize
        boundaries, scale = map_boundaries(self._format, index, shard["documents"], width)
        return np.asarray(np.memmap(ids, self._dtype, "r")), np.asarray(boundaries), scale
