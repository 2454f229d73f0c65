"""Tests `hf-trie train` and `hf-trie extend --corpus`, as real processes."""

import gzip
import json
import subprocess

import pytest

from hf_trie_tokenizer import Config, load, train

from ..test_cli import COMMAND, run
from .support import code, prose, tokens


def write_jsonl(path, texts):
    lines = "".join(json.dumps({"body": text}) + "\n" for text in texts)
    path.write_bytes(gzip.compress(lines.encode()))
    return path


@pytest.mark.slow
def test_train_saves_what_python_trains(tmp_path):
    corpus = write_jsonl(tmp_path / "prose.jsonl.gz", prose())
    options = ["--field", "body", "--vocab-size", 700, "--reserved", 3, "--lowercase", "--json"]
    options.append("--phrases")
    facts = json.loads(run("train", corpus, "--out", tmp_path / "out", *options))
    expected = train(
        prose(), 700, Config(lowercase=True, eos="<|endoftext|>"), reserved=3, phrases=True
    )
    assert load(tmp_path / "out") == expected
    assert facts["bytes_per_token"] == len("".join(prose()).encode()) / tokens(expected, prose())
    assert 0 < facts["word_ends_inside_tokens"] < 0.3
    assert (tmp_path / "out" / "tokenizer_config.json").exists()


@pytest.mark.slow
def test_by_default_no_word_end_is_inside_a_token(tmp_path):
    (tmp_path / "book.txt").write_text("\n\n".join(prose()), encoding="utf-8")
    options = ["--vocab-size", 500, "--eos", "", "--split", "paragraph"]
    assert b"0.0% fall inside" in run(
        "train", tmp_path / "book.txt", "-o", tmp_path / "t", *options
    )
    assert load(tmp_path / "t").config.special_tokens == ()


@pytest.mark.slow
def test_extend_learns_pieces_for_the_built_in_tokenizer(tmp_path):
    corpus = write_jsonl(tmp_path / "code.jsonl.gz", code())
    options = ["--corpus", corpus, "--field", "body", "--count", 50, "--json"]
    facts = json.loads(run("extend", "--out", tmp_path / "out", *options))
    assert load(tmp_path / "out").at_version(2) == load()
    assert (facts["size"], len(facts["spellings"])) == (32_768 + 50, 50)
    assert facts["bytes_per_token"] > facts["bytes_per_token_before"]


@pytest.mark.slow
def test_the_built_in_tokenizer_is_the_default():
    ids = run("encode", "one of the best 🥝")
    assert list(map(int, ids.split())) == load().tokenize("one of the best 🥝")
    assert run("decode", stdin=ids).decode() == "one of the best 🥝"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train small.txt -o out", "too small for 32,768 ids"),
        ("train absent.txt -o out", "absent.txt"),
        ("train small.txt -o small.txt/out", "small.txt is a file"),
        ("train small.txt -o out --fallback unk", "needs an unknown token"),
        ("extend -o out --corpus small.txt", "needs --count"),
        ("extend -o out --corpus small.txt other.txt -n 5", "repeat --corpus"),
        ("extend -o out -n 5 piece", "--count needs --corpus"),
    ],
)
def test_mistakes_get_a_message_and_save_nothing(tmp_path, arguments, message):
    (tmp_path / "small.txt").write_text("the cat sat on the mat\n")
    done = subprocess.run([*COMMAND, *arguments.split()], cwd=tmp_path, capture_output=True)
    assert done.returncode == 1
    assert message in done.stderr.decode().splitlines()[-1]
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_inspect_writes_a_card_with_figures_for_the_text_named(tmp_path):
    load().save(tmp_path / "saved")
    corpus = write_jsonl(tmp_path / "prose.jsonl.gz", prose())
    run("inspect", tmp_path / "saved", "--card", "--corpus", corpus, "--field", "body")
    size, count = len("".join(prose()).encode()), tokens(load(), prose())
    card = (tmp_path / "saved" / "README.md").read_text(encoding="utf-8")
    assert f"| `prose.jsonl.gz` | {size:,} | {count:,} |" in card
    assert json.loads(run("inspect", "--json"))["fingerprint"] in card
