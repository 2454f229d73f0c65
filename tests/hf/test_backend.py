"""Tests that `backend_tokenizer` is a real stock tokenizer, and that every edit to it raises."""

import copy
import pickle

import pytest
import tokenizers
from tokenizers import decoders, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from .helpers import small, small_wordpiece

EDITS = {
    "add_tokens": lambda stock: stock.add_tokens(["x"]),
    "add_special_tokens": lambda stock: stock.add_special_tokens(["x"]),
    "enable_padding": lambda stock: stock.enable_padding(),
    "enable_truncation": lambda stock: stock.enable_truncation(2),
    "train": lambda stock: stock.train_from_iterator(["x"]),
    "state": lambda stock: stock.__setstate__(stock.__getstate__()),
    "flag": lambda stock: setattr(stock, "encode_special_tokens", True),
    "normalizer": lambda stock: setattr(stock, "normalizer", normalizers.NFC()),
    "pre_tokenizer": lambda stock: setattr(stock, "pre_tokenizer", pre_tokenizers.Whitespace()),
    "post_processor": lambda stock: setattr(stock, "post_processor", processors.ByteLevel()),
    "decoder": lambda stock: setattr(stock, "decoder", None),
    "model": lambda stock: setattr(stock, "model", tokenizers.models.BPE()),
    "inside the model": lambda stock: setattr(stock.model, "unk_token", "[PAD]"),
    "inside the normalizer": lambda stock: setattr(stock.normalizer, "lowercase", False),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_raises_at_once_and_still_works_on_a_copy(name):
    tokenizer = small_wordpiece()
    before = tokenizer.backend_tokenizer.to_str()
    for stock in (tokenizer.backend_tokenizer, tokenizer._tokenizer):
        with pytest.raises(ValueError, match="is a copy"):
            EDITS[name](stock)
    assert tokenizer.backend_tokenizer.to_str() == before
    EDITS[name](copy.deepcopy(tokenizer.backend_tokenizer))


def test_a_step_of_a_sequence_cannot_be_edited_either():
    steps = small(add_prefix_space=True).backend_tokenizer.pre_tokenizer
    with pytest.raises(ValueError, match="is a copy"):
        steps[0] = pre_tokenizers.Whitespace()
    with pytest.raises(ValueError, match="is a copy"):
        steps[0].replacement = "_"


def test_the_stock_methods_that_would_edit_it_raise():
    with pytest.raises(ValueError, match="is a copy"):
        small().update_post_processor()


def test_it_can_be_read_in_every_way():
    tokenizer = small_wordpiece()
    stock, ids = tokenizer.backend_tokenizer, tokenizer.encode("The cat")
    assert isinstance(stock.normalizer, normalizers.BertNormalizer)
    assert type(stock.normalizer).__name__ == "BertNormalizer"  # SGLang compares these names.
    assert (stock.normalizer.normalize_str("É"), stock.model.unk_token) == ("e", "[UNK]")
    assert decoders.DecodeStream().step(stock, ids[1]) == "the"
    assert type(copy.copy(stock.normalizer)) is normalizers.BertNormalizer
    assert stock.encode("The cat").ids == pickle.loads(pickle.dumps(stock)).encode("The cat").ids
    assert PreTrainedTokenizerFast(tokenizer_object=stock).encode("The cat") == ids


def test_other_stock_tokenizers_are_left_as_they_were():
    assert small().backend_tokenizer
    other = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, unk_token="a"))
    other.normalizer = normalizers.BertNormalizer()
    other.normalizer.lowercase = False
    assert type(other.normalizer) is normalizers.BertNormalizer
    assert other.normalizer.normalize_str("A") == "A"


def test_it_follows_the_core():
    tokenizer = small()
    assert tokenizer.backend_tokenizer.token_to_id("<x>") is None
    tokenizer.add_tokens("<x>")
    assert tokenizer.backend_tokenizer.token_to_id("<x>") == len(tokenizer) - 1
