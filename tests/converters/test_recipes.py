from pathlib import Path

import pytest

from hf_trie_tokenizer import load

from ..helpers import require_hub, run_python

pytestmark = pytest.mark.slow

RECIPES = Path(__file__).parents[2] / "conversion"
RUN = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"


@pytest.mark.parametrize(
    ("recipe", "model"),
    [
        ("bert", "google-bert/bert-base-uncased"),
        ("t5", "google-t5/t5-small"),
        ("gpt2", "openai-community/gpt2"),
        ("rwkv_world", None),
    ],
)
def test_it_runs_verifies_and_saves(recipe, model, tmp_path):
    if model:
        require_hub(model)
    else:
        pytest.importorskip("pyrwkv_tokenizer")
    output = run_python(RUN, RECIPES / f"{recipe}.py", tmp_path, PYTHONUTF8="1")
    assert output.splitlines()[-1].startswith("Verified")
    tokenizer = load(tmp_path)
    assert tokenizer.detokenize(tokenizer.tokenize("green tea")) == "green tea"
