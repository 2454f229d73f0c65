"""Tests that each format of shards is read correctly by the library that it is meant for."""

import itertools
import warnings

import datasets
import numpy as np
import pytest
from datatrove.data import Document
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.tokens.merger import DocumentTokenizerMerger
from datatrove.utils.dataset import DatatroveFileDataset
from transformers import AutoTokenizer

from hf_trie_tokenizer.shards import formats, shard
from hf_trie_tokenizer.shards.datatrove import TrieDocumentTokenizer

from ..corpus.support import jsonl, put
from ..helpers import make
from .support import DOCUMENTS, TOKENIZER, WIDE, contents, expected_ids, nanogpt_documents

each_width = pytest.mark.parametrize(
    ("tokenizer", "width"), [(TOKENIZER, 2), (WIDE, 4)], ids=["16 bits", "32 bits"]
)


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(formats, "_BLOCK_DOCUMENTS", 32)
    monkeypatch.setattr(formats, "_ROW_GROUP_TOKENS", 100)


def read_with_datatrove(path, tokens, width):
    """Returns the documents of a file, as datatrove's reader divides them."""
    sample = DatatroveFileDataset(str(path), tokens - 1, width, return_positions=True)[0]
    starts = np.flatnonzero(sample["positions"].numpy() == 0)
    return [row.tolist() for row in np.split(sample["input_ids"].numpy(), starts[1:])]


@pytest.mark.slow
@each_width
def test_megatron(source, tmp_path, tokenizer, width):
    with warnings.catch_warnings(action="ignore"):
        from megatron.core.datasets.indexed_dataset import IndexedDataset, IndexedDatasetBuilder

    shard(source, tmp_path / "out", tokenizer=tokenizer, shard_size=8000)
    prefixes = [str(path.with_suffix("")) for path in sorted(tmp_path.glob("out/train/*.idx"))]
    readers = list(map(IndexedDataset, prefixes))
    assert len(readers) > 1
    assert [row.tolist() for each in readers for row in each[:]] == expected_ids(
        DOCUMENTS, tokenizer
    )

    (tmp_path / "theirs").mkdir()
    prefix = str(tmp_path / "theirs" / "000000")
    builder = IndexedDatasetBuilder(f"{prefix}.bin", np.uint16 if width == 2 else np.int32)
    for row in readers[0][:]:
        builder.add_document(row, [len(row)])
    builder.finalize(f"{prefix}.idx")
    assert contents(tmp_path / "theirs") == contents(tmp_path / "out/train", "000000.*")


@each_width
def test_datatrove(source, tmp_path, tokenizer, width):
    manifest = shard(source, tmp_path, tokenizer=tokenizer, format="datatrove", shard_size=8000)
    rows = (
        read_with_datatrove(tmp_path / each["files"][0]["name"], each["tokens"], width)
        for each in manifest["splits"]["train"]["shards"]
    )
    assert list(itertools.chain(*rows)) == expected_ids(DOCUMENTS, tokenizer)


@each_width
def test_numpy(source, tmp_path, tokenizer, width):
    shard(source, tmp_path, tokenizer=tokenizer, format="nanogpt", shard_size=8000, bits=8 * width)
    assert nanogpt_documents(tmp_path, dtype=f"<u{width}") == expected_ids(DOCUMENTS, tokenizer)


@each_width
def test_llmc(source, tmp_path, tokenizer, width):
    """llm.c's loaders check the magic number, the version, and the count against the size."""
    shard(source, tmp_path, tokenizer=tokenizer, format="llmc", shard_size=8000, bits=8 * width)
    found = []
    for path in sorted(tmp_path.glob("train/*.bin")):
        magic, version, count, *rest = np.fromfile(path, "<i4", 256).tolist()
        assert (magic, version) == {2: (20240520, 1), 4: (20240801, 7)}[width]
        assert (path.stat().st_size, rest) == (1024 + count * width, [0] * 253)
        found += np.fromfile(path, f"<u{width}", offset=1024).tolist()
    assert found == list(itertools.chain(*expected_ids(DOCUMENTS, tokenizer)))


