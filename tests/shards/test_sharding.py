"""Tests the output of `shard`, its options and its errors, and `verify`."""

import gzip
import itertools
import json
import os
import pickle
import shutil

import fsspec
import numpy as np
import pyarrow.parquet as pq
import pytest

from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.shards import formats, shard, verify
from hf_trie_tokenizer.shards.writing import job, run, schedule, tokenizing
from hf_trie_tokenizer.shards.writing.workers import _unpickle_job

from ..corpus.support import Ranges, WholeFiles, jsonl, put, put_parquet, serving
from ..helpers import make
from .support import (
    BOS,
    DOCUMENTS,
    EOS,
    OPTIONS,
    TOKENIZER,
    WIDE,
    contents,
    expected_ids,
    nanogpt_documents,
    run_scenario,
)

NANOGPT_OPTIONS = {"tokenizer": TOKENIZER, "format": "nanogpt"}


@pytest.mark.parametrize("format", ["megatron", "datatrove", "nanogpt", "parquet"])
def test_the_bytes_do_not_depend_on_the_workers(source, tmp_path, format):
    assert len(job.divide(Corpus(source))) > 3
    for workers in (1, 3):
        shard(source, tmp_path / str(workers), format=format, workers=workers, **OPTIONS)
    assert contents(tmp_path / "1") == contents(tmp_path / "3")


