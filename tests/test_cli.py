"""Tests the `hf-trie` command, mostly as a real process."""

import importlib.metadata
import json
import os
import subprocess
import sys

import pytest

from hf_trie_tokenizer import load
from hf_trie_tokenizer.cli.options import parse_token_count

from .helpers import make, require_hub, run_command

COMMAND = [sys.executable, "-m", "hf_trie_tokenizer"]


def run(*arguments, stdin=b""):
    done = subprocess.run([*COMMAND, *map(str, arguments)], input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def on_terminal(*arguments):
    """Runs the command with a pseudo-terminal as its output, and returns what it printed."""
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    subprocess.run(
        [*COMMAND, *map(str, arguments)],
        stdout=theirs,
        env=environment | {"TERM": "xterm-256color"},
        check=True,
    )
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    return shown


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("tokenizer")
    make(["play", "ing", "</s>", "[bold]", "\x1b[2J"], eos="</s>").save(path)
    return path


@pytest.mark.slow
def test_convert_reports_and_saves(tmp_path):
    printed = run("convert", require_hub("openai-community/gpt2"), "--out", tmp_path).decode()
    assert "50,257 ids" in printed
    assert "no drop-in" in printed
    assert run("encode", "-t", tmp_path, "Hello world") == b"15496 995\n"


def test_convert_takes_policies_and_a_sample(tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\nplay\n##ing\n")
    (tmp_path / "sample.jsonl").write_text('{"text": "playing"}\n\n{"text": "work"}\n')
    options = ["--lossless", "--eos", "</s>", "--sample", tmp_path / "sample.jsonl", "--json"]
    report = json.loads(run("convert", tmp_path / "vocab.txt", "-o", tmp_path / "out", *options))
    assert (report["sample_size"], report["same_ids"], report["round_trips"]) == (2, 0.5, 1)
    assert load(tmp_path / "out").config.eos == "</s>"


@pytest.mark.slow
def test_encode_reads_texts_files_and_standard_input(folder, tmp_path):
    (tmp_path / "a.txt").write_text("ing")
    assert run("encode", "-t", folder, "playing", "", "play") == b"0 1\n\n0\n"
    assert (
        run("encode", "-t", folder, "-f", tmp_path / "a.txt", "-f", "-", stdin=b"play") == b"1\n0\n"
    )
    printed = run("encode", "-t", folder, "--json", "--allow-special", stdin=b"play</s>")
    assert json.loads(printed) == {"ids": [0, 2], "pieces": ["play", "</s>"]}


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_pipe_through_encode_and_decode_is_exact(folder, options):
    data = b"\xef\xbb\xbfplaying </s>\r\n\xff\0" * 60_000
    assert (
        run("decode", "-t", folder, stdin=run("encode", "-t", folder, *options, stdin=data)) == data
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "ids",
    [
        "0 1",
        "0,1\r\n",
        "[0, 1]",
        "[\n 0,\n 1\n]",
        "0\n1\n",
        "0,\n1\n",
        "\n[\n0,\n1\n]\n",
        '{\n"ids": [0, 1]\n}',
    ],
)
def test_decode_reads_ids_as_people_write_them(folder, ids):
    assert json.loads(run("decode", "-t", folder, "--json", stdin=ids.encode("utf-16"))) == {
        "text": "playing"
    }


@pytest.mark.slow
def test_a_terminal_gets_colour_and_no_escape_from_the_text(folder):
    shown = on_terminal("encode", "-t", folder, "play[bold]\x1b[2J")
    assert "\x1b[30;48;5;" in shown
    assert "[bold]" in shown
    assert "3 tokens" in shown
    for output in (shown, on_terminal("decode", "-t", folder, "4")):
        assert "\\x1b[2J" in output
        assert "\x1b[2J" not in output
    assert on_terminal("encode", "-t", folder, "--ids", "playing") == "0 1\r\n"


@pytest.mark.slow
def test_extend_and_inspect(folder, tmp_path):
    (tmp_path / "new.txt").write_bytes(b"\xef\xbb\xbfplaying\r\n on\r\n")
    old, new = load(folder), tmp_path / "v2"
    grown = json.loads(run("extend", "-t", folder, "-o", new, "-f", tmp_path / "new.txt", "--json"))
    assert grown["spellings"][str(len(old))] == [0, 1]
    assert load(new).encode("playing on") == ["playing", " on"]
    assert (
        "'a\\nb', 'cd'"
        in run("extend", "-t", folder, "-o", tmp_path / "other", stdin=b'["a\\nb", "cd"]').decode()
    )
    described = json.loads(run("inspect", new, "--json"))
    assert (described["version"], described["parent_fingerprint"]) == (2, old.fingerprint)
    assert "</s> = 2" in run("inspect", new).decode()
    verdicts = run("inspect", folder, new).decode()
    assert f"made by {folder} is valid under {new}" in verdicts
    assert f"made by {new} is not valid under {folder}" in verdicts


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("encode -t {tmp}/absent text", "absent does not exist"),
        ("encode -t {tmp} text", "no vocabulary file"),
        ("encode -t {folder} -f {tmp}/absent.txt", "absent.txt: No such file"),
        ("encode -t {folder} -f {tmp}", "Is a directory"),
        ("extend piece", "--out"),
        ("decode -t {folder} 0 one", "'one' is not an id"),
        ("decode -t {folder} [0 1", "the list of ids has no end"),
        (
            "convert {folder} -o {tmp}/out --sample {folder}/trie_vocab.json",
            "line 1: there is no field 'text'",
        ),
        ("decode -t {folder} 99999", "outside the vocabulary"),
        ("convert {folder} -o {tmp}/out --normalization nfz", "normalization must be"),
        ("convert {folder} -o {folder}/trie_vocab.json", "is a file"),
        ("extend -t {folder} -o {tmp}/out", "no pieces"),
    ],
)
def test_a_mistake_gets_one_message(folder, tmp_path, arguments, message):
    words = [word.format(folder=folder, tmp=tmp_path) for word in arguments.split()]
    done = subprocess.run([*COMMAND, *words], input="", capture_output=True, text=True)
    assert done.returncode != 0
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_closed_pipe_is_no_error_message(folder):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "encode", "-t", str(folder)], **pipes) as process:
        process.stdout.close()
        assert process.communicate(b"play")[1] == b""


@pytest.mark.parametrize(
    ("text", "count"),
    [("500_000", 500_000), ("2.5k", 2500), ("1e9", 10**9), ("2B", 2 * 10**9), ("2G", 2 * 10**9)],
)
def test_a_count_of_tokens_may_have_a_suffix(text, count):
    assert parse_token_count(text, "") == count


@pytest.mark.parametrize("text", ["", "1GB", "-1", "1.5", "M"])
@pytest.mark.parametrize(
    "command", ["shard a.txt -o out --shard-size", "compare --corpus a.txt --pretrain"]
)
def test_a_bad_count_of_tokens_is_refused_with_its_flag(tmp_path, monkeypatch, command, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("some text")
    with pytest.raises(ValueError, match=f"{command.split()[-1]} .* tokens, such as .* {text!r}"):
        run_command(*command.split(), text)


def test_the_version_is_shown():
    expected = f"hf-trie {importlib.metadata.version('hf-trie-tokenizer')}\n"
    assert run("--version").decode() == expected
