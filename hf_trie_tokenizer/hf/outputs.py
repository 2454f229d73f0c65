"""The columns that a call returns, as lists or as tensors."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend import default_backend
from ..threads import thread_count, threads_for
from .layout import Layout, Request
from .sequences import Ints

Columns = dict[str, Any]


def make_columns(
    request: Request, names: Sequence[str], *, overflow: bool, tensors: str | None
) -> tuple[Columns, list[int]]:
    """The named columns with a row for each window, and the length of each row."""
    firsts, seconds, _, are_words = request.inputs
    truncation = request.truncation
    cuts_simply = not truncation or (
        truncation.side == "right"
        and truncation.strategy != "only_second"
        and not truncation.stride
    )
    if cuts_simply and not (
        seconds or are_words or request.padding or overflow or tensors or "offset_mapping" in names
    ):
        return _plain_columns(request, firsts, names)
    layout = Layout(request, overflow=overflow, offsets="offset_mapping" in names)
    columns = {name: shape_rows(getattr(layout, name)(), layout.bounds, tensors) for name in names}
    if overflow:
        columns["overflow_to_sample_mapping"] = layout.samples.tolist()
    return columns, layout.lengths.tolist()


def _plain_columns(request: Request, texts: Any, names: Sequence[str]) -> tuple[Columns, list[int]]:
    """The commonest call needs no layout: the kernel makes the lists."""
    engine, template = request.core._engine, request.template(pair=False)
    limit = request.truncation.budget(len(template) - 1) if request.truncation else None
    threads = threads_for(texts[0]) if len(texts) == 1 else thread_count()
    rows = engine.encoder.lists(texts, request.recognize, threads, limit)
    middle = next(i for i, (text, _) in enumerate(template) if text == "$A")
    if len(template) > 1:
        ids = [engine.added_ids.get(text, 0) for text, _ in template]
        for row in rows:
            row[:0] = ids[:middle]
            row += ids[middle + 1 :]
    lengths = list(map(len, rows))

    def spread(values: list[int]) -> list[list[int]]:
        before, inner, after = values[:middle], [values[middle]], values[middle + 1 :]
        if values.count(values[middle]) == len(values):
            return [inner * length for length in lengths]
        return [before + inner * (length + 1 - len(values)) + after for length in lengths]

    columns: Columns = {"input_ids": rows}
    if "token_type_ids" in names:
        columns["token_type_ids"] = spread([token_type for _, token_type in template])
    if "attention_mask" in names:
        columns["attention_mask"] = spread([1] * len(template))
    if "special_tokens_mask" in names:
        columns["special_tokens_mask"] = spread([int(text != "$A") for text, _ in template])
    return columns, lengths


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
