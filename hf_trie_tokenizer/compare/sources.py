"""Opens the tokenizers that a user adds to a comparison, each with its own library."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..converters import sentencepiece_files, tiktoken_ranks
from ..converters.detection import detect
from ..converters.readers import main_file, read_source
from ..converters.source import Source
from ..converters.stock_versions import as_version_1
from ..formats import trie_vocab
from ..support.errors import blame_library
from ..support.files import parse_json, read_limited
from ..support.naming import numbered_repeats, public_names
from ..support.text import decode_text
from ..tokenizer import TokenizerLike, as_tokenizer, load
from .adapters import SentencePieceAdapter, TiktokenAdapter, TokenizersAdapter, TrieAdapter
from .lineup import Entry


def open_others(others: Iterable[TokenizerLike] | TokenizerLike) -> list[Entry]:
    """Opens one tokenizer or several, and returns an entry for each distinct one.

    The entries get unique names that reveal no private path, since a report may be shared.
    """
    listed = others if isinstance(others, Iterable) and not isinstance(others, str) else [others]
    entries = list({entry.name: entry for entry in map(_open, listed)}.values())
    names = numbered_repeats(public_names(entry.name for entry in entries))
    return [
        replace(entry, name=name, note=entry.note and entry.note.replace(entry.name, name))
        for entry, name in zip(entries, names, strict=True)
    ]


def _open(other: TokenizerLike) -> Entry:
    """Opens a tokenizer object, file, folder or Hub name with the adapter that fits its format."""
    if not isinstance(other, str | os.PathLike):
        trie = as_tokenizer(other)
        return Entry(f"Trie {trie.fingerprint[:8]}", TrieAdapter(trie))
    source = Source(other)
    path = source.file or main_file(source)
    data = read_limited(path)
    format = detect(path, data)
    if format == "sentencepiece":
        _, processor = sentencepiece_files.load_model(path, data)
        return Entry(source.name, SentencePieceAdapter(processor))
    if format == "tiktoken":
        return _open_tiktoken(source, path, data)
    file: Any = parse_json(data, path) if format == "json" else None
    match file:
        case {"format": trie_vocab.FORMAT}:
            return Entry(source.name, TrieAdapter(load(source.file or path.parent)))
        case {"model": dict()}:
            with blame_library(source.name):
                content = json.dumps(as_version_1(file, path)).encode()
                return Entry(source.name, TokenizersAdapter.load(content))
    # The converters give the most precise error for a damaged file, so they read it first.
    read_source(source, None)
    return _open_with_transformers(source, path)


def _open_tiktoken(source: Source, path: Path, data: bytes) -> Entry:
    """Opens a tiktoken file. The file stores no split pattern, so a note says which is assumed."""
    imported = tiktoken_ranks.read(path, decode_text(data, path))
    if isinstance(imported.load_encoder, str):
        raise ValueError(f"{path} cannot be run: {imported.load_encoder}")
    ranks = {piece: id_ for id_, piece in enumerate(imported.pieces) if piece}
    split = tiktoken_ranks.assumed_split(ranks)
    note = f"{source.name} does not say how it splits words, so {split}'s split is assumed."
    return Entry(source.name, TiktokenAdapter(ranks, tiktoken_ranks.SPLITS[split]), note=note)


def _open_with_transformers(source: Source, path: Path) -> Entry:
    """Opens an older model folder, in which only the tokenizer's class determines the algorithm."""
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
    return Entry(source.name, TokenizersAdapter(tokenizer.backend_tokenizer))
