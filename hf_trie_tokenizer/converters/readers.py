"""Chooses the file to read from a source, and calls the reader for its format."""

import functools
import re
from pathlib import Path
from typing import Any

from ..core.definition import Definition
from ..core.vocabulary import quote
from ..formats import trie_vocab
from ..formats.folder_reading import read_folder
from ..formats.folder_writing import is_trie_tokenizer_folder
from ..formats.schema import CHAT_TEMPLATE_FILE, CHAT_TEMPLATE_FOLDER, CONFIG_FILE
from ..support.errors import FileError, blame_file
from ..support.files import parse_json, read_limited
from ..support.text import decode_text
from . import (
    model_folder,
    piece_list,
    rwkv,
    sentencepiece_files,
    tekken,
    tiktoken_ranks,
    tokenizer_json,
    vocab_json,
    wordpiece,
)
from .detection import detect
from .imported import Imported
from .source import Source
from .stock_versions import as_version_1

_LINE_READERS = {
    "wordpiece": wordpiece.read,
    "sentencepiece-vocab": sentencepiece_files.read_vocab,
    "tiktoken": tiktoken_ranks.read,
    "rwkv": rwkv.read,
    "pieces": piece_list.read_lines,
}
FORMATS = ("json", "sentencepiece", *_LINE_READERS)

# A folder's main file is the first of these that it has. Those that hold more rules come first.
_USUAL_FILES = (
    *(trie_vocab.FILE_NAME, "tokenizer.json", "vocab.txt", "tokenizer.model", "spiece.model"),
    *("sentencepiece.bpe.model", "spm.model", "vocab.json", "tiktoken.model", "tekken.json"),
)
_OTHER_FILES = ("*.model", "*.tiktoken", "rwkv_vocab*.txt", "rwkv_vocab*.json", "*.vocab")
# When one of these files is named as the source, the tokenizer_config.json beside it applies too.
# Any other file is read alone.
_FILES_READ_WITH_CONFIG = ("tokenizer.json", "vocab.txt", "vocab.json")
_NOT_IMPORTED = "cannot be imported: {}. Correct it, or copy or download it again."
_ID = re.compile(r"[0-9]+(\.0)?")


def read_source(source: Source, format: str | None) -> Imported:
    """Reads a source's vocabulary file, together with the folder's other files where they apply.

    `format` is one of `FORMATS`, or None to detect it. The result holds none of the user's
    overrides yet. A file that cannot be read raises a FileError that names it.
    """
    if format not in (None, *FORMATS):
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    path = source.file or main_file(source)
    data = read_limited(path)
    with blame_file(path, _NOT_IMPORTED):
        detected = format or detect(path, data)
        try:
            with blame_file(path, _NOT_IMPORTED):
                imported = _read_file(path, data, detected, source)
        except FileError as error:
            # A list of pieces can start like an RWKV or JSON file, so a guess may have been wrong.
            is_format_certain = format or path.suffix == ".json" or "rwkv" in path.name
            if is_format_certain or detected not in ("rwkv", "json"):
                raise
            problem = f'{error.problem} If each whole line is a piece, set format to "pieces".'
            raise FileError(error.path, problem, error.line) from error
        if not any(imported.pieces) and not imported.added:
            raise ValueError("it holds no pieces")
        if format is None and imported.format == piece_list.FORMAT:
            imported = piece_list.respell(path, imported, detected)
        imported.check()
    if imported.definition:
        if source.file:
            return imported
        # For a Hub name, these two calls download the files that `read_folder` will look for.
        source.find(CHAT_TEMPLATE_FILE)
        source.matching(f"{CHAT_TEMPLATE_FOLDER}/*.jinja")
        return _from_definition(read_folder(path.parent, apply_policy_edits=True))
    if source.file and path.name not in _FILES_READ_WITH_CONFIG:
        model_folder.apply_options(imported, {})
        return imported
    with blame_file(f"the {CONFIG_FILE} of {source.name}", _NOT_IMPORTED):
        model_folder.apply_folder(imported, source)
        imported.check()
    return imported


