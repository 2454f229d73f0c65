"""Compares whole results with the stock class's, for saved tokenizers and for the real BERT."""

import tempfile

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer, TokenizersBackend

from hf_trie_tokenizer import TrieTokenizer

from ..helpers import require_hub
from .helpers import STOCK_TRUNCATES_WRONGLY, save_silently
from .strategies import rarely, texts, tokenizers

FLAGS = [
    *("add_special_tokens", "split_special_tokens", "return_overflowing_tokens", "return_length"),
    *("return_token_type_ids", "return_attention_mask", "return_special_tokens_mask"),
    "return_offsets_mapping",
]
OPTIONS = st.fixed_dictionaries(
    {"max_length": st.integers(4, 16)},
    optional={
        "padding": st.sampled_from([True, "max_length"]),
        "truncation": st.sampled_from([True, True, False, "only_first", "only_second"]),
        "stride": st.integers(0, 2),
        "pad_to_multiple_of": st.sampled_from([2, 4]),
        "padding_side": st.sampled_from(["left", "right"]),
        "return_tensors": st.sampled_from([None, None, "np", "pt"]),
        **dict.fromkeys(FLAGS, st.booleans()),
    },
)
BERT_PARTS = [
    *("Hello", " ", " ", "unaffable", "naïve", "İ", "ß", "中文", "한국", "🥝", "\u0301", "\u200b"),
    *("\t", "\0", "don't", "3.14", "##", "[SEP]", "[MASK]", "\xa0", "x" * 101, "Σ", "—"),
]

pytestmark = pytest.mark.filterwarnings("ignore:`max_length` is ignored")


def stock_class(ours):
    with tempfile.TemporaryDirectory() as folder:
        assume(save_silently(ours, folder))
        return TokenizersBackend.from_pretrained(folder)


@pytest.fixture(scope="module")
def berts(bert):
    name = require_hub("google-bert/bert-base-uncased")
    return TrieTokenizer.from_core(bert), AutoTokenizer.from_pretrained(name)


def outcome(tokenizer, arguments, options):
    """Returns the result of a call, or None if the tokenizer refuses the call."""
    try:
        return tokenizer(*arguments, **options)
    except BaseException as error:
        # The Rust backend refuses with a bare Exception, or with a panic.
        refusals = [] if isinstance(tokenizer, TrieTokenizer) else ["Exception", "PanicException"]
        if type(error).__name__ not in ("ValueError", *refusals):
            raise
        return None


def columns(encoded):
    def plain(rows):
        if not hasattr(rows, "tolist"):
            return rows
        # Ragged rows become an array of arrays. The stock class's empty ones hold floats.
        return [plain(row) for row in rows] if rows.dtype == object else (type(rows), rows.tolist())

    return {name: plain(rows) for name, rows in encoded.items()}


def alignments(encoded, row, *, offsets, words):
    encoding = encoded.encodings[row]
    tokens, sequences = range(len(encoding.ids)), range(encoding.n_sequences)
    places = [(i, sequence) for i in range(12) for sequence in sequences]
    found = {
        "masks": (encoding.ids, encoding.type_ids, encoding.attention_mask),
        "sequence_ids": encoded.sequence_ids(row),
        "token_to_sequence": [encoded.token_to_sequence(row, i) for i in tokens],
    }
    if offsets:
        found["token_to_chars"] = [encoded.token_to_chars(row, i) for i in tokens]
        found["char_to_token"] = [encoded.char_to_token(row, *place) for place in places]
    if words:
        found["word_ids"] = encoded.word_ids(row)
        found["token_to_word"] = [encoded.token_to_word(row, i) for i in tokens]
        found["word_to_tokens"] = [encoded.word_to_tokens(row, *place) for place in places]
        found["word_to_chars"] = [encoding.word_to_chars(*place) for place in places]
        found["char_to_word"] = [encoded.char_to_word(row, *place) for place in places]
    return found


def has_lone_prefix_space(ours, arguments, options):
    """Returns whether a prefix space becomes a token by itself in this call.

    Such a token's offsets cover no text here, but cover the first character in the stock class.
    """
    if not ours.add_prefix_space:
        return False
    samples = [text for each in arguments for text in ([each] if isinstance(each, str) else each)]
    split = options.get("split_special_tokens", False)
    encoded = ours(samples, add_special_tokens=False, split_special_tokens=split)
    return any((0, 0) in each.offsets for each in encoded.encodings)


