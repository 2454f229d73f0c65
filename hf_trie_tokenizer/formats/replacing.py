"""Whether a save would give the weights in a folder other ids than those they were trained on."""

from pathlib import Path

from ..core.definition import Definition
from . import trie_vocab
from .folder_reading import read_folder
from .folder_writing import TOKENIZER_FILES, is_ours

_WEIGHT_FOLDERS = ("", "onnx/", "checkpoint-*/")
_WEIGHT_FILES = (
    *("*.safetensors", "*model*.bin", "*.pt", "*.pth", "*.ckpt"),
    *("*.gguf", "*.onnx", "*.h5", "*.msgpack"),
)
_VOCABULARY_FILES = (*TOKENIZER_FILES, "*vocab*", "*.model", "*.tiktoken")


def has_weights(folder: Path) -> bool:
    return any(
        any(folder.glob(subfolder + name))
        for subfolder in _WEIGHT_FOLDERS
        for name in _WEIGHT_FILES
    )


def continues(new: Definition, old: Definition) -> bool:
    """Tells whether `new` is the tokenizer `old`, or a later version of it."""
    if old.version > new.version:
        return False
    return old.fingerprint in (new.at_version(old.version).fingerprint, new.fingerprint)


def changes_ids_of_weights(folder: Path, new: Definition, drop_in_for: Path | None) -> bool:
    """Tells whether the folder has weights, and a tokenizer whose ids `new` may not keep.

    `drop_in_for` is the resolved folder from which `new` was converted, if it is a drop-in.
    """
    # The files are listed before `is_ours` is asked, since another rank may be saving just now.
    has_tokenizer = any(any(folder.glob(name)) for name in _VOCABULARY_FILES)
    if not (has_tokenizer and has_weights(folder)):
        return False
    if not is_ours(folder):
        return folder.resolve() != drop_in_for
    if not (folder / trie_vocab.FILE_NAME).exists():
        return False  # A first save is under way, or was killed.
    # The vocabulary file stays whole during a save, when the folder as a whole cannot be read.
    for read in (read_folder, trie_vocab.read):
        try:
            return not continues(new, read(folder))
        except (ValueError, OSError):
            continue
    return True
