"""Who is timed on which vocabulary, and how each one's ids are checked."""

import functools
import importlib.resources
import tempfile
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import gigatoken
import numpy as np
import pyrwkv_tokenizer
import sentencepiece
import tiktoken
import tokenizers
import tokie
from huggingface_hub import hf_hub_download
from tiktoken_ext.openai_public import r50k_pat_str
from transformers import AutoTokenizer

from hf_trie_tokenizer import Tokenizer, convert, load, train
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
    name: str
    load: Callable[[], Any]  # Called before each pass, and not timed.
    encode: Callable[[Any, list[str]], Any]
    rows: Callable[[Any], Iterable[Row]] = iter
    check: Check | None = None  # A test of each document's ids.
    same_as: str | None = None  # Or an earlier contender, whose ids these must be.
    is_ours: bool = False
    has_seen_text: bool = False  # Whether an untimed pass comes first.


@dataclass
class Suite:
    title: str
    contenders: list[Contender]  # The others' rates are compared with the first of ours.
    batch_size: int = 1000
    cut: Callable[[list[str]], list[str]] = list  # Makes the texts from the documents.


@functools.cache
def saved(source: str, **options: Any) -> str:
    folder = tempfile.mkdtemp(dir=_SCRATCH.name)
    with warnings.catch_warnings(action="ignore"):
        convert(source, **options).save(folder)
    return folder


def ours(name: str, folder: str, **checking: Any) -> Contender:
    def encode(tokenizer: Tokenizer, texts: list[str]) -> Any:
        # The peers all read special tokens in the text, so we do too.
        return tokenizer.tokenize_batch(texts, threads=1, allow_special=True)

    return Contender(name, lambda: load(folder), encode, is_ours=True, **checking)


def is_greedy(folder: str, *, lossless: bool) -> Check:
    """The text comes back if it should, and short documents get the reference matcher's ids."""
    tokenizer = load(folder)
    slow = Tokenizer(Engine(engine_of(tokenizer).definition, backend=reference))

    def check(text: str, ids: Row) -> bool:
        if lossless and tokenizer.detokenize(ids) != text:
            return False
        return len(text) > 400 or slow.tokenize(text, allow_special=True) == list(ids)

    return check


def stock(model: str) -> Contender:
    path = hf_hub_download(model, "tokenizer.json")
    return Contender(
        "tokenizers",
        lambda: tokenizers.Tokenizer.from_file(path),
        lambda tokenizer, texts: tokenizer.encode_batch_fast(texts, add_special_tokens=False),
        lambda encodings: (encoding.ids for encoding in encodings),
    )


def tokie_flat(model: str) -> Contender:
    path = hf_hub_download(model, "tokenizer.json")
    return Contender(
        "tokie",
        lambda: tokie.Tokenizer.from_json(path),
        lambda tokenizer, texts: tokenizer.encode_batch_flat(texts, add_special_tokens=False),
        lambda flat: np.split(flat[0], np.cumsum(flat[1], dtype=np.int64)[:-1]),
        same_as="tokenizers",
    )


def gpt2_arrays() -> Suite:
    folder = saved(GPT2)
    core = load(folder)
    ranks = {core.detokenize_bytes([id_]): id_ for id_ in range(len(core) - 1)}
    special = {core.piece(len(ranks)): len(ranks)}
    giga = Contender(
        "gigatoken",
        lambda: gigatoken.Tokenizer(GPT2),
        lambda tokenizer, texts: tokenizer.encode_batch(texts, parallel=False),
        lambda array: array.to_list(),
        same_as="tokenizers",
    )
    return Suite(
        "GPT-2 vocabulary, core calls. The peers run BPE: another computation, with other ids",
        [
            ours("tokenize_batch", folder, check=is_greedy(folder, lossless=True)),
            stock(GPT2),
            giga,
            replace(giga, name="gigatoken, second pass", has_seen_text=True),
            tokie_flat(GPT2),
            Contender(
                "tiktoken",
                lambda: tiktoken.Encoding(
                    GPT2, pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens=special
                ),
                lambda encoding, texts: [
                    encoding.encode_to_numpy(text, allowed_special="all") for text in texts
                ],
                same_as="tokenizers",
            ),
        ],
    )


def through_auto_tokenizer(title: str, **options: Any) -> Suite:
    def contender(name: str, make: Callable[[], Any], **fields: Any) -> Contender:
        def call(tokenizer: Any, texts: list[str]) -> Any:
            return tokenizer(texts, **options)

        return Contender(name, make, call, lambda output: output["input_ids"], **fields)

    def auto(source: str) -> Callable[[], Any]:
        return lambda: AutoTokenizer.from_pretrained(source, model_max_length=2**40)

    folder = saved(GPT2)
    contenders = [
        contender(
            "TrieTokenizer", auto(folder), check=is_greedy(folder, lossless=True), is_ours=True
        ),
        contender("stock GPT-2", auto(GPT2)),
    ]
    if not options:
        as_hf = contender(
            "gigatoken as_hf", lambda: gigatoken.Tokenizer(GPT2).as_hf(), same_as="stock GPT-2"
        )
        contenders.append(as_hf)
    return Suite(f"GPT-2 vocabulary, {title}. The peers run BPE", contenders)


def passages(size: int, count: int) -> Callable[[list[str]], list[str]]:
    """Stretches of at most `size` bytes, from all over the corpus."""

    def cut(texts: list[str]) -> list[str]:
        data = "".join(texts).encode()
        starts = np.linspace(0, max(0, len(data) - size), count, dtype=int)
        return [data[start : start + size].decode(errors="ignore") for start in starts]

    return cut


