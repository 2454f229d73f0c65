"""`pad` for what collators pass it, a batch of lists, without the base class's loop over rows."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from .outputs import Columns, as_tensor
from .request import Padding


def as_list_columns(examples: Any) -> Columns | None:
    """None for anything but a batch whose columns are lists, and whose ids are lists of ints."""
    if isinstance(examples, list | tuple) and examples and isinstance(examples[0], Mapping):
        examples = {key: [example[key] for example in examples] for key in examples[0]}
    if not isinstance(examples, Mapping) or not isinstance(rows := examples.get("input_ids"), list):
        return None
    if not rows or any(
        not isinstance(column, list) or len(column) != len(rows) for column in examples.values()
    ):
        return None
    for name in ("input_ids", "attention_mask", "token_type_ids", "special_tokens_mask"):
        if not all(
            type(row) is list and (not row or type(row[0]) is int) for row in examples.get(name, ())
        ):
            return None
    return dict(examples)


def pad_columns(columns: Columns, padding: Padding, tensors: str | None) -> Columns:
    lengths = list(map(len, columns["input_ids"]))
    target = padding.target(max(lengths))
    fillers = padding.fillers()
    padded = dict(columns)
    for name, filler in (fillers | {"offset_mapping": (0, 0)}).items():
        if name not in columns:
            continue
        rows = columns[name]
        if (
            name in fillers
            and tensors in ("np", "pt")
            and max(lengths) <= target
            and list(map(len, rows)) == lengths
        ):
            places = np.arange(target)[:: -1 if padding.side == "left" else 1]
            table = np.full((len(rows), target), filler, np.int64)
            values = np.fromiter(itertools.chain.from_iterable(rows), np.int64, sum(lengths))
            table[places < np.array(lengths)[:, None]] = values
            padded[name] = as_tensor(table, tensors)
        else:
            padded[name] = [
                pad_row(row, filler, target - n, padding.side)
                for row, n in zip(rows, lengths, strict=True)
            ]
    return padded


def pad_row(row: Any, filler: object, count: int, side: str) -> list[Any]:
    return [*[filler] * count, *row] if side == "left" else [*row, *[filler] * count]
