"""Tests that the fast path equals the general path, and that cached calls never go stale."""

import gc
import pickle
import weakref
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_trie_tokenizer import TrieTokenizer
from hf_trie_tokenizer.hf import calls
from hf_trie_tokenizer.hf.resolved import ResolvedCall
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import make

OPTIONS = {
    "add_special_tokens": st.booleans(),
    "split_special_tokens": st.booleans(),
    "padding": st.sampled_from([True, False, "max_length"]),
    "pad_to_multiple_of": st.sampled_from([None, 3]),
    "padding_side": st.sampled_from([None, "left"]),
    "truncation": st.sampled_from([True, True, False, "only_first", "only_second"]),
    "max_length": st.sampled_from([None, 3, 6, 7]),
    "return_tensors": st.sampled_from([None, "np", "pt"]),
    **dict.fromkeys(["return_token_type_ids", "return_attention_mask"], st.booleans()),
    **dict.fromkeys(["return_special_tokens_mask", "return_length"], st.booleans()),
    "return_offsets_mapping": st.booleans(),
}
TEXT = st.lists(st.sampled_from(["a", "b", " ", "é", "🥝", "</s>"]), max_size=8).map("".join)


def batches(size):
    """Draws the arguments of a batched call: a list of `size` texts, and perhaps one of pairs."""
    return st.lists(st.lists(TEXT, min_size=size, max_size=size), min_size=1, max_size=2)


def wrapped(template="<s>:2 $A:1 </s>", **options):
    core = make(["ab", " a"], eos="</s>", pad="<pad>", template=template)
    return TrieTokenizer.from_core(core, model_max_length=9, **options)


def outcome(call, *arguments, **options):
    try:
        result = call(*arguments, **options)
    except ValueError:
        return "refused"
    columns = result if hasattr(result, "items") else {"": result}
    return {name: (type(each), repr(each)) for name, each in columns.items()}


@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
@settings(max_examples=3 * settings().max_examples)
@given(
    st.lists(TEXT, min_size=1, max_size=2) | st.sampled_from([0, 1, 3, 9]).flatmap(batches),
    st.fixed_dictionaries({}, optional=OPTIONS),
    st.fixed_dictionaries(
        {
            "template": st.sampled_from(["$A", "<s>:2 $A:1 </s>"]),
            "trim_offsets": st.booleans(),
            "truncation_side": st.sampled_from(["left", "right"]),
        }
    ),
    st.sampled_from(["__call__", "encode"]),
)
def test_the_fast_path_equals_the_general_one(texts, options, settings, method):
    with mock.patch.object(ResolvedCall, "_fast_budget", return_value=None):
        expected = outcome(getattr(wrapped(**settings), method), *texts, **options)
    call = getattr(wrapped(**settings), method)
    assert [outcome(call, *texts, **options) for _ in range(2)] == [expected] * 2


@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
@given(
    st.fixed_dictionaries({"text_target": TEXT}, optional={"text": TEXT, "text_pair_target": TEXT}),
    st.fixed_dictionaries({}, optional=OPTIONS | {"max_target_length": st.just(6)}),
    st.booleans(),
)
def test_options_are_resolved_as_transformers_resolves_them(texts, options, are_nested):
    options = (
        {"tokenizer_kwargs": options}
        if are_nested and "max_target_length" not in options
        else options
    )
    hooked = wrapped()
    # Setting any hook makes the call go through transformers' own `__call__`.
    hooked._switch_to_input_mode = lambda: None
    assert outcome(wrapped(), **texts, **options) == outcome(hooked, **texts, **options)


def test_nested_options_win_and_a_deleted_setting_is_gone():
    tokenizer = wrapped("$A", padding_side="left")
    nested = {"truncation": True, "max_length": 1}
    assert tokenizer("ab a", truncation=False, tokenizer_kwargs=nested)["input_ids"] == [0]
    assert tokenizer(["a", ""], padding="max_length", max_length=2)["attention_mask"][0] == [0, 1]
    del tokenizer.padding_side
    assert tokenizer(["a", ""], padding="max_length", max_length=2)["attention_mask"][0] == [1, 0]


def test_options_can_be_given_by_position():
    tokenizer = wrapped()
    assert tokenizer.encode("ab a", None, False, "max_length", True, 3) == tokenizer.encode(
        "ab a<pad>", add_special_tokens=False
    )
    assert tokenizer("ab", None, " a", None, False) == tokenizer(
        "ab", text_target=" a", add_special_tokens=False
    )


