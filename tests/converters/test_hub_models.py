"""Compares real models with AutoTokenizer, by Hub name and as folders without a tokenizer.json."""

import functools
import shutil

import pytest
from transformers import AutoTokenizer

from hf_trie_tokenizer import TrieTokenizer, convert, load

from ..helpers import convert_silently, require_hub
from .support import AWKWARD, from_hub, hub_file, older_folder, stock, stock_ids

pytestmark = pytest.mark.slow

GPT2, T5, XLMR = "openai-community/gpt2", "google-t5/t5-small", "FacebookAI/xlm-roberta-base"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BPE_FILES = ["vocab.json", "merges.txt"]
MODELS = {
    GPT2: BPE_FILES,
    "FacebookAI/roberta-base": BPE_FILES,
    SMOL: BPE_FILES,
    "openai/whisper-tiny": BPE_FILES,
    T5: ["spiece.model"],
    XLMR: ["sentencepiece.bpe.model"],
    "dslim/bert-base-NER": ["vocab.txt"],
}


@functools.cache
def auto(name):
    return AutoTokenizer.from_pretrained(require_hub(name))


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module", params=["by name", "older folder"])
def converted(request, name, tmp_path_factory):
    if request.param == "by name":
        return from_hub(name)
    return convert_silently(older_folder(name, MODELS[name], tmp_path_factory.mktemp("model")))


def test_every_id_is_kept(name, converted):
    source = auto(name).backend_tokenizer
    size = source.get_vocab_size()
    assert converted.report.source_size == size == len(auto(name))
    # Each id is decoded after another one, so that its leading space is not dropped.
    first = source.token_to_id("a")
    rows = [[first, id_] for id_ in range(size) if source.id_to_token(id_)]
    expected = source.decode_batch(rows, skip_special_tokens=False)
    assert [converted.detokenize(row) for row in rows] == expected


def test_special_tokens_templates_and_settings_are_kept(name, converted):
    ours, theirs = TrieTokenizer.from_core(converted), auto(name)
    assert ours.special_tokens_map == theirs.special_tokens_map
    assert set(ours.all_special_ids) == set(theirs.all_special_ids)
    assert ours.get_added_vocab() == theirs.get_added_vocab()
    for setting in ("model_max_length", "model_input_names", "padding_side", "chat_template"):
        assert getattr(ours, setting) == getattr(theirs, setting)
    options = {"return_token_type_ids": True, "return_special_tokens_mask": True}
    for texts in (["green tea"], ["green tea", "a"]):
        assert dict(ours(*texts, **options)) == dict(theirs(*texts, **options))


def test_lossless_gives_any_text_back(name):
    tokenizer, lossy = convert_silently(name, lossless=True), from_hub(name)
    for allow_special in (False, True):
        rows = tokenizer.tokenize_batch(AWKWARD, allow_special=allow_special).tolist()
        assert [tokenizer.detokenize(row) for row in rows] == AWKWARD
    everything = bytes(range(256))
    assert tokenizer.detokenize_bytes(tokenizer.tokenize(everything)) == everything
    assert (tokenizer.report.losses, tokenizer.report.round_trips) == ((), 1)
    assert tokenizer.tokenize("green tea") == lossy.tokenize("green tea")
    assert not tokenizer.report.is_drop_in


def test_flags_of_added_tokens_are_kept(name):
    def flags(tokenizer):
        return {id_: repr(token) for id_, token in tokenizer.added_tokens_decoder.items()}

    assert flags(TrieTokenizer.from_core(from_hub(name))) == flags(auto(name))


def test_a_chat_renders_alike_after_saving(tmp_path):
    from_hub(SMOL).save(tmp_path)
    chat = [{"role": "user", "content": "Hello"}]
    ours = AutoTokenizer.from_pretrained(tmp_path)
    assert isinstance(ours, TrieTokenizer)
    expected = auto(SMOL).apply_chat_template(chat, tokenize=False)
    assert ours.decode(ours.apply_chat_template(chat)["input_ids"]) == expected
    assert load(tmp_path) == from_hub(SMOL)


