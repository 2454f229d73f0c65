"""The examples of the manual run as written: each page's in order, in a folder of its own."""

import doctest
import gzip
import json
import os
import random
import re
import shutil
import string
import subprocess
import sys
import sysconfig
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hf_trie_tokenizer import load

from .helpers import require_hub
from .manual import PAGES, blocks

pytestmark = pytest.mark.slow

# Every block runs, but for these: the page, how the block starts, and why it cannot.
EXEMPT = {
    ("README.md", "python3 -m venv"): "builds the package, as .ci/run does in check_install.py",
    ("README.md", "scripts/test"): "is what runs this test",
    ("docs/tutorial.md", "python3 -m venv"): "installs, as check_install.py --tutorial does",
    ("docs/shards.md", "pip install ray"): "needs a cluster and cloud storage",
}
# The `sh` blocks of these pages start benchmarks and these very tests, which take minutes.
LONG_COMMANDS = ("docs/performance.md", "CONTRIBUTING.md")
ONE_THREAD = {"HF_TRIE_THREADS": "1", "RAYON_NUM_THREADS": "1"}
HUB_NAME = r"\b(?:openai-community|google[\w-]*|FacebookAI|distilbert|sentence-transformers)/[\w-]+"


def examples(page):
    return [
        block
        for block in blocks(page)
        if block.language != "text"
        and not (block.language == "sh" and page in LONG_COMMANDS)
        and not any(name == page and block.code.startswith(start) for name, start in EXEMPT)
    ]


def documents(words, seed):
    """Each word is in about four of them, so they can fill about as many ids as there are words."""
    chance = random.Random(seed)
    text = ["".join(chance.choices(string.ascii_lowercase, k=4)) for _ in range(words)] * 4
    chance.shuffle(text)
    return [" ".join(text[start : start + 100]) for start in range(0, len(text), 100)]


def jsonl(texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """What the manual takes a reader to have."""
    folder = tmp_path_factory.mktemp("stand-ins")
    few = documents(100, seed=0)
    files = {
        "data/web.jsonl.zst": pa.compress(jsonl(documents(35_000, seed=1)), "zstd", asbytes=True),
        "english.jsonl.gz": gzip.compress(jsonl(documents(3000, seed=2))),
        **{f"papers/{n}.txt": text.encode() for n, text in enumerate(documents(3000, seed=3))},
        **dict.fromkeys(["books.jsonl", "held-out.jsonl"], jsonl(few)),
        **dict.fromkeys(["book.txt", "notes.txt"], "\r\n\r\n".join([*few, "Café 🥝"]).encode()),
    }
    for name in ("data", "papers", "code"):
        (folder / name).mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)
    pq.write_table(pa.table({"text": documents(3000, seed=4)}), folder / "code/python.parquet")
    load().save(folder / "my-trie")
    return folder


def run_program(*command):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=os.environ | ONE_THREAD | {"PATH": path},
        timeout=600,
    )
    assert done.returncode == 0, f"{command[-1]}\n{done.stderr.decode(errors='replace')}"


def run_sh(block):
    run_program("bash", "-euo", "pipefail", "-c", block.code)


def run_python(block, page, names):
    if 'if __name__ == "__main__":' in block.code:  # Its workers import it, so it must be a file.
        Path("example.py").write_text(block.code, encoding="utf-8")
        run_program(sys.executable, "example.py")
    else:
        exec(compile("\n" * block.line + block.code, page, "exec"), names)


def run_pycon(block, page, names):
    test = doctest.DocTestParser().get_doctest(block.code, names, page, page, block.line)
    report = []
    failed, tried = doctest.DocTestRunner(verbose=False).run(
        test, out=report.append, clear_globs=False
    )
    assert tried
    assert not failed, "".join(report)
    names.update(test.globs)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("page", list(filter(examples, PAGES)))
def test_the_examples_run_and_print_what_they_show(page, stand_ins, tmp_path, monkeypatch):
    shutil.copytree(stand_ins, tmp_path, dirs_exist_ok=True)
    if any(re.search(r'(--out |save\(")my-trie(?!-)', block.code) for block in examples(page)):
        shutil.rmtree(tmp_path / "my-trie")  # The page makes its own.
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in examples(page):
        for model in re.findall(HUB_NAME, re.sub("  # .*", "", block.code)):
            require_hub(model)
        match block.language:
            case "sh":
                run_sh(block)
            case "python":
                run_python(block, page, names)
            case "pycon":
                run_pycon(block, page, names)
            case other:
                pytest.fail(f"{page}:{block.line}: use sh, python, pycon or text, not {other!r}")


@pytest.mark.parametrize(("page", "start"), EXEMPT)
def test_an_exemption_covers_exactly_one_block(page, start):
    assert sum(block.code.startswith(start) for block in blocks(page)) == 1
