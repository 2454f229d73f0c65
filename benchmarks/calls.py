"""Time each public method of `TrieTokenizer` beside transformers' own class, on one thread.

    python benchmarks/calls.py corpus/english.test.jsonl.xz [--only WORD]

Both classes get the same texts and ids, in one run. Their passes alternate and the best pass of
each counts, so a peer is timed with its word cache warm. "Stock" is the tokenizer that
`AutoTokenizer` loads for the original model.
"""

import argparse
import copy
import functools
import gc
import pickle
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from timing import print_table, read_corpora, use_one_thread

use_one_thread()

import gigatoken  # noqa: E402
import nanotoken  # noqa: E402
import numpy as np  # noqa: E402
from transformers import AutoTokenizer, logging  # noqa: E402

from hf_trie_tokenizer import convert  # noqa: E402

GPT2 = "openai-community/gpt2"
BERT = "google-bert/bert-base-uncased"
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}<|endoftext|>{% endfor %}"
ROUNDS = 4
SCRATCH = tempfile.TemporaryDirectory()
PADDED = {"padding": True, "truncation": True, "return_tensors": "np"}


class Case(NamedTuple):
    """Describes one row of the table: a call, its inputs, and the peer to compare with."""

    name: str
    call: Callable[[Any, Any], object]  # The call takes a tokenizer and one input.
    inputs: Sequence[Any]
    model: str = GPT2
    peer: str = "stock"
    # This converts an input for one tokenizer before timing starts. It is needed, for example,
    # where the two classes name their tokens differently.
    prepare: Callable[[Any, Any], Any] = lambda _, given: given


@functools.cache
def tokenizer(model: str, kind: str) -> Any:
    """Loads the model's tokenizer in one implementation: "ours", "stock" or a named library."""
    if kind == "gigatoken":
        return gigatoken.Tokenizer(model).as_hf()
    if kind == "nanotoken":
        return nanotoken.Tokenizer(AutoTokenizer.from_pretrained(model)).as_hf()
    options = {"pad_token": "<|endoftext|>", "chat_template": TEMPLATE} if model == GPT2 else {}
    return AutoTokenizer.from_pretrained(folder_of(model, kind), **options)


@functools.cache
def folder_of(model: str, kind: str) -> str:
    """Saves our conversion of the tokenizer, or the stock one, and returns the folder."""
    folder = str(Path(SCRATCH.name, kind, model))
    if kind == "ours":
        convert(model).save(folder)
    else:
        AutoTokenizer.from_pretrained(model).save_pretrained(folder)
    return folder


def batches(items: Sequence[Any], size: int) -> list[Any]:
    """Cuts `items` into full batches, and drops the remainder."""
    return [items[start : start + size] for start in range(0, len(items) - size + 1, size)]


def text_cases(size: str, texts: list[str]) -> Iterator[Case]:
    """Yields the cases whose call takes one text or one pair. `size` goes into their names."""
    pairs = list(zip(texts, reversed(texts), strict=True))
    words = [text.split() for text in texts]
    chats = [
        [{"role": "user", "content": a}, {"role": "assistant", "content": b}] for a, b in pairs
    ]
    windows = {"truncation": True, "max_length": 32, "stride": 8, "return_overflowing_tokens": True}
    for case in [
        Case("tokenizer(text)", lambda t, x: t(x), texts),
        Case("tokenizer(text=text)", lambda t, x: t(text=x), texts),
        Case("with offsets", lambda t, x: t(x, return_offsets_mapping=True), texts),
        Case("a pair, cut", lambda t, x: t(*x, truncation=True, max_length=48), pairs),
        Case("words, word_ids", lambda t, x: t(x, is_split_into_words=True).word_ids(), words),
        Case("word_ids", lambda t, x: t(x).word_ids(), texts),
        Case("tokens", lambda t, x: t(x).tokens(), texts),
        Case("char_to_token", lambda t, x: t(x).char_to_token(3), texts),
        Case("windows", lambda t, x: t(x, **windows), texts),
        Case("text_target", lambda t, x: t(x[0], text_target=x[1]), pairs),
        Case("encode", lambda t, x: t.encode(x), texts),
        Case("encode", lambda t, x: t.encode(x), texts, peer="gigatoken"),
        Case("tokenize", lambda t, x: t.tokenize(x), texts),
        Case("apply_chat_template", lambda t, x: t.apply_chat_template(x), chats),
        Case("a chat as text", lambda t, x: t.apply_chat_template(x, tokenize=False), chats),
        Case("BERT, padded", lambda t, x: t(x, **PADDED), texts, BERT),
        Case("BERT, padded", lambda t, x: t([x], **PADDED), texts, BERT, "nanotoken"),
        Case("BERT, offsets", lambda t, x: t(x, return_offsets_mapping=True), texts, BERT),
        Case("BERT, word_ids", lambda t, x: t(x).word_ids(), texts, BERT),
    ]:
        yield case._replace(name=f"{case.name}, {size}")


