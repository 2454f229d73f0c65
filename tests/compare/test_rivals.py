"""Tests how the other algorithms are trained, and the vocabularies that ship for them."""

import lzma
import re

import pytest

from hf_trie_tokenizer import load
from hf_trie_tokenizer.compare import lineup, rivals
from hf_trie_tokenizer.compare.adapters import (
    SENTENCEPIECE_VERSION,
    SentencePieceAdapter,
    TokenizersAdapter,
)
from hf_trie_tokenizer.compare.lineup import RIVALS, VOCABULARIES

from .support import HOSTILE, WIDE, prose

SUBWORD = RIVALS[:3]


def pieces(adapter):
    return [adapter.piece(id_) for id_ in range(adapter.size)]


@pytest.mark.parametrize("rival", RIVALS, ids=lambda rival: rival.name)
def test_training_fills_the_size_and_is_deterministic(rival):
    size = 60 if rival.name == "Code points" else 500
    first, second = (rival.train(prose()[:100], size) for _ in range(2))
    assert first.size == size
    assert pieces(first) == pieces(second)


@pytest.mark.parametrize("rival", RIVALS, ids=lambda rival: rival.name)
def test_a_small_corpus_gives_a_smaller_vocabulary(rival):
    assert rival.train(["one two \ud83e three", "two three"], 1000).size < 300


@pytest.mark.parametrize("rival", SUBWORD, ids=lambda rival: rival.name)
def test_a_large_alphabet_does_not_overflow_the_size(rival):
    rare = "".join(map(chr, range(0x4E00, 0x4E00 + 500)))
    assert rival.train([*prose(), rare], 400).size == 400


@pytest.mark.parametrize(
    "train",
    [
        lambda texts: TokenizersAdapter(rivals.train_bpe(texts, 400)),
        lambda texts: TokenizersAdapter(rivals.train_bpe(texts, 400, split=rivals.LINES)),
        lambda texts: SentencePieceAdapter(rivals.train_unigram(texts, 400)),
        lambda texts: TokenizersAdapter(rivals.build_bytes()),
    ],
    ids=["bpe", "unsplit bpe", "unigram", "bytes"],
)
def test_bpe_unigram_and_bytes_are_lossless(train):
    adapter = train(prose()[:100])
    texts = [HOSTILE, WIDE, "", " a  b \t\r\n", "▁a▁ ▅ <unk> <0x41> [UNK] ##b Ġ \ufeff\ufffd"]
    assert (
        adapter.decode([tokens.ids.tolist() for tokens in adapter.encode_with_offsets(texts)])
        == texts
    )


def test_only_the_unsplit_bpe_crosses_words():
    split, unsplit = (
        pieces(TokenizersAdapter(rivals.train_bpe(prose(), 800, split=each)))
        for each in (rivals.WORDS, rivals.LINES)
    )
    assert max(len(piece.split()) for piece in split) == 1
    assert max(len(piece.split()) for piece in unsplit) > 1


@pytest.mark.parametrize("word", [" नमस्ते", " می\u200cروم", " ❤️", " 👨‍👩‍👧"])
def test_the_compared_bpe_is_not_cut_at_marks_or_joiners(word):
    assert word in pieces(RIVALS[0].train([word], 300))


@pytest.mark.parametrize("rival", SUBWORD, ids=lambda rival: rival.name)
@pytest.mark.parametrize("digits", [1, 2])
def test_rivals_get_the_rule_for_digits(rival, digits):
    numbers = [f"in {year}, a{year}" for year in range(1000, 2100, 7)]
    adapter = rival.train([*prose()[:100], *numbers * 3], 700, digits)
    [tokens] = adapter.encode_with_offsets([" in 1994, a1994"])
    groups = [piece for piece in map(adapter.piece, tokens.ids) if re.search("[0-9]", piece)]
    assert groups == re.findall("." * digits, "1994") * 2


@pytest.mark.parametrize(("version", "count"), [((0, 2, 2), 1), ((0, 2, 3), 0)])
def test_the_report_says_if_an_old_library_handicaps_unigram(version, count, monkeypatch):
    monkeypatch.setattr(lineup, "SENTENCEPIECE_VERSION", version)
    _, notes = lineup.Lineup(500, 0, None, False, False, seed=0).train(prose()[:100], None)
    assert sum("Unigram is at a disadvantage" in note for note in notes) == count


@pytest.mark.skipif(SENTENCEPIECE_VERSION < (0, 2, 3), reason="older trainers miss this piece")
def test_the_compared_unigram_may_join_a_symbol_to_letters():
    texts = [f"{a}_name" for a in "abcdefghij"]
    assert "_name" in pieces(RIVALS[1].train(texts, 300))


def test_unigram_learns_from_texts_that_its_trainer_would_skip():
    long_and_reserved = "▅ " + " ".join(prose()[:100])
    assert " the" in pieces(SentencePieceAdapter(rivals.train_unigram([long_and_reserved], 400)))


def test_impossible_requests_are_refused():
    with pytest.raises(ValueError, match="256 or more"):
        rivals.train_bpe(["a"], 255)
    with pytest.raises(ValueError, match=r"Unigram cannot be trained at 300 ids: \w"):
        rivals.train_unigram(["".join(map(chr, range(0x4E00, 0x5000)))], 300)
    with pytest.raises(TypeError, match="not one str"):
        rivals.train_words("one text", 300)


def test_the_shipped_rivals_have_the_size_of_the_built_in_tokenizer():
    sizes = {rival.name: rival.shipped().adapter.size for rival in RIVALS}
    assert sizes.pop("Code points") < len(load())
    assert set(sizes.values()) == {len(load())}


def test_the_shipped_rivals_have_the_settings_of_freshly_trained_ones():
    for rival in RIVALS:
        fresh = rival.train(prose()[:50], 400).save()
        shipped = lzma.decompress((VOCABULARIES / rival.file).read_bytes())
        if rival.adapter_class is TokenizersAdapter:
            assert shipped.partition(b'"vocab"')[0] == fresh.partition(b'"vocab"')[0]
