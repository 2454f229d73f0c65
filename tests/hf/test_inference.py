"""Tests `TrieTokenizer` in transformers' real `generate` and pipelines."""

import pytest
import torch
import transformers

from hf_trie_tokenizer import TrieTokenizer

from ..helpers import convert_silently, require_hub
from .helpers import STOCK_TRUNCATES_WRONGLY, is_before, small

pytestmark = pytest.mark.slow

PROMPT = "the cat"


def generate(tokenizer, continuation, **options):
    """Returns the output of a real model that is forced to write `continuation` until it stops."""
    ids = tokenizer.encode(PROMPT + continuation)
    config = transformers.GPT2Config(vocab_size=len(tokenizer), n_embd=8, n_layer=1, n_head=1)
    output = transformers.GPT2LMHeadModel(config).generate(
        **tokenizer(PROMPT, return_tensors="pt"),
        max_length=len(ids),
        prefix_allowed_tokens_fn=lambda _, so_far: [ids[len(so_far)]],
        tokenizer=tokenizer,
        **options,
    )
    return tokenizer.decode(output[0]).removeprefix(PROMPT)


@pytest.mark.parametrize("prefix", [False, True])
def test_a_streamer_gives_the_whole_text(prefix):
    if prefix and is_before("transformers", "5.24"):
        pytest.skip("this streamer decodes each line as a new text, with any tokenizer")
    tokenizer, text = small(add_prefix_space=prefix), " sat 🥝 é\n  on the mat"
    streamer = transformers.TextIteratorStreamer(tokenizer)
    assert generate(tokenizer, text, streamer=streamer) == text
    assert "".join(streamer) == PROMPT + text


@pytest.mark.parametrize("config", [{}, {"add_prefix_space": True}, {"normalization": "nfkc"}])
@pytest.mark.parametrize(
    ("stop", "expected"),
    [("sat", " sat"), ("t o", " sat on the"), ("🥝", " sat on the 🥝"), ("é", " sat on the 🥝é")],
)
def test_stop_strings(config, stop, expected):
    assert generate(small(**config), " sat on the 🥝é mat", stop_strings=[stop]) == expected


def test_stop_strings_with_gpt2(gpt2):
    assert generate(TrieTokenizer.from_core(gpt2), " sat.\nOn it", stop_strings=".\n") == " sat.\n"


@pytest.mark.parametrize("stop", ["✅", "🥝", " 語", "t🥝"])
def test_a_stop_string_made_of_pieces_that_are_not_utf8(gpt2, stop):
    said = " sat" + stop.removeprefix("t")
    assert generate(TrieTokenizer.from_core(gpt2), said + " on", stop_strings=stop) == said


def test_a_stop_string_is_not_found_in_other_characters(gpt2):
    assert generate(TrieTokenizer.from_core(gpt2), " ✔ ❌ é", stop_strings="✅\ufffd") == " ✔ ❌ é"
    assert generate(TrieTokenizer.from_core(gpt2), " ✔ ❌ é", stop_strings="\ufffd") == " ✔ ❌ é"


@pytest.fixture(scope="module")
def taggers():
    name = require_hub("dslim/bert-base-NER")
    stock = transformers.pipeline("token-classification", name, device="cpu")
    ours = TrieTokenizer.from_core(convert_silently(name))
    return transformers.pipeline("token-classification", stock.model, tokenizer=ours), stock


@pytest.mark.parametrize("strategy", ["none", "simple", "first", "average", "max"])
def test_token_classification_finds_the_stock_entities_and_spans(taggers, strategy):
    text = "Zoë Kowalczyk-O'Neil left 🥝 Reykjavík for Nestlé S.A. in  São Paulo, near 北京."
    with torch.inference_mode():
        got, expected = (tagger(text, aggregation_strategy=strategy) for tagger in taggers)
    assert got == expected
    assert len(got) >= 4


@pytest.mark.skipif(STOCK_TRUNCATES_WRONGLY, reason="the stock class drops windows")
def test_token_classification_over_windows_and_given_words(taggers):
    text = "Wolfgang lives in Berlin and works for Siemens. " * 4
    calls = [(text, {"stride": 4}), ([text.split()[:6]], {"is_split_into_words": True})]
    with pytest.MonkeyPatch.context() as patch:
        for tagger in taggers:
            patch.setattr(tagger.tokenizer, "model_max_length", 16)
        for inputs, options in calls:
            got, expected = (t(inputs, aggregation_strategy="simple", **options) for t in taggers)
            assert got == expected
            assert "Berlin" in str(got)
