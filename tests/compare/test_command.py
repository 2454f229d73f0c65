"""Tests the command `hf-trie compare`."""

import json
import re
import subprocess
import sys

import pytest

from hf_trie_tokenizer import load
from hf_trie_tokenizer.cli import main

from ..helpers import make, run_python
from .support import code, prose


@pytest.fixture
def run(monkeypatch, capsysbinary, tmp_path):
    """Returns a function that runs the command, and returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    # The command replaces this function, and patching it makes pytest restore it afterwards.
    monkeypatch.setattr("warnings.showwarning", None)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["hf-trie", "compare", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *(stream.decode() for stream in capsysbinary.readouterr())

    return command


@pytest.mark.slow
def test_a_text_needs_no_download_and_no_transformers():
    script = """if True:
        import sys
        from hf_trie_tokenizer.cli import app
        app(["compare", "playing 你好"], standalone_mode=False)
        sys.stdout.buffer.flush()
        print({"transformers", "torch", "huggingface_hub"} & set(sys.modules))"""
    printed = run_python(script, FORCE_COLOR="", PYTHONIOENCODING="ascii")
    assert "你 " in printed
    assert "\x1b" not in printed
    assert printed.endswith("set()")


def test_a_terminal_gets_colour(run, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    assert re.search(r"\x1b\[30;48;5;[0-9]+mplay", run("playing")[1])


@pytest.mark.slow
def test_json_from_standard_input():
    command = [sys.executable, "-m", "hf_trie_tokenizer", "compare", "--json"]
    done = subprocess.run(command, input="café\n".encode("utf-16"), capture_output=True, check=True)
    printed = json.loads(done.stdout)
    assert (printed["text"], printed["splits"][0]["ids"]) == ("café\n", load().tokenize("café\n"))


@pytest.mark.slow
def test_a_corpus_of_files_to_json_and_a_page(run, tmp_path):
    (tmp_path / "prose.jsonl").write_text("\n".join(json.dumps({"body": t}) for t in prose()[:99]))
    (tmp_path / "code.txt").write_text("\n\n".join(code()), encoding="utf-8")
    make(["the"]).save(tmp_path / "mine")
    status, printed, _ = run(
        *("--corpus", "prose.jsonl", "code.txt", "--field", "body", "--vocab-size", "400"),
        *("--sample-mb", "0.03", "--seed", "3", "--with", "mine", "--json", "--html", "page.html"),
    )
    result = json.loads(printed)
    assert (status, result["vocab_size"], result["seed"]) == (0, 400, 3)
    assert 20_000 < result["training"]["bytes"] <= 30_000
    assert list(result["held_out"]) == ["prose.jsonl", "code.txt"]
    assert result["tokenizers"][-1]["name"] == "mine"
    assert not any(result["examples"][0]["text"][:30] in text for text in prose())
    assert "<bdi>code.txt</bdi>" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_only_an_earlier_report_is_written_over(run, tmp_path):
    (tmp_path / "mine.html").write_text("<p>mine")
    assert "is no earlier report" in run("a", "--html", "mine.html")[2]
    assert (tmp_path / "mine.html").read_text() == "<p>mine"
    assert [run(text, "--html", "page.html")[0] for text in ("first", "second")] == [0, 0]
    assert "is an input" in run("--file", "page.html", "--html", "./page.html")[2]
    assert "is an input" in run("--corpus", ".", "--vocab-size", "400", "--html", "page.html")[2]
    assert "second" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("two words", "give one text"),
        ("a --vocab-size 400", "--vocab-size needs --corpus"),
        ("a --seed 0", "--seed needs --corpus"),
        ("--corpus a.txt", "nothing to compare"),
        ("a --balance 0.5", "--balance needs --corpus"),
        ("--corpus a.txt --all", "--all (all_algorithms= in Python) needs --vocab-size"),
        ("--corpus a.txt --sample-mb 30", "--sample-mb (sample_mb= in Python) needs --vocab-size"),
        ("--corpus a.txt --weights 1", "needs --vocab-size or --pretrain"),
        ("--corpus a.txt --vocab-size 400 --weights 1,2", "one number for each input"),
        ("--corpus a.txt --vocab-size 400 --weights en=1", "needs --by"),
        ("--corpus a.txt *.txt --vocab-size 400 --weights 1,2", "a.txt is in two sources"),
        ("--corpus --vocab-size 400", "FILES"),
        ("--corpus missing.txt --vocab-size 400", "missing.txt"),
        ("--corpus a.txt --held-out b.txt c.txt --vocab-size 400", "c.txt follows --held-out"),
        ("--corpus a.txt --held-out a.txt --vocab-size 400", "nothing is left to train on"),
        ("a --html no/page.html", "no is missing"),
        ("a --with missing.model", "missing.model does not exist"),
    ],
)
def test_a_mistake_gets_one_message(run, tmp_path, arguments, message):
    (tmp_path / "a.txt").write_text("some text")
    status, printed, stderr = run(*arguments.split())
    assert (status, printed, stderr.count("\n")) == (1, "", 1)
    assert message in stderr


@pytest.mark.slow
def test_pretraining_prints_nothing_as_the_process_exits(tmp_path):
    """Triton, which torch loads where it is installed, complains unless its objects are freed."""
    (tmp_path / "a.txt").write_text("\n".join(prose()), encoding="utf-8")
    script = """if True:
        import atexit, sys
        from hf_trie_tokenizer.cli import main
        atexit.register(print, "exiting", file=sys.stderr)
        main()"""
    options = "--corpus a.txt --split line --vocab-size 400 --pretrain 5000 --seeds 1"
    command = [sys.executable, "-c", script, "compare", *options.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert done.stderr.endswith("exiting\n")
