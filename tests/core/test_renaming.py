import json
import pickle

import pytest
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from hf_trie_tokenizer import TrieTokenizer, load
from hf_trie_tokenizer.shards import PackedDataset, shard, verify
from hf_trie_tokenizer.tokenizer import as_tokenizer

from ..helpers import make, run_command

CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes"}]


def small(chat_template=None):
    core = make(["red"], eos="</s>", bos="<s>", special_tokens=["<a>", "<b>"], template="<s> $A")
    hf = TrieTokenizer.from_core(core)
    hf.add_tokens(["plain"])
    hf.chat_template = chat_template
    return as_tokenizer(hf)


def test_it_is_a_new_version_with_the_same_size_and_ids(tmp_path):
    old = small()
    new = old.rename({"<a>": "<think>", "</s>": "<eos>", "<s>": "<bos>"})
    assert (len(new), new.version) == (len(old), old.version + 1)
    assert new.tokenize("red<think>", allow_special=True) == [0, old.id("<a>")]
    assert len(new.tokenize("<think>")) == 7
    assert len(new.tokenize("<a>", allow_special=True)) == 3
    assert (new.config.eos, new.config.bos) == ("<eos>", "<bos>")
    assert TrieTokenizer.from_core(new)("red")["input_ids"] == [old.id("<s>"), 0]
    new.extend(["fox"]).save(tmp_path)
    for later in (load(tmp_path), pickle.loads(pickle.dumps(new))):
        assert later.at_version(old.version) == old
        assert later.at_version(new.version) == new != old


def test_only_a_renamed_tokenizer_needs_the_second_format(tmp_path):
    for version, tok in enumerate([small(), small().rename({"<a>": "<c>"})], 1):
        tok.save(tmp_path)
        assert json.loads((tmp_path / "trie_vocab.json").read_bytes())["format_version"] == version


def test_names_can_be_exchanged():
    old = small()
    new = old.rename({"<a>": "<b>", "<b>": "<a>"})
    assert (new.id("<a>"), new.id("<b>")) == (old.id("<b>"), old.id("<a>"))
    assert old.rename({"<a>": "<a>"}) is old.rename({}) is old


def test_flags_stay_unless_they_are_given():
    old = small()
    assert old.rename({"plain": "simple"}).tokenize("simple") == [old.id("plain")]
    new = old.rename({"<a>": "<think>"}, special=False, lstrip=True)
    assert new.tokenize("red <think>") == [0, old.id("<a>")]
    assert "<think>" not in new.config.special_tokens
    assert new.at_version(old.version).config == old.config


def test_the_chat_template_follows(tmp_path):
    new = load().rename({"<|end|>": "<end_of_turn>", "<|endoftext|>": "</s>"})
    new.save(tmp_path)
    expected = TrieTokenizer.from_core(load()).apply_chat_template(CHAT)["input_ids"]
    for kind in (AutoTokenizer, PreTrainedTokenizerFast):
        hf = kind.from_pretrained(tmp_path)
        assert hf.apply_chat_template(CHAT, tokenize=False).endswith("turn><|assistant|>Yes</s>")
        assert hf.apply_chat_template(CHAT)["input_ids"] == expected
    restored = TrieTokenizer.from_core(load(tmp_path).at_version(1))
    assert restored.chat_template == TrieTokenizer.from_core(load()).chat_template


def test_a_wrapper_follows_a_renaming_and_its_undoing(tmp_path):
    hf = TrieTokenizer.from_core(load(), model_max_length=99, cls_token="<|user|>")
    hf.chat_template = f"<|user|>{hf.chat_template}"
    expected = hf.apply_chat_template(CHAT)["input_ids"]
    hf.rename({"<|user|>": "<|human|>", "<|endoftext|>": "</s>"})
    hf.core = hf.core.rename({"<|assistant|>": "<|model|>"})
    hf.save_pretrained(tmp_path)
    for each in (hf, AutoTokenizer.from_pretrained(tmp_path)):
        assert each.apply_chat_template(CHAT)["input_ids"] == expected
        assert (each.cls_token, each.eos_token, each.model_max_length) == ("<|human|>", "</s>", 99)
    hf.core = hf.core.at_version(1)
    assert (hf.apply_chat_template(CHAT)["input_ids"], hf.cls_token) == (expected, "<|user|>")


