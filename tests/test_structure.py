"""Checks that the package's parts agree on how a tokenizer is derived, accepted and saved.

`lint-imports` checks the other side of the structure, which is the order of the layers.
"""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from hf_trie_tokenizer import TrieTokenizer, load, train
from hf_trie_tokenizer.card import write_card
from hf_trie_tokenizer.compare import compare_text
from hf_trie_tokenizer.core.engine import Engine
from hf_trie_tokenizer.core.plan import Recognize
from hf_trie_tokenizer.shards import shard, verify
from hf_trie_tokenizer.tokenizer import derive, engine_of

from .core.strategies import cases
from .helpers import make
from .shards.support import contents


def test_a_derived_tokenizer_follows_its_own_policies():
    first = make(["play", "ing", "</s>"], eos="</s>")
    definition = engine_of(first).definition
    assert derive(first, definition) is first
    assert derive(first, definition.reconfigured(lowercase=True)).encode("PLAY") == ["play"]
    assert first.encode("PLAY") == list("PLAY")


@given(cases(), cases(), st.booleans())
def test_a_derived_engine_equals_a_fresh_one(case, other, keeps_vocabulary):
    (first, text), (second, other_text) = case, other
    old = Engine(first)
    names = old.names
    try:
        if keeps_vocabulary:
            second = first.reconfigured(**vars(second.config))
        fresh = Engine(second)
    except ValueError:
        return
    derived, texts = old.derive(second), (text, other_text)
    rows = fresh.encode_lists(texts, Recognize.ALL)
    assert derived.encode_lists(texts, Recognize.ALL) == rows
    assert list(map(derived.decode, rows)) == list(map(fresh.decode, rows))
    assert (derived.names.names, old.names) == (fresh.names.names, names)


def test_there_is_one_config():
    hf = TrieTokenizer.from_core(make(["a"], eos="</s>"))
    hf.pad_token = "</s>"
    assert engine_of(hf.core).definition.config.pad == hf.core.config.pad == "</s>"


@pytest.mark.parametrize("kind", ["folder", "core", "hf"])
def test_every_function_takes_every_kind_of_tokenizer(kind, tmp_path):
    hf = TrieTokenizer.from_core(make(["play", "ing"], eos="</s>"))
    hf.chat_template = "{{ messages }}"
    hf.save_pretrained(saved := tmp_path / "saved")
    given = {"folder": saved, "core": load(saved), "hf": hf}[kind]
    (source := tmp_path / "a.txt").write_text("playing")

    assert "Chat template: yes" in write_card(given, tmp_path / "card").read_text()
    grown = train(["on and on"] * 9, len(hf) + 1, base=given)
    assert TrieTokenizer.from_core(grown).chat_template == hf.chat_template
    assert compare_text("playing", others=given).splits[-1].ids == [0, 1]
    manifest = shard(source, tmp_path / "shards", tokenizer=given)
    assert verify(tmp_path / "shards", tokenizer=given) == manifest
    assert contents(tmp_path / "shards" / "tokenizer") == contents(saved)


@pytest.mark.parametrize("lowercase", [False, True])
def test_every_way_to_save_writes_the_same_files(lowercase, tmp_path):
    core = make(["play", "ing"], eos="</s>", lowercase=lowercase)
    TrieTokenizer.from_core(core).save_pretrained(tmp_path / "hf")
    core.save(tmp_path / "core")
    (source := tmp_path / "a.txt").write_text("playing")
    shard(source, tmp_path, tokenizer=core)
    for folder in (tmp_path / "core", tmp_path / "tokenizer"):
        assert contents(folder).keys() == contents(tmp_path / "hf").keys()
        assert (folder / "tokenizer.json").exists() != lowercase
        assert AutoTokenizer.from_pretrained(folder).encode("playing") == [0, 1]
