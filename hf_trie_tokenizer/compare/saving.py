"""Keeping the tokenizers that a comparison trained, each as its own library saves it."""

import os
import re
import tempfile
from pathlib import Path

from ..formats import trie_vocab
from ..support.files import write_atomically
from .adapters import SentencePieceAdapter, TrieAdapter
from .lineup import Entry


def prepare(folder: str | os.PathLike[str]) -> Path:
    """Fails before the long work, not after it."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from None
    return Path(folder)


def save_all(entries: list[Entry], folder: Path) -> None:
    """The same comparison may run again. Nothing else is saved over."""
    files = {folder / _file_name(entry): entry.adapter for entry in entries}
    for path, adapter in files.items():
        is_same = path.is_file() and path.read_bytes() == adapter.save()
        if not is_same and path.parent.exists() and any(path.parent.iterdir()):
            raise FileExistsError(f"{path.parent} holds another tokenizer: save to another folder")
    for path, adapter in files.items():
        if path.exists():
            continue
        if isinstance(adapter, TrieAdapter):
            adapter.tokenizer.save(path.parent)
        else:
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, adapter.save())


def _file_name(entry: Entry) -> Path:
    names = {TrieAdapter: trie_vocab.FILE_NAME, SentencePieceAdapter: "tokenizer.model"}
    name = next(
        (n for kind, n in names.items() if isinstance(entry.adapter, kind)), "tokenizer.json"
    )
    return Path(re.sub(r"\W+", "-", entry.name.lower()), name)
