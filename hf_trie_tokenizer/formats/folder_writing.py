"""Saves a tokenizer to a folder: the vocabulary file, and the files that transformers reads."""

import contextlib
import itertools
import secrets
import shutil
import tempfile
import time
import warnings
from collections.abc import Collection
from pathlib import Path

from ..core.definition import Definition
from ..support.files import read_limited, replace_file, write_atomically
from ..support.text import decode_text
from . import trie_vocab
from .cards import refresh_cards
from .exactness import NotExportableError, why_not_in_version_1
from .schema import (
    CHAT_TEMPLATE_FILE,
    CHAT_TEMPLATE_FOLDER,
    CONFIG_FILE,
    STOCK_FILE,
)
from .tokenizer_config import LOADER_FILE, NEEDS_PACKAGE, config_file
from .tokenizer_json import tokenizer_json

_MAX_ATTEMPTS = 30
_STAGING_PREFIX = ".saving-trie-"
# With its suffix, a chat template's name must fit the usual limit of 255 bytes for a file name.
_MAX_NAME_BYTES = 230

# Without the `try`, transformers would advise installing a package of that name from PyPI.
_LOADER = f'''"""For AutoTokenizer with trust_remote_code=True."""

try:
    from hf_trie_tokenizer import TrieTokenizer
except ImportError as error:
    raise ImportError("{NEEDS_PACKAGE}") from error

__all__ = ["TrieTokenizer"]
'''.encode()
# A save writes files with these names, so those of an earlier tokenizer must not remain.
_REPLACED_FILES = (CONFIG_FILE, STOCK_FILE, CHAT_TEMPLATE_FILE, CHAT_TEMPLATE_FOLDER)
# Other tokenizer classes save these files, which transformers could read in addition to ours.
_OTHER_TOKENIZERS_FILES = (
    *("added_tokens.json", "special_tokens_map.json", "vocab.json", "vocab.txt", "merges.txt"),
    *("spiece.model", "sentencepiece.bpe.model"),
)
# transformers reads one of these if there is no tokenizer.json, whichever class the folder names.
_FALLBACK_FILES = ("tokenizer.model", "tiktoken.model", "tekken.json")
TOKENIZER_FILES = (*_REPLACED_FILES, *_OTHER_TOKENIZERS_FILES, *_FALLBACK_FILES)


def write_folder(
    folder: Path, definition: Definition, prefix: str = "", *, jinja_files: bool = True
) -> list[Path]:
    """Saves a tokenizer, and returns the paths that it wrote. Every way of saving calls this.

    A stock tokenizer.json is included if it gives the same ids, and otherwise a warning says why it
    does not. Several processes may save to one folder at once.

    Args:
        folder: The folder to save to, which is created if it is missing.
        definition: The tokenizer.
        prefix: The text to put before each file's name, except the loader's.
        jinja_files: Whether chat templates get files of their own, or go in tokenizer_config.json.
    """
    try:
        stock = tokenizer_json(definition)
    except NotExportableError as reason:
        stock = None
        warnings.warn(f"saved without a stock {STOCK_FILE}, because {reason}", stacklevel=3)
    if stock and (limit := why_not_in_version_1(definition)):
        warnings.warn(f"{STOCK_FILE} is for tokenizers 0.x: {limit}", stacklevel=3)
    # The files are replaced in this order. The config comes first and holds a digest of the new
    # tokenizer, and the vocabulary file comes last. In between, the digest does not match, so the
    # folder is refused, while the old vocabulary file is still intact.
    files = {
        CONFIG_FILE: config_file(definition, export=stock, with_chat_template=not jinja_files),
        **(chat_template_files(definition) if jinja_files else {}),
        **({STOCK_FILE: stock} if stock else {}),
        trie_vocab.FILE_NAME: trie_vocab.dumps(definition),
    }
    contents = {folder / LOADER_FILE: _LOADER} | {
        folder / (prefix + name): data for name, data in files.items()
    }
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file: a tokenizer is saved to a folder")
    folder.mkdir(parents=True, exist_ok=True)
    _discard_abandoned_saves(folder)
    # Not every file system has locks, so concurrent saves are not kept apart. Instead, the save
    # whose vocabulary file ends up in the folder checks the other files, and writes them again
    # after a random delay if another save has replaced any.
    for attempt in range(_MAX_ATTEMPTS):
        _replace_files(folder, contents, prefix)
        *others, last = contents
        others_match = all(_has_content(path, contents[path]) for path in others)
        is_consistent = others_match and not _stale_files(folder, contents, prefix)
        # If the vocabulary file differs, a later save has won, and that save checks the folder.
        if is_consistent or not _has_content(last, contents[last]):
            if not prefix:
                refresh_cards(folder, definition)
            return list(contents)
        time.sleep(secrets.randbelow(10 + 10 * attempt) / 1000)
    raise OSError(f"another process keeps saving another tokenizer to {folder}")