def test_a_token_that_spells_a_templates_variable_is_refused():
    with pytest.raises(ValueError, match="chat template cannot follow"):
        small("{{ plain }}").rename({"plain": "simple"})


def test_every_token_of_the_built_in_tokenizer_can_be_renamed():
    names = {old: f"[{n}]" for n, old in enumerate(load().config.special_tokens)}
    old, new = map(TrieTokenizer.from_core, (load(), load().rename(names)))
    assert new.apply_chat_template(CHAT) == old.apply_chat_template(CHAT)


@pytest.mark.parametrize("template", ["{{ '<' + 'a>' }}", "<{{ x }}a>", r"{{ '\x3ca>' }}"])
def test_a_template_that_builds_the_token_is_refused(template):
    with pytest.raises(ValueError, match="chat template cannot follow"):
        small(template).rename({"<a>": "<think>"})


def test_pretraining_shards_stay_valid(tmp_path):
    (tmp_path / "text.txt").write_text("red " * 99)
    old = small()
    shard(tmp_path / "text.txt", tmp_path / "shards", tokenizer=old)
    new = old.rename({"</s>": "<eos>", "<a>": "<think>"}).extend(["fox"])
    verify(tmp_path / "shards", tokenizer=new)
    shard(tmp_path / "text.txt", tmp_path / "later", tokenizer=new)
    assert len(PackedDataset([tmp_path / "shards", tmp_path / "later"], length=8)) > 0
    stranger = make(["red"], eos="<eos>", bos="<s>", special_tokens=["<think>", "<b>"])
    with pytest.raises(ValueError, match="the id"):
        verify(tmp_path / "shards", tokenizer=stranger)


@pytest.mark.parametrize(("name", "token"), [("gpt2", "<|endoftext|>"), ("bert", "[SEP]")])
@pytest.mark.slow
def test_imported_tokens_can_be_renamed(request, tmp_path, name, token):
    old = request.getfixturevalue(name)
    old.rename({token: "<end>"}).save(tmp_path)
    expected = TrieTokenizer.from_core(old)(f"a {token} b")["input_ids"]
    for kind in (AutoTokenizer, PreTrainedTokenizerFast):
        hf = kind.from_pretrained(tmp_path)
        assert (hf("a <end> b")["input_ids"], len(hf)) == (expected, len(old))
        assert token not in hf.get_vocab()
    assert load(tmp_path).at_version(old.version) == old


@pytest.mark.parametrize(
    ("names", "flags", "error", "message"),
    [
        ({"red": "blue"}, {}, ValueError, "an ordinary piece"),
        ({"<z>": "<y>"}, {}, ValueError, "not in the vocabulary"),
        ({"<a>": "<b>"}, {}, ValueError, "which has the id"),
        ({"<a>": "red"}, {}, ValueError, "which has the id 0"),
        ({"<a>": "<c>", "<b>": "<c>"}, {}, ValueError, "which has the id"),
        ({"<a>": ""}, {}, ValueError, "is empty"),
        ({"<a>": "\ud800"}, {}, ValueError, "surrogate"),
        ({"</s>": "<e>"}, {"special": False}, ValueError, "must stay special"),
        ({"<a>": "<c>"}, {"strip": True}, TypeError, "no flag 'strip'"),
        (["<a>", "<c>"], {}, TypeError, "old and new names"),
    ],
)
def test_mistakes_are_named(names, flags, error, message):
    with pytest.raises(error, match=message):
        small().rename(names, **flags)


def test_the_command(tmp_path, capsys):
    small().save(tmp_path)
    run_command("rename", "<a>", "<c>", "-t", tmp_path, "-o", tmp_path, "--no-special", "--json")
    assert load(tmp_path) == small().rename({"<a>": "<c>"}, special=False)
    assert json.loads(capsys.readouterr().out)["ids"] == {"<c>": small().id("<a>")}
    with pytest.raises(ValueError, match="in pairs"):
        run_command("rename", "<a>", "-o", tmp_path)
