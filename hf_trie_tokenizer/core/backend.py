"""Chooses between the compiled kernel and the pure-Python reference, which behave the same."""

import functools
import importlib
import warnings
from typing import Any


@functools.cache
def default_backend() -> Any:
    try:
        return importlib.import_module(".._kernel.native", __package__)
    except ImportError as error:
        warnings.warn(
            f"hf_trie_tokenizer could not load its C++ kernel ({error}), so it runs in pure "
            "Python: the same ids, but slow. Install a C++17 compiler and Python's headers, then "
            "reinstall the package.",
            RuntimeWarning,
            stacklevel=1,
        )
        return importlib.import_module(".reference", __package__)
