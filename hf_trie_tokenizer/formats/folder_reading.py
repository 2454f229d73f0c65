"""Opening a saved folder, in which people and other tools may have changed things."""

import dataclasses
import warnings
from pathlib import Path

from ..core.definition import Definition
from ..support.errors import blame_file
from ..support.files import parse_json, read_limited
from ..support.text import decode_text
from . import trie_vocab
from .folder_writing import (
    is_ours,
    tokenizer_config,
    without_guards,
)
from .schema import (
    CHAT_TEMPLATE_FILE,
    CHAT_TEMPLATE_FOLDER,
    CONFIG_FILE,
    Json,
    check_settings,
    without_listed_templates,
)


def with_folder_settings(definition: Definition, folder: Path) -> Definition:
    """With the settings and chat templates that transformers would read from its folder."""
    path = folder / CONFIG_FILE
    if not path.is_file():
        return definition
    if not is_ours(folder):
        warnings.warn(
            f"another tokenizer was saved over {folder}, and AutoTokenizer loads that one. This is "
            f"the older {trie_vocab.FILE_NAME}; to import the newer, use convert",
            stacklevel=3,
        )
        return definition
    options, written = parse_json(read_limited(path), path), tokenizer_config(definition)
    files = {file.stem: file for file in sorted((folder / CHAT_TEMPLATE_FOLDER).glob("*.jinja"))}
    if (folder / CHAT_TEMPLATE_FILE).is_file():
        files["default"] = folder / CHAT_TEMPLATE_FILE
    with blame_file(path, trie_vocab.DAMAGED):
        options = with_chat_templates(without_guards(options, definition), files)
        check_settings(options)
    edits = {
        name: value
        for name, value in options.items()
        if name not in ("added_tokens_decoder", "auto_map")
        and (name not in written or value != written[name])
    }
    return dataclasses.replace(definition, settings={**definition.settings, **edits})


def with_chat_templates(options: Json, files: dict[str, Path]) -> Json:
    """Files, by template name, win over tokenizer_config.json. Several templates become a dict."""
    if not files:
        return without_listed_templates(options)
    texts = {name: decode_text(read_limited(path), path) for name, path in files.items()}
    return options | {"chat_template": texts["default"] if list(texts) == ["default"] else texts}
