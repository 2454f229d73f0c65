"""Registers `TrieTokenizer` with AutoTokenizer, without importing transformers before the user.

The package calls this module when it is imported, and `_hf_trie_hook.py` calls it whenever Python
starts. To keep every start fast and safe, the module imports only what Python has already loaded,
and it logs a failure to register instead of raising it.
"""

import sys

# Type checkers treat this name as true. Defining it here avoids importing `typing` at start-up.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

AUTO_MODULE = "transformers.models.auto.tokenization_auto"


def register_with_auto_tokenizer() -> None:
    """Registers `TrieTokenizer` now if AutoTokenizer is imported, or else as soon as it is."""
    # This file is imported both as `hf_trie_tokenizer._hook` and as `_hf_trie_hook._hook`, which
    # gives two distinct classes. So an installed finder is recognized by its class's name.
    if not any(type(finder).__name__ == TrieTokenizerHook.__name__ for finder in sys.meta_path):
        sys.meta_path.insert(0, TrieTokenizerHook())
        if AUTO_MODULE in sys.modules:
            # If another thread is still importing the module, this call waits for it to finish.
            __import__(AUTO_MODULE)
            _register()


def _register() -> None:
    """Imports `TrieTokenizer` and registers it. A failure is logged, and never raised."""
    try:
        __import__(name := "hf_trie_tokenizer.hf.tokenizer")
        # If importing `hf.tokenizer` is what triggered the hook, that module is only partly
        # initialized and has no `register` yet. It then registers itself on its last line.
        if hasattr(sys.modules[name], "register"):
            sys.modules[name].register()
    except Exception as error:  # An error here must not break the user's import of transformers.
        # `warnings.warn` would raise if the program has turned warnings into errors.
        import logging

        logging.getLogger("hf_trie_tokenizer").warning(
            "hf-trie-tokenizer could not register with AutoTokenizer: %r. Reinstall it, or set "
            "HF_TRIE_HOOK=0 if this program does not use it.",
            error,
        )


class TrieTokenizerHook:
    """An import finder that registers `TrieTokenizer` right after AutoTokenizer's module has run.

    transformers has no entry points for plugins, so watching for that import is the only way to
    register in time. The finder ignores every other module.
    """

    def find_spec(
        self, fullname: str, path: "Any" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if fullname != AUTO_MODULE or self not in sys.meta_path:
            return None
        # Ask only the finders after this one. An earlier finder may be the caller, and asking it
        # would recurse forever.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = (
                finder.find_spec(fullname, path, target) if hasattr(finder, "find_spec") else None
            )
            if spec and spec.loader:
                spec.loader = _RegisteringLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _RegisteringLoader:
    """Wraps a module's loader, and registers `TrieTokenizer` once the module has been executed."""

    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: "ModuleType") -> None:
        self._loader.exec_module(module)
        _register()
