"""Tests sources whose files contradict each other, or hold less than they seem to."""

import pytest
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers
from transformers import AutoTokenizer

from hf_trie_tokenizer import TrieTokenizer

from ..helpers import convert_silently, make
from .support import hub_file, older_folder, stock_ids, write

GPT2 = "openai-community/gpt2"
PIECES = ["[UNK]", "caf", "##e", "##é", "Caf"]


def wordpiece_file(folder, normalizer, pieces=PIECES):
    vocab = {piece: id_ for id_, piece in enumerate(pieces)}
    stock = tokenizers.Tokenizer(models.WordPiece(vocab, unk_token="[UNK]"))
    stock.normalizer, stock.pre_tokenizer = normalizer, pre_tokenizers.BertPreTokenizer()
    stock.save(str(folder / "tokenizer.json"))
    return stock


@pytest.mark.slow
def test_tokens_that_only_the_config_names_are_reported_and_make_no_template(tmp_path):
    older_folder(GPT2, ["vocab.json", "merges.txt"], tmp_path)
    write(
        tmp_path / "tokenizer_config.json",
        {"tokenizer_class": "GPT2Tokenizer", "sep_token": "[S]", "cls_token": "[C]"},
    )
    core, theirs = convert_silently(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
    ours = TrieTokenizer.from_core(core)
    assert core.report.appended == range(50257, 50259)
    assert ours.encode("hello") == theirs.encode("hello")
    assert ours.special_tokens_map == theirs.special_tokens_map


@pytest.mark.slow
def test_an_added_token_does_not_take_over_a_byte(tmp_path):
    stock = tokenizers.Tokenizer.from_file(hub_file(GPT2, "tokenizer.json"))
    stock.add_tokens(["é"])
    stock.save(str(tmp_path / "tokenizer.json"))
    core = convert_silently(tmp_path)
    assert (len(core), core.detokenize(stock.encode("鑫").ids)) == (50257, "鑫")
    assert any("'é'" in part for part in core.report.not_honoured)


@pytest.mark.parametrize(
    "steps",
    [
        [normalizers.NFD(), normalizers.Lowercase(), normalizers.StripAccents()],
        [normalizers.BertNormalizer(lowercase=False), normalizers.Lowercase()],
    ],
)
def test_accents_are_stripped_only_where_the_source_does(steps, tmp_path):
    stock = wordpiece_file(tmp_path, normalizers.Sequence(steps))
    assert [convert_silently(tmp_path).tokenize("Café")] == stock_ids(stock, ["Café"])


def test_only_a_bert_class_overrides_the_file(tmp_path):
    wordpiece_file(tmp_path, normalizers.BertNormalizer(lowercase=False))
    for name, lowercase in (("PreTrainedTokenizerFast", False), ("BertTokenizer", True)):
        write(tmp_path / "tokenizer_config.json", {"tokenizer_class": name, "do_lower_case": True})
        core = convert_silently(tmp_path)
        assert core.config.lowercase == lowercase
        # The BERT class would also add a template that the file lacks.
        assert core.report.is_drop_in != lowercase


def test_wordpiece_without_its_unknown_token_can_be_made_lossless(tmp_path):
    wordpiece_file(tmp_path, None, PIECES[1:])
    core = convert_silently(tmp_path, lossless=True)
    assert core.detokenize(core.tokenize("cafe 語")) == "cafe 語"


@pytest.mark.parametrize(
    "text",
    [
        "0\tthe\n1\tcat\n",
        "the -1.5\ncat -2.5\n",
        "Ġ t\nh e\n",
        "[PAD]\n[unused0]\n[unu",
        '5 "\nred\n',
    ],
)
def test_other_files_do_not_pass_for_lists(text, tmp_path):
    with pytest.raises(ValueError, match=r'list\.txt.*set format to "pieces"'):
        convert_silently(write(tmp_path / "list.txt", text))


def test_an_empty_rank_is_a_gap(tmp_path):
    core = convert_silently(write(tmp_path / "a.tiktoken", "YQ== 0\n= 1\nYg== 2\n"))
    assert core.tokenize("ab") == [0, 2]


def test_edits_to_a_saved_folder_carry_over(tmp_path):
    TrieTokenizer.from_core(make(["a"]), chat_template="old").save_pretrained(tmp_path)
    write(tmp_path / "chat_template.jinja", "new")
    assert TrieTokenizer.from_core(convert_silently(tmp_path)).chat_template == "new"
