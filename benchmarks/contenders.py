"""Defines the tokenizers that `speed.py` times, each by its fastest call, and their checks."""

import functools
import importlib
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import gigatoken
import nanotoken
import numpy as np
import snaptokens
import tiktoken
import tokenizers
import tokie
from huggingface_hub import hf_hub_download
from tiktoken_ext.openai_public import r50k_pat_str

from hf_trie_tokenizer import Tokenizer, convert, load
from hf_trie_tokenizer.core import reference
from hf_trie_tokenizer.core.engine import Engine
from hf_trie_tokenizer.tokenizer import engine_of

GPT2 = "openai-community/gpt2"
BERT = "google-bert/bert-base-uncased"
XLM_R = "FacebookAI/xlm-roberta-base"

Row = Sequence[int]
Check = Callable[[str, Row], bool]
_SCRATCH = tempfile.TemporaryDirectory()


@dataclass
class Contender:
    """Describes how to load one tokenizer, call it, and check the ids that it returns."""

    name: str
    load: Callable[[], Any]  # This is called before each pass, and is not timed.
    encode: Callable[[Any, Any], Any]  # This is the timed call. It takes the tokenizer and a batch.
    rows: Callable[[Any], Iterable[Row]] = iter  # This splits the output into each text's ids.
    check: Check | None = None  # This tells whether the ids of one text are right.
    same_as: str | None = None  # This names another contender whose ids must be the same.
    is_ours: bool = False
    # A contender with a large word cache reads all of the warm-up text, to fill that cache.
    has_cache: bool = False


@dataclass
class Suite:
    """Describes one table of results: a kind of work, and the contenders that do it."""

    title: str
    contenders: list[Contender]  # The speed of each is compared with that of our first one.
    batch_size: int = 1000
    on_sentences: bool = False  # If this is False, the texts are whole documents.
    # This turns a batch of texts into the input of a call, and is not timed.
    prepare: Callable[[list[str]], Any] = list


@functools.cache
def saved(source: str | None, **options: Any) -> str:
    """Converts `source`, or loads the built-in tokenizer if it is None, and returns its folder."""
    with warnings.catch_warnings(action="ignore"):
        (convert(source, **options) if source else load()).save(folder := new_folder())
    return folder


def new_folder() -> str:
    return tempfile.mkdtemp(dir=_SCRATCH.name)


def is_greedy(folder: str, *, lossless: bool) -> Check:
    """Returns a check that a text's ids are right for the tokenizer in `folder`.

    With `lossless`, the ids must decode to the text. A short text must also get the same ids from
    the reference matcher, which is too slow for long texts.
    """
    tokenizer = load(folder)
    slow = Tokenizer(Engine(engine_of(tokenizer).definition, backend=reference))

    def check(text: str, ids: Row) -> bool:
        if lossless and tokenizer.detokenize(ids) != text:
            return False
        return len(text) > 400 or slow.tokenize(text, allow_special=True) == list(ids)

    return check


def ours(name: str, folder: str, **checking: Any) -> Contender:
    def encode(tokenizer: Tokenizer, texts: list[str]) -> Any:
        # All the peers recognize special tokens in the text, so ours is asked to do so too.
        return tokenizer.tokenize_batch(texts, threads=1, allow_special=True)

    return Contender(name, lambda: load(folder), encode, is_ours=True, **checking)


def stock(model: str) -> Contender:
    """Returns the model's own tokenizer, as the installed `tokenizers` library runs it."""
    path = hf_hub_download(model, "tokenizer.json")
    return Contender(
        "tokenizers",
        lambda: tokenizers.Tokenizer.from_file(path),
        lambda tokenizer, texts: tokenizer.encode_batch_fast(texts, add_special_tokens=False),
        lambda encodings: (encoding.ids for encoding in encodings),
    )


@functools.cache
def newer_stock(model: str) -> list[Contender]:
    """Returns a contender from `tokenizers` 1.x, if NEWER_TOKENIZERS names its install folder."""
    if not (folder := os.environ.get("NEWER_TOKENIZERS")):
        return []
    # Python keeps only one module under each name, so the installed version is hidden during this
    # import.
    others = {name: module for name, module in sys.modules.items() if "tokenizers" not in name}
    with (
        mock.patch.dict(sys.modules, others, clear=True),
        mock.patch.object(sys, "path", [folder, *sys.path]),
    ):
        newer = importlib.import_module("tokenizers")
    path = hf_hub_download(model, "tokenizer.json")
    peer = caching_peer(
        f"tokenizers {newer.__version__}",
        lambda: newer.Tokenizer.from_file(path).compile(),
        lambda tokenizer, texts: tokenizer.encode_batch(texts, add_special_tokens=False),
        lambda encodings: (encoding.ids for encoding in encodings),
    )
    return [peer]


def caching_peer(name: str, load: Any, encode: Any, rows: Any) -> Contender:
    """Returns a contender that has a word cache, and must give the same ids as `tokenizers`."""
    return Contender(name, load, encode, rows, same_as="tokenizers", has_cache=True)


def gigatoken_arrays() -> Contender:
    return caching_peer(
        "gigatoken",
        lambda: gigatoken.Tokenizer(GPT2),
        lambda tokenizer, texts: tokenizer.encode_batch(texts, parallel=False),
        lambda array: array.to_list(),
    )


def nanotoken_arrays() -> Contender:
    path = hf_hub_download(BERT, "tokenizer.json")
    return caching_peer(
        "nanotoken",
        lambda: nanotoken.Tokenizer(path),
        lambda peer, texts: peer.encode_batch(texts, add_special_tokens=False, parallel=False),
        lambda ragged: ragged.to_list(),
    )


def snaptokens_flat() -> Contender:
    def rows(flat: tuple[bytes, bytes]) -> Iterable[Row]:
        return np.split(np.frombuffer(flat[0], "<u4"), np.frombuffer(flat[1], "<i8")[1:-1])

    path = hf_hub_download(GPT2, "tokenizer.json")
    load_peer = functools.partial(snaptokens.Tokenizer.from_file, path)
    return caching_peer("snaptokens", load_peer, snaptokens.Tokenizer.encode_batch_flat, rows)


def tokie_flat(model: str) -> Contender:
    path = hf_hub_download(model, "tokenizer.json")
    return caching_peer(
        "tokie",
        lambda: tokie.Tokenizer.from_json(path),
        lambda tokenizer, texts: tokenizer.encode_batch_flat(texts, add_special_tokens=False),
        lambda flat: np.split(flat[0], np.cumsum(flat[1], dtype=np.int64)[:-1]),
    )


def tiktoken_arrays() -> Contender:
    core = load(saved(GPT2))
    ranks = {core.detokenize_bytes([id_]): id_ for id_ in range(len(core) - 1)}
    special = {core.piece(len(ranks)): len(ranks)}
    return Contender(
        "tiktoken",
        lambda: tiktoken.Encoding(
            GPT2, pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens=special
        ),
        lambda peer, texts: [peer.encode_to_numpy(text, allowed_special="all") for text in texts],
        same_as="tokenizers",
    )
