"""Saves the tokenizers that a comparison trained, each in the format of its own library."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ..formats import trie_vocab
from ..support.files import write_atomically
from .adapters import Adapter, SentencePieceAdapter, TokenizersAdapter, TrieAdapter
from .lineup import Entry

_FILE_NAMES: dict[type[Adapter], str] = {
    TrieAdapter: trie_vocab.FILE_NAME,
    SentencePieceAdapter: "tokenizer.model",
    TokenizersAdapter: "tokenizer.json",
}


def prepare(folder: str | os.PathLike[str], names: Iterable[str]) -> Path:
    """Creates the output folder, and checks that tokenizers with these names can be saved in it.

    This runs before training, so that an unwritable folder or an unrelated file is reported early.
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from None
    for subfolder in (Path(folder, _folder_name(name)) for name in names):
        if _is_taken(subfolder) and not any(
            (subfolder / file).is_file() for file in _FILE_NAMES.values()
        ):
            raise FileExistsError(
                f"{subfolder} is in the way: remove it, or save to another folder"
            )
    return Path(folder)


def save_all(entries: list[Entry], folder: Path) -> None:
    """Saves each entry in a subfolder of its own, and never overwrites anything.

    A subfolder that already holds the same tokenizer is left alone, so a comparison can be
    repeated. If one holds anything else, a FileExistsError is raised before any entry is saved.
    """
    missing = {}
    for entry in entries:
        subfolder = folder / _folder_name(entry.name)
        file = subfolder / _FILE_NAMES[type(entry.adapter)]
        if not _is_taken(subfolder):
            missing[subfolder] = entry.adapter
        elif not file.is_file() or file.read_bytes() != entry.adapter.save():
            raise FileExistsError(f"{subfolder} holds another tokenizer: save to another folder")
    for subfolder, adapter in missing.items():
        _save(adapter, subfolder)


def _save(adapter: Adapter, subfolder: Path) -> None:
    """Writes to a temporary folder and renames it, so that a killed run does not block the next."""
    with tempfile.TemporaryDirectory(".tmp", ".saving-", subfolder.parent) as staging:
        staged = Path(staging, subfolder.name)
        staged.mkdir()
        if isinstance(adapter, TrieAdapter):
            adapter.tokenizer.save(staged)
        else:
            write_atomically(staged / _FILE_NAMES[type(adapter)], adapter.save())
        if subfolder.is_dir():
            subfolder.rmdir()  # Windows does not rename over a folder, even an empty one.
        staged.rename(subfolder)


def _is_taken(path: Path) -> bool:
    """Tells whether anything other than an empty folder exists at `path`."""
    return any(path.iterdir()) if path.is_dir() else os.path.lexists(path)


def _folder_name(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower())
