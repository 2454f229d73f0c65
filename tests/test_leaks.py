"""What is written to be shared holds no credential, query, absolute path or corpus text."""

import functools
import http.server
import json
import threading

import pytest

from hf_trie_tokenizer.support.naming import public_names

from .helpers import make, run_command

SECRETS = ["hunter2", "SIGNED", "alice", "confidential"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["data/a.jsonl", "team/model"], ["data/a.jsonl", "team/model"]),
        (["/home/alice/a.jsonl", "~/b.txt", "../alice/c/"], ["a.jsonl", "b.txt", "c"]),
        (["C:\\Users\\alice\\a.txt", "file:///home/alice/b.txt"], ["a.txt", "b.txt"]),
        (["/home/alice/en/a", "/home/alice/de/a", "/home/alice/b"], ["en/a", "de/a", "b"]),
        (["/home/alice/a", "/home/bob/a"], ["a", "a"]),
        (["s3://k:ab/cd@b/a", "http://h:80/a@b"], ["s3://b/a", "http://h:80/a@b"]),
        (["HTTPS://hunter2@host/a?sig=S#x", "s3://k:hunter2@b/a"], ["HTTPS://host/a", "s3://b/a"]),
        (["hf://datasets/team/set@v1/a", "abfs://box@team/a"], None),
        (["zip://a.txt::http://u:p?w@[::1]/x.zip?s=S"], ["zip://a.txt::http://[::1]/x.zip"]),
        (["zip://a.txt::file:///home/alice/x.zip"], ["zip://a.txt::x.zip"]),
    ],
)
def test_names(given, expected):
    assert public_names(given) == (expected or given)


@pytest.fixture
def inputs(tmp_path):
    """One corpus file by its absolute path, and one on a server behind a password."""
    (home := tmp_path / "alice").mkdir()
    for name in ("local", "remote"):
        texts = [f"{name} confidential day {n} was the best" for n in range(200)]
        (home / f"{name}.jsonl").write_text("\n".join(json.dumps({"text": t}) for t in texts))
    make(["play"], eos="</s>").save(home / "tok")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=home)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://user:hunter2@127.0.0.1:{server.server_port}/remote.jsonl?sig=SIGNED"
        yield str(home / "local.jsonl"), url, home / "tok"
        server.shutdown()


def run(capsys, *arguments):
    run_command(*arguments)
    return capsys.readouterr().out


def assert_can_be_shared(text, *names):
    assert [secret for secret in SECRETS if secret in text] == []
    assert [name for name in names if name not in text] == []


@pytest.mark.slow
def test_a_report(inputs, tmp_path, capsys):
    *corpus, tokenizer = inputs
    options = ["--vocab-size", 300, "--with", tokenizer, "--html", tmp_path / "a.html", "--json"]
    printed = run(capsys, "compare", "--corpus", *corpus, "--digits", 0, *options)
    for text in (printed, (tmp_path / "a.html").read_text(encoding="utf-8")):
        assert_can_be_shared(text, "local.jsonl", "remote.jsonl", "tok")


def test_shards_and_a_card(inputs, tmp_path, capsys):
    local, url, tokenizer = inputs
    run(capsys, "shard", local, url, "-t", tokenizer, "--out", tmp_path / "out", "--workers", 1)
    assert_can_be_shared((tmp_path / "out" / "manifest.json").read_text(), "local", "remote")
    run(capsys, "inspect", tokenizer, "--card", "--corpus", local, "--corpus", url)
    assert_can_be_shared((tokenizer / "README.md").read_text(), "local.jsonl", "remote.jsonl")


def test_a_converted_folder_and_its_report(inputs, tmp_path, capsys):
    (source := inputs[2].with_name("pieces.txt")).write_text("play\ning\n")
    printed = run(capsys, "convert", source, "--out", tmp_path / "out", "--json")
    assert_can_be_shared(printed, "pieces.txt")
    assert_can_be_shared("".join(path.read_text() for path in (tmp_path / "out").iterdir()))
