"""Greedy longest-prefix tokenization on a trie, with a Hugging Face tokenizer class."""

import importlib
from typing import TYPE_CHECKING, Any

from ._hook import register_with_auto_tokenizer
from .core.config import Config
from .tokenizer import Tokenizer, build, load

if TYPE_CHECKING:
    from .converters import convert
    from .exporting import export
    from .hf.tokenizer import TrieTokenizer
    from .training import train

__all__ = ["Config", "Tokenizer", "TrieTokenizer", "build", "convert", "export", "load", "train"]

# These names are imported on first use. Importing transformers takes seconds, and a program that
# only uses `Tokenizer` should not have to wait for that.
_LAZY_MODULES = {
    "TrieTokenizer": ".hf.tokenizer",
    "convert": ".converters",
    "export": ".exporting",
    "train": ".training",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__


register_with_auto_tokenizer()
