"""Tests that a `TrieTokenizer` survives saving, copying and pickling."""

import copy
import json
import pickle
import pickletools
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from tokenizers import AddedToken
from transformers import TokenizersBackend

from hf_trie_tokenizer import TrieTokenizer, load

from .helpers import files_of, save_silently, small, small_wordpiece
from .strategies import tokenizers

TEXTS = ["the cat!<tool> sat  <img> on the mat</s>", "é"]
ATTRIBUTES = [
    *("core", "special_tokens_map", "extra_special_tokens", "added_tokens_decoder", "vocab_size"),
    *("model_max_length", "padding_side", "truncation_side", "model_input_names", "chat_template"),
    *("split_special_tokens", "clean_up_tokenization_spaces", "trim_offsets", "response_template"),
    *("add_bos_token", "add_eos_token", "add_prefix_space"),
]


def state(tokenizer):
    outputs = dict(tokenizer(TEXTS, TEXTS, return_offsets_mapping=True, verbose=False))
    attributes = {name: getattr(tokenizer, name) for name in ATTRIBUTES}
    return attributes | outputs | {"version": tokenizer.core.version}


def customized():
    options = {"model_max_length": 77, "padding_side": "left", "image_token": "<img>"}
    tokenizer = small(options=options, add_prefix_space=True)
    tokenizer.add_tokens([AddedToken("<tool>", rstrip=True, normalized=False)])
    tokenizer.add_special_tokens({"sep_token": "<sep>", "extra_special_tokens": ["<a>", "<b>"]})
    tokenizer.chat_template = {"default": "{{ 'é' }}", "tool_use": "{{ 'b' }}"}
    tokenizer.truncation_side, tokenizer.trim_offsets = "left", True
    tokenizer.add_eos_token = tokenizer.clean_up_tokenization_spaces = True
    tokenizer.pad_token, tokenizer.bos_token = tokenizer.eos_token, None
    return tokenizer


def with_roles_on_ordinary_tokens():
    tokenizer = small()
    tokenizer.add_tokens("<tool>")
    tokenizer.pad_token_id, tokenizer.sep_token = tokenizer.convert_tokens_to_ids(" on"), "<tool>"
    tokenizer.extra_special_tokens = ["at"]
    return tokenizer


def check_round_trips(tokenizer, folder):
    save_silently(tokenizer, folder / "first")
    again = TrieTokenizer.from_pretrained(folder / "first")
    save_silently(again, folder / "second")
    assert files_of(folder / "second") == files_of(folder / "first")
    from_core = TrieTokenizer.from_core(load(folder / "first"))
    for other in (again, from_core, copy.deepcopy(tokenizer), pickle.loads(pickle.dumps(again))):
        assert state(other) == state(tokenizer)


@pytest.mark.parametrize(
    "make", [small, small_wordpiece, customized, with_roles_on_ordinary_tokens]
)
def test_everything_round_trips(make, tmp_path):
    tokenizer = make()
    check_round_trips(tokenizer, tmp_path)
    stock = TokenizersBackend.from_pretrained(tmp_path / "first")
    assert dict(stock(TEXTS, TEXTS)) == dict(tokenizer(TEXTS, TEXTS))
    assert (stock.chat_template, len(stock)) == (tokenizer.chat_template, len(tokenizer))


@pytest.mark.slow
@given(tokenizers())
def test_random_tokenizers_round_trip(tokenizer):
    with tempfile.TemporaryDirectory() as folder:
        check_round_trips(tokenizer, Path(folder))


@pytest.mark.slow
def test_converted_tokenizers_round_trip(gpt2, bert, tmp_path):
    check_round_trips(TrieTokenizer.from_core(gpt2), tmp_path / "gpt2")
    check_round_trips(TrieTokenizer.from_core(bert), tmp_path / "bert")


def test_the_cores_save_opens_as_a_trie_tokenizer(tmp_path):
    tokenizer = small(template="$A </s>", special_tokens=["<tool>"])
    tokenizer.core.save(tmp_path)
    assert state(TrieTokenizer.from_pretrained(tmp_path)) == state(tokenizer)


def test_a_folder_that_the_stock_class_saved_again_keeps_its_ids(tmp_path):
    customized().save_pretrained(tmp_path / "ours")
    TokenizersBackend.from_pretrained(tmp_path / "ours").save_pretrained(tmp_path / "stock")
    assert TokenizersBackend.from_pretrained(tmp_path / "stock")(TEXTS) == customized()(TEXTS)


def test_options_override_what_was_saved(tmp_path):
    small().save_pretrained(tmp_path / "sub")
    options = {"add_bos_token": True, "add_prefix_space": True, "pad_token": "[PAD]"}
    tokenizer = TrieTokenizer.from_pretrained(tmp_path, subfolder="sub", **options)
    assert tokenizer(["the", ""], padding=True).encodings[0].tokens == ["<s>", " the"]
    assert tokenizer.pad_token_id == len(small())


def test_a_copy_is_independent():
    tokenizer = small()
    copy.deepcopy(tokenizer).add_special_tokens({"pad_token": "[PAD]"})
    assert state(tokenizer) == state(small())


