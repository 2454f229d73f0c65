"""Makes AutoTokenizer know our class, without importing transformers before the user does.

The package runs this when it is imported, and `_hf_trie_hook.py` runs it whenever Python starts.
So it imports only what Python has loaded by then, and raises nothing.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

AUTO_MODULE = "transformers.models.auto.tokenization_auto"


def register_with_auto_tokenizer() -> None:
    """Registers the class now if AutoTokenizer has been imported, or else as soon as it is."""
    # This file is imported under two names, so `isinstance` would miss the other one's finder.
    if not any(type(finder).__name__ == TrieTokenizerHook.__name__ for finder in sys.meta_path):
        sys.meta_path.insert(0, TrieTokenizerHook())
        if AUTO_MODULE in sys.modules:
            __import__(AUTO_MODULE)  # This waits, if another thread is importing it.
            _register()


def _register() -> None:
    try:
        __import__(name := "hf_trie_tokenizer.hf.tokenizer")
        # Where that module's own import has led here, it is unfinished, and registers at its end.
        if hasattr(sys.modules[name], "register"):
            sys.modules[name].register()
    except Exception as error:  # This runs inside someone else's import, which must go on.
        import logging  # A warning could be set to raise.

        logging.getLogger("hf_trie_tokenizer").warning(
            "hf-trie-tokenizer could not register with AutoTokenizer: %r. Reinstall it, or set "
            "HF_TRIE_HOOK=0 if this program does not use it.",
            error,
        )


class TrieTokenizerHook:
    """transformers has no entry points, so this waits for one module and ignores all others."""

    def find_spec(
        self, fullname: str, path: "Any" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if fullname != AUTO_MODULE or self not in sys.meta_path:
            return None
        # Only the later finders: an earlier one may be what is asking, and would ask again.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = (
                finder.find_spec(fullname, path, target) if hasattr(finder, "find_spec") else None
            )
            if spec and spec.loader:
                spec.loader = _RegisteringLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _RegisteringLoader:
    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: "ModuleType") -> None:
        self._loader.exec_module(module)
        _register()
