"""Tests that `shard` follows the rules for skipping bad records."""

import json

import pytest

from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.shards import shard


def records(path, field, count):
    path.write_text("".join(json.dumps({field: f"{path.name} {n}"}) + "\n" for n in range(count)))
    return path


def test_with_a_validation_split(tmp_path):
    few, good = records(tmp_path / "a.jsonl", "body", 1), records(tmp_path / "b.jsonl", "text", 99)
    with pytest.raises(ValueError, match="use --skip-bad"):
        shard([few, good], tmp_path / "out", validation=0.1)
    inputs = [records(few, "text", 1), records(good, "body", 99)]
    with pytest.raises(ValueError, match=r"most records .* 99 of 100"):
        shard(Corpus(inputs, skip_bad=True), tmp_path / "out", validation=0.1)


def test_after_a_mostly_bad_run_the_good_files_go_to_the_same_folder(tmp_path):
    good, bad = records(tmp_path / "a.jsonl", "text", 50), records(tmp_path / "b.jsonl", "body", 99)
    options = {"shard_size": 100, "workers": 1}
    with pytest.raises(ValueError, match="most records"):
        shard(Corpus([good, bad], skip_bad=True), tmp_path / "out", **options)
    assert shard(good, tmp_path / "out", **options)["documents"] == 50


def test_a_record_that_wraps_many_counts_as_many(tmp_path):
    records(tmp_path / "a.jsonl", "text", 3)
    (tmp_path / "b.json").write_text(json.dumps({"data": [{"text": "a"}] * 1000}))
    with pytest.raises(ValueError, match="1,000 of 1,003"):
        shard(Corpus(tmp_path / "*.json*", skip_bad=True), tmp_path / "out")