def pair_of_classes(title: str, call: Any, rows: Any, limit: int | None, **fields: Any) -> Suite:
    """Ours and the stock class. Every row of ours must be the start of the core's."""
    folder = saved(GPT2)
    core = load(folder)

    def auto(source: str) -> Callable[[], Any]:
        return lambda: AutoTokenizer.from_pretrained(source, pad_token="<|endoftext|>")

    def check(text: str, ids: Row) -> bool:
        return list(ids) == core.tokenize(text, allow_special=True)[:limit]

    contenders = [
        Contender("TrieTokenizer", auto(folder), call, rows, check, is_ours=True),
        Contender("stock GPT-2", auto(GPT2), call, rows),
    ]
    return Suite(f"GPT-2 vocabulary, {title}. The peer runs BPE", contenders, **fields)


def tensors(size: int, limit: int, batch_size: int) -> Suite:
    def rows(output: Any) -> Iterable[Row]:
        pairs = zip(output["input_ids"], output["attention_mask"], strict=True)
        return (ids[mask == 1].tolist() for ids, mask in pairs)

    options = {"padding": True, "truncation": True, "max_length": limit, "return_tensors": "pt"}
    return pair_of_classes(
        f"batches of {batch_size} texts of {size:,} bytes, as tensors of up to {limit} tokens",
        lambda tokenizer, texts: tokenizer(texts, **options),
        rows,
        limit,
        batch_size=batch_size,
        cut=passages(size, 2_000_000 // size),
    )


def short_texts() -> Suite:
    return pair_of_classes(
        "tokenizer(text) on one text of 60 bytes at a time",
        lambda tokenizer, texts: [tokenizer(text)["input_ids"] for text in texts],
        iter,
        None,
        cut=passages(60, 10_000),
    )


def vocabularies(texts: list[str]) -> Suite:
    """The built-in tokenizer has no phrases, so one that has is trained, on a third of the text."""
    made = {"built-in": load(), "phrases": train(texts[::3], 32_768, phrases=True)}
    folders = {"GPT-2": saved(GPT2)}
    for name, tokenizer in made.items():
        folders[name] = tempfile.mkdtemp(dir=_SCRATCH.name)
        tokenizer.save(folders[name])
    folders["XLM-R"] = saved(XLM_R)
    return Suite(
        "tokenize_batch with four vocabularies. XLM-R also normalizes",
        [
            ours(name, folder, check=is_greedy(folder, lossless=name != "XLM-R"))
            for name, folder in folders.items()
        ],
    )


def bert() -> Suite:
    return Suite(
        "BERT uncased: the same computation, with the same ids",
        [stock(BERT), ours("tokenize_batch", saved(BERT), same_as="tokenizers"), tokie_flat(BERT)],
    )


def rwkv() -> Suite:
    folder = saved(str(importlib.resources.files("rwkv") / "rwkv_vocab_v20230424.txt"))
    return Suite(
        "RWKV World, as lists: the same computation, with the same ids",
        [
            Contender(
                "pyrwkv-tokenizer",
                pyrwkv_tokenizer.RWKVTokenizer,
                pyrwkv_tokenizer.RWKVTokenizer.encode_batch,
            ),
            Contender(
                "tokenize_batch, tolist",
                lambda: load(folder),
                lambda tokenizer, texts: tokenizer.tokenize_batch(texts, threads=1).tolist(),
                same_as="pyrwkv-tokenizer",
                is_ours=True,
            ),
        ],
    )


def xlm_r() -> Suite:
    path = hf_hub_download(XLM_R, "sentencepiece.bpe.model")
    folder, processor = saved(path), sentencepiece.SentencePieceProcessor(model_file=path)
    core = load(folder)

    def spells_the_same(text: str, ids: Row) -> bool:
        """Unknown characters aside, both give the same normalized text."""
        greedy = core.tokenize(text)
        has_unknowns = processor.unk_id() in ids or processor.unk_id() in greedy
        return has_unknowns or core.detokenize(ids) == core.detokenize(greedy)

    return Suite(
        "XLM-R's 250,000 pieces and normalizer. sentencepiece runs Unigram, with other ids",
        [
            ours("tokenize_batch", folder, check=is_greedy(folder, lossless=False)),
            Contender(
                "sentencepiece",
                lambda: sentencepiece.SentencePieceProcessor(model_file=path),
                lambda tokenizer, texts: tokenizer.encode(texts, num_threads=1),
                check=spells_the_same,
            ),
        ],
    )


def normalizers() -> Suite:
    folders = {
        "nfkc": saved(GPT2, normalization="nfkc"),
        "no normalization": saved(GPT2),
        "nfc": saved(GPT2, normalization="nfc"),
        "lowercase": saved(GPT2, lowercase=True),
    }
    return Suite(
        "GPT-2 vocabulary, tokenize_batch with each normalizer",
        [
            ours(name, folder, check=is_greedy(folder, lossless=False))
            for name, folder in folders.items()
        ],
    )


# Each is given the documents of all corpora.
SUITES: dict[str, Callable[[list[str]], Suite]] = {
    "gpt2": lambda _: gpt2_arrays(),
    "auto": lambda _: through_auto_tokenizer("tokenizer(texts) through AutoTokenizer"),
    "offsets": lambda _: through_auto_tokenizer(
        "tokenizer(texts) with offsets", return_offsets_mapping=True
    ),
    "tensors": lambda _: tensors(size=2000, limit=512, batch_size=64),
    "small-tensors": lambda _: tensors(size=300, limit=128, batch_size=32),
    "short": lambda _: short_texts(),
    "vocabularies": vocabularies,
    "bert": lambda _: bert(),
    "rwkv": lambda _: rwkv(),
    "xlm-r": lambda _: xlm_r(),
    "normalizers": lambda _: normalizers(),
}
