"""Tests `TrieTokenizer.train_new_from_iterator`."""

import pandas
import pytest
import tokenizers
from transformers import AutoTokenizer

from hf_trie_tokenizer import Config, TrieTokenizer, load, train

from ..helpers import make
from .support import code, learned, prose


def batches(texts):
    return (texts[i : i + 7] for i in range(0, len(texts), 7))


@pytest.mark.slow
def test_batches_give_what_train_gives():
    old = TrieTokenizer.from_core(make(["a"], eos="</s>"))
    expected = train(prose(), 600, Config(eos="</s>"), phrases=True, reserved=1)
    for texts in (batches(prose()), prose()):
        new = old.train_new_from_iterator(texts, 600, phrases=True, reserved=1, show_progress=False)
        assert new.core == expected
        assert "<|reserved_0|>" in new.all_special_tokens


def test_settings_and_special_tokens_carry_over(tmp_path):
    old = TrieTokenizer.from_core(load(), model_max_length=99, padding_side="left")
    old.add_tokens(["belongs to the old vocabulary"])
    extra = tokenizers.AddedToken("<new>", lstrip=True)
    old.train_new_from_iterator(batches(code()), 900, len(code()), [extra]).save_pretrained(
        tmp_path
    )
    new = AutoTokenizer.from_pretrained(tmp_path)
    assert (len(new), new.model_max_length, new.padding_side) == (900, 99, "left")
    assert (new.chat_template, new.core.version) == (old.chat_template, 1)
    assert set(new.all_special_tokens) == {*old.all_special_tokens, "<new>"}
    assert new.tokenize("a <new>")[-1] == "<new>"
    assert len(new.tokenize("a <new>")) == 2
    assert "belongs to the old vocabulary" not in new.get_vocab()


@pytest.mark.slow
@pytest.mark.parametrize("phrases", [True, False])
def test_phrases_follow_the_old_vocabulary(phrases):
    old = TrieTokenizer.from_core(train(prose(), 600, phrases=phrases))
    new = old.train_new_from_iterator(batches(code()), 600)
    assert any(len(piece.split()) > 1 for piece in learned(new.core)) == phrases


def test_bert_stays_bert_under_other_special_tokens(bert):
    old = TrieTokenizer.from_core(bert)
    renamed = {"[CLS]": "<s>", "[UNK]": "<unk>"}
    new = old.train_new_from_iterator(batches(prose()), 800, special_tokens_map=renamed)
    assert (len(new), new.cls_token, new.unk_token) == (800, "<s>", "<unk>")
    assert not {"[CLS]", "[UNK]"} & set(new.get_vocab())
    encoded = new("The Object 🥝", "is")
    assert encoded.tokens() == ["<s>", "the", "object", "<unk>", "[SEP]", "is", "[SEP]"]
    assert encoded["token_type_ids"] == [0, 0, 0, 0, 0, 1, 1]


def test_what_cannot_be_honoured_is_refused():
    old = TrieTokenizer.from_core(make(["a"], eos="</s>"))
    with pytest.raises(TypeError, match="no option 'min_frequency'"):
        old.train_new_from_iterator([prose()], 300, min_frequency=2)
    with pytest.raises(ValueError, match="'<s>', which is no special token"):
        old.train_new_from_iterator([prose()], 300, special_tokens_map={"<s>": "<b>"})
    with pytest.raises(TypeError, match="list of tokens"):
        old.train_new_from_iterator([prose()], 300, new_special_tokens="<x>")
    with pytest.raises(TypeError, match="not one str"):
        old.train_new_from_iterator("text", 300)
    for batch in (set(prose()), pandas.DataFrame({"text": prose()})):
        with pytest.raises(TypeError, match=f"not {type(batch).__name__}"):
            old.train_new_from_iterator([batch], 300)


CHAT = [{"role": role, "content": "a"} for role in ("system", "user", "assistant")]


@pytest.mark.parametrize("name", ["<|end|>", "<|user|>", "<|endoftext|>"])
def test_the_chat_template_follows_a_renaming(name):
    old = TrieTokenizer.from_core(load())
    new = old.train_new_from_iterator(prose()[:20], 330, special_tokens_map={name: "<eot>"})
    before, after = (each.apply_chat_template(CHAT).tokens() for each in (old, new))
    assert after == ["<eot>" if token == name else token for token in before] != before


@pytest.mark.parametrize(
    ("template", "new_name"),
    [
        ("{{ '<|' ~ messages[0].role ~ '|>' }}", "<u>"),
        ("<|{{ messages[0].role }}|>", "<u>"),
        ("{{ '<|us' + 'er|>' }}", "<u>"),
        ("{{ '\\x3c|user|>' }}", "<u>"),
        ("{{ '<|user|>' }}", "user's"),
        ("<|user|>", "{{ u }}"),
    ],
)
def test_a_renaming_that_the_chat_template_cannot_follow_is_refused(template, new_name):
    old = TrieTokenizer.from_core(load(), chat_template=template)
    with pytest.raises(ValueError, match="chat template cannot follow"):
        old.train_new_from_iterator(prose()[:20], 330, special_tokens_map={"<|user|>": new_name})


def test_named_chat_templates_follow_and_keep_their_ordinary_tokens():
    templates = {"default": "<|{{ messages[0].role }}|><think><|end|>", "rag": "{{ '<|end|>' }}"}
    old = TrieTokenizer.from_core(load(), chat_template=templates)
    old.add_tokens(["<think>", "<unused>"])
    new = old.train_new_from_iterator(prose()[:20], 330, special_tokens_map={"<|end|>": "<e>"})
    assert new.apply_chat_template(CHAT).tokens() == ["<|system|>", "<think>", "<e>"]
    assert new.apply_chat_template(CHAT, chat_template="rag").tokens() == ["<e>"]
    assert "<unused>" not in new.get_vocab()


def test_a_renaming_that_the_response_template_reads_is_refused():
    old = TrieTokenizer.from_core(load())
    old.response_template = {"fields": {"content": {"close_pattern": r"<\|end\|>"}}}
    with pytest.raises(ValueError, match="response_template reads"):
        old.train_new_from_iterator(prose()[:20], 330, special_tokens_map={"<|end|>": "<e>"})