@pytest.mark.slow
def test_the_shards_do_not_depend_on_how_the_documents_are_stored(source, tmp_path):
    data = source.read_bytes()
    for number, text in enumerate(DOCUMENTS):
        put(tmp_path / "files" / f"{number:03}.txt", text.encode())
    fsspec.filesystem("memory").pipe(f"{tmp_path}/a.jsonl", data)
    stores = [
        put(tmp_path / "windows.jsonl", b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n")),
        put(tmp_path / "wide.jsonl", data.decode().encode("utf-16")),
        put(tmp_path / "a.jsonl.gz", gzip.compress(data, 0)),
        put_parquet(tmp_path / "a.parquet", DOCUMENTS, row_group_size=40, compression="none"),
        tmp_path / "files",
        f"memory:/{tmp_path}/a.jsonl",
    ]
    expected = shard(source, tmp_path / "out", **OPTIONS)["splits"]
    for number, store in enumerate(stores):
        assert shard(store, tmp_path / str(number), workers=2, **OPTIONS)["splits"] == expected
    is_divided = [len(job.divide(Corpus(store))) > 1 for store in stores]
    assert is_divided == [True, False, False, True, True, True]


def test_parquet_gets_no_more_units_than_it_has_row_groups(tmp_path):
    """Further units would be empty, and the progress bar would count their bytes at once."""
    for rows, units in ((300, 1), (150, 2)):
        path = put_parquet(tmp_path / "a.pq", DOCUMENTS, row_group_size=rows, compression="none")
        assert len(job.divide(Corpus(path))) == units


def test_a_worker_parses_each_footer_once_and_keeps_none_for_the_next_run(tmp_path, monkeypatch):
    parsed, open_parquet = [], pq.ParquetFile

    def counting(stored, *, metadata=None, **options):
        if metadata is None:
            parsed.append(stored.name)
        return open_parquet(stored, metadata=metadata, **options)

    monkeypatch.setattr(pq, "ParquetFile", counting)
    paths = [
        put_parquet(tmp_path / name, DOCUMENTS, row_group_size=rows, compression="none")
        for name, rows in (("a.pq", 7), ("b.pq", 11))
    ]
    assert len(job.divide(Corpus(paths))) > 4
    for out in (tmp_path / "first", tmp_path / "second"):
        shard(paths, out, workers=1, **NANOGPT_OPTIONS)
        assert nanogpt_documents(out) == expected_ids(DOCUMENTS) * 2
    assert parsed == list(map(str, paths)) * 2


def test_a_ray_worker_keeps_no_footer_for_the_next_run(tmp_path, monkeypatch):
    """A Ray worker outlives a run, and gets its job from `_unpickle_job`, which has a cache."""
    start = run.start_workers

    def start_as_on_ray(given, *arguments):
        return start(_unpickle_job(pickle.dumps(given)), *arguments)

    monkeypatch.setattr(run, "start_workers", start_as_on_ray)
    for texts in (DOCUMENTS[:50], DOCUMENTS):
        shard(put_parquet(tmp_path / "a.pq", texts), tmp_path / "out", workers=1, **NANOGPT_OPTIONS)
        assert nanogpt_documents(tmp_path / "out") == expected_ids(texts)
        shutil.rmtree(tmp_path / "out")


def test_a_parquet_file_that_is_replaced_between_units_is_not_called_damaged(tmp_path, monkeypatch):
    path = put_parquet(tmp_path / "a.pq", DOCUMENTS, row_group_size=7, compression="none")

    def replace_after(*arguments):
        result = tokenizing.tokenize_unit(*arguments)
        put_parquet(path, DOCUMENTS[::-1], row_group_size=11)
        return result

    monkeypatch.setattr(schedule, "tokenize_unit", replace_after)
    with pytest.raises(ValueError, match="changed during the run"):
        shard(path, tmp_path / "out", workers=1, **OPTIONS)


def test_a_file_that_cannot_be_divided_gets_the_spare_cores_as_threads(tmp_path, monkeypatch):
    path = put_parquet(
        tmp_path / "a.pq", [f"{n}{DOCUMENTS}" for n in range(40)], compression="none"
    )
    jobs, start = [], run.start_workers
    monkeypatch.setattr(run, "start_workers", lambda *a: jobs.append(a[0]) or start(*a))
    alone, helped = (shard(path, tmp_path / str(n), workers=n, **OPTIONS) for n in (1, 3))
    assert [each.encoder.threads for each in jobs] == [1, 3]
    assert alone == helped


def test_the_switch_for_threads_does_not_take_away_the_workers(source, tmp_path, monkeypatch):
    counts, start = [], run.start_workers
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    monkeypatch.setattr(run, "start_workers", lambda *a: counts.append(a[1]) or start(*a))
    shard(source, tmp_path / "out", **NANOGPT_OPTIONS)
    assert counts == [3]


@pytest.mark.parametrize("handler", [Ranges, WholeFiles])
def test_from_a_web_server(source, tmp_path, handler):
    with serving(tmp_path, handler) as url:
        with_token = url.replace("://", "://token@")
        manifest = shard(
            f"{with_token}/{source.name}?key=secret", tmp_path / "out", workers=2, **NANOGPT_OPTIONS
        )
    assert nanogpt_documents(tmp_path / "out") == expected_ids(DOCUMENTS)
    assert manifest["inputs"] == [{"name": f"{url}/{source.name}", "bytes": source.stat().st_size}]


@pytest.mark.parametrize("size", [1, 150, 4000])
def test_a_shard_holds_as_many_whole_documents_as_fit(tmp_path, size):
    texts = DOCUMENTS[: 20 + size // 2]
    source = put(tmp_path / "a.jsonl", jsonl(texts))
    manifest = shard(source, tmp_path / "out", shard_size=size, **NANOGPT_OPTIONS)
    expected = [[]]
    for row in expected_ids(texts):
        if expected[-1] and sum(expected[-1]) + len(row) > size:
            expected.append([])
        expected[-1].append(len(row))
    found = [(each["documents"], each["tokens"]) for each in manifest["splits"]["train"]["shards"]]
    assert found == [(len(lengths), sum(lengths)) for lengths in expected]
    assert nanogpt_documents(tmp_path / "out") == expected_ids(texts)


def test_the_validation_split_follows_the_seed_and_the_text(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "MIN_UNIT_BYTES", 2**17)
    texts = [f"document {number}" for number in range(4000)]
    source, folders = put(tmp_path / "a.jsonl", jsonl(texts * 2)), map(str, itertools.count())

    def split(tokenizer=TOKENIZER, dtype="<u2", **options):
        out = tmp_path / next(folders)
        shard(source, out, tokenizer=tokenizer, format="nanogpt", eos=False, **options)
        sides = (nanogpt_documents(out, name, dtype) for name in ("train", "validation"))
        return [list(map(tokenizer.detokenize, rows)) for rows in sides]

    train, held_out = split(validation=0.1)
    assert sorted(train + held_out) == sorted(texts * 2)
    assert not set(train) & set(held_out)
    assert len(held_out) == pytest.approx(800, rel=0.15)
    assert split(WIDE, "<i4", validation=0.1, bits=32)[1] == held_out
    assert set(split(validation=0.05)[1]) < set(held_out)
    shared = set(split(validation=0.1, seed=1)[1]) & set(held_out)
    assert len(shared) == pytest.approx(40, rel=0.5)


@pytest.mark.parametrize(("bos", "eos"), list(itertools.product([False, True], repeat=2)))
def test_markers_empty_documents_and_text_that_spells_a_marker(tmp_path, bos, eos):
    source = put(tmp_path / "a.jsonl", jsonl(["", " cat</s>", ""]) + b'{"text": "\\ud800"}')
    manifest = shard(source, tmp_path / "out", bos=bos, eos=eos, **NANOGPT_OPTIONS)
    rows = [TOKENIZER.tokenize(text) for text in (" cat</s>", "\ufffd")]
    assert EOS not in rows[0]
    start = [BOS] if bos else []
    end = [EOS] if eos else []
    assert nanogpt_documents(tmp_path / "out") == [start + row + end for row in rows]
    assert (manifest["documents"], manifest["skipped"]) == (2, {"empty documents": 2})
    assert list(manifest["changed"].values()) == [1]


def test_special_tokens_can_be_allowed(tmp_path):
    shard(
        put(tmp_path / "a.txt", b"<s> cat"), tmp_path / "out", allow_special=True, **NANOGPT_OPTIONS
    )
    assert nanogpt_documents(tmp_path / "out") == [[BOS, 1, EOS]]


@pytest.mark.parametrize(("highest", "bits"), [(65_535, 16), (65_536, 32)])
def test_the_width_follows_the_highest_id(tmp_path, highest, bits):
    tokenizer = make({bytes([byte]): byte for byte in range(256)} | {"cat": highest})
    options = {"tokenizer": tokenizer, "eos": False}
    assert shard(put(tmp_path / "a.txt", b"cat"), tmp_path / "out", **options)["tokens"] == 1
    assert (tmp_path / "out/train/000000.bin").read_bytes() == highest.to_bytes(bits // 8, "little")


@pytest.mark.slow
def test_one_long_document_takes_little_memory(tmp_path):
    text = "".join(DOCUMENTS).replace("</s>", " on the mat" * 20).encode()
    text *= 48_000_000 // len(text)
    growth = run_scenario("one_long_document", put(tmp_path / "a.txt", text), tmp_path / "out")
    assert int(growth) < len(text) / 3
    ids = np.fromfile(tmp_path / "out/train/000000.bin", "<u2")
    assert (ids[0], ids[-1]) == (BOS, EOS)
    assert np.array_equal(ids[1:-1], TOKENIZER.tokenize_batch([text]).ids)
    assert np.fromfile(tmp_path / "out/train/000000.ends", "<u8").tolist() == [len(ids)]


def test_a_long_document_falls_in_one_split_however_it_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "MIN_UNIT_BYTES", 2**20)
    texts = [f"{number}" + " on the" * 160_000 for number in range(4)]
    for number, text in enumerate(texts):
        put(tmp_path / "files" / f"{number}.txt", text.encode())
    options = OPTIONS | {"validation": 0.5}
    splits = shard(put(tmp_path / "a.jsonl", jsonl(texts)), tmp_path / "a", **options)["splits"]
    assert len(splits) == 2
    assert shard(tmp_path / "files", tmp_path / "b", **options)["splits"] == splits
    monkeypatch.setattr(tokenizing, "_LONG_CHARACTERS", 2**20)
    assert shard(tmp_path / "a.jsonl", tmp_path / "c", **options)["splits"] == splits


def test_a_document_too_long_for_a_row_of_parquet_is_refused(source, tmp_path, monkeypatch):
    options, longest = NANOGPT_OPTIONS | {"workers": 1}, max(map(len, expected_ids(DOCUMENTS)))
    monkeypatch.setattr(formats, "MAX_PARQUET_ROW_TOKENS", longest - 1)
    with pytest.raises(ValueError, match=f"a document has {longest:,} tokens.*--split"):
        shard(source, tmp_path / "out", **options | {"format": "parquet"})
    assert shard(source, tmp_path / "out", **options)["documents"] == len(DOCUMENTS)
    monkeypatch.setattr(formats, "MAX_PARQUET_ROW_TOKENS", longest)
    manifest = shard(source, tmp_path / "fits", **options | {"format": "parquet"})
    assert manifest["documents"] == len(DOCUMENTS)


def test_a_record_with_more_tokens_than_an_index_holds_is_refused(source, tmp_path, monkeypatch):
    monkeypatch.setattr(tokenizing, "_LONG_CHARACTERS", 20)
    monkeypatch.setattr(tokenizing, "MAX_DOCUMENT_TOKENS", 100)
    with pytest.raises(ValueError, match="has a document of over 100 tokens"):
        shard(source, tmp_path / "out", workers=1, **NANOGPT_OPTIONS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tokenizer": WIDE, "bits": 16}, "does not fit in 16 bits"),
        ({"tokenizer": WIDE, "bos": True}, "has no BOS token"),
        ({"tokenizer": WIDE, "format": "nanogpt"}, "nanoGPT reads only 16 bits.*--bits 32"),
        ({"tokenizer": WIDE, "format": "llmc"}, "modded-nanogpt read only 16 bits.*--bits 32"),
        ({"format": "llmc", "shard_size": 2**31}, "at most 2,147,483,647 tokens"),
        ({"tokenizer_name": "team/model"}, "only the datatrove format"),
        *(
            ({"format": "datatrove", "tokenizer_name": name}, "must be a folder or a Hub name")
            for name in ("", "a|b", "a\nb", " a", "https://host/a?key=1", __file__)
        ),
        ({"bits": 8}, "bits must be"),
        ({"format": "npy"}, "format must be"),
        ({"shard_size": 0}, "shard size must be"),
        ({"validation": 5}, "share of the documents"),
        ({"validation": float("nan")}, "share of the documents"),
        ({"validation": 0}, "the seed only chooses"),
        ({"workers": 0}, "workers must be"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(source, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        shard(source, tmp_path / "out", **OPTIONS | options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["train/notes.txt", "manifest.json", "tokenizer/vocab.txt"])
def test_a_users_files_are_never_replaced(source, tmp_path, name):
    put(tmp_path / "out" / name, b"{}")
    with pytest.raises(ValueError, match=r"is in the way|was not written by hf-trie shard"):
        shard(source, tmp_path / "out", **OPTIONS)
    assert contents(tmp_path / "out") == {name: b"{}"}


def test_the_output_may_not_become_input(source, tmp_path):
    with pytest.raises(ValueError, match="is within the input"):
        shard(tmp_path, tmp_path / "out", **OPTIONS)


def test_inputs_without_text_are_an_error(tmp_path):
    with pytest.raises(ValueError, match="no text; empty documents: 2"):
        shard(put(tmp_path / "a.jsonl", jsonl(["", ""])), tmp_path / "out", **OPTIONS)
    assert contents(tmp_path / "out") == {}


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("train/000001.bin", lambda data: data[::-1], "000001.bin does not match its checksum"),
        ("validation/000000.idx", lambda data: data[:-1], r"000000.idx has [\d,]+ bytes, not"),
        ("train/000000.idx", None, "000000.idx is missing"),
        ("train/999999.bin", lambda _: b"", "999999.bin is not in the manifest"),
        ("tokenizer/trie_vocab.json", None, "trie_vocab.json is missing"),
        ("manifest.json", lambda data: data[:99], "not valid JSON"),
        ("manifest.json", lambda data: data.replace(b'"bits": 16', b'"bits": 32'), "was edited"),
        (
            "manifest.json",
            lambda data: json.dumps(json.loads(data) | {"format_version": 2}).encode(),
            "has format version 2, and this release reads version 1",
        ),
    ],
)
def test_verify_finds_damage(source, tmp_path, name, change, message):
    assert shard(source, tmp_path / "out", **OPTIONS) == verify(tmp_path / "out")
    path = tmp_path / "out" / name
    if change:
        path.write_bytes(change(path.read_bytes() if path.exists() else b""))
    else:
        path.unlink()
    with pytest.raises(ValueError, match=message):
        verify(tmp_path / "out")


def test_shards_stay_valid_for_later_versions_of_the_tokenizer(source, tmp_path):
    second = TOKENIZER.extend([" dog"])
    manifest = shard(source, tmp_path / "out", tokenizer=second)
    assert verify(tmp_path / "out", tokenizer=second.extend([" cow"])) == manifest
    for other in (TOKENIZER, TOKENIZER.extend([" cow"]), WIDE):
        with pytest.raises(ValueError, match="not valid for it: the id"):
            verify(tmp_path / "out", tokenizer=other)


@pytest.mark.parametrize(
    ("name", "data", "share", "message"),
    [
        ("a.txt", b" the cat\n" * 99, 0.1, "validation split would be empty.*1 document.*--split"),
        ("a.txt", b" the cat\n" * 200_000, 0.1, "validation split would be empty.*1 document"),
        ("a.jsonl", jsonl(DOCUMENTS), 1e-9, "validation split would be empty.*300 documents"),
        ("a.jsonl", jsonl(["", *DOCUMENTS]), 1 - 1e-9, "train split would be empty.*the share"),
    ],
    ids=["one file", "one long file", "a small share", "a large share"],
)
def test_an_empty_split_is_refused_before_the_work(tmp_path, name, data, share, message):
    with pytest.raises(ValueError, match=message):
        shard(put(tmp_path / name, data), tmp_path / "out", validation=share, **NANOGPT_OPTIONS)
    assert not (tmp_path / "out").exists()


def test_a_split_whose_text_gives_no_tokens_is_refused_too(tmp_path):
    tokenizer = make(["a"], fallback="unk", unk="?", eos="</s>", wordpiece=True)
    blanks = [" " * count for count in range(1, 30)]
    with pytest.raises(ValueError, match="split would be empty"):
        shard(
            put(tmp_path / "a.jsonl", jsonl(["a", *blanks])),
            tmp_path / "out",
            tokenizer=tokenizer,
            validation=0.5,
        )
    assert contents(tmp_path / "out") == {}


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("unk", ["<unk>", "</s>"])
def test_unknown_tokens_are_counted(tmp_path, monkeypatch, is_streamed, unk):
    monkeypatch.setattr(tokenizing, "_LONG_CHARACTERS", 0 if is_streamed else 99)
    tokenizer = make([" cat"], fallback="unk", unk=unk, eos="</s>")
    source = put(tmp_path / "a.jsonl", jsonl([" cat🥝 cat", " cat", "xy"]))
    assert shard(source, tmp_path / "a", tokenizer=tokenizer)["changed"] == {"unknown tokens": 3}
    known = put(tmp_path / "b.txt", b" cat")
    assert shard(known, tmp_path / "b", tokenizer=tokenizer)["changed"] == {}
