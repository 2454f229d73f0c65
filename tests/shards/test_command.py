import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from hf_trie_tokenizer.cli import app
from hf_trie_tokenizer.shards import verify

from ..corpus.support import jsonl, put
from ..helpers import run_python
from .support import BOS, DOCUMENTS, TOKENIZER, WIDE, bare_documents, framed


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_tokenizer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TOKENIZER.save("tok")


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_every_option_arrives(tmp_path):
    put(tmp_path / "data", jsonl(DOCUMENTS, "body") + b"{")
    options = (
        "--format nanogpt --shard-size 2.5k --validation 0.1 --seed 5 --bos --no-eos --bits 32"
    )
    options += " --allow-special --field body --input-format jsonl --skip-bad --workers 2 --json"
    manifest = json.loads(run(f"shard data -t tok -o out {options}").stdout)
    assert manifest == verify("out")
    assert manifest["options"] == {
        **{"format": "nanogpt", "shard_size": 2500, "validation": 0.1, "seed": 5},
        **{"bos": BOS, "eos": None, "bits": 32, "allow_special": True},
        **{"field": "body", "input_format": "jsonl", "split": "file", "skip_bad": True},
        "max_record_bytes": 64 * 2**20,
    }


def test_the_summary_and_the_progress(tmp_path):
    put(tmp_path / "a.txt", b" the cat\n\n sat\n\n\xe9")
    done = run("shard a.txt -t tok -o out --format nanogpt --split paragraph --skip-bad --progress")
    assert "2 documents, 5 tokens, 1 shard" in done.stdout
    assert "records that are not UTF-8: 1" in done.stdout
    assert "17/17 bytes" in done.stderr
    assert bare_documents("out") == framed([" the cat", " sat"])


def test_the_summary_counts_empty_documents(tmp_path):
    put(tmp_path / "a.jsonl", jsonl(["", " cat", ""]))
    summary = run("shard a.jsonl -t tok -o out").stdout
    assert "1 document, 2 tokens" in summary
    assert "empty documents: 2" in summary


def test_inspect(source):
    TOKENIZER.extend([" dog"]).save("later")
    WIDE.save("other")
    run(f"shard {source} -t tok -o out")
    assert "Every file matches its checksum" in run("inspect out").stdout
    later, other = run("inspect out later"), run("inspect out other --json")
    assert (later.exit_code, other.exit_code) == (0, 1)
    assert "valid under later: every id keeps its meaning" in later.stdout
    assert json.loads(other.stdout)["valid"] is False


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.jsonl -o out", r"a.jsonl, line 1: there is no field 'text', only ['\x1b[2J']"),
        ("a.jsonl -o memory://out", "is a URL"),
        ("a.jsonl -o out --shard-size 1GB", "counts tokens"),
    ],
)
def test_a_mistake_gets_one_message(tmp_path, arguments, message):
    put(tmp_path / "a.jsonl", b'{"\\u001b[2J": 1}')
    command = [sys.executable, "-m", "hf_trie_tokenizer", "shard", "-t", "tok", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr


@pytest.mark.slow
def test_it_imports_nothing_heavy(source):
    code = """if True:
        import sys
        from hf_trie_tokenizer.cli import app
        app(["shard", sys.argv[1], "-t", "tok", "-o", "out"], standalone_mode=False)
        app(["inspect", "out"], standalone_mode=False)
        print({"transformers", "torch", "pyarrow", "ray", "datatrove", "fsspec"} & set(sys.modules))
    """
    assert run_python(code, source).endswith("set()")
