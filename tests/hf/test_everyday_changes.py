"""Tests the changes that scripts and people commonly make to a tokenizer and to its folder."""

import json

import pytest
import tokenizers
from transformers import AutoTokenizer

from hf_trie_tokenizer import TrieTokenizer, load

from ..helpers import make, require_hub


def small(**config):
    return TrieTokenizer.from_core(make(["the", " the"], bos="<s>", eos="</s>", **config))


def edit_config(folder, change):
    path = folder / "tokenizer_config.json"
    config = json.loads(path.read_bytes())
    change(config)
    path.write_text(json.dumps(config))


def test_edits_and_a_true_export_survive_a_save_by_the_core(tmp_path):
    small().save_pretrained(tmp_path)
    (tmp_path / "chat_template.jinja").write_text("mine")
    edit_config(tmp_path, lambda config: config.update(model_max_length=99))
    load(tmp_path).save(tmp_path)
    load(tmp_path).extend(["cat"]).save(tmp_path)
    stock = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert stock.encode("cat").tokens == ["cat"]
    again = TrieTokenizer.from_pretrained(tmp_path)
    assert (again.chat_template, again.model_max_length) == ("mine", 99)


def test_an_edited_flag_is_refused(tmp_path):
    tokenizer = small()
    tokenizer.save_pretrained(tmp_path)
    id_ = str(tokenizer.eos_token_id)
    edit_config(tmp_path, lambda config: config["added_tokens_decoder"][id_].update(lstrip=True))
    with pytest.raises(ValueError, match="changes lstrip of '</s>'"):
        TrieTokenizer.from_pretrained(tmp_path)


def test_a_new_bos_takes_the_place_of_the_old(tmp_path):
    small(template="<s> $A").save_pretrained(tmp_path)
    again = TrieTokenizer.from_pretrained(tmp_path, bos_token="<B>", add_bos_token=True)
    assert again.tokenize("the", add_special_tokens=True) == ["<B>", "the"]


def test_turning_eos_off_and_on_keeps_a_pair_template():
    tokenizer = small(template="<s> $A </s>", pair_template="<s> $A </s> </s> $B </s>")
    before = tokenizer.encode("the", "the")
    tokenizer.add_eos_token = False
    assert tokenizer.encode("the", "the") == before[:-1]
    tokenizer.add_eos_token = True
    assert tokenizer.encode("the", "the") == before


def test_policy_options_are_honoured_or_refused(bert):
    options = {"strip_accents": False, "tokenize_chinese_chars": False, "add_prefix_space": True}
    theirs = AutoTokenizer.from_pretrained(require_hub("google-bert/bert-base-uncased"), **options)
    assert TrieTokenizer.from_core(bert, **options).encode("café 中文") == theirs.encode(
        "café 中文"
    )
    lowering = TrieTokenizer.from_core(small().core, lowercase=True, add_prefix_space=None)
    assert lowering.tokenize("THE") == ["the"]
    with pytest.raises(ValueError, match="BERT's normalizer only"):
        TrieTokenizer.from_core(small().core, strip_accents=True)
    with pytest.raises(AttributeError, match="from_pretrained"):
        lowering.add_prefix_space = True


def test_the_zero_shot_pipeline_can_tell_that_a_text_is_too_short():
    with pytest.raises(ValueError, match="too short"):
        small()("the", "the the the", truncation="only_first", max_length=2)
