"""Defines the suites of `speed.py`. Each is one kind of work, with the tokenizers that do it."""

import dataclasses
import functools
import importlib.resources
from collections.abc import Callable, Iterable
from typing import Any

import contenders as libraries
import datasets
import gigatoken
import nanotoken
import pyarrow as pa
import pyrwkv_tokenizer
import sentencepiece
from contenders import BERT, GPT2, XLM_R, Contender, Row, Suite, is_greedy, ours, saved
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer

from hf_trie_tokenizer import Tokenizer, load


def greedy(name: str, folder: str, *, lossless: bool = True) -> Contender:
    """Returns our tokenizer in `folder` as a contender that the reference matcher checks."""
    return ours(name, folder, check=is_greedy(folder, lossless=lossless))


def gpt2_arrays() -> Suite:
    peers = libraries.gigatoken_arrays(), libraries.snaptokens_flat(), libraries.tokie_flat(GPT2)
    peers += (*libraries.newer_stock(GPT2),)
    return Suite(
        "GPT-2's vocabulary. The peers run BPE, with other ids",
        [
            greedy("tokenize_batch", saved(GPT2)),
            *peers,
            libraries.tiktoken_arrays(),
            libraries.stock(GPT2),
        ],
    )


def gpt2_from_bytes() -> Suite:
    """Passes the texts as bytes, which spares a peer the UTF-8 copy that Python makes of a str."""
    peer = dataclasses.replace(libraries.gigatoken_arrays(), same_as=None)
    return Suite(
        "GPT-2's vocabulary, from bytes",
        [greedy("tokenize_batch", saved(GPT2)), peer],
        prepare=lambda texts: list(map(str.encode, texts)),
    )


def bert_arrays() -> Suite:
    own = ours("tokenize_batch", saved(BERT), same_as="tokenizers")
    peers = (
        libraries.nanotoken_arrays(),
        libraries.tokie_flat(BERT),
        *libraries.newer_stock(BERT),
        libraries.stock(BERT),
    )
    return Suite("BERT uncased, with the same ids", [own, *peers])


def auto(source: str, **options: Any) -> Callable[[], Any]:
    return functools.partial(AutoTokenizer.from_pretrained, source, **options)


def through_auto_tokenizer(title: str, **options: Any) -> Suite:
    """Times `tokenizer(texts, **options)` through each library's transformers interface."""

    def contender(name: str, make: Callable[[], Any], **fields: Any) -> Contender:
        def call(tokenizer: Any, texts: list[str]) -> Any:
            return tokenizer(texts, **options)

        return Contender(name, make, call, lambda output: output["input_ids"], **fields)

    def as_hf() -> Any:
        return gigatoken.Tokenizer(GPT2).as_hf()

    folder, unlimited = saved(GPT2), {"model_max_length": 2**40}
    check = is_greedy(folder, lossless=True)
    contenders = [
        contender("TrieTokenizer", auto(folder, **unlimited), check=check, is_ours=True),
        contender("stock", auto(GPT2, **unlimited)),
    ]
    if not options:  # gigatoken cannot return offsets.
        contenders.append(contender("gigatoken as_hf", as_hf, same_as="stock", has_cache=True))
    return Suite(f"GPT-2's vocabulary, {title}", contenders)


def padded(batch_size: int) -> Suite:
    """Times BERT's padded NumPy inputs, with `batch_size` sentences in each call."""

    def call(tokenizer: Any, texts: list[str]) -> Any:
        return tokenizer(texts, padding=True, truncation=True, return_tensors="np")

    def rows(output: Any) -> Iterable[Row]:
        columns = (output[name] for name in ("input_ids", "token_type_ids", "attention_mask"))
        return ([*ids, *types, *mask] for ids, types, mask in zip(*columns, strict=True))

    def as_hf() -> Any:
        return nanotoken.Tokenizer(AutoTokenizer.from_pretrained(BERT)).as_hf()

    noun = "sentences" if batch_size > 1 else "sentence"
    return Suite(
        f"BERT uncased, padded arrays, {batch_size} {noun} a call",
        [
            Contender("TrieTokenizer", auto(saved(BERT)), call, rows, None, "stock", is_ours=True),
            Contender("nanotoken as_hf", as_hf, call, rows, same_as="stock", has_cache=True),
            Contender("stock", auto(BERT), call, rows),
        ],
        batch_size,
        on_sentences=True,
    )


