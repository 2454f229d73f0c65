"""Tests the sources' shares: `weights`, `balance` and `by`."""

import contextlib
import json
import os
import subprocess
from fractions import Fraction

import pytest

from hf_trie_tokenizer import Config, load, train
from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.training.shares import Mix

from ..helpers import run_command
from ..test_cli import COMMAND
from .support import LATIN, language, learned, prose, tokens

SIZES = {"en": 900, "de": 400, "hi": 100, "empty": 0}
ALPHABETS = {"a": LATIN[:9], "b": LATIN[9:18], "c": LATIN[18:]}


@pytest.mark.parametrize(
    ("mix", "expected"),
    [
        (Mix(), {"en": 9, "de": 4, "hi": 1}),
        (Mix({"en": 7, "de": 3, "hi": 0, "empty": 0}), {"en": 7, "de": 3}),
        (Mix({"en": 0.5}), {"en": 5, "de": 4, "hi": 1}),
        (Mix({"en": 0}), {"de": 4, "hi": 1}),
        (Mix(balance=0), {"en": 1, "de": 1, "hi": 1}),
        (Mix(balance=0.5), {"en": 3, "de": 2, "hi": 1}),
        (Mix({"en": 0.4}, 0.5), {"en": 2, "de": 2, "hi": 1}),
    ],
)
def test_shares(mix, expected):
    total = sum(expected.values())
    assert mix.shares(SIZES) == {name: Fraction(part, total) for name, part in expected.items()}


def documents(name, count):
    return [language(ALPHABETS[name])(300, seed) for seed in range(count)]


def pieces_by_source(tok):
    pieces = learned(tok)
    return {name: sum(p[-1] in letters for p in pieces) for name, letters in ALPHABETS.items()}


@pytest.mark.parametrize("phrases", [False, True])
def test_a_small_source_gets_its_share_and_the_large_one_loses_no_text(phrases):
    sources = {"a": documents("a", 1000), "b": documents("b", 30), "c": documents("c", 5)}
    by_size = pieces_by_source(train(sources, 480, phrases=phrases))
    even = pieces_by_source(train(sources, 480, weights={"a": 1, "b": 1, "c": 0}, phrases=phrases))
    assert by_size["b"] < 0.1 * by_size["a"]
    assert even["b"] == pytest.approx(even["a"], rel=0.3)
    assert even["c"] == 0


def test_many_tiny_sources_leave_a_large_one_its_text_for_phrases():
    sources = {"en": prose(), **{f"tiny {n}": ["a few words"] for n in range(300)}}
    plain, balanced = (
        train(sources, 900, phrases=True, sample_mb=1, balance=each) for each in (None, 1)
    )
    assert tokens(balanced, prose()) < 1.01 * tokens(plain, prose())


@pytest.fixture
def records(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources = {"a": documents("a", 90), "b": documents("b", 30), "c": documents("c", 10)}
    rows = [
        {"text": texts[number], "meta": {"lang": name}}
        for number in range(90)
        for name, texts in sources.items()
        if number < len(texts)
    ]
    (tmp_path / "mixed.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return sources


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--weights c=0.5", {"weights": {"c": 0.5}}),
        ("--balance 0.3", {"balance": 0.3}),
    ],
)
def test_each_value_of_a_field_is_a_source(records, capsys, flags, options):
    run_command(*f"train mixed.jsonl -o out --vocab-size 600 --by meta.lang --json {flags}".split())
    facts = json.loads(capsys.readouterr().out)
    sizes = {name: len("".join(texts)) for name, texts in records.items()}
    assert facts["source_bytes"] == sizes
    assert facts["source_shares"] == {n: float(s) for n, s in Mix(**options).shares(sizes).items()}
    config = Config(eos="<|endoftext|>")
    assert load("out") == train(Corpus("mixed.jsonl"), 600, config, by="meta.lang", **options)
    assert load("out") == train(records, 600, config, **options)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--by lang", "no record of mixed.jsonl has the field 'lang'"),
        ("--by meta.lang --weights x=0.1", "'x' has a weight, but the sources are 'a', 'b', 'c'"),
        ("--by meta.lang --weights a=0.6,b=0.4", "leaves nothing for the source 'c'"),
        ("--by meta.lang --weights a=0.1,a=0.2", "names 'a' twice"),
        ("--by meta.lang --weights 0.6,0.4", "takes names"),
        ("--by meta.lang --weights a=half", "takes numbers"),
        ("--by meta.lang --weights a=1,b=1,c=1 --balance 0.5", "every source has one"),
        ("--by meta.lang --balance 2", "from 0 to 1"),
        ("--by meta.lang --input-format text", "names a field of JSON"),
        ("--weights a=0.5", "needs --by"),
        ("--balance 0.5", "needs several sources"),
    ],
)
def test_mistakes_are_named(records, flags, message):
    with pytest.raises(ValueError, match=message):
        run_command(*f"train mixed.jsonl -o out --vocab-size 400 {flags}".split())


def test_a_field_needs_a_corpus():
    with pytest.raises(ValueError, match="by= needs a Corpus"):
        train(["text"], 300, by="lang")


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_name_cannot_send_commands_to_the_terminal(tmp_path):
    names = ["a\x1b[8m\x1b]0;title\x1b\\.txt", "b.txt"]
    for name, letters in zip(names, "ab", strict=True):
        (tmp_path / name).write_text("\n".join(documents(letters, 9)))
    arguments = ["train", *names, "--balance", "0", "--vocab-size", "300", "-o", "out"]
    screen, terminal = os.openpty()
    with subprocess.Popen([*COMMAND, *arguments], cwd=tmp_path, stdout=terminal, stderr=terminal):
        os.close(terminal)
        shown = b""
        # On Linux, reading a terminal raises an error once its other end is closed.
        with contextlib.suppress(OSError), os.fdopen(screen, "rb", 0) as output:
            while data := output.read(4096):
                shown += data
    assert rb"Reading a\x1b[8m" in shown
    assert b"\x1b]0;" not in shown
    assert b"\x1b[8m" not in shown
