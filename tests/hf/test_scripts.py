"""Tests the way from `hf-trie train` to a pipeline, with a script that ignores this package."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from hf_trie_tokenizer import Config, TrieTokenizer, load, train

from ..helpers import convert_silently, run_command
from .helpers import small

SCRIPT = Path(__file__).with_name("stock_script.py")
TEXTS = ["Ada went to Paris", "the cat sat on the mat", "Bob left Rome on the train"]
CHAT = "{% for m in messages %}<|turn|>{{ m.content }}{{ eos_token }}\n{% endfor %}"
ENCODER = ["--pad", "[PAD]", "--mask", "[MASK]", "--cls", "[CLS]", "--sep", "[SEP]"]


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Returns a function that runs `hf-trie train` or `hf-trie convert`, and loads the result."""
    monkeypatch.chdir(tmp_path)
    Path("a.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in 3 * TEXTS))
    Path("chat.jinja").write_text(CHAT)
    small().save_pretrained("source")

    def run(name, *options):
        source = ["a.jsonl", "--vocab-size", "274"] if name == "train" else ["source"]
        run_command(name, *source, "--out", "out", "--overwrite", *options)
        return AutoTokenizer.from_pretrained("out")

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "options", "expected"),
    [
        ("clm", ["--template", "$A <|endoftext|>", "--chat-template", "chat.jinja"], "assistant"),
        ("mlm", ENCODER, "the cat sat on the mat"),
        ("ner", ENCODER, ["Ada", "Paris"]),
    ],
)
def test_a_stock_script_trains_resumes_and_runs_a_pipeline(command, task, options, expected):
    assert "trie" not in SCRIPT.read_text().lower()
    command("train", "--model-max-length", "16", *options)
    done = subprocess.run(
        [sys.executable, SCRIPT, task, "out", "runs"],
        **{"stdin": subprocess.DEVNULL, "capture_output": True, "text": True},
    )
    assert done.returncode == 0, done.stderr
    name, losses, resumed, result = json.loads(done.stdout.splitlines()[-1])
    assert (name, result) == ("TrieTokenizer", expected)
    assert losses[-1] < 0.8 * losses[0]
    # Trainer masks different tokens after it resumes, so the masked model's losses differ more.
    assert resumed == pytest.approx(losses, rel=0.05 if task == "mlm" else 1e-3)
    assert not Path("runs/resumed/checkpoint-15").exists()
    assert load("runs/resumed") == load("out")


@pytest.mark.parametrize("name", ["train", "convert"])
def test_the_commands_set_what_scripts_need(command, name):
    options = ["--model-max-length", "77", "--chat-template", "chat.jinja"]
    tokenizer = command(name, *ENCODER, *options, "--special-token", "<|turn|>")
    assert (tokenizer.cls_token, tokenizer.sep_token) == ("[CLS]", "[SEP]")
    assert (tokenizer.model_max_length, tokenizer.chat_template) == (77, CHAT)
    assert tokenizer("a", "b").tokens() == ["[CLS]", "a", "[SEP]", "b", "[SEP]"]
    assert "token_type_ids" not in tokenizer("a", "b")
    assert tokenizer.tokenize("a [MASK]") == ["a", "[MASK]"]

    tokenizer = command(name, "--template", "<a> $A", "--pair-template", "$A <b> $B:1")
    assert (tokenizer("a").tokens(), tokenizer("a", "b")["token_type_ids"]) == (
        ["<a>", "a"],
        [0, 0, 1],
    )


def test_only_a_new_mask_takes_the_space_before_it(tmp_path):
    new = TrieTokenizer.from_core(train(3 * TEXTS, 270, Config(mask="<mask>")))
    assert new.tokenize("a <mask> b") == ["a", "<mask>", " ", "b"]
    assert new.core.detokenize(new.core.tokenize("a <mask>")) == "a <mask>"
    small(mask="<mask>").save_pretrained(tmp_path)
    for old in (load(tmp_path), convert_silently(tmp_path, mask="<mask>")):
        assert TrieTokenizer.from_core(old).tokenize("a <mask>") == ["a", " ", "<mask>"]