def dataset_tables() -> Suite:
    """Times `Dataset.map` from disk to disk, including the time to hash the mapped function."""

    def on_disk(texts: list[str]) -> datasets.Dataset:
        datasets.Dataset.from_dict({"text": texts}).save_to_disk(folder := libraries.new_folder())
        return datasets.load_from_disk(folder)

    def as_documented(core: Tokenizer, dataset: datasets.Dataset) -> datasets.Dataset:
        def tokenize(table: pa.Table) -> pa.Table:
            batch = core.tokenize_batch(table["text"], allow_special=True)
            return pa.table({"input_ids": batch.to_arrow()})

        return dataset.with_format("arrow").map(tokenize, batched=True)

    def as_run_clm(tokenizer: Any, dataset: datasets.Dataset) -> datasets.Dataset:
        return dataset.map(
            lambda rows: tokenizer(rows["text"]), batched=True, remove_columns="text"
        )

    def rows(dataset: datasets.Dataset) -> Iterable[Row]:
        return dataset.data["input_ids"].to_pylist()

    datasets.disable_progress_bars()
    folder, unlimited = saved(GPT2), {"model_max_length": 2**40}
    checked = {"check": is_greedy(folder, lossless=True), "is_ours": True}
    return Suite(
        "GPT-2's vocabulary, Dataset.map",
        [
            Contender("Arrow in and out", lambda: load(folder), as_documented, rows, **checked),
            Contender("TrieTokenizer", auto(folder, **unlimited), as_run_clm, rows, **checked),
            Contender("stock", auto(GPT2, **unlimited), as_run_clm, rows),
        ],
        batch_size=10**9,
        prepare=on_disk,
    )


def vocabularies() -> Suite:
    return Suite(
        "tokenize_batch with three vocabularies. XLM-R also normalizes",
        [
            greedy("GPT-2", saved(GPT2)),
            greedy("built-in", saved(None)),
            greedy("XLM-R", saved(XLM_R), lossless=False),
        ],
    )


def rwkv() -> Suite:
    folder = saved(str(importlib.resources.files("rwkv") / "rwkv_vocab_v20230424.txt"))
    peer = pyrwkv_tokenizer.RWKVTokenizer
    return Suite(
        "RWKV World as lists, with the same ids",
        [
            Contender(
                "tokenize_batch, tolist",
                lambda: load(folder),
                lambda tokenizer, texts: tokenizer.tokenize_batch(texts, threads=1).tolist(),
                same_as="pyrwkv-tokenizer",
                is_ours=True,
            ),
            Contender("pyrwkv-tokenizer", peer, peer.encode_batch),
        ],
    )


def xlm_r() -> Suite:
    path = hf_hub_download(XLM_R, "sentencepiece.bpe.model")
    folder, processor = saved(path), sentencepiece.SentencePieceProcessor(model_file=path)
    core = load(folder)

    def spells_the_same(text: str, ids: Row) -> bool:
        """Tells whether the peer's ids decode to the same text as ours, if none is unknown."""
        own = core.tokenize(text)
        has_unknowns = processor.unk_id() in ids or processor.unk_id() in own
        return has_unknowns or core.detokenize(ids) == core.detokenize(own)

    return Suite(
        "XLM-R's pieces and normalizer. sentencepiece runs Unigram, with other ids",
        [
            greedy("tokenize_batch", folder, lossless=False),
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
        "no normalization": saved(GPT2),
        "nfc": saved(GPT2, normalization="nfc"),
        "nfkc": saved(GPT2, normalization="nfkc"),
        "lowercase": saved(GPT2, lowercase=True),
    }
    return Suite(
        "GPT-2's vocabulary, tokenize_batch with each normalizer",
        [greedy(name, folder, lossless=False) for name, folder in folders.items()],
    )


SUITES: dict[str, Callable[[], Suite]] = {
    "gpt2": gpt2_arrays,
    "bytes": gpt2_from_bytes,
    "bert": bert_arrays,
    "auto": lambda: through_auto_tokenizer("tokenizer(texts)"),
    "offsets": lambda: through_auto_tokenizer("with offsets", return_offsets_mapping=True),
    **{f"padded-{size}": functools.partial(padded, size) for size in (1, 32, 256)},
    "datasets": dataset_tables,
    "vocabularies": vocabularies,
    "rwkv": rwkv,
    "xlm-r": xlm_r,
    "normalizers": normalizers,
}
