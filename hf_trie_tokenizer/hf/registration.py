"""Makes AutoTokenizer know our class, without importing transformers before the user does."""

import importlib
import sys
import warnings
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_AUTO_MODULE = "transformers.models.auto.tokenization_auto"


def register_with_auto_tokenizer() -> None:
    """Now if AutoTokenizer has been imported, or else as soon as it is."""
    if _AUTO_MODULE in sys.modules:
        _register()
    elif not any(isinstance(finder, _AutoModuleFinder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _AutoModuleFinder())


def _register() -> None:
    try:
        importlib.import_module(".tokenizer", __package__)  # It ends by registering its class.
    except Exception as error:  # This runs inside someone else's import, which must go on.
        warnings.warn(
            f"TrieTokenizer could not register with AutoTokenizer: {error!r}", stacklevel=1
        )


class _AutoModuleFinder(MetaPathFinder):
    """transformers has no entry points, so this waits for one module and ignores all others."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname != _AUTO_MODULE:
            return None
        # Only the later finders: an earlier one may be what is asking, and would ask again.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = (
                finder.find_spec(fullname, path, target) if hasattr(finder, "find_spec") else None
            )
            if spec and spec.loader:
                spec.loader = _RegisteringLoader(spec.loader)
                return spec
        return None


class _RegisteringLoader(Loader):
    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _register()
