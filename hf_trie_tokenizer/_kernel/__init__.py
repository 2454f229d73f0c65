"""Holds `native`, the compiled C++ kernel. An installation without a compiler lacks that module."""

import sys
from pathlib import Path

# Python started in a checkout imports these sources instead of the installed package, and the
# sources have no compiled module. Extending `__path__` lets the import find the installed one.
_root = Path(__file__).parents[2]
if (_root / "pyproject.toml").is_file():
    _installed = (Path(entry, *__name__.split(".")) for entry in sys.path)
    __path__ = [*__path__, *(str(folder) for folder in _installed if folder.is_dir())]
