"""Runs `TrieLM` through the real lm-eval harness."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
from transformers import AutoTokenizer

from hf_trie_tokenizer import TrieTokenizer, export

from ..hf.helpers import small
from .support import saved, tiny_model

pytestmark = pytest.mark.slow

PIECES = [
    "She",
    "He",
    " was",
    " one",
    " of",
    " the",
    " them",
    " best",
    " cat",
    " of the",
    " of them",
]
PLAIN = [("She was", [" one", " the best"], 0), ("He was", [" the cat", " one"], 0)]
SPANNED = [
    ("She was one of", [" the", " them", " best"], 1),
    ("He was the cat of", [" them", " the"], 1),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root, hf = tmp_path_factory.mktemp("lm-eval"), small(PIECES)
    model = tiny_model(hf, initializer_range=0.02).train()
    ids = hf(["She was one of them", "He was the cat of the"], padding=True, return_tensors="pt")
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(40):
        optimizer.zero_grad()
        model(**ids, labels=ids["input_ids"]).loss.backward()
        optimizer.step()
    saved(root / "model", hf, model)
    (root / "tasks").mkdir()
    for name, questions in (("plain", [*PLAIN, ("", ["She", "He"], 0)]), ("spanned", SPANNED)):
        records = [dict(zip(["question", "choices", "answer"], q, strict=True)) for q in questions]
        (root / f"{name}.json").write_text(json.dumps(records))
        task = {
            **{"task": name, "dataset_path": "json", "test_split": "train"},
            "dataset_kwargs": {"data_files": str(root / f"{name}.json"), "cache_dir": str(root)},
            **{"output_type": "multiple_choice", "target_delimiter": ""},
            **{"doc_to_text": "question", "doc_to_choice": "choices", "doc_to_target": "answer"},
            "metric_list": [{"metric": "acc"}],
        }
        (root / "tasks" / f"{name}.yaml").write_text(json.dumps(task))
    return root


def evaluate(folder, model, task, **options):
    from lm_eval import simple_evaluate
    from lm_eval.tasks import TaskManager

    import hf_trie_tokenizer.evaluation  # noqa: F401

    tasks = TaskManager(include_path=str(folder / "tasks"), include_defaults=False)
    arguments = {"pretrained": str(folder / "model")}
    results = simple_evaluate(model, arguments, [task], device="cpu", task_manager=tasks, **options)
    return [[score for score, _ in each["filtered_resps"]] for each in results["samples"][task]]


def test_it_equals_the_stock_model_where_nothing_is_taken_back(folder):
    ours, stock = (evaluate(folder, model, "plain") for model in ("hf-trie", "hf"))
    torch.testing.assert_close(ours, stock, rtol=0, atol=1e-5)


def test_cached_scores_equal_fresh_ones(folder, tmp_path):
    fresh = evaluate(folder, "hf-trie", "spanned")
    for limit in (1, None, None):
        cached = evaluate(folder, "hf-trie", "spanned", use_cache=f"{tmp_path}/c", limit=limit)
        torch.testing.assert_close(cached, fresh[:limit], rtol=0, atol=1e-5)


def test_an_exported_model_gets_the_same_scores(folder, tmp_path):
    export(folder / "model", tmp_path / "model")
    assert not isinstance(AutoTokenizer.from_pretrained(tmp_path / "model"), TrieTokenizer)
    shutil.copytree(folder / "tasks", tmp_path / "tasks")
    assert evaluate(tmp_path, "hf-trie", "spanned") == evaluate(folder, "hf-trie", "spanned")


def test_it_makes_the_right_choice_where_one_does(folder):
    for scores, (_, _, answer) in zip(evaluate(folder, "hf-trie", "spanned"), SPANNED, strict=True):
        assert scores.pop(answer) > -0.5 > -3 > max(scores)
    with pytest.raises(AssertionError):  # The stock model is left with no ids to score.
        evaluate(folder, "hf", "spanned")


def test_the_module_is_the_harnesss_command(folder):
    command = [sys.executable, "-m", "hf_trie_tokenizer.evaluation", "--model", "hf-trie"]
    command += ["--model_args", "pretrained=model", "--device", "cpu"]
    command += ["--tasks", "tasks/spanned.yaml", "--output_path", "results"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    [results] = folder.glob("results/*/*.json")
    assert json.loads(results.read_text())["results"]["spanned"]["acc,none"] == 1
