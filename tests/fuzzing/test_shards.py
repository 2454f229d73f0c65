import contextlib
import functools
import json
import os
from pathlib import Path
from unittest import mock

from hypothesis import event, given
from hypothesis import strategies as st

from hf_trie_tokenizer.cli.shard import summary
from hf_trie_tokenizer.shards import PackedDataset, formats, manifest, shard, verify
from hf_trie_tokenizer.shards.writing import job
from hf_trie_tokenizer.shards.writing.workspace import Journal

from ..helpers import make
from .checks import folder_of, unless_refused
from .damage import damaged

FORMATS = ["megatron", "datatrove", "nanogpt"]
MANIFEST, JOURNAL = "out/manifest.json", "out/.unfinished/journal"
INPUTS = {"a.jsonl": ["red", "red fox", "", "a fox"], "b.jsonl": ["fox red fox", "z", "red red"]}


def listings(format):
    index = f"out/train/000000{list(formats.FORMATS[format])[1]}"
    return [{name: finished(format)[name] for name in (MANIFEST, index)}]


def test_every_seed_is_accepted():
    assert all(check_finished(format, finished(format), run_again=True) for format in FORMATS)
    assert check_resuming(unfinished())


@given(st.data(), st.sampled_from(FORMATS), st.booleans())
def test_a_damaged_manifest_or_index_is_read_or_refused(data, format, run_again):
    files = data.draw(damaged(lambda: listings(format)))
    event("accepted", check_finished(format, finished(format) | files, run_again))


@given(damaged(lambda: [{JOURNAL: unfinished()[JOURNAL]}]))
def test_a_damaged_journal_gives_the_same_shards_or_is_refused(files):
    event("accepted", check_resuming(unfinished() | files))


def check_finished(format, files, run_again):
    with folder_of(files | {MANIFEST: signed(files[MANIFEST])}) as folder:
        out = folder / "out"
        if run_again:
            unless_refused(lambda: run(folder, format), out)
        samples = unless_refused(lambda: check_samples(out), out)
        if result := unless_refused(lambda: verify(out, progress=False), out):
            assert summary(out, result)
            is_readable = "train" in result["splits"] and result["options"]["format"] != "parquet"
            assert samples or not is_readable
    return bool(result)


def check_samples(out):
    dataset = PackedDataset(out, length=1, position_ids=True)
    ids = [dataset[at]["input_ids"][0] for at in range(len(dataset))]
    assert ids == PackedDataset(out, length=len(ids), position_ids=True)[0]["input_ids"].tolist()
    return ids


def check_resuming(files):
    with folder_of(files) as folder:
        if result := unless_refused(lambda: run(folder, "megatron"), folder / "out"):
            assert output(folder) == finished("megatron")
    return bool(result)


def signed(listing):
    """With the checksum of its content, as another program that writes the format would."""
    with contextlib.suppress(ValueError, RecursionError, AttributeError):
        return manifest.dumps({k: v for k, v in json.loads(listing).items() if k != "sha256"})
    return listing


def run(folder, format):
    """From inside the folder, so that the names of the inputs are the same in every run."""
    for name, texts in INPUTS.items():
        (folder / name).write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        os.utime(folder / name, ns=(0, 0))
    tokenizer = make(["red", " fox", " "], fallback="unk", unk="?", eos="</s>")
    options = {"shard_size": 8, "validation": 0.3, "workers": 1, "progress": False}
    with contextlib.chdir(folder), mock.patch.object(job, "MIN_UNIT_BYTES", 256):
        return shard(list(INPUTS), folder / "out", tokenizer=tokenizer, format=format, **options)


@functools.cache
def finished(format):
    with folder_of({}) as folder:
        run(folder, format)
        return output(folder)


@functools.cache
def unfinished():
    """A run that was interrupted at its second shard of training data."""

    def interrupted(journal, split, entry, add_shard=Journal.add_shard):
        add_shard(journal, split, entry)
        if len(journal.shards["train"]) == 2:
            raise KeyboardInterrupt

    with folder_of({}) as folder, mock.patch.object(Journal, "add_shard", interrupted):
        with contextlib.suppress(KeyboardInterrupt):
            run(folder, "megatron")
        return output(folder)


def output(folder):
    paths = filter(Path.is_file, (folder / "out").rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
