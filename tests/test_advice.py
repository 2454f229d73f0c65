"""Mistakes that new users make get errors that say what to do."""

import pytest

from hf_trie_tokenizer import TrieTokenizer, load, train
from hf_trie_tokenizer.shards import shard

from .helpers import make


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda _: load().tokenize(["a"]), "use tokenize_batch"),
        (lambda _: load().detokenize([[1, 2]]), "one row of integer ids"),
        (lambda _: load().tokenize_batch(["a"])[0:1], "one row at a time"),
        (lambda _: train(["data/a.jsonl.zst"], 300), r"Corpus\(paths\)"),
        (lambda _: TrieTokenizer(load()), "from_core"),
        (lambda _: setattr(TrieTokenizer.from_core(load()), "lowercase", True), "is fixed"),
        (lambda _: setattr(TrieTokenizer.from_core(load()), "strip_accents", True), "is fixed"),
        (lambda out: shard(__file__, out, shard_size="100M"), "shard size must be a whole number"),
        (lambda out: shard(__file__, out, tokenizer=make(["a"])), r"Config\(eos="),
    ],
)
def test_the_error_gives_advice(call, advice, tmp_path):
    with pytest.raises((TypeError, ValueError, AttributeError), match=advice):
        call(tmp_path)
