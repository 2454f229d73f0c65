"""The columns that a call returns, as lists or as tensors."""

from typing import Any

import numpy as np

from ..core.backend import default_backend
from .truncation import Ints

Columns = dict[str, Any]


def shape_rows(values: Ints, bounds: Ints, tensors: str | None) -> Any:
    """Ragged rows stay lists whatever was asked for: `BatchEncoding` then says what is wrong."""
    lengths = np.diff(bounds)
    if tensors in ("np", "pt") and np.all(lengths == lengths[:1]):
        shape = (len(lengths), int(lengths.max(initial=0)), *values.shape[1:])
        return as_tensor(values.astype(np.int64, copy=False).reshape(shape), tensors)
    if values.ndim == 1:
        return default_backend().to_lists(values.astype(np.int32, copy=False), bounds)
    return default_backend().to_pair_lists(values.ravel(), bounds)


def as_tensor(array: Ints, tensors: str | None) -> Any:
    if tensors != "pt":
        return array
    import torch

    return torch.from_numpy(array)
