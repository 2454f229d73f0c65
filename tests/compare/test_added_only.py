"""Tests measuring only the tokenizers that a user adds, with no vocabulary size."""

import json

import pytest

from hf_trie_tokenizer.compare import compare_corpus, rivals

from ..helpers import make, run_command
from .support import prose

MINE, OTHER = make(["path", "/p", " the"]), make([" the", " of", "path"])


def test_all_of_the_corpus_is_measured_and_nothing_else_is_reported():
    corpus = {"prose": prose(), "one": ["/path (path) /path (path) (path)"]}
    result = compare_corpus(corpus, others=[MINE, OTHER])
    for measured, tokenizer in zip(result.tokenizers, (MINE, OTHER), strict=True):
        counts = {name: sum(map(tokenizer.count, texts)) for name, texts in corpus.items()}
        assert {name: row.tokens for name, row in measured.files.items()} == counts
    assert [each.files["one"].cut_words for each in result.tokenizers] == [0.4, 0]
    assert result.held_out["one"].documents == 1
    assert result.vocab_size is result.digits is result.training is None
    first, second = (each.overall.tokens for each in result.tokenizers)
    assert f"{1 - second / first:.1%} fewer" in result.verdict[1]
    for shown in (str(result), result.to_html()):
        assert "40.0%" in shown
        assert not any(word in shown for word in ("BPE", "held-out", "held out", "None"))


def test_a_large_corpus_is_sampled_and_the_report_says_so():
    result = compare_corpus({"a": prose()}, others=[MINE], held_out_mb=0.02)
    assert 15_000 < result.held_out["a"].bytes <= 20_000
    [note] = result.notes
    assert "--held-out-mb" in note


def test_with_held_out_text_the_corpus_is_not_read():
    documents = iter(prose())
    result = compare_corpus({"a": documents}, others=[MINE], held_out={"b": ["the path"]})
    assert (list(result.held_out), result.training_files) == (["b"], [])
    assert list(documents) == prose()


def test_the_command_gives_figures_by_a_field_even_if_every_tokenizer_loses_text(tmp_path, capsys):
    records = [{"text": "a  a", "lang": "spaced"}, {"text": " ", "lang": "blank"}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    others = []
    for name in ("a", "b"):
        rivals.train_wordpiece([name], 300).save(str(tmp_path / f"{name}.json"))
        others += ["--with", tmp_path / f"{name}.json"]
    page = tmp_path / "page.html"
    run_command(
        "compare",
        "--corpus",
        tmp_path / "a.jsonl",
        "--by",
        "lang",
        *others,
        "--json",
        "--html",
        page,
    )
    result = json.loads(capsys.readouterr().out)
    rows = [each["files"] for each in result["tokenizers"]]
    assert [(row["spaced"]["tokens"], row["blank"]["tokens"]) for row in rows] == [(2, 0)] * 2
    assert [row["spaced"]["cut_words"] for row in rows] == [0, None]
    assert ">spaced<" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "option",
    [
        {"digits": 0},
        {"phrase_share": 0.1},
        {"all_algorithms": True},
        {"unsplit_bpe": True},
        {"save": "folder"},
        {"sample_mb": 30},
        {"weights": {"a": 1}},
        {"balance": 0},
    ],
)
def test_an_option_for_training_is_refused_by_name(option):
    [name] = option
    with pytest.raises(ValueError, match=f"{name}=.* needs --vocab-size"):
        compare_corpus({"a": ["text"]}, others=[MINE], **option)
