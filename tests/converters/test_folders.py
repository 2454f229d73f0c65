"""Tests the files beside a vocabulary, the user's overrides, and how a source is found."""

import pytest
from transformers import AutoTokenizer

from hf_trie_tokenizer import TrieTokenizer, convert

from ..helpers import convert_silently
from .support import write

VOCAB = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nred\nRed\n##s\né\ne\n中\n##文\n文\n"
TEXTS = ["Reds é 中文 <a> [MASK] xy", "red<a>new NEW"]


@pytest.fixture
def folder(tmp_path):
    def fill(vocab=VOCAB, **options):
        write(tmp_path / "vocab.txt", vocab)
        defaults = {"tokenizer_class": "BertTokenizer", "do_lower_case": False}
        write(tmp_path / "tokenizer_config.json", defaults | options)
        return tmp_path

    return fill


def assert_like_auto(folder):
    core = convert_silently(folder)
    ours, theirs = TrieTokenizer.from_core(core), AutoTokenizer.from_pretrained(folder)
    assert ours(*TEXTS)["input_ids"] == theirs(*TEXTS)["input_ids"]
    assert ours.special_tokens_map == theirs.special_tokens_map
    assert ours.get_added_vocab() == theirs.get_added_vocab()
    assert core.report.is_drop_in


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_lower_case": True},
        {"do_lower_case": True, "strip_accents": False},
        {"strip_accents": True, "tokenize_chinese_chars": False},
        {"additional_special_tokens": ["<a>", "<b>"], "bos_token": "<c>"},
        {"extra_special_tokens": {"image_token": "<a>"}},
        {"cls_token": "[MASK]", "unk_token": "[PAD]"},
        {"added_tokens_decoder": {"13": {"content": "new", "special": False, "normalized": True}}},
    ],
    ids=lambda options: " ".join(options),
)
@pytest.mark.parametrize("is_resaved", [False, True])
def test_options_mean_what_they_do_to_transformers(options, is_resaved, folder, tmp_path):
    source = folder(**options)
    if is_resaved:
        AutoTokenizer.from_pretrained(source).save_pretrained(source := tmp_path / "again")
    assert_like_auto(source)


def test_the_older_files_of_tokens(folder):
    source = folder(do_lower_case=True, additional_special_tokens=["<a>"])
    write(source / "added_tokens.json", {"new": 13, "<a>": 14})
    write(source / "special_tokens_map.json", {"additional_special_tokens": ["<a>"]})
    assert_like_auto(source)


def test_a_wordpiece_folder_with_its_own_sentence_marks(folder):
    vocab = "<s>\n<pad>\n</s>\n<unk>\n" + VOCAB + "<mask>\n"
    roles = {"cls_token": "<s>", "sep_token": "</s>", "pad_token": "<pad>", "mask_token": "<mask>"}
    source = folder(vocab, tokenizer_class="MPNetTokenizer", **roles)
    ours = TrieTokenizer.from_core(convert_silently(source))
    assert ours("red", "e")["input_ids"] == [0, 9, 2, 2, 13, 2]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"tokenizer_class": "BertJapaneseTokenizer"}, "the class 'BertJapaneseTokenizer'"),
        ({"never_split": ["a-b"]}, "never_split"),
        ({"do_basic_tokenize": False}, "do_basic_tokenize"),
        ({"added_tokens_decoder": {"5": {"content": "blue"}}}, "'blue', whose id 5 is 'red'"),
        ({"added_tokens_decoder": {"20": {"content": "[CLS]"}}}, "a second id, 20"),
    ],
)
def test_what_cannot_be_honoured_is_named(options, named, folder):
    with pytest.warns(UserWarning, match=f"Not carried over: .*{named}.*no drop-in"):
        convert(folder(**options))


def test_a_vocabulary_much_smaller_than_its_model(folder):
    write(folder() / "config.json", {"vocab_size": 30522})
    with pytest.warns(UserWarning, match="13 ids, but config.json expects 30,522"):
        convert(folder())


def chat_template(source):
    return TrieTokenizer.from_core(convert_silently(source)).chat_template


def test_chat_templates(folder):
    source = folder(chat_template=[{"name": "default", "template": "A"}])
    assert chat_template(source) == {"default": "A"}
    write(source / "chat_template.jinja", "B")
    assert chat_template(source) == "B"
    write(source / "additional_chat_templates" / "tools.jinja", "C")
    assert chat_template(source) == {"default": "B", "tools": "C"}


def test_missing_and_ambiguous_sources(tmp_path):
    for missing in (tmp_path / "absent", "absent.json", "./absent"):
        with pytest.raises(FileNotFoundError, match="does not exist"):
            convert(missing)
    with pytest.raises(FileNotFoundError, match="has no vocabulary file"):
        convert(tmp_path)
    for name in ("source.model", "target.model"):
        write(tmp_path / name, "")
    with pytest.raises(ValueError, match="name the file to convert"):
        convert(tmp_path)


@pytest.mark.parametrize(
    ("overrides", "text", "expected", "is_drop_in"),
    [
        ({"lowercase": False}, "Red", [6], True),
        ({"lowercase": True}, "Red", [5], False),
        ({"special_tokens": ["<a>"]}, "<a>[MASK]", [13, 4], False),
        ({"special_tokens": ["red"]}, "reds", [5, 1], False),
        ({"pad": "[MASK]"}, "red", [5], True),
        ({"unk": "[PAD]"}, "x", [0], False),
        ({"template": "$A [SEP]"}, "red", [5], False),
        ({"wordpiece": False}, "reds red", [5, 7, 5], False),
    ],
)
def test_overrides(overrides, text, expected, is_drop_in, folder):
    tokenizer = convert_silently(folder(), sample=[], **overrides)
    assert tokenizer.tokenize(text, allow_special=True) == expected
    assert tokenizer.report.is_drop_in == is_drop_in


def test_saying_the_casing_of_a_bare_vocabulary_keeps_it_a_drop_in(tmp_path):
    tokenizer = convert(write(tmp_path / "vocab.txt", VOCAB), lowercase=True, sample=["Red"])
    assert tokenizer.tokenize("Red") == [5]
    assert (tokenizer.report.is_drop_in, tokenizer.report.notes) == (True, ())


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"lossless": True, "lowercase": True}, ValueError, "loses text"),
        ({"lossless": "no"}, TypeError, "True or False"),
        ({"lower": True}, TypeError, "not a field of Config"),
        ({"sample": "one text"}, TypeError, "list of texts"),
        ({"sample": [b"bytes"]}, TypeError, "must be a str"),
    ],
)
def test_wrong_options(options, error, message, folder):
    with pytest.raises(error, match=message):
        convert(folder(), **options)
