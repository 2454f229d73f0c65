"""From columns of NumPy arrays or of lists, to the kind of tensor that a call asks for."""

from typing import Any

import numpy as np
from transformers import BatchEncoding


def convert_to_tensors(encoded: BatchEncoding[Any], kind: str) -> None:
    """Arrays are kept or shared. Lists go to transformers, which says if their rows are ragged."""
    columns, has_lists = encoded.data, False
    for name, column in columns.items():
        if type(column) is list:
            has_lists = True
        elif kind == "pt" and isinstance(column, np.ndarray):
            import torch

            columns[name] = torch.from_numpy(column)
    if has_lists:
        encoded.convert_to_tensors(kind)
