"""A saved folder: the vocabulary file, and the small files through which AutoTokenizer finds us."""

import contextlib
import copy
import itertools
import json
import tempfile
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ..core.config import ROLES, templates
from ..core.definition import Definition
from ..support.files import read_limited, replace_file, write_atomically
from ..support.text import decode_text
from . import trie_vocab
from .exactness import NotExportableError
from .schema import (
    CHAT_TEMPLATE_FILE,
    CHAT_TEMPLATE_FOLDER,
    CONFIG_FILE,
    STOCK_FILE,
    Json,
    stock_token,
    without_credentials,
)
from .tokenizer_json import tokenizer_json

LOADER_FILE = "tokenization_trie.py"
_MAX_NAME_BYTES = 230  # With its suffix, within the usual limit of 255.

_NEEDS_PACKAGE = (
    "This tokenizer needs the Python package hf-trie-tokenizer (hf_trie_tokenizer). Install it, "
    "and use AutoTokenizer."
)
# Keys of tokenizer_config.json that keep stock classes from giving other ids.
_GUARDS_WITH_EXPORT: Json = {
    # A class that does not run tokenizer.json as it is turns to this file next, and fails with
    # its name. Otherwise it would put our pieces, or none at all, into a pipeline of its own.
    "gguf_file": f"({_NEEDS_PACKAGE})",
    # Beside a Mistral config, transformers would advise replacing the export's pre-tokenizer.
    "fix_mistral_regex": False,
}
# Every class refuses text under the first key, and quotes it. The others let it get that far.
_GUARDS_WITHOUT_EXPORT: Json = {"chat_control_tokens": _NEEDS_PACKAGE, "vocab": {}, "merges": []}

