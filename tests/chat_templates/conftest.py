import json
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from ..helpers import make, run_command

TEXTS = ["Ada went to Paris", "the cat sat on the mat", "Bob left Rome on the train"]


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Returns a function that runs `train` or `convert` into `out`, and opens the result."""
    monkeypatch.chdir(tmp_path)
    Path("a.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in 3 * TEXTS))
    make(["the", " cat"], eos="<|endoftext|>").save("source")

    def run(name, *options, template=None):
        source = ["a.jsonl", "--vocab-size", "280"] if name == "train" else ["source"]
        if template is not None:
            Path("chat.jinja").write_text(template, "utf-8")
            options = ("--chat-template", "chat.jinja", *options)
        run_command(name, *source, "--out", "out", "--overwrite", *options)
        return AutoTokenizer.from_pretrained("out")

    return run
