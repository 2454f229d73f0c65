"""Tests that difficult text decodes back exactly, and that offsets point into the original."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from hf_trie_tokenizer import TrieTokenizer

from ..helpers import convert_silently, require_hub
from .helpers import PIECES, small

LOOKALIKES = ["▁", "▁▃▅", "a▁b", "<0x41>", "##", "##b", "## Title"]
TEXTS = [
    *("plum</s>pear </s> fig", "</s> a", "oat", " oat", "  oat", " ", "", "yes , it is n't ."),
    *("load ▁▃▅ a▁b", "see <0x41> and A", "## Title a ##b"),
    *("👨\u200d👩\u200d👧", "👍🏽", "🇳🇿", "❤\ufe0f", "e\u0301\u0323\u0308", "\u1112\u1161\u11ab"),
    *("\u200fمرحبا\u200e שלום", "สวัสดี", "漢字かな", "a\r\nb", "a\0b", "\ufeffa", "a\u2028b\x85c"),
    *("\U00040000", "https://example.org/a?b=c%20d#e", "def f():\n\tif x:\n        pass\n"),
]


@pytest.fixture(scope="module", params=["plain", "prefix space", "gpt2"])
def tokenizer(request):
    if request.param == "gpt2":
        return TrieTokenizer.from_core(request.getfixturevalue("gpt2"), sep_token="</s>")
    return small(PIECES + LOOKALIKES, add_prefix_space=request.param == "prefix space")


def spans(tokenizer, text, **options):
    return tokenizer(text, return_offsets_mapping=True, **options)["offset_mapping"]


def check_round_trip(tokenizer, text):
    encoded = tokenizer(text, return_offsets_mapping=True)
    ids, tokens = encoded["input_ids"], tokenizer.tokenize(text)
    assert ids == tokenizer.encode(text) == tokenizer.core.tokenize(text, allow_special=True)
    assert tokenizer.decode(ids) == tokenizer.convert_tokens_to_string(tokens) == text
    assert tokenizer.convert_tokens_to_ids(tokens) == ids
    # Each token's offsets must cover exactly the characters that its bytes belong to.
    owners = [place for place, char in enumerate(text) for _ in char.encode()]
    sizes = [len(tokenizer.core.detokenize_bytes([ids[0], id_])) for id_ in ids]
    expected, at = [], 0
    for place, size in enumerate(sizes):
        first = len(tokenizer.core.detokenize_bytes(ids[:1]))
        size = size - first if place else first
        expected.append((owners[at], owners[at + size - 1] + 1) if size else (0, 0))
        at += size
    assert encoded["offset_mapping"] == expected


@pytest.mark.parametrize("text", TEXTS)
def test_known_traps(tokenizer, text):
    check_round_trip(tokenizer, text)


@given(st.text())
def test_any_text(tokenizer, text):
    check_round_trip(tokenizer, text)


def test_leading_spaces_are_told_apart(tokenizer):
    rows = tokenizer(["oat", " oat", "  oat", " ", ""])["input_ids"]
    assert len(set(map(tuple, rows))) == 5


def test_a_lone_surrogate_is_replaced_in_place(tokenizer):
    bad, good = (
        tokenizer(text, return_offsets_mapping=True)
        for text in ("one \ud83e two", "one \ufffd two")
    )
    assert dict(bad) == dict(good)
    assert bad.word_ids() == good.word_ids()
    assert tokenizer.convert_tokens_to_string(["a", "b\ud83e"]) == "ab\ufffd"


def test_a_cut_character_spares_the_text_before_it(tokenizer):
    ids = tokenizer.encode("good text 🥝")[:-1]
    assert tokenizer.decode(ids) == "good text \ufffd"
    tokens = tokenizer.convert_ids_to_tokens(ids)
    assert tokenizer.convert_tokens_to_string(tokens) == "good text \ufffd"


def test_bytes_are_refused_and_left_to_the_core(tokenizer):
    with pytest.raises(ValueError, match="must be a str"):
        tokenizer(b"ok \xff\xfe")
    assert tokenizer.decode(tokenizer.core.tokenize(b"ok \xff \xe2\x82")) == "ok \ufffd \ufffd"


def test_each_token_of_an_emoji_spans_it(gpt2):
    first, *middle, last = spans(TrieTokenizer.from_core(gpt2), "a🥝b")
    assert (first, set(middle), last) == ((0, 1), {(1, 2)}, (2, 3))
    assert len(middle) > 1


@pytest.mark.parametrize("text", [" " * 200_000 + "x", "a" * 200_000], ids=["spaces", "near miss"])
def test_long_runs(text):
    tokenizer = small(["a" * 127 + "b", " " * 64], {"trim_offsets": True})
    encoded = tokenizer(text, return_offsets_mapping=True)
    assert tokenizer.decode(encoded["input_ids"]) == text
    assert encoded["offset_mapping"][-1] == (len(text) - 1, len(text))


def test_offsets_point_into_the_text_before_normalization():
    tokenizer = small(["fi", "ne", "é"], normalization="nfkc", lowercase=True)
    assert tokenizer.tokenize("ﬁNE E\u0301") == ["fi", "ne", " ", "é"]
    assert spans(tokenizer, "ﬁNE E\u0301") == [(0, 1), (1, 3), (3, 4), (4, 6)]


@pytest.mark.slow
def test_a_sentencepiece_model_has_the_stock_offsets_and_words():
    name, text = require_hub("google-t5/t5-small"), "The  ﬁne cat is\there"
    ours = TrieTokenizer.from_core(convert_silently(name), trim_offsets=True)
    got, expected = (
        each(text, return_offsets_mapping=True)
        for each in (ours, AutoTokenizer.from_pretrained(name))
    )
    assert dict(got) == dict(expected)
    assert got.word_ids() == expected.word_ids()


def test_trim_offsets_drops_spaces_and_is_the_default_with_a_mask_token():
    text = "the cat  at"
    assert spans(small(), text) == [(0, 3), (3, 7), (7, 9), (9, 11)]
    trimmed = [(0, 3), (4, 7), (9, 9), (9, 11)]
    assert spans(small(options={"trim_offsets": True}), text) == trimmed
    assert spans(small(mask="<mask>"), text) == trimmed


def test_words_are_split_at_whitespace_and_a_phrase_belongs_to_its_first():
    encoded = small(template="<s> $A")("cat sat on the mat")
    assert encoded.tokens() == ["<s>", "c", "at", " sat", " on the", " mat"]
    assert encoded.word_ids() == [None, 0, 0, 1, 2, 4]
    assert (encoded.word_to_tokens(0), encoded.word_to_tokens(3)) == ((1, 3), None)
    assert (encoded.char_to_token(12), encoded.char_to_word(16)) == (4, 4)


@pytest.mark.parametrize("prefix", [False, True])
def test_no_token_spans_two_given_words(prefix):
    tokenizer = small(add_prefix_space=prefix)
    encoded = tokenizer(["the", "on", "the"], is_split_into_words=True, return_offsets_mapping=True)
    assert encoded.tokens() == [" the" if prefix else "the", " on", " the"]
    assert encoded.word_ids() == [0, 1, 2]
    assert encoded["offset_mapping"] == [(0, 3), (0, 2), (0, 3)]
    assert tokenizer.decode(encoded["input_ids"]) == "the on the"


@pytest.mark.slow
def test_real_text_round_trips(gpt2, corpus):
    tokenizer, documents = TrieTokenizer.from_core(gpt2), corpus[::10]
    assert tokenizer.decode(tokenizer(documents, verbose=False)["input_ids"]) == documents