# Without the `try`, transformers would advise installing a package of that name from PyPI.
_LOADER = f'''"""For AutoTokenizer with trust_remote_code=True."""

try:
    from hf_trie_tokenizer import TrieTokenizer
except ImportError as error:
    raise ImportError("{_NEEDS_PACKAGE}") from error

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


def write_folder(
    folder: Path, definition: Definition, prefix: str = "", *, jinja_files: bool = True
) -> list[Path]:
    """The one way to save, with a stock tokenizer.json where that is exact. Returns the files."""
    try:
        stock = tokenizer_json(definition)
    except NotExportableError as reason:
        stock = None
        warnings.warn(f"saved without a stock {STOCK_FILE}, because {reason}", stacklevel=3)
    files = {
        trie_vocab.FILE_NAME: trie_vocab.dumps(definition),
        **(_chat_templates(definition) if jinja_files else {}),
        **({STOCK_FILE: stock} if stock else {}),
        CONFIG_FILE: _config_file(
            definition, has_export=bool(stock), with_chat_template=not jinja_files
        ),
    }
    contents = {folder / LOADER_FILE: _LOADER} | {
        folder / (prefix + name): data for name, data in files.items()
    }
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file: a tokenizer is saved to a folder")
    folder.mkdir(parents=True, exist_ok=True)
    # All is on the disk before anything is replaced, so a full disk costs no file.
    with tempfile.TemporaryDirectory(".tmp", ".", folder) as staging:
        staged = {path: Path(staging, str(number)) for number, path in enumerate(contents)}
        for path, data in contents.items():
            write_atomically(staged[path], data)
        if not prefix:
            _set_aside_other_tokenizer(folder)
        # Stale files go first: a save that is cut short must not leave one that gives other ids.
        stale = [folder / (prefix + name) for name in (STOCK_FILE, CHAT_TEMPLATE_FILE)]
        for path in [*stale, *(folder / (prefix + CHAT_TEMPLATE_FOLDER)).glob("*.jinja")]:
            with contextlib.suppress(FileNotFoundError):  # Another save may get there first.
                if path.is_file() and path.read_bytes() != contents.get(path):
                    path.unlink()
        for path in contents:
            path.parent.mkdir(exist_ok=True)
            replace_file(staged[path], path)
    return list(contents)


def tokenizer_options(definition: Definition) -> dict[str, Any]:
    """What a Hugging Face tokenizer class is constructed with."""
    config = definition.config
    options: dict[str, Any] = {f"{role}_token": getattr(config, role) for role in ROLES}
    options |= {"sanitize_control_tokens": True} | copy.deepcopy(dict(definition.settings))
    named = {
        value
        for name, value in options.items()
        if name.endswith("_token") and isinstance(value, str)
    }
    options.setdefault(
        "extra_special_tokens", [text for text in config.special_tokens if text not in named]
    )
    # Models without token types refuse that input, so only a template written for them asks for it.
    if config.pair_template and any(token_type for _, token_type in templates(config)[1]):
        options.setdefault("model_input_names", ["input_ids", "token_type_ids", "attention_mask"])
    return options


def tokenizer_config(definition: Definition) -> dict[str, Any]:
    return {
        **tokenizer_options(definition),
        # Without this key, transformers would take the added tokens from any file it finds.
        "added_tokens_decoder": {
            id_: stock_token(token, definition.config)
            for id_, token in definition.vocabulary.added.items()
        },
        "tokenizer_class": "TrieTokenizer",
        "auto_map": {"AutoTokenizer": [f"{LOADER_FILE.removesuffix('.py')}.TrieTokenizer", None]},
    }


def without_guards(options: Json, definition: Definition) -> Json:
    """The options of a tokenizer_config.json, less what is there only to stop stock classes."""
    kept = {
        name: value
        for name, value in without_credentials(options).items()
        if name not in (*_GUARDS_WITH_EXPORT, "vocab", "merges")
    }
    if kept.get("chat_control_tokens") == _NEEDS_PACKAGE:
        del kept["chat_control_tokens"]
        if (listed := definition.settings.get("chat_control_tokens")) is not None:
            kept["chat_control_tokens"] = listed
    return kept


def outdated_files(present: Collection[str], written: Collection[str], prefix: str) -> list[str]:
    """Of the files in a repository, those that transformers could read beside a newer save."""
    names = {prefix + name for name in _REPLACED_FILES}
    if not prefix:
        names.update(_FALLBACK_FILES, _OTHER_TOKENIZERS_FILES if CONFIG_FILE in present else ())
    return [name for name in present if name.partition("/")[0] in names and name not in written]


def _config_file(definition: Definition, *, has_export: bool, with_chat_template: bool) -> bytes:
    guards = _GUARDS_WITH_EXPORT if has_export else _GUARDS_WITHOUT_EXPORT
    config: Json = tokenizer_config(definition) | guards
    if (template := config.pop("chat_template", None)) and with_chat_template:
        if not isinstance(template, str):
            template = [{"name": name, "template": text} for name, text in template.items()]
        config["chat_template"] = template
    return (json.dumps(config, indent=2, sort_keys=True, ensure_ascii=False) + "\n").encode()


def _chat_templates(definition: Definition) -> dict[str, bytes]:
    template = definition.settings.get("chat_template") or {}
    files = {}
    for name, text in ({"default": template} if isinstance(template, str) else template).items():
        if Path(name).name != name or "\0" in name or len(name.encode()) > _MAX_NAME_BYTES:
            raise ValueError(f"the chat template {name!r:.60} needs a name that can be a file's")
        path = CHAT_TEMPLATE_FILE if name == "default" else f"{CHAT_TEMPLATE_FOLDER}/{name}.jinja"
        files[path] = text.encode()
    return files


def is_ours(folder: Path) -> bool:
    """Whether we saved to the folder, and no other tokenizer class has since."""
    config = folder / CONFIG_FILE
    return (folder / trie_vocab.FILE_NAME).exists() and (
        not config.exists() or '"TrieTokenizer"' in decode_text(read_limited(config), config)
    )


def _set_aside_other_tokenizer(folder: Path) -> None:
    """Another tokenizer's files could win over ours, but they are not ours to delete."""
    config = folder / CONFIG_FILE
    names: tuple[str, ...] = _FALLBACK_FILES
    if not is_ours(folder):
        names += _REPLACED_FILES + (_OTHER_TOKENIZERS_FILES if config.exists() else ())
    if not (found := [name for name in names if (folder / name).exists()]):
        return
    backups = (folder / f"replaced-tokenizer-{number}" for number in itertools.count(1))
    backup = next(path for path in backups if not path.exists())
    backup.mkdir()
    for name in found:
        (folder / name).rename(backup / name)
    warnings.warn(f"moved another tokenizer's {', '.join(found)} to {backup}", stacklevel=4)
