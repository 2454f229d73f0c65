"""Tests saving into a folder that an earlier run, or someone else, has used."""

import itertools
import shutil
from pathlib import Path

import pytest

from hf_trie_tokenizer import load
from hf_trie_tokenizer.compare import compare_corpus, saving
from hf_trie_tokenizer.compare.adapters import TrieAdapter
from hf_trie_tokenizer.compare.lineup import Entry, byte_entry

from ..helpers import make
from .support import prose


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("[!.]*/*")}


def test_a_run_that_is_killed_at_any_rename_can_be_repeated(tmp_path, monkeypatch):
    trie = make(["play", "ing"])
    entries = [Entry("Trie", TrieAdapter(trie)), byte_entry()]
    names = [entry.name for entry in entries]
    whole, numbers = saving.prepare(tmp_path / "whole", names), itertools.count()

    def after_a_copy(rename):
        def copy_and_rename(source, target):
            # The copy is what a process would leave behind if it were killed at this point.
            shutil.copytree(whole, tmp_path / f"killed-{next(numbers)}")
            return rename(source, target)

        return copy_and_rename

    with monkeypatch.context() as patched:
        patched.setattr(Path, "rename", after_a_copy(Path.rename))
        patched.setattr(Path, "replace", after_a_copy(Path.replace))
        saving.save_all(entries, whole)
    killed = list(tmp_path.glob("killed-*"))
    assert len(killed) > len(entries)
    for folder in killed:
        saving.save_all(entries, saving.prepare(folder, names))
        assert contents(folder) == contents(whole)
        assert load(folder / "trie") == trie


@pytest.mark.parametrize("name", ["bpe", "bpe/notes.txt"])
def test_a_file_in_the_way_is_found_before_any_text_is_read(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    documents = iter(prose())
    with pytest.raises(FileExistsError, match="bpe is in the way"):
        compare_corpus({"a": documents}, 400, save=tmp_path)
    assert list(documents) == prose()
    assert (tmp_path / name).read_text() == "mine"


def test_an_empty_folder_is_used(tmp_path):
    (tmp_path / "bytes").mkdir()
    saving.save_all([byte_entry()], saving.prepare(tmp_path, ["Bytes"]))
    assert contents(tmp_path) == {Path("bytes/tokenizer.json"): byte_entry().adapter.save()}
