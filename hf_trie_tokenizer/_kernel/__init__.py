"""The compiled kernel. `native` is missing where the package was installed without a compiler."""

import sys
from pathlib import Path

# Python started in a checkout imports these sources, not the installed package. Borrow its kernel.
_root = Path(__file__).parents[2]
if (_root / "pyproject.toml").is_file():
    _installed = (Path(entry, *__name__.split(".")) for entry in sys.path)
    __path__ = [*__path__, *(str(folder) for folder in _installed if folder.is_dir())]
