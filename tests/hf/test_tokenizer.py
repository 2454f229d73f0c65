"""Tests behaviour that `PreTrainedTokenizer` alone would get wrong, and replacing the core."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken
from transformers import PreTrainedTokenizer, PreTrainedTokenizerBase

from hf_trie_tokenizer import TrieTokenizer
from hf_trie_tokenizer.hf import layout
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import make
from .helpers import PIECES, ROLES, small, small_wordpiece

CHAT = (
    "{% for m in messages %}<s>{% if m.role == 'assistant' %}{% generation %}{{ m.content }}</s>"
    "{% endgeneration %}{% else %}{{ m.content }}</s>{% endif %}{% endfor %}"
)


def test_it_is_a_pretrained_tokenizer():
    assert isinstance(small(), PreTrainedTokenizer)
    with pytest.raises(TypeError, match=r"expected a Tokenizer.*use convert"):
        TrieTokenizer.from_core(["gpt2"])


def test_add_bos_token_and_add_eos_token():
    tokenizer = small(options={"add_bos_token": True, "add_eos_token": True})
    assert tokenizer("the").tokens() == ["<s>", "the", "</s>"]
    assert tokenizer("the", "at").tokens() == ["<s>", "the", "</s>", "<s>", "at", "</s>"]
    tokenizer.add_bos_token = False
    assert tokenizer("the").tokens() == ["the", "</s>"]
    assert (tokenizer.add_bos_token, tokenizer.num_special_tokens_to_add()) == (False, 1)
    with pytest.raises(ValueError, match="needs a bos_token"):
        small(bos=None).add_bos_token = True


def test_the_two_ends_are_told_apart_where_one_token_has_both_roles():
    tokenizer = small(bos="</s>", options={"add_eos_token": True})
    assert (tokenizer.add_bos_token, tokenizer.add_eos_token) == (False, True)


def test_the_helpers_that_take_ids_follow_the_template():
    tokenizer = small_wordpiece()
    first, second = tokenizer(["the cat sat", "on"], add_special_tokens=False)["input_ids"]
    options = {"return_special_tokens_mask": True, "truncation": "only_first", "max_length": 6}
    prepared = tokenizer.prepare_for_model(first, second, **options)
    assert dict(prepared) == dict(tokenizer("the cat sat", "on", **options))


def test_add_tokens_never_reuses_an_id():
    tokenizer = small({"red": 0, "blue": 1000})
    old = tokenizer.core
    assert tokenizer.add_tokens(["green", "red"]) == 1
    assert tokenizer.encode("greenredblue") == [len(old), 0, 1000]
    assert tokenizer.core.at_version(old.version) == old
    assert (tokenizer.vocab_size, len(tokenizer)) == (len(old), len(old) + 1)


def test_added_tokens_are_leftmost_longest():
    tokenizer = small()
    tokenizer.add_tokens(["cart", "ar"])
    assert tokenizer.tokenize("car told") == ["c", "ar", " told"]
    assert tokenizer.tokenize("cart") == ["cart"]


def test_single_word_knows_every_boundary():
    tokenizer = small()
    tokenizer.add_tokens(AddedToken("fig", single_word=True))
    assert [tokenizer.tokenize(t).count("fig") for t in ("\tfig\n", "(fig)", "éfig")] == [1, 1, 0]


def test_split_special_tokens_leaves_ordinary_added_tokens_on():
    tokenizer = small()
    tokenizer.add_tokens("<tool>")
    assert tokenizer.tokenize("<s><tool>", split_special_tokens=True) == [*"<s>", "<tool>"]


def test_overflow_is_windows_also_as_tensors_and_in_a_mixed_batch():
    options = {"max_length": 3, "stride": 1, "truncation": True, "padding": True}
    encoded = small()(
        ["ab", "cdefgh"], return_overflowing_tokens=True, return_tensors="pt", **options
    )
    assert small().decode(encoded["input_ids"]) == ["ab<pad>", "cde", "efg", "gh<pad>"]
    assert encoded["overflow_to_sample_mapping"].tolist() == [0, 1, 1, 1]


def test_thousands_of_special_tokens():
    tokenizer, names = small(), [f"<extra_{i}>" for i in range(20_000)]
    assert tokenizer.add_special_tokens({"extra_special_tokens": names[:10_000]}) == 10_000
    assert tokenizer.add_special_tokens({"extra_special_tokens": names[5_000:]}, False) == 10_000
    assert tokenizer.extra_special_tokens == names
    assert tokenizer.tokenize("the<extra_19999>") == ["the", "<extra_19999>"]


def test_skip_special_tokens_goes_by_the_flag():
    tokenizer = small()
    tokenizer.add_tokens([AddedToken("<hidden>", special=True), "<shown>"])
    ids = tokenizer.encode("a<hidden><shown>")
    assert tokenizer.decode(ids, skip_special_tokens=True) == "a<shown>"
    assert tokenizer.convert_ids_to_tokens(ids, skip_special_tokens=True) == ["a", "<shown>"]


@pytest.mark.parametrize("options", [{}, {"padding": True, "return_offsets_mapping": True}])
def test_an_empty_batch_gives_empty_lists(options):
    encoded = small()([], **options)
    assert encoded["input_ids"] == encoded["attention_mask"] == list(encoded.encodings) == []
    assert small().batch_decode([]) == []


def test_decode_skips_what_is_no_token_and_takes_any_kind_of_row():
    tokenizer = small({"red": 0, "blue": 5})
    ids = [0, -100, 3, 10**7, 5]
    for row in (ids, tuple(ids), np.array(ids), torch.tensor(ids), list(torch.tensor(ids))):
        assert tokenizer.decode(row) == "redblue"
        assert tokenizer.decode([row, row]) == tokenizer.batch_decode([row] * 2) == ["redblue"] * 2
    assert tokenizer.decode(5) == tokenizer.decode(torch.tensor(5)) == "blue"


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([["a", None]], {}, "text input 1 must be"),
        ([[["a", "b", "c"]]], {}, "is_split_into_words"),
        ([["a"], ["b", "c"]], {}, "text_pair has 2"),
        (["abc"], {"max_length": 1}, "no room"),
        (["abcdef"], {"max_length": 4, "stride": 2}, "stride"),
        (["a"], {"padding": True, "padding_side": "up"}, "padding_side"),
    ],
)
def test_a_bad_call_says_what_is_wrong(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        small(template="<s> $A </s>")(*arguments, **options)


def test_a_plain_call_takes_the_fast_path_and_makes_no_table_of_names(monkeypatch):
    tokenizer, options = small(template="<s> $A"), {"truncation": True, "max_length": 4}
    monkeypatch.delattr(layout.Rows, "__init__")
    assert tokenizer(["the cat"], padding=True, **options)["attention_mask"] == [[1, 1, 1]]
    encoded = tokenizer("the cat", "at", return_offsets_mapping=True, **options)
    assert encoded["offset_mapping"] == [(0, 0), (0, 3), (0, 0), (0, 2)]
    assert "names" not in vars(engine_of(tokenizer.core))


def test_a_pickled_batch_keeps_its_encodings_but_not_the_tokenizer():
    data = pickle.dumps(small()("the cat"))
    assert pickle.loads(data).word_ids() == [0, 1]
    assert b"fingerprint" not in data


@given(
    st.lists(st.text("ab ", max_size=6), min_size=1, max_size=4),
    st.fixed_dictionaries(
        {},
        optional={
            "pad_to_multiple_of": st.just(4),
            "padding_side": st.just("left"),
            "return_tensors": st.sampled_from(["np", "pt"]),
            "return_attention_mask": st.just(True),
        },
    ),
    st.sampled_from([{}, {"padding": "max_length", "max_length": 9}]),
    st.booleans(),
)
def test_pad_equals_padding_in_the_call_and_in_the_base_class(texts, options, mode, as_arrays):
    tokenizer, options = small_wordpiece(), {"padding": True} | options | mode
    wanted = {"return_special_tokens_mask": True, "return_offsets_mapping": True}
    rows = [dict(tokenizer(text, **wanted)) for text in texts]
    if as_arrays:
        rows = [{name: np.array(values) for name, values in row.items()} for row in rows]
    expected = tokenizer(texts, **wanted, **options)
    base = PreTrainedTokenizerBase.pad(tokenizer, rows, **options)
    for padded in (tokenizer.pad(rows, **options), base):
        assert padded.keys() == expected.keys()
        assert all(np.array_equal(padded[name], expected[name]) for name in expected)


@pytest.mark.parametrize("normalization", ["none", "nfkc"])
def test_parse_response_reads_ids(normalization):
    tokenizer = small(options={"chat_template": CHAT}, normalization=normalization)
    tokenizer.response_template = {"start_anchor": "<s>", "fields": {"content": {"close": "</s>"}}}
    parsed = tokenizer.parse_response(tokenizer.encode("the 🥝 <0x41></s>"), prefix=[])
    assert parsed["content"] == "the 🥝 <0x41>"


def test_a_swap_brings_the_roles_of_the_new_core():
    tokenizer = small(mask="<mask>")
    tokenizer.core = make(["a"], pad="[PAD]", eos="</s>", special_tokens=["<tool>"])
    assert tokenizer.special_tokens_map == {"eos_token": "</s>", "pad_token": "[PAD]"}
    assert tokenizer.extra_special_tokens == ["<tool>"]
    assert tokenizer.decode(tokenizer(["a", ""], padding=True)["input_ids"]) == ["a", "[PAD]"]


def test_encodings_belong_to_the_core_of_their_call():
    tokenizer = small()
    encoded = tokenizer("the cat")
    tokenizer.core = tokenizer.core.extend(["the cat"])
    assert (encoded.tokens(), tokenizer.tokenize("the cat")) == (["the", " cat"], ["the cat"])


def test_each_call_sees_one_version_while_another_thread_swaps():
    first = make(PIECES, **ROLES)
    cores = [first, first.extend(["the cat"]), make(["cat", "he"], **ROLES | {"pad": "[PAD]"})]
    texts, chat = ["the cat sat", "the"], [{"role": "user", "content": "the cat</s>the cat"}]
    calls = [
        lambda t: dict(t(texts, text_target=texts, padding=True, return_offsets_mapping=True)),
        lambda t: t.tokenize(texts[0]),
        lambda t: t.batch_decode([[0, 1]] * 4),
        lambda t: dict(t.pad({"input_ids": [[0], []]})),
        lambda t: dict(t.apply_chat_template(chat, sanitize_control_tokens=True)),
    ]
    versions = [TrieTokenizer.from_core(core, chat_template=CHAT) for core in cores]
    shared = TrieTokenizer.from_core(first, chat_template=CHAT)

    def versions_seen(call):
        allowed = [call(version) for version in versions]
        return {allowed.index(call(shared)) for _ in range(300)}

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(len(calls)) as pool:
            futures = [pool.submit(versions_seen, call) for call in calls]
            while not all(future.done() for future in futures):
                for shared.core in cores:
                    pass
    finally:
        sys.setswitchinterval(interval)
    assert len(set().union(*(future.result() for future in futures))) > 1


def test_the_template_is_put_around_whatever_is_given():
    tokenizer = small(template="<s> $A </s>")
    built = tokenizer.build_inputs_with_special_tokens(["the", None])
    assert built == [tokenizer.bos_token_id, "the", None, tokenizer.eos_token_id]
    assert tokenizer.get_special_tokens_mask(["the"], []) == [1, 0, 1, 1, 1]


def test_a_call_with_its_own_limit_needs_no_model_max_length():
    tokenizer = small()
    tokenizer.model_max_length = None
    assert tokenizer("the cat sat", truncation=True, max_length=2)["input_ids"] == [0, 2]


def test_threads_that_pad_see_a_new_padding_token_whole_or_not_at_all():
    tokenizer, interval = small(), sys.getswitchinterval()
    tokens = [f"[PAD{number}]" for number in range(150)]

    def pad():
        seen = set()
        while tokenizer.pad_token != tokens[-1]:
            seen.add(tokenizer(["the", ""], padding=True)["input_ids"][1][0])
            seen.add(tokenizer.pad({"input_ids": [[0], []]})["input_ids"][1][0])
            seen.add(tokenizer.pad_token_id)
        return seen

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(2) as pool:
            readers = [pool.submit(pad) for _ in range(2)]
            for token in tokens:
                tokenizer.add_special_tokens({"pad_token": token})
    finally:
        sys.setswitchinterval(interval)
    seen = set().union(*(reader.result() for reader in readers))
    assert len(seen) > 1
    assert seen <= set(tokenizer.convert_tokens_to_ids(["<pad>", *tokens]))


def test_a_change_that_fails_changes_nothing():
    tokenizer = small()
    with pytest.raises(ValueError, match="limit is 1,024"):
        tokenizer.add_special_tokens({"eos_token": "<eos>", "pad_token": "x" * 2000})
    assert (tokenizer.special_tokens_map, tokenizer.core) == (
        small().special_tokens_map,
        small().core,
    )
