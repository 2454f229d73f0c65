"""Installs the import hook that registers `TrieTokenizer` with AutoTokenizer, when Python starts.

`hf_trie_tokenizer.pth` calls `at_startup`. From Python 3.15, `hf_trie_tokenizer.start` does.

The hook itself is in `hf_trie_tokenizer/_hook.py`, so that a copy of the package's folder works
without this file. Importing it as `hf_trie_tokenizer._hook` would import the whole package first,
which is far too slow for every start of Python.
"""

import os

# A module that has a `__path__` can import the files in that folder as its own submodules.
__path__ = [os.path.join(os.path.dirname(__file__), "hf_trie_tokenizer")]  # noqa: PTH118, PTH120


def at_startup() -> None:
    if os.environ.get("HF_TRIE_HOOK", "").lower() not in ("0", "false", "no", "off"):
        from _hf_trie_hook import _hook  # type: ignore[attr-defined]

        _hook.register_with_auto_tokenizer()
