"""Reads a saved folder, whose files a user or another program may have changed since the save."""

import json
import shlex
from pathlib import Path

from ..core.config import templates
from ..core.definition import Definition
from ..support.errors import FileError, blame_file
from ..support.files import parse_json, read_limited
from ..support.text import decode_text
from . import trie_vocab
from .cards import false_cards
from .exactness import NotExportableError
from .folder_writing import is_trie_tokenizer_folder
from .policy_options import with_policy_options
from .schema import (
    CHAT_TEMPLATE_FILE,
    CHAT_TEMPLATE_FOLDER,
    CONFIG_FILE,
    STOCK_FILE,
    Json,
    check_settings,
    without_guard,
    without_listed_templates,
)
from .tokenizer_config import DIGEST, EXPORT_DIGEST, digest, export_digest, with_edits
from .tokenizer_json import tokenizer_json

_BAD_EDIT = "has an edit that cannot be followed: {}. Undo it, and use convert or add_tokens."


def read_folder(folder: Path, *, apply_policy_edits: bool = False) -> Definition:
    """Returns the tokenizer in a folder, with any edits to its config and chat templates applied.

    Args:
        folder: A saved folder, or a vocabulary file, which is then read by itself.
        apply_policy_edits: Whether to apply an edited policy such as `do_lower_case`. By default
            such an edit is refused, because the folder's tokenizer.json would give other ids.

    Raises:
        ValueError: If the folder mixes the files of two tokenizers, or has an edit that cannot be
            applied.
    """
    path = folder / CONFIG_FILE
    definition = trie_vocab.read(folder)
    if not folder.is_dir():
        return definition
    options = parse_json(read_limited(path), path) if path.is_file() else {}
    if not is_trie_tokenizer_folder(folder):
        raise ValueError(
            f"another tokenizer class has saved over {folder}, so its {trie_vocab.FILE_NAME} is "
            "out of date. To make the folder a trie tokenizer again, use convert on it."
        )
    files = {file.stem: file for file in sorted((folder / CHAT_TEMPLATE_FOLDER).glob("*.jinja"))}
    if (folder / CHAT_TEMPLATE_FILE).is_file():
        files["default"] = folder / CHAT_TEMPLATE_FILE
    with blame_file(path, _BAD_EDIT):
        # An old release takes the digest for a setting, and saves it unchanged with a vocabulary
        # file that it may no longer fit. Such a digest is not checked.
        can_check_digests = DIGEST not in definition.settings
        if can_check_digests and options.get(DIGEST) not in (None, digest(definition)):
            raise FileError(
                folder,
                f"holds files of two saves: one was cut short, or is under way. Save it again. Its "
                f"{trie_vocab.FILE_NAME} is a whole tokenizer, which convert takes by itself.",
            )
        if can_check_digests and EXPORT_DIGEST in options:
            _refuse_changed_stock_file(folder / STOCK_FILE, options[EXPORT_DIGEST], definition)
        options = with_chat_templates(options, files)
        check_settings(options)
        definition, policies = with_edits(definition, options)
        if policies and not apply_policy_edits:
            raise FileError(
                path,
                f"sets {', '.join(policies)}, which would change ids. Undo that, or make such a "
                f"tokenizer with `hf-trie convert {shlex.quote(str(folder))} --out NEW_FOLDER`.",
            )
        return with_policy_options(definition, policies)


def _refuse_changed_stock_file(path: Path, expected: str, definition: Definition) -> None:
    """Raises `FileError` if another program has changed tokenizer.json since the save.

    `expected` is the digest that the save recorded. A file that was only reformatted is accepted.
    So is a missing or unreadable one, since it gives no wrong ids and the next save replaces it.
    """
    try:
        if export_digest(data := read_limited(path)) == expected:
            return
        content = parse_json(data, path)
    except (FileNotFoundError, FileError):
        return
    if not _is_stock_file_of(content, definition):
        raise FileError(
            path,
            "was changed by another program, so the folder holds two tokenizers. To keep that "
            "change, use convert on this file. To drop it, delete the file.",
        )


def find_outdated_files(folder: Path) -> list[str]:
    """Returns a message for each card or tokenizer.json that does not fit the saved tokenizer.

    These files do not stop `read_folder`, which does not need them.
    """
    definition, path = read_folder(folder), folder / STOCK_FILE
    problems = [f"{card} describes another tokenizer" for card in false_cards(folder, definition)]
    if path.exists():
        try:
            found = parse_json(read_limited(path), path)
        except FileError:
            return [f"{path} is damaged or cut short", *problems]
        # The stock class takes edited special tokens from the config, so the file of the unedited
        # tokenizer still serves, unless the edit changed the single or pair template.
        stored = trie_vocab.read(folder)
        acceptable = [definition]
        if templates(stored.config) == templates(definition.config):
            acceptable.append(stored)
        if not any(_is_stock_file_of(found, each) for each in acceptable):
            return [f"{path} is not this tokenizer's export, or is an older one", *problems]
    return problems


def _is_stock_file_of(content: object, definition: Definition) -> bool:
    """Tells whether parsed JSON equals the tokenizer.json that a save would write."""
    try:
        return bool(content == json.loads(tokenizer_json(definition)))
    except NotExportableError:
        return False


def with_chat_templates(options: Json, files: dict[str, Path]) -> Json:
    """Returns the options of a tokenizer_config.json with their `chat_template` resolved.

    `files` maps the name of a template to its file. If there are any, they replace the templates in
    `options`. The result is a string for a single default template, or a dict by name.
    """
    options = without_listed_templates(options)
    if files:
        texts = {name: decode_text(read_limited(path), path) for name, path in files.items()}
        options = options | {
            "chat_template": texts["default"] if list(texts) == ["default"] else texts
        }
    # An export's guard is removed, because it refuses chats that `TrieTokenizer` can encode safely,
    # with the turn markers in messages as plain text.
    match options.get("chat_template"):
        case str(template):
            return options | {"chat_template": without_guard(template)}
        case dict(named) if all(isinstance(text, str) for text in named.values()):
            return options | {"chat_template": {k: without_guard(v) for k, v in named.items()}}
    return options