def batch_cases(size: str, groups: list[list[str]]) -> Iterator[Case]:
    """Yields the cases whose call takes a batch of texts."""
    for case in [
        Case("tokenizer(texts)", lambda t, x: t(x), groups),
        Case("with offsets", lambda t, x: t(x, return_offsets_mapping=True), groups),
        Case("pairs, cut", lambda t, x: t(x, x[::-1], truncation=True, max_length=48), groups),
        Case("word_ids", lambda t, x: list(map(t(x).word_ids, range(len(x)))), groups),
        Case("BERT, padded", lambda t, x: t(x, **PADDED), groups, BERT, "nanotoken"),
    ]:
        yield case._replace(name=f"{case.name}, {size}")


def id_cases(size: str, rows: list[Any]) -> Iterator[Case]:
    """Yields the cases that take ids or token names. Each row is one id or a list of ids."""

    def names(t: Any, ids: Any) -> Any:
        return t.convert_ids_to_tokens(ids)

    lists = [row if isinstance(row, list) else [row] for row in rows]
    for case in [
        Case("convert_ids_to_tokens", lambda t, x: t.convert_ids_to_tokens(x), rows),
        Case("convert_tokens_to_ids", lambda t, x: t.convert_tokens_to_ids(x), rows, prepare=names),
        Case(
            "convert_tokens_to_string",
            lambda t, x: t.convert_tokens_to_string(x),
            lists,
            prepare=names,
        ),
        Case("decode", lambda t, x: t.decode(x), rows),
        Case("decode, an array", lambda t, x: t.decode(x, True), list(map(np.array, lists))),
        Case("batch_decode", lambda t, x: t.batch_decode([x, x]), lists),
        Case(
            "get_special_tokens_mask", lambda t, x: t.get_special_tokens_mask(x, None, True), lists
        ),
        Case("pad, one row", lambda t, x: t.pad({"input_ids": x}, pad_to_multiple_of=8), lists),
        Case("pad, two rows", lambda t, x: t.pad([{"input_ids": x}, {"input_ids": [0]}]), lists),
    ]:
        yield case._replace(name=f"{case.name}, {size}")


