"""Tests that every consumer of a corpus fails if most records are bad, even with `skip_bad`."""

import pytest

from hf_trie_tokenizer import train
from hf_trie_tokenizer.compare import sampling
from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.shards import shard
from hf_trie_tokenizer.shards.writing import job, schedule

from ..shards.support import TOKENIZER
from .support import jsonl, put

READERS = {
    "iterating": lambda corpus, _: list(corpus),
    "train": lambda corpus, _: train(corpus, 262),
    "compare": lambda corpus, _: sampling.draw(
        sampling.Reader(corpus), None, sampling.Budgets(1e6, 1e5), 0, id
    ),
    "shard": lambda corpus, out: shard(corpus, out, tokenizer=TOKENIZER, workers=2),
}


def good(count):
    return jsonl(f"the cat sat on mat {number}" for number in range(count))


def bad(count):
    return jsonl((f"the cat sat on mat {number}" for number in range(count)), field="body")


@pytest.fixture(params=READERS)
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "MIN_UNIT_BYTES", 2**12)
    return lambda corpus: READERS[request.param](corpus, tmp_path / "out")


def is_advised(read, corpus):
    """Returns whether the error for the corpus's first bad record suggests `--skip-bad`."""
    with pytest.raises(ValueError, match=r", (line|row) \d+: ") as refusal:
        read(corpus)
    return "--skip-bad" in str(refusal.value)


def test_most_records_are_bad(tmp_path, read):
    put(tmp_path / "data/a.jsonl", good(100) + bad(1) + good(100))
    put(tmp_path / "data/b.jsonl", good(100) + bad(400))
    with pytest.raises(ValueError, match=r"are bad, 401 of 701 \(records without the field: 401"):
        read(Corpus(tmp_path / "data", skip_bad=True))
    assert not list(tmp_path.glob("out/[!.]*"))


def test_a_bad_file_or_range_among_good_ones_may_be_skipped(tmp_path, read):
    put(tmp_path / "data/a.jsonl", bad(20))
    put(tmp_path / "data/b.jsonl", bad(300) + good(200) + jsonl([""] * 200))
    assert is_advised(read, Corpus(tmp_path / "data"))
    read(Corpus(tmp_path / "data", skip_bad=True))


def test_shards_that_were_made_by_skipping_most_records_are_not_confirmed(tmp_path, monkeypatch):
    corpus = Corpus(put(tmp_path / "a.jsonl", good(1) + bad(9)), skip_bad=True)
    with monkeypatch.context() as patch:
        patch.setattr(schedule, "refuse_mostly_bad", lambda *_: None)
        shard(corpus, tmp_path / "out", tokenizer=TOKENIZER)
    with pytest.raises(ValueError, match="9 of 10"):
        shard(corpus, tmp_path / "out", tokenizer=TOKENIZER)
