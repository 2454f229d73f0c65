"""Implements `pad` for the lists that collators pass, a column at a time and not row by row.

It also pads packed rows. A packed row holds several documents, and its `position_ids` restart at
each of them.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np
from transformers.utils.generic import to_py_obj

from .options import Padding

Columns = dict[str, Any]

_PACKED_FILLERS = {"position_ids": 0, "labels": -100}
_INTEGER_COLUMNS = ("input_ids", "attention_mask", "token_type_ids", "special_tokens_mask")


def as_columns(examples: Any) -> Columns | None:
    """Converts a mapping of columns, or a list of examples, to a new dict of columns.

    Returns None if there is no `input_ids` column.
    """
    if isinstance(examples, (list, tuple)):
        if not examples or not _is_mapping(examples[0]) or "input_ids" not in examples[0]:
            return None
        return {key: [example[key] for example in examples] for key in examples[0]}
    return dict(examples) if _is_mapping(examples) and "input_ids" in examples else None


def _is_mapping(value: Any) -> bool:
    return isinstance(value, (dict, Mapping))  # `dict` comes first because it is faster to check.


def _is_sequence(value: Any) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) > 0


def is_one_row(columns: Columns) -> bool:
    """Returns whether the ids are one list of ints, and any masks and token types are lists."""
    ids = columns["input_ids"]
    is_row = type(ids) is list and len(ids) > 0 and type(ids[0]) is int
    return is_row and all(type(columns.get(name, ids)) is list for name in _INTEGER_COLUMNS)


def is_batch(columns: Columns) -> bool:
    """Returns whether the ids are a batch of rows, and every column has an item for each row."""
    rows = columns["input_ids"]
    if not (_is_sequence(rows) and len(rows) > 0 and _is_sequence(rows[0])):
        return False
    return all(_is_sequence(column) and len(column) == len(rows) for column in columns.values())


def are_lists(columns: Columns) -> bool:
    """Returns whether all columns are lists, and the rows of ids and masks are lists of ints."""
    return all(isinstance(column, list) for column in columns.values()) and all(
        type(row) is list and (not row or type(row[0]) is int)
        for name in _INTEGER_COLUMNS
        for row in columns.get(name, ())
    )


def is_packed(columns: Columns) -> bool:
    """Returns whether the rows may be packed: they have `position_ids` and no attention mask.

    A model uses the positions to keep documents apart, but only if it is given no attention mask.
    """
    return "position_ids" in columns and "attention_mask" not in columns


def are_equally_long(columns: Columns, multiple: int | None) -> bool:
    """Returns whether all rows have the same length, which must be a multiple of `multiple`."""
    first, *others = set(map(len, columns["input_ids"]))
    return not others and first % (multiple or 1) == 0


def pad_packed(
    columns: Columns, padding: Padding | None, wants_mask: bool | None, tensors: str | None
) -> tuple[Columns, str | None]:
    """Pads packed rows, and returns their columns and the kind of tensor to convert them to.

    Each padding token gets position 0, which makes it a document of its own, and the label -100,
    which the loss ignores. So the rows need no attention mask.
    """
    first, lengths = columns["input_ids"][0], list(map(len, columns["input_ids"]))
    if tensors is None and hasattr(first, "ndim"):
        tensors = "np" if isinstance(first, np.ndarray) else "pt"
    padded = {name: list(map(to_py_obj, column)) for name, column in columns.items()}
    target = padding.target(max(lengths)) if padding else 0
    if wants_mask is None and min(lengths) < target:
        # If no row holds two documents, a mask does no harm, and an encoder needs one.
        wants_mask = all((np.diff(row) == 1).all() for row in padded["position_ids"])
    if wants_mask:
        padded["attention_mask"] = [[1] * length for length in lengths]
    if padding:
        for name, filler in _PACKED_FILLERS.items():
            if name in padded and all(map(_is_sequence, padded[name])):
                padded[name] = [
                    pad_row(row, filler, target - len(row), padding.side) for row in padded[name]
                ]
        padded = pad_columns(padded, padding, tensors)
    return padded, tensors


def pad_columns(columns: Columns, padding: Padding, tensors: str | None) -> Columns:
    """Pads a batch, and returns a new dict. Columns that have no padding value are unchanged."""
    lengths = list(map(len, columns["input_ids"]))
    target = padding.target(max(lengths))
    fillers = padding.fillers
    padded = dict(columns)
    for name, filler in (fillers | {"offset_mapping": (0, 0)}).items():
        if name not in columns:
            continue
        rows = columns[name]
        # For tensors, fill one array directly, provided that all rows will be equally long.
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
            padded[name] = table
        else:
            padded[name] = [
                pad_row(row, filler, target - n, padding.side)
                for row, n in zip(rows, lengths, strict=True)
            ]
    return padded


def pad_one_row(row: Columns, padding: Padding) -> Columns:
    """Pads the columns of a single row. It modifies the dict `row`, and returns it."""
    length = len(row["input_ids"])
    missing = padding.target(length) - length
    for name, filler in (*padding.fillers.items(), ("offset_mapping", (0, 0))):
        if name in row:
            row[name] = pad_row(row[name], filler, missing, padding.side)
    return row


def pad_row(row: Any, filler: object, count: int, side: str) -> list[Any]:
    """Returns `row` as a list, with `count` copies of `filler` added on the given side."""
    return [*[filler] * count, *row] if side == "left" else [*row, *[filler] * count]