CHANGES = {
    "padding_side": "left",
    "truncation_side": "left",
    "model_max_length": 4,
    "model_input_names": ["input_ids"],
    "split_special_tokens": True,
    "pad_token": "</s>",
    "_pad_token_type_id": 7,
    "add_eos_token": False,
    "trim_offsets": True,
    "core": make(["b"], eos="</s>", pad="<pad>"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_to_the_tokenizer_reaches_the_next_call(name):
    def call(tokenizer):
        offsets = {"return_offsets_mapping": True} if name == "trim_offsets" else {}
        texts = ["b a</s>ab b b b b b", "b"]
        return dict(tokenizer(texts, padding=True, truncation=True, **offsets))

    used, fresh = wrapped(), wrapped()
    for each in (used, fresh):
        each.model_input_names = ["input_ids", "token_type_ids"]
    before = call(used)
    for each in (used, fresh):
        setattr(each, name, CHANGES[name])
    assert before != call(used) == call(fresh)


def test_a_list_of_names_that_is_changed_in_place_reaches_the_next_call():
    tokenizer = wrapped()
    tokenizer.model_input_names = ["input_ids"]
    assert list(tokenizer("a")) == ["input_ids"]
    tokenizer.model_input_names.append("token_type_ids")
    assert list(tokenizer("a")) == ["input_ids", "token_type_ids"]


def test_options_are_resolved_once():
    tokenizer = wrapped()
    with mock.patch.object(calls, "ResolvedCall", wraps=ResolvedCall) as resolving:
        rows = [tokenizer(text, padding=True)["input_ids"] for text in ("a", ["b", "ab a"])]
        assert tokenizer(text="a", padding=True)["input_ids"] == rows[0]
    assert resolving.call_count == 1


def test_a_list_that_changes_after_the_call_does_not_change_its_encodings():
    encoded = wrapped("$A")(texts := ["ab"])
    texts[0] = "b"
    assert encoded.tokens(0) == ["ab"]


def test_cached_calls_neither_change_the_pickle_nor_keep_the_engine_alive():
    tokenizer = wrapped()
    before, engine = pickle.dumps(tokenizer), weakref.ref(engine_of(tokenizer.core))
    tokenizer(["a"], padding=True, return_tensors="np")
    assert pickle.dumps(tokenizer) == before
    del tokenizer
    gc.collect()
    assert engine() is None


def test_the_arrays_of_results_share_no_memory():
    first, second = (wrapped()(["a"], return_tensors="np") for _ in range(2))
    first["attention_mask"][:] = 0
    assert np.all(second["attention_mask"] == 1)
    assert np.all(first["input_ids"] != 0)


def test_a_pickled_batch_has_all_that_its_encodings_had():
    encoded = wrapped()(["ab a" * 99, "b"], ["a", "b a"], truncation=True, padding=True, stride=1)
    copy = pickle.loads(pickle.dumps(encoded))
    assert encoded.encodings == copy.encodings
    assert copy.encodings[0].overflowing[-1].offsets == encoded.encodings[0].overflowing[-1].offsets
    assert (copy.tokens(1), copy.char_to_token(1, 2, 1)) == (encoded.tokens(1), 5)


def test_tokens_added_one_at_a_time_equal_those_added_at_once():
    tokens = ["<x>", "ab", " a", "<x>", "é", "<y>"]
    singly, at_once = wrapped(), wrapped()
    assert sum(singly.add_tokens(token) for token in tokens) == at_once.add_tokens(tokens) == 3
    assert singly.core == at_once.core
    assert singly("é<y> a")["input_ids"] == at_once("é<y> a")["input_ids"]
    assert singly.core.at_version(1) == wrapped().core


def test_a_token_that_cannot_be_matched_is_refused_when_it_is_added():
    tokenizer = TrieTokenizer.from_core(make(["a"], normalization="nfkc"))
    with pytest.raises(ValueError, match="too long once normalized"):
        tokenizer.add_tokens("\ufdfa" * 99)
    assert tokenizer("a")["input_ids"] == [0]


def test_one_encoding_is_pickled_without_the_rest_of_its_batch():
    few, many = (wrapped()(["b", "ab a" * 9] * count, truncation=True) for count in (1, 500))
    assert len(pickle.dumps(many[999])) < len(pickle.dumps(few[1])) + 9
    assert pickle.loads(pickle.dumps(many[999])) == few[1]
    assert pickle.loads(pickle.dumps(many[999].overflowing[0])) == few[1].overflowing[0]


def test_a_length_that_was_computed_as_a_float_pads():
    assert len(wrapped().encode("a", padding="max_length", max_length=6.0)) == 6


def test_words_and_trimmed_offsets_do_not_depend_on_the_batch():
    tokenizer, texts = wrapped(), ["b " * (n % 3) + " a" * (n % 5) for n in range(600)]
    tokenizer.trim_offsets = True
    assert list(tokenizer(texts).encodings) == [tokenizer(text).encodings[0] for text in texts]
