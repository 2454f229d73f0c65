"""Tests which words count as one piece, under each convention for spaces and token names."""

import tempfile
from pathlib import Path

import pytest
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

from hf_trie_tokenizer.compare.adapters import TiktokenAdapter, TokenizersAdapter, TrieAdapter
from hf_trie_tokenizer.compare.metrics import Passage, tally
from hf_trie_tokenizer.compare.spellings import piece_test

from ..helpers import convert_silently, make

WORDS = ["path", " path", "name", " name", "Path", " Path", "UNK"]


def stock(model, pre_tokenizer, decoder, normalizer=None):
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizer
    if decoder:
        tokenizer.decoder = decoder
    if normalizer:
        tokenizer.normalizer = normalizer
    return TokenizersAdapter(tokenizer)


def numbered(*names):
    return {name: id_ for id_, name in enumerate(names)}


def metaspace(decoder):
    scored = [("<unk>", 0.0), *((name, -1.0) for name in ["▁", "a", ".", "\n", "▁path", "name"])]
    return stock(models.Unigram(scored, 0), pre_tokenizers.Metaspace(), decoder)


def wordpiece():
    model = models.WordPiece(numbered("[UNK]", "a", ".", "path", "##name"), unk_token="[UNK]")
    split = pre_tokenizers.BertPreTokenizer()
    return stock(model, split, decoders.WordPiece(), normalizers.BertNormalizer())


def converted_wordpiece():
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "tokenizer.json")).write_bytes(wordpiece().save())
        return TrieAdapter(convert_silently(path))


def word_ends():
    """Returns a BPE that marks word ends. Its token `name` can only start a longer word."""
    merges = [("p", "a"), ("pa", "t"), ("pat", "h</w>"), ("n", "a"), ("na", "m"), ("nam", "e")]
    names = numbered(*"pathnme.", "a</w>", "h</w>", "e</w>", *map("".join, merges))
    model = models.BPE(names, merges, end_of_word_suffix="</w>")
    return stock(model, pre_tokenizers.WhitespaceSplit(), decoders.BPEDecoder())


def unreachable():
    """Returns a BPE with two pieces that no merge produces. They still count as pieces."""
    model = models.BPE(numbered(*pre_tokenizers.ByteLevel.alphabet(), "Ġpath", "name"), [])
    return stock(model, pre_tokenizers.ByteLevel(add_prefix_space=True), decoders.ByteLevel())


def ranks_with_a_gap():
    ranks = {bytes([byte]): byte for byte in range(256)} | {b" path": 300, b"name": 400}
    return TiktokenAdapter(ranks, r" ?\p{L}+|\s|\S")


@pytest.mark.parametrize(
    "build",
    [
        lambda: TrieAdapter(make({" path": 5, "name": 900, "▁name": 7, "Ġname": 8, "##path": 9})),
        lambda: TrieAdapter(make([" path", "name"], add_prefix_space=True)),
        lambda: TrieAdapter(make([" path", "name"], special_tokens=["path"])),
        lambda: metaspace(decoders.Metaspace()),
        lambda: metaspace(None),
        unreachable,
        ranks_with_a_gap,
    ],
)
def test_a_word_is_one_piece_only_in_the_form_that_a_token_spells(build):
    assert list(filter(piece_test(build()), WORDS)) == [" path", "name"]


@pytest.mark.parametrize("build", [wordpiece, word_ends, converted_wordpiece])
def test_where_spaces_are_dropped_a_token_for_a_whole_word_spells_both_forms(build):
    assert list(filter(piece_test(build()), WORDS)) == ["path", " path"]


@pytest.mark.parametrize(
    ("text", "one_piece", "cut"),
    [
        ("/path", 1, 1),
        ("(path)", 1, 0),
        ("/paths", 0, 0),
        ("x path", 1, 0),  # Only `x` is one piece, since no token spells ` path`.
        ("/path/ path_path", 2, 1),
        (" of the", 2, 0),
        (" of theory", 2, 1),
        ("/pe\u0301", 1, 1),
        ("1 + 2", 0, 0),
    ],
)
def test_a_word_is_cut_by_a_boundary_inside_its_letters(text, one_piece, cut):
    pieces = ["path", "/p", "pe\u0301", " of", " the", " theory", " of the"]
    adapter = TrieAdapter(make(pieces))
    counts = tally(adapter, [Passage.from_text(text)], piece_test(adapter))
    assert (counts.one_piece_words, counts.cut_words) == (one_piece, cut)
