"""Tests the tokenizers that `compare_corpus` trains, their costs, and the options it refuses."""

import json
import platform
import sys

import pytest

from hf_trie_tokenizer import train
from hf_trie_tokenizer.compare import compare_corpus, costs, measuring, metrics, rivals
from hf_trie_tokenizer.compare.adapters import TiktokenAdapter, TokenizersAdapter, TrieAdapter
from hf_trie_tokenizer.compare.lineup import RIVALS, Entry, Lineup

from ..helpers import make
from .support import code, prose


@pytest.mark.slow
def test_every_algorithm_has_the_size_or_is_noted(report):
    sizes = {each.name: each.vocab_size for each in report.tokenizers}
    short = sizes.pop("Code points")
    # An old version of sentencepiece gets a note of its own.
    notes = [note for note in report.notes if "sentencepiece" not in note]
    assert notes == [f"Code points found only {short} ids to learn, of 600."]
    assert sizes.pop("Bytes") == 256
    tries, rivals = ["Trie, phrases", "Trie, in words"], ["BPE", "Unigram", "WordPiece", "Words"]
    assert sizes == dict.fromkeys([*tries, "BPE, unsplit", *rivals], 600)


@pytest.mark.slow
@pytest.mark.parametrize(("row", "phrases"), [(0, False), (1, True)])
def test_the_tries_are_what_train_gives_on_the_same_text(report, held_out, row, phrases):
    taken = {text for texts in held_out.values() for text in texts}
    texts = [text for text in prose()[30:] + code()[20:] if text not in taken]
    assert report.training.bytes == len("".join(texts).encode())
    tokenizer = train(texts, 600, phrases=phrases)
    expected = sum(map(tokenizer.count, held_out["prose"]))
    assert report.tokenizers[row].files["prose"].tokens == expected


@pytest.mark.slow
def test_lossy_tokenizers_are_marked_in_the_overall_table(report):
    lossy = {each.name for each in report.tokenizers if each.overall.losses}
    assert lossy == {"WordPiece", "Words", "Code points"}
    together = str(report).partition("All files")[2].partition("\n\n")[0]
    assert {line.partition(" †")[0] for line in together.splitlines() if "†" in line} == lossy


@pytest.mark.slow
def test_the_json_is_strict_and_has_every_cost(report):
    loaded = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    for each in loaded["tokenizers"]:
        assert list(each["files"]) == list(loaded["held_out"])
        assert each["load_seconds"] > 0
        assert each["overall"]["encode_mb_per_second"] > 0
        assert each["overall"]["decode_mb_per_second"] > 0
        assert (each["training_seconds"] is None) == (each["name"] == "Bytes")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_memory_is_that_of_the_vocabulary_and_not_of_the_library():
    pieces = [f"{number:0100}" for number in range(30_000)]
    ranks = {bytes([byte]): byte for byte in range(256)}
    large, small = (
        costs.measure_costs(Entry("", adapter), [["é text"]])
        for adapter in (TrieAdapter(make(pieces)), TiktokenAdapter(ranks, r"\S+|\s+"))
    )
    assert small.memory_bytes < 3_000_000 < large.memory_bytes
    assert [timing.bytes for timing in small.timings] == [7]


@pytest.mark.slow
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc gives back on request")
def test_memory_leaves_out_what_was_freed_after_parsing():
    # Without malloc_trim, the freed parse tree would raise this figure to 28 MB.
    assert 5e6 < costs.measure_costs(RIVALS[0].shipped(), []).memory_bytes < 20e6


def test_a_rival_that_cannot_be_trained_is_left_out_by_name():
    large_alphabet = "".join(map(chr, range(0x4E00, 0x5600)))
    entries, [note] = Lineup(300, 1, None, False, True, 0).train(
        [*prose()[:40], large_alphabet], False
    )
    assert note.startswith("Unigram is left out. Unigram cannot be trained at 300 ids")
    assert len(entries) == 5


def test_a_tokenizer_that_drops_everything_has_no_compression():
    wordpiece = TokenizersAdapter(rivals.train_wordpiece(["a"], 300))
    counts = metrics.tally(wordpiece, [metrics.Passage.from_text(" \n")], bool)
    figures = measuring._figures(wordpiece, counts, [costs.Timing(2, 1.0, 1.0)])
    assert (figures.bytes_per_token, figures.tokens_per_word) == (None, None)
    assert figures.losses == ("whitespace",)


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        (299, {}, "300 or more"),
        (600, {"seed": -1}, "the seed must be"),
        (600, {"sample_mb": 0}, "training text must be a number above 0"),
        (600, {"held_out_mb": float("nan")}, "held-out text must be a number above 0"),
        (100_000, {}, "100,000"),
    ],
)
def test_impossible_options_are_refused(size, options, message):
    with pytest.raises(ValueError, match=message):
        compare_corpus({"small": prose()[:20]}, size, **options)