def main_file(source: Source) -> Path:
    """Returns the vocabulary file that is read when the source is a folder or a Hub name."""
    for name in _USUAL_FILES:
        path = source.find(name)
        # Our file is stale if another kind of tokenizer has since been saved to the folder.
        if path and (
            name != trie_vocab.FILE_NAME
            or not source.find(CONFIG_FILE)
            or is_trie_tokenizer_folder(path.parent)
        ):
            return path
    for pattern in _OTHER_FILES:
        if len(found := source.matching(pattern)) > 1:
            raise ValueError(
                f"{source.name} has {found[0].name} and {found[1].name}: name the file to convert"
            )
        if found:
            return found[0]
    if source.folder is None:
        raise FileNotFoundError(
            f"{source.name} is no local path, and no Hub model with a vocabulary that can be read"
        )
    raise FileNotFoundError(
        f"{source.name} has no vocabulary file, such as tokenizer.json, vocab.txt or a .model"
    )


def stands_for_folder(source: Source) -> bool:
    """Tells whether converting the source gives the tokenizer that its local folder holds.

    That is so for the folder itself, and for its main file unless a config is left unread. Any
    other file in the folder may be a vocabulary that the folder's weights have never seen.
    """
    if source.file is None:
        return source.folder is not None
    if source.file.name not in _FILES_READ_WITH_CONFIG and source.find(CONFIG_FILE):
        return False
    try:
        return source.file == main_file(source)
    except (FileNotFoundError, ValueError):  # The folder has no main file, or several candidates.
        return False


def _read_file(path: Path, data: bytes, format: str, source: Source) -> Imported:
    if format == "sentencepiece":
        return sentencepiece_files.read_model(path, data)
    if format in _LINE_READERS:
        return _LINE_READERS[format](path, decode_text(data, path))
    match parse_json(
        data, path, object_pairs_hook=functools.partial(_dict_without_repeated_keys, path)
    ):
        case {"format": trie_vocab.FORMAT}:
            return _from_definition(trie_vocab.loads(data, path))
        case {"model": dict()} as file:
            return tokenizer_json.read(as_version_1(file, path))
        case {"config": {"default_vocab_size": _}, "vocab": list()} as file:
            return tekken.read(file)
        case dict(vocab) if rwkv.is_json(vocab):
            return rwkv.read_json(vocab)
        case dict(vocab) if _maps_to_ids(vocab):
            return vocab_json.read(vocab, source)
        case list(pieces):
            return piece_list.read_array(pieces)
    raise FileError(
        path, "holds no vocabulary. Convert a tokenizer.json, a vocab.json or the whole folder."
    )


def _maps_to_ids(content: dict[str, Any]) -> bool:
    """Tells whether a JSON object is a vocab.json, which it is if most of its values are ids.

    A model's config.json is mostly numbers too, so it is recognized by its `model_type`.
    """
    is_config = isinstance(content.get("model_type"), str)
    # Ids such as "7" and 7.0 count, so that the reader can say what is wrong with them.
    ids = [id_ for id_ in content.values() if type(id_) is int or _ID.fullmatch(f"{id_}"[:20])]
    return 2 * len(ids) > len(content) and not is_config


def _dict_without_repeated_keys(path: Path, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Builds a JSON object, and refuses one that gives a name two different values.

    Python's parser would keep the last value, so a piece would silently lose its first id.
    """
    content = dict(pairs)
    for name, value in pairs if len(content) < len(pairs) else ():
        if content[name] != value:
            cause = f"it gives {quote(name)} twice, as {value!r:.20} and {content[name]!r:.20}"
            raise FileError(path, _NOT_IMPORTED.format(cause))
    return content


def _from_definition(definition: Definition) -> Imported:
    """Wraps a saved trie tokenizer as a source."""
    vocabulary = definition.vocabulary
    return Imported(
        "trie tokenizer",
        list(vocabulary.pieces),
        dict(vocabulary.added),
        set(vocabulary.decode_only),
        config=dict(vars(definition.config)),
        settings=dict(definition.settings),
        is_exact=True,
        load_encoder="the source is a trie tokenizer already",
        definition=definition,
    )
