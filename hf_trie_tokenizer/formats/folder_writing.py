"""A saved folder: the vocabulary file, and the small files through which AutoTokenizer finds us."""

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

_ATTEMPTS = 30
_STAGING = ".saving-trie-"
_MAX_NAME_BYTES = 230  # With its suffix, within the usual limit of 255.

# Without the `try`, transformers would advise installing a package of that name from PyPI.
_LOADER = f'''"""For AutoTokenizer with trust_remote_code=True."""

try:
    from hf_trie_tokenizer import TrieTokenizer
except ImportError as error:
    raise ImportError("{NEEDS_PACKAGE}") from error

__all__ = ["TrieTokenizer"]
'''.encode()
# What transformers would read in place of our files, or on top of them.
_REPLACED_FILES = (CONFIG_FILE, STOCK_FILE, CHAT_TEMPLATE_FILE, CHAT_TEMPLATE_FOLDER)
_OTHER_TOKENIZERS_FILES = (
    *("added_tokens.json", "special_tokens_map.json", "vocab.json", "vocab.txt", "merges.txt"),
    *("spiece.model", "sentencepiece.bpe.model"),
)
# What it reads where there is no tokenizer.json, whichever class the folder names.
_FALLBACK_FILES = ("tokenizer.model", "tiktoken.model", "tekken.json")
TOKENIZER_FILES = (*_REPLACED_FILES, *_OTHER_TOKENIZERS_FILES, *_FALLBACK_FILES)


def write_folder(
    folder: Path, definition: Definition, prefix: str = "", *, jinja_files: bool = True
) -> list[Path]:
    """The one way to save, with a stock tokenizer.json where that is exact. Returns the files."""
    try:
        stock = tokenizer_json(definition)
    except NotExportableError as reason:
        stock = None
        warnings.warn(f"saved without a stock {STOCK_FILE}, because {reason}", stacklevel=3)
    if stock and (limit := why_not_in_version_1(definition)):
        warnings.warn(f"{STOCK_FILE} is for tokenizers 0.x: {limit}", stacklevel=3)
    # The order matters. The config names its vocabulary file by a digest, so the folder is refused
    # from the first of these until the last, and until then the old vocabulary file is whole.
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
    # Not every file system has locks. So where saves meet, the one that wrote last checks the rest.
    for attempt in range(_ATTEMPTS):
        _replace_files(folder, contents, prefix)
        *others, last = contents
        is_whole = all(_holds(path, contents[path]) for path in others)
        if (is_whole and not _stale_files(folder, contents, prefix)) or not _holds(
            last, contents[last]
        ):
            if not prefix:
                refresh_cards(folder, definition)
            return list(contents)
        time.sleep(secrets.randbelow(10 + 10 * attempt) / 1000)
    raise OSError(f"another process keeps saving another tokenizer to {folder}")


def _replace_files(folder: Path, contents: dict[Path, bytes], prefix: str) -> None:
    # All is on the disk before anything is replaced, so a full disk costs no file.
    with tempfile.TemporaryDirectory(".tmp", _STAGING, folder) as staging:
        staged = {path: Path(staging, str(number)) for number, path in enumerate(contents)}
        for path, data in contents.items():
            write_atomically(staged[path], data)
        if not prefix:
            _set_aside_other_tokenizer(folder, contents)
        # Stock classes know no digest, so they get no export until all that they read is new.
        if not all(itertools.starmap(_holds, contents.items())):
            (folder / (prefix + STOCK_FILE)).unlink(missing_ok=True)
        for path in contents:
            path.parent.mkdir(exist_ok=True)
            replace_file(staged[path], path)
            for stale in (
                _stale_files(folder, contents, prefix) if path.name == prefix + CONFIG_FILE else ()
            ):
                stale.unlink(missing_ok=True)


def _holds(path: Path, data: bytes | None) -> bool:
    with contextlib.suppress(FileNotFoundError):  # Another save may remove it at any time.
        return data is not None and path.stat().st_size == len(data) and path.read_bytes() == data
    return False


def _stale_files(folder: Path, contents: Collection[Path], prefix: str) -> list[Path]:
    named = [folder / (prefix + name) for name in (STOCK_FILE, CHAT_TEMPLATE_FILE)]
    found = [*named, *(folder / (prefix + CHAT_TEMPLATE_FOLDER)).glob("*.jinja")]
    return [path for path in found if path not in contents and path.is_file()]


def _discard_abandoned_saves(folder: Path) -> None:
    """What a killed save left. None that is running takes an hour."""
    for path in folder.glob(f"{_STAGING}*.tmp"):
        with contextlib.suppress(OSError):
            if path.stat().st_mtime < time.time() - 3600:
                shutil.rmtree(path)


def outdated_files(present: Collection[str], written: Collection[str], prefix: str) -> list[str]:
    """Of the files in a repository, those that transformers could read beside a newer save."""
    names = {prefix + name for name in _REPLACED_FILES}
    if not prefix:
        names.update(_FALLBACK_FILES, _OTHER_TOKENIZERS_FILES if CONFIG_FILE in present else ())
    return [name for name in present if name.partition("/")[0] in names and name not in written]


def chat_template_files(definition: Definition) -> dict[str, bytes]:
    template = definition.settings.get("chat_template") or {}
    files = {}
    for name, text in ({"default": template} if isinstance(template, str) else template).items():
        if Path(name).name != name or "\0" in name or len(name.encode()) > _MAX_NAME_BYTES:
            raise ValueError(f"the chat template {name!r:.60} needs a name that can be a file's")
        path = CHAT_TEMPLATE_FILE if name == "default" else f"{CHAT_TEMPLATE_FOLDER}/{name}.jinja"
        files[path] = text.encode()
    return files


def is_ours(folder: Path) -> bool:
    """Whether we saved to the folder, or began to, and no other tokenizer class has since."""
    try:
        config = decode_text(read_limited(folder / CONFIG_FILE), folder / CONFIG_FILE)
    except (FileNotFoundError, NotADirectoryError):
        return (folder / trie_vocab.FILE_NAME).exists()
    return '"TrieTokenizer"' in config


def other_tokenizers_files(folder: Path) -> list[Path]:
    """Those that transformers could read in place of ours."""
    names: tuple[str, ...] = _FALLBACK_FILES
    if not is_ours(folder):
        names += (trie_vocab.FILE_NAME, *_REPLACED_FILES) + (
            _OTHER_TOKENIZERS_FILES if (folder / CONFIG_FILE).exists() else ()
        )
    return [folder / name for name in names if (folder / name).exists()]


def _set_aside_other_tokenizer(folder: Path, contents: dict[Path, bytes]) -> None:
    """They are not ours to delete."""
    found = [
        path for path in other_tokenizers_files(folder) if not _holds(path, contents.get(path))
    ]
    if not found:
        return
    for number in itertools.count(1):
        with contextlib.suppress(FileExistsError):
            (backup := folder / f"replaced-tokenizer-{number}").mkdir()
            break
    # The config goes last: until then, a save that meets this one knows the rest for what it is.
    for path in sorted(found, key=lambda path: path.name == CONFIG_FILE):
        with contextlib.suppress(FileNotFoundError):
            path.rename(backup / path.name)
    if moved := sorted(path.name for path in backup.iterdir()):
        warnings.warn(f"moved another tokenizer's {', '.join(moved)} to {backup}", stacklevel=5)
    else:
        backup.rmdir()
