"""Converts the columns of a result to the kind of tensor that the call asked for."""

from typing import Any

import numpy as np
from transformers import BatchEncoding


def convert_to_tensors(encoded: BatchEncoding[Any], kind: str) -> None:
    """Converts the columns of `encoded` in place, to tensors of a `kind` such as "pt".

    NumPy arrays are not copied. Lists are left to transformers, which raises its usual error if
    their rows differ in length.
    """
    columns, has_lists = encoded.data, False
    for name, column in columns.items():
        if type(column) is list:
            has_lists = True
        elif kind == "pt" and isinstance(column, np.ndarray):
            import torch

            columns[name] = torch.from_numpy(column)
    if has_lists:
        encoded.convert_to_tensors(kind)
