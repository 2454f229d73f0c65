"""The columns that a call returns, as lists or as tensors."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.backend import default_backend
from .layout import Layout
from .plain import PlainRows, is_plain
from .request import Request
from .sequences import encode_sequences
from .truncation import Ints

Columns = dict[str, Any]


def make_columns(
    request: Request, names: Sequence[str], *, overflow: bool, tensors: str | None
) -> tuple[Columns, list[int]]:
    """The named columns with a row for each window, and the length of each row."""
    if is_plain(request) and not overflow and "offset_mapping" not in names:
        if not (request.padding or tensors):
            return PlainRows(request).lists(names)
        can_tabulate = request.inputs.firsts and tensors in ("np", "pt")
        padding = request.padding if can_tabulate else None
        if padding and (tables := PlainRows(request).tables(names, padding)):
            count, width = tables["input_ids"].shape
            columns = {name: as_tensor(each, tensors) for name, each in tables.items()}
            return columns, [width] * count
    sequences = encode_sequences(request, overflow=overflow, want_offsets="offset_mapping" in names)
    layout = Layout(request, sequences, overflow=overflow)
    columns = {name: shape_rows(getattr(layout, name)(), layout.bounds, tensors) for name in names}
    if overflow:
        columns["overflow_to_sample_mapping"] = layout.samples.tolist()
    return columns, layout.lengths.tolist()


def shape_rows(values: Ints, bounds: Ints, tensors: str | None) -> Any:
    """Ragged rows stay lists whatever was asked for: `BatchEncoding` then says what is wrong."""
    lengths = np.diff(bounds)
    if tensors in ("np", "pt") and np.all(lengths == lengths[:1]):
        shape = (len(lengths), int(lengths.max(initial=0)), *values.shape[1:])
        return as_tensor(values.astype(np.int64, copy=False).reshape(shape), tensors)
    to_lists = default_backend().to_lists
    if values.ndim == 1:
        return to_lists(values.astype(np.int32, copy=False), bounds)
    begins, ends = (iter(values[:, side].tolist()) for side in (0, 1))
    return [list(zip(itertools.islice(begins, n), ends, strict=False)) for n in lengths.tolist()]


def as_tensor(array: Ints, tensors: str | None) -> Any:
    if tensors != "pt":
        return array
    import torch

    return torch.from_numpy(array)
