"""A saved folder: the vocabulary file, and the small files through which AutoTokenizer finds us."""

import copy
import itertools
import json
import warnings
from pathlib import Path
from typing import Any

from ..core.config import ROLES, Config, templates
from ..core.definition import Definition
from ..core.vocabulary import AddedToken
from ..support.files import decode_text, read_limited, write_atomically
from . import trie_vocab

CONFIG_FILE = "tokenizer_config.json"
STOCK_FILE = "tokenizer.json"
LOADER_FILE = "tokenization_trie.py"
CHAT_TEMPLATE_FILE = "chat_template.jinja"
CHAT_TEMPLATE_FOLDER = "additional_chat_templates"
_MAX_NAME_BYTES = 230  # With its suffix and a temporary file's, within the usual limit of 255.

# Keys of tokenizer_config.json that keep stock classes from giving other ids.
STOCK_GUARDS = {
    # A class that does not run tokenizer.json as it is turns to this file next, and fails with
    # its name. Otherwise it would put our pieces, or none at all, into a pipeline of its own.
    "gguf_file": "(install and import hf_trie_tokenizer to load this tokenizer)",
    # Beside a Mistral config, transformers would advise replacing the export's pre-tokenizer.
    "fix_mistral_regex": False,
}

_LOADER = b'''"""For AutoTokenizer with trust_remote_code=True. Needs hf-trie-tokenizer."""

from hf_trie_tokenizer import TrieTokenizer

__all__ = ["TrieTokenizer"]
'''
# What transformers would read in place of our files, or on top of them.
_REPLACED_FILES = (CONFIG_FILE, STOCK_FILE, CHAT_TEMPLATE_FILE, CHAT_TEMPLATE_FOLDER)
_OTHER_TOKENIZERS_FILES = (
    *("added_tokens.json", "special_tokens_map.json", "vocab.json", "vocab.txt", "merges.txt"),
    *("spiece.model", "sentencepiece.bpe.model"),
)
# What it reads where there is no tokenizer.json, whichever class the folder names.
_FALLBACK_FILES = ("tokenizer.model", "tiktoken.model", "tekken.json")


def write_folder(
    folder: Path,
    definition: Definition,
    stock: bytes | None = None,
    prefix: str = "",
    *,
    jinja_files: bool = True,
) -> list[Path]:
    """`stock` is the matching tokenizer.json, if there is one. Returns the files written."""
    if not (stock or prefix) and (folder / STOCK_FILE).exists():
        stock = _kept_export(folder, definition)
    files = {
        trie_vocab.FILE_NAME: trie_vocab.dumps(definition),
        **(_chat_templates(definition) if jinja_files else {}),
        **({STOCK_FILE: stock} if stock else {}),
        CONFIG_FILE: _config_file(definition, with_chat_template=not jinja_files),
    }
    contents = {folder / LOADER_FILE: _LOADER} | {
        folder / (prefix + name): data for name, data in files.items()
    }
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file: a tokenizer is saved to a folder")
    folder.mkdir(parents=True, exist_ok=True)
    if not prefix:
        _set_aside_other_tokenizer(folder)
    # Stale files go first: a save that is cut short must not leave one that gives other ids.
    stale = [folder / (prefix + name) for name in (STOCK_FILE, CHAT_TEMPLATE_FILE)]
    for path in [*stale, *(folder / (prefix + CHAT_TEMPLATE_FOLDER)).glob("*.jinja")]:
        if path.is_file() and path.read_bytes() != contents.get(path):
            path.unlink()
    for path, data in contents.items():
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, data)
    return list(contents)


def tokenizer_options(definition: Definition) -> dict[str, Any]:
    """What a Hugging Face tokenizer class is constructed with."""
    config = definition.config
    options: dict[str, Any] = {f"{role}_token": getattr(config, role) for role in ROLES}
    options |= copy.deepcopy(dict(definition.settings))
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


def stock_token(token: AddedToken, config: Config) -> dict[str, Any]:
    """An added token as the stock classes read it."""
    fields = dict(vars(token))
    # They get the prefix space from a normalizer, which must not touch added tokens.
    fields["normalized"] &= not config.add_prefix_space
    return {"content": fields.pop("text"), **fields}


def tokenizer_config(definition: Definition) -> dict[str, Any]:
    return {
        **tokenizer_options(definition),
        # Without this key, transformers would take the added tokens from any file it finds.
        "added_tokens_decoder": {
            id_: stock_token(token, definition.config)
            for id_, token in definition.vocabulary.added.items()
        },
        **STOCK_GUARDS,
        "tokenizer_class": "TrieTokenizer",
        "auto_map": {"AutoTokenizer": [f"{LOADER_FILE.removesuffix('.py')}.TrieTokenizer", None]},
    }


def _config_file(definition: Definition, *, with_chat_template: bool) -> bytes:
    config = tokenizer_config(definition)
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


def _kept_export(folder: Path, definition: Definition) -> bytes | None:
    """The folder's tokenizer.json, if saving this definition leaves it true."""
    try:
        is_same = (
            is_ours(folder) and trie_vocab.read(folder).fingerprint() == definition.fingerprint()
        )
        return (folder / STOCK_FILE).read_bytes() if is_same else None
    except (OSError, ValueError):
        return None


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