def other_cases() -> Iterator[Case]:
    """Yields the cases that take no text: attributes, copying, saving and adding tokens."""
    attributes = ["eos_token", "eos_token_id", "special_tokens_map", "all_special_tokens"]
    attributes += ["all_special_ids", "extra_special_tokens", "vocab_size", "added_tokens_decoder"]
    attributes += ["added_tokens_encoder", "add_bos_token", "max_len_single_sentence"]
    for name in [*attributes, "backend_tokenizer", "model_max_length"]:
        yield Case(name, getattr, [name] * 200)
    many, few = range(200), range(2)
    yield Case("len", lambda t, _: len(t), many)
    yield Case("repr", lambda t, _: repr(t), many)
    yield Case("get_added_vocab", lambda t, _: t.get_added_vocab(), many)
    yield Case("num_special_tokens_to_add", lambda t, _: t.num_special_tokens_to_add(), many)
    sides, pads = ["left", "right"] * 100, [None, "<|endoftext|>"] * 100
    yield Case("setting padding_side", lambda t, x: setattr(t, "padding_side", x), sides)
    yield Case("setting pad_token", lambda t, x: setattr(t, "pad_token", x), pads)
    yield Case("get_vocab", lambda t, _: t.get_vocab(), few)
    yield Case("deepcopy", lambda t, _: copy.deepcopy(t), few)
    yield Case("pickle.dumps", lambda t, _: pickle.dumps(t), few)
    yield Case(
        "pickle.loads", lambda _, x: pickle.loads(x), few, prepare=lambda t, _: pickle.dumps(t)
    )
    yield Case("from_pretrained", lambda t, _: AutoTokenizer.from_pretrained(t.name_or_path), few)

    def with_copy(t: Any, tokens: list[str]) -> tuple[Any, list[str]]:
        return copy.deepcopy(t), tokens

    for count in (1, 1000):
        tokens = [[f"<added {number}>" for number in range(count)]]
        yield Case(
            f"add_tokens, {count}", lambda _, x: x[0].add_tokens(x[1]), tokens, prepare=with_copy
        )
        yield Case(
            f"add_special_tokens, {count}",
            lambda _, x: x[0].add_special_tokens({"extra_special_tokens": x[1]}),
            tokens,
            prepare=with_copy,
        )
    yield Case(
        "add_tokens, 1000 one by one",
        lambda _, x: list(map(x[0].add_tokens, x[1])),
        tokens,
        prepare=with_copy,
    )
    yield Case("save_pretrained", lambda t, _: t.save_pretrained(f"{SCRATCH.name}/{id(t)}"), few)


def all_cases(texts: list[str]) -> Iterator[Case]:
    documents = [text[:8000] for text in texts[:: max(1, len(texts) // 32)] if text.strip()][:32]
    parts = (part for text in documents for part in re.split(r"(?<=[.!?。।])\s+|\n\s*\n", text))
    sentences = [part for part in parts if 20 <= len(part) <= 300 and part.strip()][:512]
    yield from text_cases("a sentence", sentences)
    yield from text_cases("a document", documents[:8])
    yield from batch_cases("32 sentences", batches(sentences, 32))
    yield from batch_cases(f"{len(documents)} documents", [documents])
    stock = tokenizer(GPT2, "stock")
    yield from id_cases("one id", stock.encode(documents[0])[:500])
    yield from id_cases("a sentence", stock(sentences)["input_ids"])
    yield from id_cases("a document", stock(documents[:8])["input_ids"])
    yield from other_cases()


def microseconds(case: Case, kind: str) -> float:
    """Times one pass over the inputs, and returns the mean microseconds per call."""
    each, call = tokenizer(case.model, kind), case.call
    inputs = [case.prepare(each, given) for given in case.inputs]
    began = time.perf_counter()
    for given in inputs:
        call(each, given)
    return (time.perf_counter() - began) / len(inputs) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--only", default="", help="a pattern for the names of the calls to time")
    arguments = parser.parse_args()
    logging.set_verbosity_error()
    (texts,) = read_corpora([arguments.corpus]).values()
    cases = [case for case in all_cases(texts) if re.search(arguments.only, case.name)]
    # Without this, each garbage collection would also walk the corpus and the imported modules.
    gc.freeze()
    rows = {}
    for case in cases:
        # Each class runs twice in a row, since the other class has just evicted it from the CPU
        # cache.
        kinds = ["ours", "ours", case.peer, case.peer] * ROUNDS
        passes = np.array([microseconds(case, kind) for kind in kinds]).reshape(ROUNDS, 2, 2)
        ours, theirs = passes.min(axis=(0, 2))
        name = case.name if case.peer == "stock" else f"{case.name}, against {case.peer}"
        rows[name] = [f"{ours:,.2f}", f"{theirs:,.2f}", f"{theirs / ours:.2f}"]
    print_table("Call", ["Our µs", "The peer's µs", "Times as fast"], rows)


if __name__ == "__main__":
    main()
