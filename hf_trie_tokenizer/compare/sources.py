"""Opening the tokenizers that a user adds to a comparison, each with its own library."""

import importlib.util
import os
from collections.abc import Iterable
from pathlib import Path

from ..converters import sentencepiece_files, tiktoken_ranks
from ..converters.detection import detect
from ..converters.readers import _main_file, read_source
from ..converters.source import Source
from ..formats import trie_vocab
from ..formats.folder_writing import is_ours
from ..support.files import decode_text, parse_json, read_limited
from ..tokenizer import Tokenizer, load
from .adapters import SentencePiece, Stock, Tiktoken, Trie, blaming
from .lineup import Entry

Other = str | os.PathLike[str] | Tokenizer


def open_others(others: Iterable[Other]) -> list[Entry]:
    if isinstance(others, str | os.PathLike | Tokenizer):
        others = [others]
    return list({entry.name: entry for entry in map(_open, others)}.values())


def _open(other: Other) -> Entry:
    if isinstance(other, Tokenizer):
        return Entry(f"Trie {other.fingerprint[:8]}", Trie(other))
    if not isinstance(other, str | os.PathLike):
        raise TypeError(
            "another tokenizer must be a path, a Hub name or a Tokenizer of this package, "
            f"not a {type(other).__name__}; save it, and give the path"
        )
    source = Source(other)
    path = source.file or _main_file(source)
    if not source.file and path.name == trie_vocab.FILE_NAME and is_ours(path.parent):
        return Entry(source.name, Trie(load(path.parent)))
    data = read_limited(path)
    format = detect(path, data)
    with blaming(source.name):
        if format == "sentencepiece":
            return Entry(source.name, SentencePiece(sentencepiece_files._load(path, data)[1]))
        if format == "tiktoken":
            return _open_ranks(source, path, data)
        match parse_json(data, path) if format == "json" else None:
            case {"format": trie_vocab.FORMAT}:
                return Entry(source.name, Trie(Tokenizer(trie_vocab.loads(data, path))))
            case {"model": dict()}:
                return Entry(source.name, Stock.load(decode_text(data, path).encode()))
    read_source(source, None)  # What is wrong with a damaged file, this says best.
    return _open_with_transformers(source, path)


def _open_ranks(source: Source, path: Path, data: bytes) -> Entry:
    if importlib.util.find_spec("tiktoken") is None:
        raise ValueError(f"{path} is a tiktoken file: run `pip install tiktoken` to compare it")
    imported = tiktoken_ranks.read(path, decode_text(data, path))
    if isinstance(imported.load_encoder, str):
        raise ValueError(f"{path} cannot be run: {imported.load_encoder}")
    ranks = {piece: id_ for id_, piece in enumerate(imported.pieces) if piece}
    split = next(name for name in tiktoken_ranks._SPLITS if name in imported.notes[-1])
    note = f"{source.name} does not say how it splits words, so {split}'s split is assumed."
    return Entry(source.name, Tiktoken(ranks, tiktoken_ranks._SPLITS[split]), note=note)


def _open_with_transformers(source: Source, path: Path) -> Entry:
    """For older folders, where only the tokenizer's class knows the algorithm."""
    refusal = (
        f"{path} lists pieces, but not the algorithm that uses them. Name the model's folder, or "
        "run `hf-trie convert` and name the result, to compare it as a trie"
    )
    if source.file or not (source.json("tokenizer_config.json") or source.json("config.json")):
        raise ValueError(refusal)
    from transformers import AutoTokenizer

    folder = source.folder or source.name
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise ValueError(
            f"{source.name} is a {type(tokenizer).__name__}, which runs on neither tokenizers, "
            "sentencepiece nor tiktoken, and so cannot be compared"
        )
    return Entry(source.name, Stock(tokenizer.backend_tokenizer))
