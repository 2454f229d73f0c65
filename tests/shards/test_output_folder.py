"""Tests output folders that hold other files, are damaged, or are on a limited file system."""

import errno
import os
import stat
from pathlib import Path

import pytest

from hf_trie_tokenizer.shards import shard, verify
from hf_trie_tokenizer.shards.writing import locking, sharding

from ..corpus.support import put
from .support import OPTIONS, contents, interrupt
from .test_mishaps import run_until_a_shard_is_done


@pytest.fixture(autouse=True)
def _no_waiting_for_the_lock(monkeypatch):
    monkeypatch.setattr(locking, "_SECONDS_FOR_WORKERS_TO_DIE", 0)


def failing(code):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    return fail


def flip_a_bit(path, at=0):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("is_finished", [False, True])
@pytest.mark.parametrize(
    ("name", "data"),
    [
        (".lock", b"mine"),
        (".lock", b""),
        (".lock/notes", b"mine"),
        (".unfinished", b"mine"),
        (".unfinished/notes", b"mine"),
        (".unfinished/journal", b"Dear diary"),
    ],
)
def test_a_users_file_with_one_of_our_names_is_kept(source, tmp_path, is_finished, name, data):
    out = tmp_path / "out"
    if is_finished:
        shard(source, out, workers=1, **OPTIONS)
    put(out / name, data)
    before = contents(out)
    with pytest.raises(ValueError, match=rf"{name.split('/')[0]} is in the way: move it"):
        shard(source, out, workers=1, **OPTIONS)
    assert contents(out) == before


def test_the_lock_of_a_killed_run_does_not_stop_a_resume(source, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_until_a_shard_is_done(source, tmp_path / "out", interrupt)
    put(tmp_path / "out/.lock", b"hf-trie shard holds this folder.\n")
    assert shard(source, tmp_path / "out", workers=1, **OPTIONS) == verify(tmp_path / "out")
    assert contents(tmp_path / "out", ".*") == {}


@pytest.mark.parametrize(
    ("name", "at"),
    [("train/000001.bin", 9), ("validation/000000.idx", 40), ("tokenizer/trie_vocab.json", -9)],
)
def test_a_flipped_bit_in_a_finished_folder(source, tmp_path, name, at):
    shard(source, tmp_path / "out", workers=1, **OPTIONS)
    flip_a_bit(tmp_path / "out" / name, at)
    with pytest.raises(ValueError, match=rf"{name}.*Restore the folder"):
        shard(source, tmp_path / "out", workers=1, **OPTIONS)


@pytest.mark.parametrize("is_publishing", [False, True])
def test_a_flipped_bit_in_an_interrupted_run(source, tmp_path, monkeypatch, is_publishing):
    with monkeypatch.context() as patch:
        patch.setattr(sharding, "publish", lambda *_: interrupt())
        with pytest.raises(KeyboardInterrupt):
            run_until_a_shard_is_done(source, tmp_path / "out", int if is_publishing else interrupt)
    flip_a_bit(tmp_path / "out/.unfinished/train/000000.bin")
    with pytest.raises(ValueError, match=r"000000\.bin does not match its checksum"):
        shard(source, tmp_path / "out", workers=1, **OPTIONS)


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_flock(source, tmp_path, monkeypatch, code):
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", failing(code))
    with pytest.warns(UserWarning, match="no locks.*a second run into this folder would not be"):
        assert shard(source, tmp_path / "out", workers=1, **OPTIONS) == verify(tmp_path / "out")
    assert contents(tmp_path / "out", ".*") == {}


@pytest.mark.parametrize("lacks", [stat.S_ISDIR, bool], ids=["on folders", "at all"])
def test_without_fsync(source, tmp_path, monkeypatch, lacks):
    fail = failing(errno.EINVAL)
    monkeypatch.setattr(os, "fsync", lambda file: lacks(os.fstat(file).st_mode) and fail())
    with pytest.warns(UserWarning, match="cannot flush to disk.*a power cut"):
        assert shard(source, tmp_path / "out", workers=1, **OPTIONS) == verify(tmp_path / "out")


def test_a_disk_that_fails_to_flush_is_still_an_error(source, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(errno.EIO))
    with pytest.raises(OSError, match="Input/output error"):
        shard(source, tmp_path / "out", workers=1, **OPTIONS)


@pytest.mark.parametrize(
    ("method", "is_lacking", "ability"),
    [
        ("open", lambda _, mode="r", *__, **___: "a" in mode, "append to a file"),
        ("open", lambda _, mode="r", *__, **___: "+" in mode, "shorten a file"),
        ("replace", lambda *_: True, "rename a file"),
        ("rename", lambda path, _: path.is_dir(), "rename a folder"),
    ],
)
def test_a_file_system_that_cannot_change_files_is_refused_at_the_start(
    source, tmp_path, monkeypatch, method, is_lacking, ability
):
    works, fails = getattr(Path, method), failing(errno.EPERM)
    monkeypatch.setattr(
        Path, method, lambda *a, **k: (fails if is_lacking(*a, **k) else works)(*a, **k)
    )
    monkeypatch.setattr(sharding, "tokenize_and_assemble", None)
    with pytest.raises(ValueError, match=f"cannot {ability}.*local disk"):
        shard(source, tmp_path / "out", workers=1, **OPTIONS)
    assert list((tmp_path / "out").iterdir()) == []