def _replace_files(folder: Path, contents: dict[Path, bytes], prefix: str) -> None:
    """Writes the files of `contents` in order, and removes the stale files of an earlier save."""
    # Every file is staged before any is replaced, so a full disk destroys nothing.
    with tempfile.TemporaryDirectory(".tmp", _STAGING_PREFIX, folder) as staging:
        staged = {path: Path(staging, str(number)) for number, path in enumerate(contents)}
        for path, data in contents.items():
            write_atomically(staged[path], data)
        if not prefix:
            _back_up_other_tokenizer(folder, contents)
        # Stock classes do not check the digest. So the old tokenizer.json is removed first, and
        # they fail until the new one follows the new config and chat templates.
        if not all(itertools.starmap(_has_content, contents.items())):
            (folder / (prefix + STOCK_FILE)).unlink(missing_ok=True)
        for path in contents:
            path.parent.mkdir(exist_ok=True)
            replace_file(staged[path], path)
            if path.name == prefix + CONFIG_FILE:
                for stale in _stale_files(folder, contents, prefix):
                    stale.unlink(missing_ok=True)


def _has_content(path: Path, data: bytes | None) -> bool:
    with contextlib.suppress(FileNotFoundError):  # Another save may remove the file at any time.
        return data is not None and path.stat().st_size == len(data) and path.read_bytes() == data
    return False


def _stale_files(folder: Path, contents: Collection[Path], prefix: str) -> list[Path]:
    """Returns the folder's tokenizer.json and chat templates that this save does not write."""
    named = [folder / (prefix + name) for name in (STOCK_FILE, CHAT_TEMPLATE_FILE)]
    found = [*named, *(folder / (prefix + CHAT_TEMPLATE_FOLDER)).glob("*.jinja")]
    return [path for path in found if path not in contents and path.is_file()]


def _discard_abandoned_saves(folder: Path) -> None:
    """Removes the staging folders of killed saves, which are those older than an hour."""
    for path in folder.glob(f"{_STAGING_PREFIX}*.tmp"):
        with contextlib.suppress(OSError):
            if path.stat().st_mtime < time.time() - 3600:
                shutil.rmtree(path)


def hub_files_to_delete(
    present: Collection[str], written: Collection[str], prefix: str
) -> list[str]:
    """Returns the files of a Hub repository that an upload of a new save must delete.

    These are the files among `present` that are not among the `written` ones, and that transformers
    could read together with the new save.
    """
    names = {prefix + name for name in _REPLACED_FILES}
    if not prefix:
        names.update(_FALLBACK_FILES, _OTHER_TOKENIZERS_FILES if CONFIG_FILE in present else ())
    return [name for name in present if name.partition("/")[0] in names and name not in written]


def chat_template_files(definition: Definition) -> dict[str, bytes]:
    """Returns the content of each chat template's file, by its path within a saved folder."""
    template = definition.settings.get("chat_template") or {}
    files = {}
    for name, text in ({"default": template} if isinstance(template, str) else template).items():
        if Path(name).name != name or "\0" in name or len(name.encode()) > _MAX_NAME_BYTES:
            raise ValueError(f"the chat template {name!r:.60} needs a name that can be a file's")
        path = CHAT_TEMPLATE_FILE if name == "default" else f"{CHAT_TEMPLATE_FOLDER}/{name}.jinja"
        files[path] = text.encode()
    return files


def is_trie_tokenizer_folder(folder: Path) -> bool:
    """Tells whether the folder's tokenizer was saved by this package, even if only in part.

    The answer is false once another tokenizer class has saved over the folder.
    """
    try:
        config = decode_text(read_limited(folder / CONFIG_FILE), folder / CONFIG_FILE)
    except (FileNotFoundError, NotADirectoryError):
        return (folder / trie_vocab.FILE_NAME).exists()
    return '"TrieTokenizer"' in config


def other_tokenizers_files(folder: Path) -> list[Path]:
    """Returns the files of another tokenizer that transformers could read in place of ours."""
    names: tuple[str, ...] = _FALLBACK_FILES
    if not is_trie_tokenizer_folder(folder):
        names += (trie_vocab.FILE_NAME, *_REPLACED_FILES)
        if (folder / CONFIG_FILE).exists():
            names += _OTHER_TOKENIZERS_FILES
    return [folder / name for name in names if (folder / name).exists()]


def _back_up_other_tokenizer(folder: Path, contents: dict[Path, bytes]) -> None:
    """Moves another tokenizer's files into a new subfolder, since they may be the only copy."""
    found = [
        path
        for path in other_tokenizers_files(folder)
        if not _has_content(path, contents.get(path))
    ]
    if not found:
        return
    for number in itertools.count(1):
        with contextlib.suppress(FileExistsError):
            (backup := folder / f"replaced-tokenizer-{number}").mkdir()
            break
    # The config is moved last, because a concurrent save needs it to recognize the remaining files
    # as another tokenizer's.
    for path in sorted(found, key=lambda path: path.name == CONFIG_FILE):
        with contextlib.suppress(FileNotFoundError):
            path.rename(backup / path.name)
    if moved := sorted(path.name for path in backup.iterdir()):
        warnings.warn(f"moved another tokenizer's {', '.join(moved)} to {backup}", stacklevel=5)
    else:
        backup.rmdir()
