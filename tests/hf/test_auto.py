"""AutoTokenizer in fresh processes, with and without this package."""

import json
import warnings

import pytest

from ..helpers import run_python
from .helpers import files_of, small, small_wordpiece

pytestmark = pytest.mark.slow

TEXT = "The cat sat on the mat</s> é🥝"
MODEL_TYPES = [None, "gpt2", "llama", "bert", "qwen2", "mistral"]
KINDS = {
    "exported": (lambda: small(template="<s> $A"), "save_pretrained"),
    "wordpiece": (small_wordpiece, "save_pretrained"),
    "normalizing": (lambda: small(lowercase=True), "save_pretrained"),
    "core": (small, "save"),
}
LOAD_EACH = """
import json, sys, traceback
from transformers import AutoTokenizer

text, folders, ways = json.loads(sys.argv[1])
results = []
for folder in folders:
    for options in ways:
        try:
            tokenizer = AutoTokenizer.from_pretrained(folder, **options)
            results.append([folder, options, type(tokenizer).__name__, tokenizer.encode(text)])
        except Exception:
            results.append([folder, options, None, traceback.format_exc()])
print("\\n" + json.dumps(results))
"""
HIDE_PACKAGE = "import sys; sys.modules['hf_trie_tokenizer'] = None"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The right ids for each folder. Each held other tokenizers' files before ours was saved."""
    root, expected = tmp_path_factory.mktemp("saved"), {}
    for kind, (make, method) in KINDS.items():
        tokenizer = make()
        for model_type in MODEL_TYPES:
            folder = root / f"{kind}-{model_type}"
            folder.mkdir()
            if model_type:
                (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
                write_leftovers(folder)
            with warnings.catch_warnings(action="ignore"):
                getattr(tokenizer.core if method == "save" else tokenizer, method)(folder)
            expected[str(folder)] = tokenizer.encode(TEXT)
    return expected


def write_leftovers(folder):
    (folder / "vocab.txt").write_text("[UNK]\nthe\ncat\n")
    (folder / "vocab.json").write_text('{"a": 0, "t": 1, "at": 2}')
    (folder / "merges.txt").write_text("a t\n")
    (folder / "added_tokens.json").write_text('{"cat": 3}')
    (folder / "special_tokens_map.json").write_text('{"sep_token": "at"}')
    (folder / "tiktoken.model").write_text("YQ== 0\ndA== 1\n")
    (folder / "tokenizer.model").write_text("YQ== 0\ndA== 1\n")


@pytest.fixture
def load_each(folders, tmp_path):
    def run(first_line, *ways):
        request = json.dumps([TEXT, list(folders), ways])
        output = run_python(first_line + LOAD_EACH, request, HF_MODULES_CACHE=str(tmp_path))
        results = json.loads(output.splitlines()[-1])
        assert len(results) == len(folders) * len(ways)
        return results

    return run


@pytest.mark.parametrize(
    ("first_line", "ways"),
    [
        ("import hf_trie_tokenizer", [{}, {"trust_remote_code": False}, {"use_fast": False}]),
        (
            "from transformers import AutoTokenizer; import hf_trie_tokenizer",
            [{}, {"trust_remote_code": True}],
        ),
        ("from hf_trie_tokenizer import TrieTokenizer", [{}]),
        ("", [{"trust_remote_code": True}]),
    ],
    ids=["import first", "import last", "class first", "no import"],
)
def test_auto_tokenizer_returns_our_class(load_each, folders, first_line, ways):
    for folder, options, name, ids in load_each(first_line, *ways):
        assert (name, ids) == ("TrieTokenizer", folders[folder]), (folder, options)


def test_without_the_package_it_is_the_right_ids_or_an_error_that_names_it(load_each, folders):
    ways = [{}, {"use_fast": False}, {"trust_remote_code": False}, {"trust_remote_code": True}]
    ways += [{"tokenizer_type": model_type} for model_type in ("gpt2", "bert", "qwen2", "roberta")]
    for folder, options, name, result in load_each(HIDE_PACKAGE, *ways):
        if name:
            assert result == folders[folder], (folder, options, name)
            continue
        assert "hf_trie_tokenizer" in result or "trust_remote_code=True" in result, result
        # Beside other configs, AutoTokenizer knows no stock class to fall back on.
        assert options or not folder.endswith(("exported-gpt2", "exported-qwen2", "wordpiece-bert"))


def test_a_save_after_a_remote_code_load_copies_none_of_our_source(tmp_path):
    small().save_pretrained(tmp_path / "first")
    code = """
import sys
from transformers import AutoTokenizer
AutoTokenizer.from_pretrained(sys.argv[1], trust_remote_code=True).save_pretrained(sys.argv[2])
"""
    run_python(code, tmp_path / "first", tmp_path / "second", HF_MODULES_CACHE=str(tmp_path))
    assert files_of(tmp_path / "second") == files_of(tmp_path / "first")


def test_the_export_and_the_registration_import_neither_transformers_nor_torch():
    code = """
import sys
from hf_trie_tokenizer.formats import tokenizer_json
from hf_trie_tokenizer.hf import registration
print(sorted({"transformers", "torch"} & set(sys.modules)))
"""
    assert run_python(code) == "[]"
