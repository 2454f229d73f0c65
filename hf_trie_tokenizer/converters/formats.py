"""Telling which format a file has, and calling its reader."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .. import storage
from ..files import decode_text, parse_json, read_limited
from ..vocabulary import brief
from . import (
    model_folder,
    piece_list,
    rwkv,
    sentencepiece_files,
    tiktoken_ranks,
    tokenizer_json,
    vocab_json,
    wordpiece,
)
from .id_spaces import apply_id_space
from .imported import Imported
from .lines import SCORED, split_lines
from .source import Source

_LINE_READERS = {
    "wordpiece": wordpiece.read,
    "sentencepiece-vocab": sentencepiece_files.read_vocab,
    "tiktoken": tiktoken_ranks.read,
    "rwkv": rwkv.read,
    "pieces": piece_list.read_lines,
}
FORMATS = ("json", "sentencepiece", *_LINE_READERS)

# In order of how much each says.
_USUAL_FILES = (
    *(storage.FILE_NAME, "tokenizer.json", "vocab.txt", "tokenizer.model", "spiece.model"),
    *(
        "sentencepiece.bpe.model",
        "spm.model",
        "vocab.json",
        "tiktoken.model",
        "rwkv_vocab_v20230424.txt",
    ),
)
_OTHER_FILES = ("*.model", "*.tiktoken", "rwkv_vocab*.txt", "*.vocab")
# Such a file belongs with the tokenizer_config.json beside it. Any other is read alone.
_FILES_OF_A_FOLDER = ("tokenizer.json", "vocab.txt", "vocab.json")
_NOT_VOCABULARIES = {
    b"version https://git-lfs": "is a Git LFS pointer. Run `git lfs pull`",
    b"<!doctype html": "is a web page. Download the raw file",
    b"<html>\n<": "is a web page. Download the raw file",
    b"#version:": "is a list of BPE merges. Convert the vocab.json beside it",
    b"\x1f\x8b": "is compressed. Unpack it first",
    b"\xfd7zxz": "is compressed. Unpack it first",
    b"pk\x03\x04": "is an archive. Unpack it first",
}


def read_source(source: Source, format: str | None) -> Imported:
    if format not in (None, *FORMATS):
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    path = source.file or _main_file(source)
    data = read_limited(path)
    with _naming(path):
        imported = _read_file(path, data, format or _detect(path, data), source)
        if not any(imported.pieces) and not imported.added:
            raise ValueError("it holds no pieces")
    if imported.definition:
        return imported
    is_alone = source.file is not None and path.name not in _FILES_OF_A_FOLDER
    with _naming(f"the tokenizer_config.json of {source.name}"):
        options = {} if is_alone else model_folder.read_options(source)
        model = {} if is_alone else source.json("config.json")
        options.setdefault(
            "tokenizer_class", model.get("tokenizer_class") or model.get("model_type")
        )
        if imported.format.startswith("SentencePiece") and not is_alone:
            apply_id_space(imported, options)
        model_folder.apply_options(
            imported, options, has_pipeline=imported.format.startswith("tokenizer.json")
        )
    if (
        imported.config.get("normalization")
        and imported.config.get("wordpiece") is True
        and "lowercase" not in imported.config
    ):
        wordpiece.guess_casing(imported)
    with _naming(path):
        imported.vocabulary()
    return imported


def _main_file(source: Source) -> Path:
    for name in _USUAL_FILES:
        if path := source.find(name):
            return path
    for pattern in _OTHER_FILES:
        if len(found := source.list_folder(pattern)) > 1:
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


def _detect(path: Path, data: bytes) -> str:
    for start, problem in _NOT_VOCABULARIES.items():
        if data[:40].lstrip().lower().startswith(start):
            raise ValueError(f"{path} {problem}.")
    suffix = path.suffix.lower()
    if re.match(rb"\n.\n.[^\x15]{1,40}\x15", data, re.DOTALL) or (
        suffix in (".model", ".spm")
        and not tiktoken_ranks.LINE.search(data[:40].decode("latin-1").replace("\0", ""))
    ):
        return "sentencepiece"
    text = decode_text(data, path)
    if not text.strip("\r\n"):
        raise ValueError(f"{path} is empty. Copy or download it again.")
    if suffix == ".json" or re.match(r'\s*(\{\s*"[^\n]*"\s*:|\[\s*"[^\n]*"\s*[,\]])', text[:4096]):
        return "json"
    head = [line for line in split_lines(text[:20_000])[:50] if line]

    def most_match(pattern: re.Pattern[str]) -> bool:
        return 2 * sum(bool(pattern.fullmatch(line)) for line in head) >= len(head)

    if most_match(rwkv.LINE) or re.match(r"[0-9]+ b?['\"]", head[0] if head else ""):
        return "rwkv"
    if suffix in (".tiktoken", ".model") or (
        most_match(tiktoken_ranks.LINE) and "=" in "".join(head)
    ):
        return "tiktoken"
    if (
        re.search(r"(?:\A|[\r\n])\[UNK\](?:[\t\r\n]|\Z)", text)
        and "▁" not in "".join(head)
        and suffix != ".vocab"
    ):
        return "wordpiece"
    if most_match(SCORED) and (suffix == ".vocab" or "\n▁" in text):
        return "sentencepiece-vocab"
    if path.name == "vocab.txt" and "\n##" in text:
        return "wordpiece"
    if (
        suffix not in ("", ".txt", ".vocab", ".list", ".tsv")
        or "\0" in text[:4096].replace("\n\0\n", "")[1:]
    ):
        raise ValueError(
            f'{path} is in no known vocabulary format. If it has one piece a line, set format to "pieces".'
        )
    return "pieces"


def _read_file(path: Path, data: bytes, format: str, source: Source) -> Imported:
    if format == "sentencepiece":
        return sentencepiece_files.read_model(path, data)
    if format in _LINE_READERS:
        return _LINE_READERS[format](path, decode_text(data, path))
    match parse_json(data, path, object_pairs_hook=_without_repeats):
        case {"format": storage.FORMAT}:
            return _from_saved(data, path)
        case {"model": dict()} as file:
            return tokenizer_json.read(file)
        case dict(vocab) if (
            2 * sum(type(id_) is int for id_ in vocab.values()) > len(vocab)
            and "model_type" not in vocab
        ):
            return vocab_json.read(vocab, source)
        case list(pieces):
            return piece_list.read_array(pieces)
    raise ValueError(
        f"{path} holds no vocabulary. Convert a tokenizer.json or a vocab.json, or the whole folder."
    )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated name would lose its first id without a word."""
    content = dict(pairs)
    for name, value in pairs if len(content) < len(pairs) else ():
        if content[name] != value:
            raise ValueError(
                f"it gives {brief(name)} twice, as {value!r:.20} and {content[name]!r:.20}"
            )
    return content


def _from_saved(data: bytes, path: Path) -> Imported:
    definition = storage.loads(data, path)
    vocabulary = definition.vocabulary
    return Imported(
        "trie tokenizer",
        *(list(vocabulary.pieces), dict(vocabulary.added), set(vocabulary.decode_only)),
        config=dict(vars(definition.config)),
        settings=dict(definition.settings),
        is_exact=True,
        load_encoder="the source is a trie tokenizer already",
        definition=definition,
    )


@contextmanager
def _naming(file: object) -> Iterator[None]:
    """Readers index into a file's structure freely. Where it is not as expected, this says so."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        if isinstance(error, ValueError) and re.match(
            rf"{re.escape(str(file))}|\S+\.(json|jinja)\b", str(error)
        ):
            raise
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(
            f"{file} cannot be imported: {cause}. Correct it, or copy or download it again."
        ) from error
