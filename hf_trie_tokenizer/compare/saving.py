"""Keeping the tokenizers that a comparison trained, each as its own library saves it."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ..formats import trie_vocab
from ..support.files import write_atomically
from .adapters import Adapter, SentencePieceAdapter, StockAdapter, TrieAdapter
from .lineup import Entry

_FILE_NAMES: dict[type[Adapter], str] = {
    TrieAdapter: trie_vocab.FILE_NAME,
    SentencePieceAdapter: "tokenizer.model",
    StockAdapter: "tokenizer.json",
}


def prepare(folder: str | os.PathLike[str], names: Iterable[str]) -> Path:
    """Makes the folder, and raises whatever can be known before these tokenizers are trained."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from None
    for place in (Path(folder, _folder_name(name)) for name in names):
        if _is_taken(place) and not any((place / file).is_file() for file in _FILE_NAMES.values()):
            raise FileExistsError(f"{place} is in the way: remove it, or save to another folder")
    return Path(folder)


def save_all(entries: list[Entry], folder: Path) -> None:
    """Saves each in a folder of its own. The same comparison may run again, but no other."""
    missing = {}
    for entry in entries:
        place = folder / _folder_name(entry.name)
        file = place / _FILE_NAMES[type(entry.adapter)]
        if not _is_taken(place):
            missing[place] = entry.adapter
        elif not file.is_file() or file.read_bytes() != entry.adapter.save():
            raise FileExistsError(f"{place} holds another tokenizer: save to another folder")
    for place, adapter in missing.items():
        _save(adapter, place)


def _save(adapter: Adapter, place: Path) -> None:
    """The folder gets its name once it is whole, so a killed run leaves nothing in the way."""
    with tempfile.TemporaryDirectory(".tmp", ".saving-", place.parent) as staging:
        staged = Path(staging, place.name)
        staged.mkdir()
        if isinstance(adapter, TrieAdapter):
            adapter.tokenizer.save(staged)
        else:
            write_atomically(staged / _FILE_NAMES[type(adapter)], adapter.save())
        if place.is_dir():
            place.rmdir()  # Windows does not rename over a folder, even an empty one.
        staged.rename(place)


def _is_taken(place: Path) -> bool:
    return any(place.iterdir()) if place.is_dir() else os.path.lexists(place)


def _folder_name(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower())
