"""Tests the errors for a damaged index, and for a wrong manifest that has a valid checksum."""

import functools
import operator
import shutil

import numpy as np
import pytest

from hf_trie_tokenizer.shards import PackedDataset, manifest, verify

from .test_stored import STORED

SHARD = ("splits", "train", "shards", 0)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED / "nanogpt", tmp_path / "shards")


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("tokenizer",), 7, "tokenizer cannot be 7"),
        (("options",), {}, "options.format is missing"),
        (("options", "bits"), 8, "no 'nanogpt' shards of 8 bits"),
        (("options", "bits"), 32, "000000.bin cannot hold"),
        (("options", "format"), "megatron", "000000.ends', which is not a shard's name"),
        (("skipped",), {"all": -1}, "skipped.all cannot be -1"),
        ((*SHARD, "tokens"), 100, "100 tokens"),
        ((*SHARD, "documents"), 3, "cannot hold 3 documents"),
        ((*SHARD, "files"), [], "cannot have 0 files"),
        ((*SHARD, "files", 0, "name"), "train/../0.bin", "not a shard's name"),
        ((*SHARD, "files", 0, "name"), [], r"files\[0\].name cannot be"),
    ],
)
def test_a_manifest_that_another_program_wrote_wrongly(folder, place, value, message):
    content = manifest.read_manifest(folder)
    functools.reduce(operator.getitem, place[:-1], content)[place[-1]] = value
    (folder / "manifest.json").write_bytes(manifest.dumps(content))
    for read in (verify, functools.partial(PackedDataset, length=1)):
        with pytest.raises(ValueError, match=rf"manifest\.json is damaged.*{message}"):
            read(folder)


@pytest.mark.parametrize("wrong", [-3, 2**40])
def test_an_index_that_points_outside_its_shard(folder, wrong):
    content = manifest.read_manifest(folder)
    first = content["splits"]["train"]["shards"][0]
    ends = np.array([1, wrong, 2, 3, 4] if wrong > 0 else [1, 2, 3, wrong, 4], "<i8")
    ends.tofile(folder / "train/000000.ends")
    first["documents"], first["files"][1]["bytes"] = len(ends), ends.nbytes
    (folder / "manifest.json").write_bytes(manifest.dumps(content))
    for options in ({"position_ids": True}, {"seed": 1}):
        with pytest.raises(ValueError, match=r"000000\.ends is damaged"):
            PackedDataset(folder, length=7, **options)[0]
