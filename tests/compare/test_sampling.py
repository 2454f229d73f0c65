"""Tests the split of a corpus into training text and held-out text."""

import json
import tracemalloc

import pytest

from hf_trie_tokenizer.compare.pools import Budgets
from hf_trie_tokenizer.compare.reading import Reader
from hf_trie_tokenizer.compare.sampling import draw
from hf_trie_tokenizer.corpus import Corpus

DOCUMENTS = [f"document {number:04}\n" * 10 for number in range(1000)]


def sample(corpus, held_out_corpus=None, training=1e9, held_out=1e9, seed=0):
    budgets = Budgets(training, held_out)
    return draw(
        Reader(corpus), held_out_corpus and Reader(held_out_corpus), budgets, seed, lambda _: None
    )


def test_a_tenth_of_each_file_is_held_out_as_the_seed_decides():
    corpus = {"large": DOCUMENTS[:900], "small": DOCUMENTS[900:]}
    drawn = sample(corpus)
    large, small = drawn.held_out.values()
    assert (len(large), len(small)) == (90, 10)
    assert set(small) < set(corpus["small"])
    assert sorted(drawn.training + large + small) == DOCUMENTS
    assert drawn == sample(corpus)
    assert drawn.held_out != sample(corpus, seed=1).held_out


def test_no_copy_of_a_held_out_document_is_trained_on():
    drawn = sample({"twice": DOCUMENTS * 2})
    assert set(drawn.training) == set(DOCUMENTS) - set(drawn.held_out["twice"])
    separate = sample({"all": DOCUMENTS}, {"some": DOCUMENTS[:5]})
    assert (separate.training, sorted(separate.held_out["some"])) == (
        DOCUMENTS[5:],
        DOCUMENTS[:5],
    )


def test_budgets_are_kept_by_sampling_the_whole_corpus():
    size = len(DOCUMENTS[0])
    drawn = sample({"a": DOCUMENTS[:500], "b": DOCUMENTS[500:]}, None, 200 * size, 20 * size)
    assert [len(texts) for texts in drawn.held_out.values()] == [10, 10]
    assert 180 <= len(drawn.training) <= 200
    assert 70 < len(set(drawn.training) & set(DOCUMENTS[500:])) < 130


@pytest.mark.slow
@pytest.mark.parametrize(("length", "count"), [(10_000, 3000), (1, 60_000)])
def test_memory_follows_the_budget_and_not_the_corpus(length, count):
    documents = (f"{number:{length}}" for number in range(count))
    tracemalloc.start()
    sample({"large": documents}, None, 100_000, 20_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000


def test_a_single_document_is_cut_so_that_some_can_be_held_out():
    book = "".join(DOCUMENTS[:100])
    drawn = sample({"book": [book]})
    assert len("".join(drawn.training + drawn.held_out["book"])) == len(book)
    assert 0.04 < len("".join(drawn.held_out["book"])) / len(book) <= 0.1
    assert "few documents" in drawn.notes[0]


def test_a_long_document_is_cut_between_characters_and_loses_nothing():
    long = "".join(f"{number}你🥝" for number in range(30_000))
    training = sample({"a": [long]}, {"b": ["other"]}).training
    assert "".join(training) == long
    assert max(len(text.encode()) for text in training) <= 65_536


def test_files_are_measured_apart_unless_there_are_many(tmp_path):
    for number in range(13):
        (tmp_path / f"{number:02}.txt").write_text("".join(DOCUMENTS[number::13]))
    assert list(sample(tmp_path).held_out) == ["13 files"]
    assert list(sample(tmp_path / "1*.txt").held_out) == ["10.txt", "11.txt", "12.txt"]


def test_what_is_skipped_or_empty_is_noted(tmp_path):
    lines = [json.dumps({"text": text}) for text in DOCUMENTS[:20]]
    for name in ("a", "b"):
        (tmp_path / f"{name}.jsonl").write_text("\n".join([*lines, '{"text": null}']))
    (tmp_path / "c.jsonl").write_text('{"text": ""}\n')
    empty, skipped = sample(Corpus(tmp_path, skip_bad=True)).notes
    assert empty.endswith("c.jsonl holds no text.")
    assert skipped.startswith("Skipped")
    assert skipped.endswith(": 2.")


def test_a_lone_surrogate_is_replaced():
    assert sample({"a": ["x\ud83e"]}, {"b": ["y"]}).training == ["x\ufffd"]


@pytest.mark.parametrize(
    ("corpus", "held_out_corpus", "error", "message"),
    [
        ({}, None, ValueError, "is empty"),
        ({"a": [""]}, None, ValueError, "no training text"),
        ({"a": ["x"]}, {"b": []}, ValueError, "no held-out text"),
        ({"a": ["same"] * 20}, None, ValueError, "nothing is left to train on"),
        ({"a": [7]}, None, TypeError, "must be a str, not int"),
    ],
)
def test_text_that_cannot_be_split_is_refused(corpus, held_out_corpus, error, message):
    with pytest.raises(error, match=message):
        sample(corpus, held_out_corpus)
