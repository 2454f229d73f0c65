"""Tests the ids and names of a vocabulary, and what `build` and `Config` refuse."""

import dataclasses
import itertools
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given

from hf_trie_tokenizer import Config, Tokenizer, build
from hf_trie_tokenizer.core.engine import Engine

from ..helpers import make
from .strategies import cases

ALL_BYTES = [bytes([byte]) for byte in range(256)]


def test_missing_bytes_and_special_tokens_are_appended_and_the_user_is_told():
    with pytest.warns(UserWarning, match="now has 267 ids"):
        tokenizer = build({"a": 3, "bc": 9, "de": 10}, Config(eos="</s>"))
    assert [tokenizer.id(piece) for piece in ("a", "bc", b"\0", "</s>")] == [3, 9, 11, 266]
    with warnings.catch_warnings(action="error"):
        assert len(build(ALL_BYTES)) == 256


def test_all_duplicates_decode_and_the_last_is_emitted():
    tokenizer = make(["red", "blue", "red"])
    assert tokenizer.tokenize("red") == [2]
    assert tokenizer.detokenize([0, 2]) == "redred"
    assert [tokenizer.piece(0), tokenizer.piece(2)] == ["red<#0>", "red"]


@given(cases())
def test_each_id_has_a_name_of_its_own(case):
    tokenizer = Tokenizer(Engine(case[0]))
    assert [tokenizer.id(tokenizer.piece(id_)) for id_ in range(len(tokenizer))] == list(
        range(len(tokenizer))
    )


def test_a_piece_that_spells_another_name_keeps_its_text():
    tokenizer = make(["<0xE2>", b"\xe2", "x", "x", "<0x78>", "yy", "yy", "yy<#5>"])
    names = [tokenizer.piece(id_) for id_ in range(8)]
    assert names[:2] == ["<0xE2>", "<0xE2><#1>"]
    assert [tokenizer.id(name) for name in names] == list(range(8))
    assert tokenizer.id(b"\xe2") == 1


@pytest.mark.parametrize(
    ("vocab", "error", "message"),
    [
        (["a", ""], ValueError, "id 1 is empty"),
        ({"a": 5, "b": 5}, ValueError, "'a' and 'b' both have the id 5"),
        (["a", "b" * 1025], ValueError, r"'bbb.*id 1.*1,025 bytes.*1,024"),
        ({"far": 2**40}, ValueError, "id of 'far'.*4,000,000, not 1099511627776"),
        ({"low": -1}, ValueError, "id of 'low'.*not -1"),
        ({"half": 1.5}, TypeError, "'half' must be a whole number"),
        (["a", None], TypeError, "not NoneType"),
        (["\ud800"], ValueError, "lone surrogate"),
        ("vocab.txt", TypeError, "use convert"),
        ({"a", "b"}, TypeError, "id order"),
        ((f"{n:01000}" for n in range(16_000)), ValueError, "limit is 15,000,000"),
    ],
)
def test_a_bad_vocabulary_is_refused_by_name(vocab, error, message):
    with pytest.raises(error, match=message):
        build(vocab)


@pytest.mark.slow
def test_the_limits_themselves_are_allowed():
    pieces = {piece: id_ for id_, piece in enumerate(ALL_BYTES)} | {"x" * 1024: 4_000_000}
    assert build(pieces).tokenize("x" * 1025) == [4_000_000, ord("x")]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"match": "grapheme"}, "match must be 'codepoint' or 'byte'"),
        ({"normalization": "NFC"}, "normalization must be"),
        ({"lowercase": "no"}, "lowercase must be"),
        ({"fallback": "unk"}, "needs an unknown token"),
        ({"special_tokens": "<s>"}, "list of str"),
        ({"eos": ""}, "not empty"),
        ({"template": "<s> </s>"}, r"must hold \$A"),
        ({"pair_template": "$A $A"}, r"must hold \$A and \$B"),
        ({"wordpiece": True}, 'needs fallback="unk"'),
        ({"wordpiece": {"suffix": "@"}}, "'suffix' is not a field"),
    ],
)
def test_a_bad_config_is_refused(fields, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Config(**fields)


def test_the_config_comes_back_and_is_immutable():
    config = Config(special_tokens=["<x>"], eos="</s>", template="<s> $A </s>")
    tokenizer = make(["a"], **vars(config))
    assert tokenizer.config == config
    assert config.special_tokens == ("<x>", "</s>", "<s>")
    with pytest.raises(dataclasses.FrozenInstanceError):
        config.lowercase = True
    with pytest.raises(AttributeError):
        tokenizer.config = config


@pytest.mark.parametrize("id_", [-1, -100, 1, 10**6, 2**32, 2**70])
def test_an_unknown_id_is_an_error(id_):
    tokenizer = make({"a": 0, "b": 2})
    for call in (
        tokenizer.piece,
        lambda id_: tokenizer.detokenize([0, id_]),
        lambda id_: tokenizer.detokenize_bytes(np.array([id_])),
    ):
        with pytest.raises(
            ValueError, match=f"the id {id_} is {'a gap' if id_ == 1 else 'outside'}"
        ):
            call(id_)


def test_ids_may_come_in_any_integer_container():
    tokenizer = make(["a", "b", "c"])
    rows = [(0, 2), iter([0, 2]), range(0, 3, 2), [np.int8(0), np.uint64(2)], np.arange(3)[::2]]
    rows += [np.array([0, 2], dtype) for dtype in ("u1", "u2", ">i4", "u4", "u8", object)]
    assert {tokenizer.detokenize(row) for row in rows} == {"ac"}
    for wrong in ([0.0], np.zeros(2), "ab", 0, [[0]], None):
        with pytest.raises(TypeError):
            tokenizer.detokenize(wrong)
    with pytest.raises(ValueError, match="one row"):
        tokenizer.detokenize(np.zeros((2, 2), int))


def test_wrong_kinds_of_text_are_named():
    tokenizer = make(["a"])
    assert tokenizer.tokenize(bytearray(b"a")) == tokenizer.tokenize(np.str_("a")) == [0]
    with pytest.raises(TypeError, match="not list"):
        tokenizer.tokenize(["a"])
    with pytest.raises(TypeError, match="text 1 must be str or bytes, not NoneType"):
        tokenizer.tokenize_batch(["a", None])
    with pytest.raises(TypeError, match="a list of texts"):
        tokenizer.tokenize_batch("a")
    with pytest.raises(ValueError, match="'zebra' is not a piece"):
        tokenizer.decode(["zebra"])


def test_the_ids_of_special_tokens_tell_configs_apart():
    listed = [{"<s>": 5}, {"<s>": 9}, {"<s>": 5, "</s>": None}, {"<s>": 5, "</s>": 6}, ["<s>"]]
    configs = [Config(special_tokens=each) for each in listed]
    for first, second in itertools.combinations(configs, 2):
        assert first != second
        assert repr(first) != repr(second)
    copies = [each.replace() for each in configs] + pickle.loads(pickle.dumps(configs))
    assert copies == configs * 2
    assert {*copies, Config(special_tokens={"<s>": None})} == set(configs)