def test_file_folder_and_name_agree(tmp_path):
    for file in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(hub_file(GPT2, file), tmp_path)
    for source in (tmp_path, str(tmp_path / "tokenizer.json")):
        assert convert_silently(source) == from_hub(GPT2)


def test_gpt2_has_pieces_that_are_not_text():
    gpt2 = from_hub(GPT2)
    assert gpt2.tokenize("é") == [2634]
    assert gpt2.tokenize(b"\xe9") == [165]
    assert (gpt2.config.match, gpt2.config.wordpiece) == ("byte", False)
    assert '344 pieces are not valid UTF-8, so match is "byte".' in gpt2.report.notes


def test_smollm2_outgrows_its_embedding():
    with pytest.warns(UserWarning, match="21 missing bytes.*49,173, up from 49,152.*embedding"):
        tokenizer = convert(require_hub(SMOL))
    assert tokenizer.report.appended == range(49152, 49173)
    assert stock_ids(stock(SMOL), ["\x04"]) == [[]]
    assert tokenizer.detokenize(tokenizer.tokenize("\x04")) == "\x04"


def test_whispers_empty_piece_is_named():
    assert "The id 50256 has an empty name" in str(from_hub("openai/whisper-tiny").report)


def test_t5_sentinels_unknowns_and_character_map():
    t5 = from_hub(T5)
    assert (t5.id("<extra_id_0>"), t5.id("<extra_id_99>")) == (32099, 32000)
    assert t5.tokenize("<{") == [3, 2, 2]
    assert t5.tokenize("green\ntea") == t5.tokenize("green tea")
    assert t5.detokenize(t5.tokenize("a\u200bb ﬁ")) == "a b fi"  # NFKC would keep U+200B.


def test_xlm_roberta_numbers_its_model_differently():
    bare = convert_silently(hub_file(XLMR, "sentencepiece.bpe.model"))
    assert from_hub(XLMR).tokenize("green tea") == [50997, 26156]
    assert bare.tokenize("green tea") == [50996, 26155]
    assert bare.report.format == "SentencePiece Unigram"
    assert bare.piece(97635) == from_hub(XLMR).piece(97636) == "\x85"


@pytest.mark.parametrize("model", [GPT2, T5])
def test_the_report_measures_the_users_own_text(model):
    sample = ["green tea", "Tokenization unstructuredly", "a  b", "Photosynthesis", "naïve 中文"]
    tokenizer = convert_silently(require_hub(model), sample=iter(sample))
    ours, theirs = tokenizer.tokenize_batch(sample).tolist(), stock_ids(stock(model), sample)
    report = tokenizer.report
    assert 0 < report.same_ids == sum(map(list.__eq__, ours, theirs)) / 5 < 1
    assert report.token_ratio == sum(map(len, ours)) / sum(map(len, theirs))
    assert (report.sample_size, report.round_trips) == (5, 1 if model == GPT2 else 0.6)
    assert "no drop-in for existing weights" in str(report)


def test_bert_converts_without_a_warning(recwarn):
    bert = convert(require_hub("google-bert/bert-base-uncased"))
    assert (bert.report.is_drop_in, bert.report.same_ids) == (True, 1)
    assert not [each for each in recwarn if "Converted" in str(each.message)]


@pytest.mark.parametrize("kind", ["uncased", "cased", "multilingual-cased"])
def test_a_bare_bert_vocabulary_is_the_whole_tokenizer(kind, tmp_path):
    model = f"google-bert/bert-base-{kind}"
    tokenizer = convert_silently(shutil.copy(hub_file(model, "vocab.txt"), tmp_path))
    assert tokenizer == from_hub(model)
    assert tokenizer.id("x") != tokenizer.id("##x")
    assert tokenizer.encode('"') == ['"']
    assert "No tokenizer_config.json says whether to lowercase" in str(tokenizer.report)
