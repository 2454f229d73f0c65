"""Tests that a keyword is honoured, refused or harmless, and that no credential is ever saved."""

import json
import pickle

import pytest
from transformers import AutoTokenizer

from hf_trie_tokenizer import TrieTokenizer, load

from ..helpers import convert_silently
from .helpers import files_of, small

KEY = "hf_" + "aB3x" * 9
FOREIGN = [
    *({"allow_special": True}, {"allow_special": False}, {"allowed_special": "all"}),
    *({"dropout": 0.1}, {"enable_sampling": True}, {"nbest_size": -1}, {"add_eos": True}),
    *({"sp_model_kwargs": {"enable_sampling": True}}, {"eos": "</s>"}, {"limit": 3}),
    *({"add_bos": False}, {"special_tokens_pattern": "cls_sep"}, {"tokenizer_file": "a.json"}),
]
FIXED = [
    *({"add_eos_token": True}, {"add_bos_token": False}, {"add_prefix_space": True}),
    *({"do_lower_case": True}, {"normalization": "nfc"}, {"truncation_side": "left"}),
    *({"template": "$A </s>"}, {"pad_token": "</s>"}),
]


@pytest.mark.parametrize("keyword", FOREIGN + FIXED, ids=str)
@pytest.mark.parametrize("method", ["__call__", "encode", "tokenize"])
def test_a_call_refuses_a_keyword_that_would_change_ids(method, keyword):
    with pytest.raises(TypeError, match=next(iter(keyword))):
        getattr(small(template="<s> $A"), method)("the", **keyword)


@pytest.mark.parametrize("keyword", FOREIGN, ids=str)
def test_loading_refuses_a_keyword_that_would_change_ids(keyword, tmp_path):
    small().save_pretrained(tmp_path)
    with pytest.raises(TypeError, match=next(iter(keyword))):
        TrieTokenizer.from_core(small().core, **keyword)
    with pytest.raises(TypeError, match=next(iter(keyword))):
        AutoTokenizer.from_pretrained(tmp_path, **keyword)


@pytest.mark.filterwarnings("error")
def test_a_keyword_that_asks_for_no_change_is_accepted():
    keywords = {"add_eos_token": False, "add_prefix_space": False, "enable_sampling": False}
    assert small().encode("the", **keywords, lowercase=False, dropout=None) == [0]


def test_a_harmless_unknown_keyword_only_warns():
    with pytest.warns(UserWarning, match="ignores: colour") as caught:
        assert small()("the", colour="red")["input_ids"] == [0]
    assert caught[0].filename == __file__


def test_a_folder_in_which_a_foreign_keyword_was_saved_still_opens(tmp_path):
    small().save_pretrained(tmp_path)
    path = tmp_path / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"eos": "<x>", "dropout": 0.1}))
    assert AutoTokenizer.from_pretrained(tmp_path).core == small().core


def assert_has_no_key(tokenizer, folder):
    tokenizer.save_pretrained(folder)
    for data in [*files_of(folder).values(), pickle.dumps(tokenizer), repr(tokenizer).encode()]:
        assert KEY.encode() not in data
    assert tokenizer.core == small().core


@pytest.mark.parametrize(
    "keyword",
    [
        *({name: KEY} for name in ("use_auth_token", "token", "hf_token", "access_token")),
        *({"api_key": KEY}, {"anything": KEY}, {"headers": {"Authorization": KEY}}),
        {"proxies": {"https": f"https://me:{KEY}@localhost"}},
    ],
    ids=lambda keyword: next(iter(keyword)),
)
def test_no_key_is_saved(keyword, tmp_path):
    small().save_pretrained(tmp_path / "first")
    assert_has_no_key(AutoTokenizer.from_pretrained(tmp_path / "first", **keyword), tmp_path / "a")
    assert_has_no_key(TrieTokenizer.from_core(small().core, **keyword), tmp_path / "b")


@pytest.mark.parametrize(
    "key", [KEY, "3f2b8c1e-1234-4abc-9def-0123456789ab", "glpat-aB-cD_eF-gH_iJ"]
)
def test_a_key_under_a_name_that_could_be_a_tokens_is_refused_unquoted(key):
    with pytest.raises(ValueError, match="my_token looks like a key") as caught:
        small(options={"my_token": key})
    assert key not in str(caught.value)
    assert small(options={"image_token": "<image>"}).image_token == "<image>"


@pytest.mark.parametrize("name", ["api_token", "image_token"])
def test_a_token_is_not_taken_for_a_key(name, tmp_path):
    small(options={name: "<API>"}).save_pretrained(tmp_path)
    assert getattr(AutoTokenizer.from_pretrained(tmp_path), name) == "<API>"


def test_a_token_that_looks_like_a_key_can_be_named_in_a_dict(tmp_path):
    tokens = {"image_token": "image_placeholder_0"}
    with pytest.raises(ValueError, match=r"pass extra_special_tokens=.'image_token'"):
        small(options=tokens)
    small(options={"extra_special_tokens": tokens}).save_pretrained(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path).image_token == "image_placeholder_0"
    with pytest.raises(ValueError, match="would not be saved"):
        small(options={"extra_special_tokens": {"api_token": "API"}})


def test_a_key_in_a_folders_config_is_not_carried_on(tmp_path):
    small().save_pretrained(folder := tmp_path / "first")
    path = folder / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"use_auth_token": KEY}))
    assert_has_no_key(AutoTokenizer.from_pretrained(folder), tmp_path / "a")
    assert_has_no_key(TrieTokenizer.from_core(load(folder)), tmp_path / "b")
    (folder / "trie_vocab.json").unlink()
    convert_silently(folder).save(tmp_path / "c")
    assert not any(KEY.encode() in data for data in files_of(tmp_path / "c").values())


def test_a_key_that_an_earlier_release_saved_is_reported(tmp_path):
    small().save_pretrained(tmp_path)
    (tmp_path / "tokenizer_config.json").unlink()
    path = tmp_path / "trie_vocab.json"
    saved = json.loads(path.read_text())
    path.write_text(json.dumps(saved | {"settings": {"use_auth_token": KEY}}))
    with pytest.warns(UserWarning, match="holds a key as use_auth_token: revoke"):
        assert_has_no_key(TrieTokenizer.from_core(load(tmp_path)), tmp_path / "again")


@pytest.mark.parametrize("entry", ["text", {"name": "a"}, {"name": ["a"], "template": "b"}, None])
def test_a_malformed_list_of_chat_templates_is_refused_with_its_cause(tmp_path, entry):
    small().save_pretrained(tmp_path)
    cause = 'chat_template list needs the texts "name" and "template"'
    with pytest.raises(ValueError, match=cause):
        AutoTokenizer.from_pretrained(tmp_path, chat_template=[entry])
    path = tmp_path / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"chat_template": [entry]}))
    with pytest.raises(ValueError, match=rf"tokenizer_config\.json.*{cause}"):
        AutoTokenizer.from_pretrained(tmp_path)
