"""Exports a tokenizer, or a whole model, for runtimes that do not have this package.

`export` is the entry point. `stock_folder` writes a folder for transformers, and `gguf_file` writes
a file for llama.cpp. Both write to a staging path that `destination` provides, and check the result
there before it replaces anything. A "stock" tokenizer is one that runs on the unmodified
`transformers` and `tokenizers` libraries.
"""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..converters import convert_drop_in
from ..formats.folder_writing import is_trie_tokenizer_folder
from ..formats.schema import CONFIG_FILE
from ..support.errors import checked_flag
from ..tokenizer import Tokenizer, TokenizerLike, as_tokenizer
from . import destination, gguf_file, stock_folder
from .checking import Checker
from .report import ExportReport

_TARGETS = ("transformers", "gguf")


def export(
    source: TokenizerLike,
    out: str | os.PathLike[str],
    *,
    to: str = "transformers",
    corpus: Iterable[str] | None = None,
    inexact: bool = False,
    progress: bool | None = None,
) -> ExportReport:
    """Write a model and its tokenizer so that they run without this package, and check the result.

    Args:
        source: A model's folder, a saved tokenizer, a `Tokenizer` or a `TrieTokenizer`. The source
            is never changed.
        out: A folder for "transformers", or a file for "gguf". The path must be new, an empty
            folder, or an unchanged earlier export, which is replaced.
        to: "transformers" for a stock tokenizer beside the weights, or "gguf" for llama.cpp.
        corpus: More texts on which the result must give the same ids, such as a `Corpus`.
        inexact: Whether to accept other ids for some text, as the stock normalizers give. The
            report says where they differ.
        progress: Whether to show progress on standard error. By default, it is shown only on a
            terminal.

    Returns:
        A report with what was `checked`, `notes` on its limits, and `differing_characters`.

    Raises:
        ValueError: If ordinary text would get other ids. Nothing is then written.
        FileExistsError: If `out` is no export, is an export that was changed, or has weights that
            would be lost or be left beside another tokenizer.

    Example:
        >>> export(load(), "portable").differing_characters
        {}
    """
    if to not in _TARGETS:
        raise ValueError(f"the target must be {' or '.join(_TARGETS)}, not {to!r:.60}")
    checked_flag(inexact, "inexact")
    if isinstance(corpus, str | bytes | os.PathLike):
        raise TypeError("corpus takes texts: for files, pass Corpus(paths)")
    if (out := Path(out)).suffix == ".gguf" and to != "gguf":
        raise ValueError(f'for a file such as {out}, add --to gguf (to="gguf" in Python)')
    tokenizer, folder = _open_source(source)
    if folder and out.exists() and out.samefile(folder):
        raise FileExistsError(f"{out} is the source, which is never changed: give another name")
    checker = Checker(tokenizer, corpus, progress)
    if to == "gguf":
        with destination.new_gguf_file(out) as path:
            report = gguf_file.write(tokenizer, folder, path, checker, inexact, progress)
    else:
        with destination.new_folder(out) as path:
            report = stock_folder.write(tokenizer, folder, path, checker, inexact)
    return replace(report, path=out)


def _open_source(source: TokenizerLike) -> tuple[Tokenizer, Path | None]:
    """Returns the tokenizer of `source`, and its folder if `source` names one.

    A folder that another tokenizer class saved is converted, provided that the conversion keeps its
    ids.
    """
    if not isinstance(source, str | os.PathLike) or not (folder := Path(source)).exists():
        return as_tokenizer(source), None
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file: name the folder that holds the tokenizer")
    if is_trie_tokenizer_folder(folder):
        return as_tokenizer(folder), folder
    checkpoints = [path.parent for path in folder.glob(f"checkpoint-*/{CONFIG_FILE}")]
    if checkpoints and not (folder / CONFIG_FILE).exists():
        latest = max(checkpoints, key=lambda path: (len(path.name), path.name))
        raise ValueError(f"{folder} has only checkpoints: name one, such as {latest}")
    return convert_drop_in(folder), folder
