import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_trie_tokenizer import Tokenizer
from hf_trie_tokenizer.core import reference
from hf_trie_tokenizer.core.engine import Engine

from ..helpers import make
from .strategies import cases


def streamed(stream, whole, size):
    chunks = [stream.feed(whole[start : start + size]) for start in range(0, len(whole), size)]
    return [*chunks, stream.finish()]


@settings(max_examples=4 * settings().max_examples)
@given(cases(), st.integers(1, 30), st.booleans(), st.sampled_from([None, None, reference]))
def test_any_chunking_gives_the_ids_of_the_whole(case, size, allow_special, backend):
    definition, text = case
    stream = Tokenizer(Engine(definition, backend=backend)).stream_encoder(
        allow_special=allow_special
    )
    expected = Tokenizer(Engine(definition)).tokenize(text, allow_special=allow_special)
    for _ in range(2):
        assert [id_ for run in streamed(stream, text, size) for id_ in run] == expected


def test_real_text_streams_with_little_held_back(gpt2, bert, corpus):
    text = "\n".join(corpus[:40]).encode()
    for tokenizer in (gpt2, bert):
        runs = streamed(tokenizer.stream_encoder(), text, 1000)
        assert [id_ for run in runs for id_ in run] == tokenizer.tokenize(text)
        assert max(map(len, runs)) < 1500


@pytest.mark.parametrize(
    ("pieces", "unit", "config"),
    [
        (["aaa", "a" * 500 + "b"], "a", {}),
        (["ééé", "é"], "É", {"lowercase": True, "add_prefix_space": True}),
        (["aaa"], "a", {"special_tokens": ["<aa>"]}),
        (["각"], "\u1100\u1161\u11a8 ", {"normalization": "nfc"}),
        (["كت"], "كَتَبَ ", {"normalization": "bert", "lowercase": True}),
    ],
)
def test_text_with_no_safe_cut_is_not_held_whole(pieces, unit, config):
    tokenizer, text = make(pieces, **config), unit * (700_001 // len(unit)) + "b"
    runs = streamed(tokenizer.stream_encoder(), text, 4099)
    assert [id_ for run in runs for id_ in run] == tokenizer.tokenize(text)
    assert max(map(len, runs)) < 30_000


@given(cases(), st.integers(1, 3))
def test_the_decoder_gives_the_text_of_the_whole(case, size):
    tokenizer = Tokenizer(Engine(case[0]))
    ids, stream = tokenizer.tokenize(case[1], allow_special=True), tokenizer.stream_decoder()
    for _ in range(2):
        assert "".join(streamed(stream, ids, size)) == tokenizer.detokenize(ids)


def test_the_decoder_waits_for_a_whole_character(gpt2):
    stream = gpt2.stream_decoder()
    ids = gpt2.tokenize("a🥝")
    assert [stream.feed(id_) for id_ in ids] == ["a", *[""] * (len(ids) - 2), "🥝"]
    assert stream.feed(ids[:-1]) + stream.finish() == "a\ufffd"


@given(cases(), st.integers(50, 900), st.booleans())
def test_cuts_at_final_token_boundaries_change_no_id(case, size, allow_special):
    """The test hides every safe cut, so the stream must use its fallback for text without one."""
    tokenizer, text = Tokenizer(Engine(case[0])), case[1] * (9000 // (len(case[1]) + 1))
    stream = tokenizer.stream_encoder(allow_special=allow_special)
    ids = []
    for start in range(0, len(text), size):
        stream._searched, stream._force_cut_at = len(text) * 4, 0
        ids += stream.feed(text[start : start + size])
    assert ids + stream.finish() == tokenizer.tokenize(text, allow_special=allow_special)


def test_stray_bytes_are_not_held_whole(gpt2):
    runs = streamed(gpt2.stream_encoder(), b"\x80" * 200_000, 1000)
    assert [id_ for run in runs for id_ in run] == gpt2.tokenize(b"\x80" * 200_000)
    assert max(map(len, runs)) < 70_000


def test_bytes_that_fuse_when_normalized_are_not_cut():
    rule = {"wordpiece": {"split": "word-characters"}, "fallback": "unk", "unk": "[UNK]"}
    tokenizer = make(["[UNK]", "é", "a", "##a"], normalization="bert", **rule)
    text = (b" " * 40 + b"\xc3\x00\xa9a") * 3
    assert [id_ for run in streamed(tokenizer.stream_encoder(), text, 1) for id_ in run] == [
        1,
        3,
    ] * 3


def test_the_decoder_takes_the_items_of_a_tensor(gpt2):
    import torch

    stream = gpt2.stream_decoder()
    assert "".join(map(stream.feed, torch.tensor(gpt2.tokenize("a🥝")))) == "a🥝"