def test_nanotron_can_load_the_name_in_the_metadata(source, tmp_path):
    out, options = tmp_path / "out", {"tokenizer": TOKENIZER, "format": "datatrove"}
    manifest = shard(source, out, tokenizer_name=out / "tokenizer", **options)
    step = TrieDocumentTokenizer(
        str(tmp_path), tokenizer=TOKENIZER, tokenizer_name=out / "tokenizer"
    )
    step.run([Document(" cat", id="1")])
    for path in (out / "train/000000.ds.metadata", tmp_path / "00000.ds.metadata"):
        name, width = path.read_text().splitlines()[0].strip().split("|")
        assert (len(AutoTokenizer.from_pretrained(name).get_vocab()), width) == (
            len(TOKENIZER),
            "2",
        )
    assert tmp_path.name not in str(manifest)

    assert shard(source, out, tokenizer_name=out / "tokenizer", **options) == manifest
    for other in (None, tmp_path / "tokenizer"):
        with pytest.raises(ValueError, match="tokenizer_name was 'tokenizer"):
            shard(source, out, tokenizer_name=other, **options)
    with pytest.raises(ValueError, match=r"would not be valid under .*tokenizer: the id"):
        TrieDocumentTokenizer(str(tmp_path), tokenizer=WIDE, tokenizer_name=out / "tokenizer")


def test_the_datatrove_step_counts_unknown_tokens(tmp_path):
    tokenizer = make([" cat"], fallback="unk", unk="?", eos="</s>")
    step = TrieDocumentTokenizer(str(tmp_path), tokenizer=tokenizer)
    step.run([Document(" catxy", id="1")])
    assert step.stats["unknown tokens"].total == 2


@pytest.mark.slow
@each_width
def test_datasets(source, tmp_path, tokenizer, width):
    out = tmp_path / "out"
    shard(source, out, tokenizer=tokenizer, format="parquet", shard_size=8000, validation=0.2)
    loaded = datasets.load_dataset(str(out), cache_dir=str(tmp_path / "cache"))
    train, validation = (list(loaded[split]["input_ids"]) for split in ("train", "validation"))
    assert train == [row for row in expected_ids(DOCUMENTS, tokenizer) if row not in validation]
    assert len(train) + len(validation) == len(DOCUMENTS)


@pytest.mark.slow
@each_width
def test_the_step_in_a_datatrove_pipeline(tmp_path, tokenizer, width):
    put(tmp_path / "in/a.jsonl", jsonl(DOCUMENTS[:100]))
    put(tmp_path / "in/b.jsonl", jsonl(DOCUMENTS[100:]))
    tokens, merged = str(tmp_path / "tokens"), str(tmp_path / "merged")
    steps = [JsonlReader(str(tmp_path / "in")), TrieDocumentTokenizer(tokens, tokenizer=tokenizer)]
    # The third task has no file to read.
    LocalPipelineExecutor(
        steps, tasks=3, workers=2, start_method="fork", logging_dir=str(tmp_path / "logs")
    ).run()
    merger = DocumentTokenizerMerger(tokens, merged, "all", shuffle=False)
    LocalPipelineExecutor([merger], logging_dir=str(tmp_path / "more logs")).run()

    expected = expected_ids(DOCUMENTS, tokenizer)
    (path,) = tmp_path.glob("merged/*.ds")
    assert read_with_datatrove(path, sum(map(len, expected)), width) == expected
    shard(tmp_path / "in/a.jsonl", tmp_path / "ours", tokenizer=tokenizer, format="datatrove")
    for suffix in (".ds", ".ds.index", ".ds.metadata"):
        ours = tmp_path / f"ours/train/000000{suffix}"
        assert (tmp_path / f"tokens/00000{suffix}").read_bytes() == ours.read_bytes()
