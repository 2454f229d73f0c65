"""Matching is greedy and lossless, and text that spells a piece's name is still only text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_trie_tokenizer import Tokenizer
from hf_trie_tokenizer.core.engine import Engine
from hf_trie_tokenizer.core.vocabulary import AddedToken
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import make
from .strategies import cases

HARD_TEXTS = [
    *("plum</s>pear </s> fig", "</s> a", "yes , it is n't .", "load ▁▃▅ a▁b"),
    *("see <0x41> and A", "## Title a ##b", "Ġa", "👩\u200d👩\u200d👧\u200d👦 👍🏽 🇳🇿 ❤\ufe0f"),
    *("Z\u0351\u036b\u0343a\u0334\u0317", "\u1112\u1161\u11ab", "\u200fسلام\u200e שלום\u202c"),
    *("ภาษาไทย", "漢字かな", "a\r\nb\rc", "a\0b", "\ufeffa", "a\u2028b\x85c", "\U00040000"),
    *("https://example.org/a?b=c%20d#e", "def f():\n\tif x:\n        pass\n", "é" * 200),
]
TRICKY_PIECES = ["▁", "a▁b", "<0x41>", "A", "##", "##b", "Ġ", " oat", "oat", "  ", " a", "</s>"]


@pytest.fixture(params=["plain", "prefix space", "gpt2"])
def tokenizer(request):
    if request.param == "gpt2":
        return request.getfixturevalue("gpt2")
    return make(TRICKY_PIECES, eos="</s>", add_prefix_space=request.param != "plain")


@pytest.mark.parametrize("allow_special", [False, True])
def test_hard_texts_come_back(tokenizer, allow_special):
    for text in HARD_TEXTS:
        ids = tokenizer.tokenize(text, allow_special=allow_special)
        assert tokenizer.detokenize(ids) == text
        assert tokenizer.decode(tokenizer.encode(text, allow_special=allow_special)) == text
        assert tokenizer.tokenize(text.encode(), allow_special=allow_special) == ids


def test_leading_spaces_all_count(tokenizer):
    texts = ["oat", " oat", "  oat", " ", ""]
    rows = [tuple(tokenizer.tokenize(text)) for text in texts]
    assert len(set(rows)) == 5
    assert [tokenizer.detokenize(row) for row in rows] == texts


@pytest.mark.parametrize(
    "data", [b"ok \xff\xfe \xe2\x82", b"\xc0\xaf\xe0\x80\xaf", b"\xed\xa0\xbe"]
)
def test_broken_bytes_come_back(tokenizer, data):
    assert tokenizer.detokenize_bytes(tokenizer.tokenize(data)) == data
    assert tokenizer.detokenize(tokenizer.tokenize(data)) == data.decode("utf-8", "replace")


def test_a_lone_surrogate_is_the_replacement_character(tokenizer):
    for padding in ("", "x" * 40, "🥝"):
        broken, mended = (f"one {char} two{padding}" for char in ("\ud83e", "\ufffd"))
        ids = tokenizer.tokenize(mended)
        stream = tokenizer.stream_encoder()
        assert tokenizer.tokenize(broken) == stream.feed(broken) + stream.finish() == ids
        assert tokenizer.tokenize_batch([broken]).tolist() == [ids]
        assert tokenizer.count(broken) == len(ids)


def test_a_cut_character_spares_the_text_before_it(tokenizer):
    assert tokenizer.detokenize(tokenizer.tokenize("good text 🥝")[:-1]) == "good text \ufffd"


@settings(max_examples=4 * settings().max_examples)
@given(cases(lossless=True), st.booleans())
def test_any_text_comes_back(case, allow_special):
    tokenizer, text = Tokenizer(Engine(case[0])), case[1]
    ids = tokenizer.tokenize(text, allow_special=allow_special)
    assert tokenizer.detokenize_bytes(ids) == (text.encode() if isinstance(text, str) else text)


def test_every_document_comes_back(gpt2, corpus):
    assert [gpt2.detokenize(row) for row in gpt2.tokenize_batch(corpus)] == corpus


def test_the_longest_piece_wins_and_may_span_spaces():
    tokenizer = make(["play", "player", "of the", "of", " theory"])
    assert tokenizer.encode("played") == ["play", "e", "d"]
    assert tokenizer.encode("of theory") == ["of the", "o", "r", "y"]


def test_match_decides_whether_parts_of_characters_are_pieces():
    pieces = [b"a\xc3", "ü"]
    assert make(pieces).encode("aé") == ["a", "<0xC3>", "<0xA9>"]
    assert make(pieces, match="byte").encode("aé") == ["a<0xC3>", "<0xA9>"]


def test_one_unknown_token_for_each_character_or_invalid_byte():
    tokenizer = make(["a", "é", "<unk>"], fallback="unk", unk="<unk>")
    assert len(tokenizer) == 3
    assert tokenizer.tokenize("aè🥝é") == [0, 2, 2, 1]
    assert tokenizer.tokenize(b"\xe2\x82a\xff") == [2, 2, 0, 2]


def test_special_tokens_are_ordinary_text_unless_allowed():
    tokenizer = make(["</s>", "\n", "a"], special_tokens=["</s>", "\n"])
    assert not {0, 1} & set(tokenizer.tokenize("a</s>\n"))
    assert tokenizer.tokenize("a</s>\n", allow_special=True) == [2, 0, 1]


def test_the_prefix_space_goes_only_before_ordinary_text_at_the_start():
    tokenizer = make([" a", "a", "<s>"], bos="<s>", add_prefix_space=True)
    assert tokenizer.encode("a<s>a", allow_special=True) == [" a", "<s>", "a"]
    assert tokenizer.encode("<s>a", allow_special=True) == ["<s>", "a"]
    assert tokenizer.decode(["<s>", " a"]) == "<s> a"


def test_added_tokens_are_leftmost_longest():
    plain = engine_of(make(["c", " told", "car"])).definition
    tokens = [AddedToken("cart", special=False), AddedToken("ar", special=False)]
    tokenizer = Tokenizer(Engine(plain.changed(plain.vocabulary.with_tokens(tokens))))
    assert tokenizer.encode("car told") == ["c", "ar", " told"]
    assert tokenizer.encode("carts") == ["cart", "s"]


def test_long_runs_and_near_misses(gpt2):
    assert gpt2.detokenize(gpt2.tokenize(" " * 10**6 + "x")) == " " * 10**6 + "x"
    for length in (127, 1023):
        tokenizer = make(["a", "a" * length + "b"])
        assert tokenizer.tokenize("a" * 10**6 + "b") == [0] * (10**6 - length) + [1]


@given(cases(lossless=True), st.floats(0, 1), st.integers(0, 9))
def test_dropout_is_lossless_and_repeatable(case, dropout, seed):
    tokenizer, text = Tokenizer(Engine(case[0])), case[1]
    ids = tokenizer.tokenize(text, dropout=dropout, seed=seed)
    assert tokenizer.detokenize_bytes(ids) == tokenizer.detokenize_bytes(tokenizer.tokenize(text))
    assert tokenizer.tokenize(text, dropout=dropout, seed=seed) == ids


def test_dropout_drops_at_its_rate_and_keeps_characters_whole():
    tokenizer = make(["éé", "é"])
    kept = tokenizer.tokenize("éé " * 10_000, dropout=0.3, seed=0).count(0)
    assert 6800 < kept < 7200
    assert tokenizer.tokenize("éé", dropout=1, seed=0) == [1, 1]
    assert (
        len({tuple(tokenizer.tokenize("é" * 50, dropout=0.5, seed=seed)) for seed in range(9)}) == 9
    )
    with pytest.raises(ValueError, match="seed"):
        tokenizer.tokenize("é", dropout=0.1)
    with pytest.raises(ValueError, match="from 0 to 1"):
        tokenizer.tokenize("é", dropout=1.5, seed=0)


def test_continuations_are_the_emitted_pieces_with_that_start():
    tokenizer = make([" the", " theory", " then", " the", " those", " the end"], eos=" the end")
    assert tokenizer.continuations(" the") == [1, 2, 3]
    assert tokenizer.continuations(b" tho") == [4]
    assert tokenizer.continuations(" thy") == []