def check_a_random_call(ours, theirs, text, data, *, words):
    options = data.draw(OPTIONS)
    ours.truncation_side = theirs.truncation_side = data.draw(st.sampled_from(["right", "left"]))
    if words and data.draw(rarely):
        text, options["is_split_into_words"] = st.lists(text, min_size=1, max_size=3), True
    if count := data.draw(st.integers(0, 3)):
        text = st.lists(text, min_size=count, max_size=count)
    arguments = data.draw(st.lists(text, min_size=1, max_size=2))
    has_windows = options.get("return_overflowing_tokens")
    cuts_left = ours.truncation_side == "left"
    if STOCK_TRUNCATES_WRONGLY and (arguments[1:] or has_windows or cuts_left):
        options["truncation"] = False
    if ("$B", 0) in (ours.core.config.pair_template or ()):
        # In later windows, the stock class gives the second text type 1, whatever the template
        # says.
        options.pop("return_overflowing_tokens", None)
    offsets = not has_lone_prefix_space(ours, arguments, options)
    if not offsets:
        options.pop("return_offsets_mapping", None)
    got, expected = (outcome(each, arguments, options) for each in (ours, theirs))
    if expected is None and options.get("stride", 0) > options["max_length"] - 2:
        return  # The stock class refuses such a stride even where nothing is cut.
    assert (got is None) == (expected is None)
    if got is not None:
        assert columns(got) == columns(expected)
        assert (got.n_sequences, len(got.encodings)) == (
            expected.n_sequences,
            len(expected.encodings),
        )
        for row in range(len(got.encodings)):
            known = {"offsets": offsets, "words": words}
            assert alignments(got, row, **known) == alignments(expected, row, **known)


@pytest.mark.slow
@settings(max_examples=3 * settings().max_examples)
@given(tokenizers(tricky=False), st.data())
def test_calls_equal_those_of_the_export(ours, data):
    theirs, config = stock_class(ours), ours.core.config
    for _ in range(3):
        check_a_random_call(ours, theirs, texts(ours), data, words=bool(config.wordpiece))


@pytest.mark.slow
@settings(max_examples=3 * settings().max_examples)
@given(st.data())
def test_calls_equal_those_of_the_real_bert(berts, data):
    text = st.lists(st.sampled_from(BERT_PARTS) | st.characters(codec="utf-8"), max_size=10)
    check_a_random_call(*berts, text.map("".join), data, words=True)


def check_decoding(ours, theirs, ids):
    for skip in (False, True):
        for clean in (None, True):
            options = {"skip_special_tokens": skip, "clean_up_tokenization_spaces": clean}
            assert ours.decode(ids, **options) == theirs.decode(ids, **options)


@given(tokenizers(tricky=False), st.data())
def test_decode_equals_that_of_the_export(ours, data):
    theirs = stock_class(ours)
    check_decoding(ours, theirs, ours(data.draw(st.lists(texts(ours), min_size=1)))["input_ids"])
    check_decoding(ours, theirs, data.draw(st.lists(st.integers(0, len(ours) + 2))))


@given(st.lists(st.integers(0, 30_600) | st.integers(999, 1040) | st.integers(100, 103)))
def test_decode_equals_that_of_the_real_bert(berts, ids):
    check_decoding(*berts, ids)


def test_bert_has_the_real_ids_offsets_and_words_on_real_text(berts, corpus):
    documents = [text[:2000] for text in corpus[::50]]
    got, expected = (each(documents, return_offsets_mapping=True, verbose=False) for each in berts)
    assert dict(got) == dict(expected)
    for row in range(len(documents)):
        assert got.word_ids(row) == expected.word_ids(row)
        assert got.tokens(row) == expected.tokens(row)


def test_bert_has_the_real_attributes(berts):
    for name in ("special_tokens_map", "vocab_size", "vocab", "model_max_length"):
        assert getattr(berts[0], name) == getattr(berts[1], name)