def test_use_leaves_no_trace_in_the_pickle():
    tokenizer = customized()
    before = pickle.dumps(tokenizer)
    tokenizer.decode(tokenizer(TEXTS, padding=True).encodings[0].ids)
    assert tokenizer.get_vocab()
    assert tokenizer.backend_tokenizer
    assert pickle.dumps(tokenizer) == before


@pytest.mark.parametrize("save", [save_silently, lambda ours, folder: ours.core.save(folder)])
def test_a_save_leaves_no_stale_file(save, tmp_path):
    customized().save_pretrained(tmp_path / "used")
    for name in ("used", "new"):
        save(small(lowercase=True), tmp_path / name)
    assert files_of(tmp_path / "used") == files_of(tmp_path / "new")


def test_another_tokenizers_files_are_set_aside(tmp_path):
    names = ["tokenizer.json", "tokenizer_config.json", "tokenizer.model", "added_tokens.json"]
    for name in [*names, "config.json"]:
        (tmp_path / name).write_text("{}")
    with pytest.warns(UserWarning, match="moved another tokenizer's"):
        small().save_pretrained(tmp_path)
    assert files_of(tmp_path / "replaced-tokenizer-1") == dict.fromkeys(map(Path, names), b"{}")
    assert (tmp_path / "config.json").exists()
    assert state(TrieTokenizer.from_pretrained(tmp_path)) == state(small())


def test_an_edit_that_moves_an_id_is_refused(tmp_path):
    small().save_pretrained(tmp_path)
    config = json.loads((tmp_path / "tokenizer_config.json").read_text())
    config["added_tokens_decoder"]["3"] = config["added_tokens_decoder"].popitem()[1]
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match="Ids never move"):
        TrieTokenizer.from_pretrained(tmp_path)


def test_a_folder_without_our_file_points_to_convert(tmp_path):
    with pytest.raises(ValueError, match=r"no trie_vocab\.json.*convert"):
        TrieTokenizer.from_pretrained(tmp_path)


def test_the_vocabulary_file_opens_by_itself(tmp_path):
    small().save_pretrained(tmp_path)
    assert TrieTokenizer.from_pretrained(tmp_path / "trie_vocab.json").core == small().core


def test_a_pickle_holds_nothing_that_is_private_to_transformers():
    tokenizer = customized()
    tokenizer.name_or_path, tokenizer.mine = "somewhere", {"a": 1}
    data = pickle.dumps(tokenizer)
    names = {text for _, text, _ in pickletools.genops(data) if isinstance(text, str)}
    assert {name for name in names if name.startswith("_") or "transformers" in name} == {
        "_unpickle"
    }
    again = pickle.loads(data)
    assert (again.name_or_path, again.mine, state(again)) == (
        "somewhere",
        {"a": 1},
        state(tokenizer),
    )


def test_a_pickle_of_a_newer_format_is_refused_by_name():
    with pytest.raises(ValueError, match="pickled in format 3"):
        small().__setstate__(small().__getstate__() | {"format": 3})


def test_datasets_gives_a_used_tokenizer_the_same_hash_and_a_changed_one_another():
    from datasets.fingerprint import Hasher

    tokenizer = customized()
    before = Hasher.hash(tokenizer)
    tokenizer.decode(tokenizer(TEXTS, padding=True).encodings[0].ids)
    assert tokenizer.backend_tokenizer
    assert Hasher.hash(tokenizer) == before == Hasher.hash(customized())
    tokenizer.sep_token = None
    assert Hasher.hash(tokenizer) != before


@pytest.mark.parametrize("folder", ["pickles-v2", "pickles-v3"])
def test_a_stored_pickle_keeps_every_setting(folder):
    path = Path(__file__).parents[1] / "fixtures" / folder / "customized.hf.pickle"
    stored = pickle.loads(path.read_bytes())
    assert state(stored) == state(customized())
    assert (stored.sanitize_control_tokens, stored.pad_token_type_id, stored.mine) == (
        False,
        3,
        [1],
    )


def test_a_token_under_any_name_survives_a_copy_and_a_save(tmp_path):
    tokenizer = small(options={"extra_special_tokens": {"boi": "<b>", "image_token": "<i>"}})
    tokenizer.save_pretrained(tmp_path)
    for other in (copy.deepcopy(tokenizer), TrieTokenizer.from_pretrained(tmp_path)):
        assert (other.boi, other.image_token, other.core) == ("<b>", "<i>", tokenizer.core)


def test_a_stored_result_keeps_its_encodings():
    path = Path(__file__).parents[1] / "fixtures" / "pickles-v2" / "result.pickle"
    stored, encoded = pickle.loads(path.read_bytes()), small()(TEXTS, truncation=True, max_length=3)
    for each in (stored, pickle.loads(pickle.dumps(stored))):
        assert (each, each.encodings) == (encoded, encoded.encodings)


def test_the_end_of_a_document_can_be_set_later(tmp_path):
    tokenizer = small()
    tokenizer.document_end_token = "<s>"
    tokenizer.save_pretrained(tmp_path)
    assert TrieTokenizer.from_pretrained(tmp_path).document_end_token_id == tokenizer.bos_token_id
