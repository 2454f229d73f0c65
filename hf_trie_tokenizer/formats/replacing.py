"""Decides whether a save may give the weights in a folder other ids than they were trained on."""

from pathlib import Path

from ..core.definition import Definition
from . import trie_vocab
from .folder_reading import read_folder
from .folder_writing import TOKENIZER_FILES, is_trie_tokenizer_folder

_WEIGHT_FOLDERS = ("", "onnx/", "checkpoint-*/")
_WEIGHT_FILES = (
    *("*.safetensors", "*model*.bin", "*.pt", "*.pth", "*.ckpt"),
    *("*.gguf", "*.onnx", "*.h5", "*.msgpack"),
)
_VOCABULARY_FILES = (*TOKENIZER_FILES, "*vocab*", "*.model", "*.tiktoken")


def has_weights(folder: Path) -> bool:
    """Tells whether the folder, its `onnx` subfolder or a checkpoint in it has model weights."""
    return any(
        any(folder.glob(subfolder + name))
        for subfolder in _WEIGHT_FOLDERS
        for name in _WEIGHT_FILES
    )


def is_same_or_later_version(new: Definition, old: Definition) -> bool:
    """Tells whether `new` is the tokenizer `old`, or a later version of it."""
    if old.version > new.version:
        return False
    return old.fingerprint in (new.at_version(old.version).fingerprint, new.fingerprint)


def changes_ids_of_weights(folder: Path, new: Definition, drop_in_for: Path | None) -> bool:
    """Tells whether the folder has weights, and a tokenizer whose ids `new` may not keep.

    `drop_in_for` is the resolved folder for whose own tokenizer `new` is a drop-in, if there is
    one. The ids of any other kind of tokenizer are not compared, and so count as different.
    """
    # Another process may be making a first save here. If `is_trie_tokenizer_folder` were asked
    # before the files are listed, that save's files could appear in between, and pass for another
    # kind of tokenizer.
    has_tokenizer = any(any(folder.glob(name)) for name in _VOCABULARY_FILES)
    if not (has_tokenizer and has_weights(folder)):
        return False
    if not is_trie_tokenizer_folder(folder):
        return folder.resolve() != drop_in_for
    if not (folder / trie_vocab.FILE_NAME).exists():
        return False  # A first save is under way, or was killed.
    # During a save the folder as a whole cannot be read, but its vocabulary file stays intact.
    for read in (read_folder, trie_vocab.read):
        try:
            return not is_same_or_later_version(new, read(folder))
        except (ValueError, OSError):
            continue
    return True  # A damaged tokenizer cannot show that the ids stay the same.
