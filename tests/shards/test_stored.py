"""Shards that an earlier release wrote still open, and the same request still gives them."""

import itertools
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from hf_trie_tokenizer import load
from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.shards import PackedDataset, shard, verify

from ..helpers import make
from .support import ROOT, contents

STORED = ROOT / "tests/fixtures/shards-v1"
MAPPED = ["megatron", "datatrove", "nanogpt"]
PIECES = ["the", " cat", " sat", " on the", " mat", "<s>", "</s>"]
TOKENIZER = make([*(bytes([byte]) for byte in range(256)), *PIECES], bos="<s>", eos="</s>")
THE, CAT, SAT, ON_THE, MAT, BOS, EOS = range(256, 263)
ROWS = [
    [BOS, THE, CAT, SAT, ON_THE, MAT, EOS],
    [BOS, THE, MAT, 10, EOS],
    [BOS, *"café 🥝".encode(), EOS],
    [BOS, THE, CAT, *b"</s>", SAT, EOS],
    [BOS, ON_THE, CAT, EOS],
    [BOS, THE, *" \ufffd".encode(), EOS],
]
HELD_OUT = [3]
SPLITS = {
    "train": [row for number, row in enumerate(ROWS) if number not in HELD_OUT],
    "validation": [ROWS[number] for number in HELD_OUT],
}


def make_shards(out, format):
    """Repeats the request that made the stored shards.

    The manifest records the input's path, so this must run in the folder of the corpus.
    """
    options = {"shard_size": 20, "validation": 0.3, "seed": 1, "bos": True}
    corpus = Corpus("corpus.jsonl", skip_bad=True)
    return shard(corpus, out, tokenizer=TOKENIZER, format=format, **options)


@pytest.mark.parametrize("format", [*MAPPED, "parquet"])
def test_they_verify(format):
    manifest = verify(STORED / format, tokenizer=TOKENIZER)
    assert (manifest["format_version"], manifest["documents"]) == (1, len(ROWS))
    assert load(STORED / format / "tokenizer").fingerprint == TOKENIZER.fingerprint


@pytest.mark.parametrize("format", MAPPED)
@pytest.mark.parametrize(("split", "rows"), SPLITS.items(), ids=list(SPLITS))
def test_they_give_the_recorded_ids(format, split, rows):
    ids = list(itertools.chain(*rows))
    (sample,) = PackedDataset(STORED / format, length=len(ids), split=split, position_ids=True)
    assert sample["input_ids"].tolist() == ids
    assert sample["position_ids"].tolist() == [at for row in rows for at in range(len(row))]


@pytest.mark.parametrize("format", MAPPED)
def test_the_same_request_gives_the_same_bytes(tmp_path, monkeypatch, format):
    monkeypatch.chdir(STORED)
    make_shards(tmp_path, format)
    now, then = contents(tmp_path), contents(STORED / format)
    assert {name: now[name] for name in then} == then
    assert {Path(name).parent.name for name in now.keys() - then} == {"tokenizer"}


def test_parquet_gives_the_recorded_ids_then_and_now(tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    now = make_shards(tmp_path / "new", "parquet")
    for folder, split in itertools.product((STORED / "parquet", tmp_path / "new"), SPLITS):
        assert pq.read_table(folder / split)["input_ids"].to_pylist() == SPLITS[split]
    # A finished folder is recognized, whichever pyarrow wrote it.
    then = make_shards(shutil.copytree(STORED / "parquet", tmp_path / "old"), "parquet")
    assert then["content_checksum"] == now["content_checksum"]
