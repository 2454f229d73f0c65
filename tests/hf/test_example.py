import math
import re
import runpy
import sys
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from ..helpers import make

EXAMPLE = Path(__file__).parents[2] / "examples" / "pretrain.py"


@pytest.mark.slow
def test_pretrain_learns_reports_and_samples(tmp_path, monkeypatch, capsys):
    # Every token is four bytes, so an untrained model's bits per byte are known.
    core = make([" the", " cat", " sat", " mat"])
    core.save(tmp_path / "tokenizer")
    (tmp_path / "text.txt").write_text(
        "".join(" the cat sat the mat" * length + "\n" for length in range(20, 120))
    )
    monkeypatch.chdir(tmp_path)
    options = ["--tokenizer", "tokenizer", "--steps", "30", "--context", "16", "--prompt", " the"]
    monkeypatch.setattr(sys, "argv", ["pretrain.py", "text.txt", "--split", "line", *options])
    runpy.run_path(str(EXAMPLE), run_name="__main__")

    printed = capsys.readouterr().out
    before, after = map(float, re.search(r"([\d.]+) before, ([\d.]+) after", printed).groups())
    assert before == pytest.approx(math.log2(len(core)) / 4, rel=0.1)
    assert after < before / 2
    assert "sample:  the" in printed
    assert len(AutoTokenizer.from_pretrained("pretrained")) == len(core) + 1
