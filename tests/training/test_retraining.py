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


def test_renaming_warns_that_the_chat_template_may_spell_the_old_name():
    old = TrieTokenizer.from_core(load())
    with pytest.warns(UserWarning, match=r"chat template .* <\|end\|>"):
        old.train_new_from_iterator(prose()[:20], 330, special_tokens_map={"<|end|>": "<e>"})
