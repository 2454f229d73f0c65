"""A folder of shards: the manifest and an index when it is finished, the journal when it is not."""

import contextlib
import functools
import json
import os
from pathlib import Path
from typing import Any
from unittest import mock

from hf_trie_tokenizer import Config, Tokenizer, build
from hf_trie_tokenizer.cli.shard import summary
from hf_trie_tokenizer.shards import PackedDataset, manifest, shard, verify
from hf_trie_tokenizer.shards.formats import FORMATS
from hf_trie_tokenizer.shards.writing import job
from hf_trie_tokenizer.shards.writing.workspace import Journal

from ._support import pack, scratch, unless_refused, unpack

_FORMATS = ["megatron", "datatrove", "nanogpt"]
_JOURNAL = ".unfinished/journal"
_INPUTS = {"a.jsonl": ["red", "red fox", "", "a fox"], "b.jsonl": ["fox red fox", "z", "red red"]}

Files = dict[str, bytes]


def seeds() -> list[bytes]:
    found = [pack(b"\0\1", _unfinished("megatron")[_JOURNAL])]
    for number, format in enumerate(_FORMATS):
        files = _finished(format)
        found.append(pack(bytes([number, 0]), files[manifest.FILE_NAME], files[_index(format)]))
    return found


def check(data: bytes) -> None:
    header, listing, index = unpack(data, 3)
    number, flags = header.ljust(2, b"\0")[:2]
    format = _FORMATS[number % len(_FORMATS)]
    with scratch() as folder:
        out = folder / "out"
        if flags & 1:
            _put(out, _unfinished(format) | {_JOURNAL: listing})
            if unless_refused(lambda: _shard(folder, format), out):
                assert _contents(out) == _finished(format)
            return
        _put(out, _finished(format) | {manifest.FILE_NAME: _signed(listing), _index(format): index})
        if flags & 2:
            unless_refused(lambda: _shard(folder, format), out)
        samples = unless_refused(lambda: _samples(out), out)
        if result := unless_refused(lambda: verify(out, progress=False), out):
            summary(result)
            assert (
                samples
                or "train" not in result["splits"]
                or result["options"]["format"] == "parquet"
            )


def _samples(out: Path) -> list[Any]:
    dataset = PackedDataset(out, length=1, position_ids=True)
    samples = [dataset[at] for at in range(len(dataset))]
    whole = PackedDataset(out, length=len(dataset), position_ids=True)[0]
    assert [sample["input_ids"][0] for sample in samples] == whole["input_ids"].tolist()
    return samples


def _signed(listing: bytes) -> bytes:
    """With the checksum of its content, as another program that writes the format would."""
    with contextlib.suppress(ValueError, RecursionError, AttributeError, TypeError):
        content = json.loads(listing)
        content.pop("sha256", None)
        return manifest.dumps(content)
    return listing


def _index(format: str) -> str:
    return f"train/000000{list(FORMATS[format])[1]}"


@functools.cache
def _tokenizer() -> Tokenizer:
    return build(["red", " fox", " "], Config(fallback="unk", unk="?", eos="</s>"))


def _shard(folder: Path, format: str) -> manifest.Manifest:
    """From inside the folder, so that the names of the inputs are the same in every run."""
    for name, texts in _INPUTS.items():
        (folder / name).write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        os.utime(folder / name, ns=(0, 0))
    options: dict[str, Any] = {"shard_size": 8, "validation": 0.3, "workers": 1, "progress": False}
    with contextlib.chdir(folder), mock.patch.object(job, "MIN_UNIT_BYTES", 256):
        return shard(
            list(_INPUTS), folder / "out", tokenizer=_tokenizer(), format=format, **options
        )


@functools.cache
def _finished(format: str) -> Files:
    with scratch() as folder:
        _shard(folder, format)
        return _contents(folder / "out")


@functools.cache
def _unfinished(format: str) -> Files:
    """A run that was interrupted at its second shard of training data."""
    add_shard = Journal.add_shard

    def interrupted(journal: Journal, split: str, entry: dict[str, Any]) -> None:
        add_shard(journal, split, entry)
        if len(journal.shards["train"]) == 2:
            raise KeyboardInterrupt

    with scratch() as folder, mock.patch.object(Journal, "add_shard", interrupted):
        with contextlib.suppress(KeyboardInterrupt):
            _shard(folder, format)
        return _contents(folder / "out")


def _contents(out: Path) -> Files:
    paths = filter(Path.is_file, out.rglob("*"))
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in paths}


def _put(out: Path, files: Files) -> None:
    for name, content in files.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(content)
