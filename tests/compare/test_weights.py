"""Tests sampling the training text with a given share for each source."""

import json
import tracemalloc
from collections import Counter

import pytest

from hf_trie_tokenizer.compare import compare_corpus
from hf_trie_tokenizer.compare.pools import Budgets
from hf_trie_tokenizer.compare.reading import Reader
from hf_trie_tokenizer.compare.sampling import draw
from hf_trie_tokenizer.training.shares import Mix

from ..helpers import run_command
from .support import prose


def documents(letter, count):
    """Yields documents of 1,000 bytes, each starting with the letter that names its source."""
    return (f"{letter}{number:0999}" for number in range(count))


def sample(counts, training, pretraining=0, seed=0, **mix):
    corpus = Reader({letter: documents(letter, count) for letter, count in counts.items()})
    budgets = Budgets(training, 20_000, pretraining)
    return draw(corpus, None, budgets, seed, lambda _: None, Mix(**mix))


def sizes(texts):
    found = Counter()
    for text in texts:
        found[text[0]] += len(text)
    return found


@pytest.mark.parametrize(
    ("mix", "shares"),
    [
        ({"weights": {"a": 1, "b": 1, "c": 2}}, [0.25, 0.25, 0.5]),
        ({"weights": {"a": 0.1, "b": 0.1, "c": 0}}, [0.5, 0.5, 0]),
        ({"weights": {"c": 0.5}}, [0.1, 0.4, 0.5]),
        ({"weights": {"a": 0}}, [0, 0.8, 0.2]),
        ({"balance": 0}, [1 / 3, 1 / 3, 1 / 3]),
        ({"balance": 0.5}, [0.25, 0.5, 0.25]),
        ({"weights": {"c": 0.4}, "balance": 0.5}, [0.2, 0.4, 0.4]),
    ],
)
def test_tokenizers_and_models_get_the_shares_and_the_report_has_them(mix, shares):
    drawn = sample({"a": 1000, "b": 4000, "c": 1000}, 300_000, 900_000, **mix)
    for_models = [text.decode() for text in drawn.pretraining]
    held_out = {text for texts in drawn.held_out.values() for text in texts}
    for texts, budget, field in (
        (drawn.training, 300_000, "training"),
        (for_models, 900_000, "pretraining"),
    ):
        found = sizes(texts)
        assert [found[name] / budget for name in "abc"] == pytest.approx(shares, abs=0.005)
        reported = [getattr(drawn.shares[name], field) for name in "abc"]
        assert reported == [found[name] / found.total() for name in "abc"]
        assert len(set(texts) - held_out) == len(texts)
    assert drawn.notes == []


def test_the_seed_decides_a_sample_from_the_whole_of_each_source():
    def numbers(seed):
        drawn = sample({"a": 3000, "b": 3000}, 200_000, seed=seed, balance=1)
        return [int(text[1:]) for text in drawn.training if len(text) == 1000]

    assert numbers(0) == numbers(0) != numbers(1)
    assert 1300 < sum(numbers(0)) / len(numbers(0)) < 1700


def test_a_short_source_shrinks_the_sample_so_that_the_shares_hold():
    drawn = sample({"a": 1000, "b": 100}, 400_000, balance=0)
    assert sizes(drawn.training) == {"a": 90_000, "b": 90_000}
    [note] = drawn.notes
    assert "of b." in note


def test_a_tiny_source_does_not_starve_the_rest_and_its_miss_is_reported():
    drawn = sample({"a": 1000, "b": 1000, "c": 10}, 400_000, weights={"a": 2, "b": 1, "c": 3})
    assert sizes(drawn.training) == pytest.approx({"a": 60_667, "b": 30_333, "c": 9000}, abs=1)
    assert (drawn.shares["c"].requested, drawn.shares["c"].training) == (0.5, 0.09)


def test_an_empty_source_may_have_no_share():
    assert set(sizes(sample({"a": 50, "b": 0}, 10**6, weights={"a": 1, "b": 0}).training)) == {"a"}
    with pytest.raises(ValueError, match="'b' holds no text"):
        sample({"a": 50, "b": 0}, 10**6, weights={"a": 1, "b": 1})


def test_a_source_that_is_wholly_held_out_is_named():
    corpus, named = Reader({"a": prose()[1:], "tiny": prose()[:1]}), Reader({"b": prose()[:1]})
    drawn = draw(corpus, named, Budgets(10_000, 10_000), 0, lambda _: None, Mix(balance=0))
    assert [each.training for each in drawn.shares.values()] == [1, 0]
    [note] = drawn.notes
    assert "tiny" in note


@pytest.mark.slow
def test_memory_follows_the_budget_and_not_the_number_of_sources():
    tracemalloc.start()
    sample(dict.fromkeys("abcdefghijklmnopqrst", 1000), 10**6, balance=0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 9_000_000


def test_a_name_that_is_no_source_is_refused_before_any_text_is_read():
    texts = iter(prose())
    with pytest.raises(ValueError, match="'b' has a weight, but the sources are 'a'"):
        compare_corpus({"a": texts}, 400, weights={"b": 0.5})
    assert list(texts) == prose()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "shares"),
    [
        ("part?.jsonl rest.jsonl --weights 3,1", {"part?.jsonl": 0.75, "rest.jsonl": 0.25}),
        (
            "part?.jsonl --held-out rest.jsonl --by lang --weights x=0.6 --balance 0",
            {"x": 0.6, "y": 0.2, "z": 0.2},
        ),
    ],
)
def test_a_source_of_the_command_is_an_input_or_a_value_of_the_field(
    arguments, shares, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    records = [json.dumps({"text": t, "lang": "xyz"[n % 3]}) for n, t in enumerate(prose())]
    for number, name in enumerate(["part0", "part1", "rest"]):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(records[100 * number :][:100]))
    options = ["--vocab-size", 400, "--sample-mb", 0.02, "--json", "--html", "page.html"]
    run_command("compare", "--corpus", *arguments.split(), *options)
    result = json.loads(capsys.readouterr().out)
    reached = {name: each["training"] for name, each in result["shares"].items()}
    assert reached == pytest.approx(shares, abs=0.001)
    assert result["training"]["bytes"] == pytest.approx(20_000, abs=10)
    assert len(result["held_out"]) == 3
    assert f"<td>{max(shares.values()):.1%}</td>" in (tmp_path / "page.html").read_text("utf-8")
