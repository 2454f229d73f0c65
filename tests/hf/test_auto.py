"""Tests AutoTokenizer in fresh processes, with and without this package."""

import json
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from transformers import CONFIG_MAPPING, AutoTokenizer, TokenizersBackend

import _hf_trie_hook
import hf_trie_tokenizer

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
HOOK_MODULES = {"_hf_trie_hook", "_hf_trie_hook._hook"}
NO_HOOK = {"HF_TRIE_HOOK": "0"}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Saves each kind of tokenizer beside each model type, and maps each folder to `TEXT`'s ids.

    The folders that have a model's config also held other tokenizers' files before the save.
    """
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
    def run(first_line, *ways, **environment):
        request = json.dumps([TEXT, list(folders), ways])
        output = run_python(
            first_line + LOAD_EACH, request, HF_MODULES_CACHE=str(tmp_path), **environment
        )
        results = json.loads(output.splitlines()[-1])
        assert len(results) == len(folders) * len(ways)
        return results

    return run


def test_installing_is_enough(load_each, folders):
    ways = [{}, {"use_fast": False}, {"trust_remote_code": False}, {"trust_remote_code": True}]
    for folder, options, name, ids in load_each("", *ways):
        assert (name, ids) == ("TrieTokenizer", folders[folder]), (folder, options)


@pytest.mark.parametrize(
    ("first_line", "ways"),
    [
        ("import hf_trie_tokenizer", [{}]),
        ("from transformers import AutoTokenizer; import hf_trie_tokenizer", [{}]),
        ("", [{"trust_remote_code": True}]),
    ],
    ids=["import first", "import last", "no import"],
)
def test_without_the_hook_an_import_or_a_flag_does_it(load_each, folders, first_line, ways):
    for folder, options, name, ids in load_each(first_line, *ways, **NO_HOOK):
        assert (name, ids) == ("TrieTokenizer", folders[folder]), (folder, options)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("stored", ["grown", "normalized"])
def test_an_earlier_releases_folder_loads_beside_every_model_type(stored, tmp_path, pytestconfig):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/tokenizers-v1" / stored, tmp_path / "a")
    others = set()
    for model_type in sorted(CONFIG_MAPPING)[:: 1 if pytestconfig.getoption("--exhaustive") else 9]:
        (tmp_path / "a" / "config.json").write_text(json.dumps({"model_type": model_type}))
        try:
            CONFIG_MAPPING[model_type].from_dict({})
        except Exception:  # That config needs arguments, or a library that is not installed.
            continue
        others.add(type(AutoTokenizer.from_pretrained(tmp_path / "a")).__name__)
    assert others == {"TrieTokenizer"}


def test_without_the_package_it_is_the_right_ids_or_an_error_that_names_it(load_each, folders):
    ways = [{}, {"use_fast": False}, {"trust_remote_code": False}, {"trust_remote_code": True}]
    ways += [{"tokenizer_type": model_type} for model_type in ("gpt2", "bert", "qwen2", "roberta")]
    for folder, options, name, result in load_each(HIDE_PACKAGE, *ways, **NO_HOOK):
        if name:
            assert result == folders[folder], (folder, options, name)
            continue
        assert "hf-trie-tokenizer" in result or "trust_remote_code=True" in result, result
        assert "normalizing" not in folder or "corrupt" not in result
        # These folders must load. Beside other configs, AutoTokenizer has no stock class to fall
        # back on.
        assert options or not folder.endswith(("exported-gpt2", "exported-qwen2", "wordpiece-bert"))


def test_without_an_export_the_stock_class_names_the_package_even_beside_an_old_one(tmp_path):
    small().save_pretrained(tmp_path)
    stale = (tmp_path / "tokenizer.json").read_bytes()
    small(lowercase=True, options={"truncation_side": "left"}).save_pretrained(tmp_path)
    for _ in range(2):
        with pytest.raises(ValueError, match="needs the Python package hf-trie-tokenizer"):
            TokenizersBackend.from_pretrained(tmp_path)
        assert AutoTokenizer.from_pretrained(tmp_path).truncation_side == "left"
        (tmp_path / "tokenizer.json").write_bytes(stale)


@pytest.mark.parametrize("model_type", ["gpt2", "llama", "bert"])
def test_a_folder_that_the_stock_class_saved_again_still_loads(model_type, tmp_path):
    small().save_pretrained(tmp_path / "ours")
    for folder in (tmp_path / "stock", tmp_path / "ours"):
        TokenizersBackend.from_pretrained(tmp_path / "ours").save_pretrained(folder)
        (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
        assert AutoTokenizer.from_pretrained(folder).encode(TEXT) == small().encode(TEXT)


def test_a_save_after_a_remote_code_load_copies_none_of_our_source(tmp_path):
    small().save_pretrained(tmp_path / "first")
    code = """
import sys
from transformers import AutoTokenizer
AutoTokenizer.from_pretrained(sys.argv[1], trust_remote_code=True).save_pretrained(sys.argv[2])
"""
    run_python(code, tmp_path / "first", tmp_path / "second", HF_MODULES_CACHE=str(tmp_path))
    assert files_of(tmp_path / "second") == files_of(tmp_path / "first")


def test_the_hook_is_all_that_pythons_start_imports():
    code = "import sys; print(*sys.modules)"
    bare, usual = (
        set(subprocess.check_output([sys.executable, *flags], text=True).split())
        for flags in (["-S", "-c", f"import site; {code}"], ["-c", code])
    )
    ours = {name for name in usual - bare if "hf_trie" in name and "editable" not in name}
    assert ours == HOOK_MODULES
    folder = str(Path(_hf_trie_hook.__file__).parent)
    start = f"import site, sys; sys.path.append({folder!r}); import _hf_trie_hook"
    start += "; _hf_trie_hook.at_startup()"
    alone = subprocess.check_output([sys.executable, "-S", "-c", f"{start}; {code}"], text=True)
    assert set(alone.split()) - bare == HOOK_MODULES


def test_the_start_file_sets_the_hook_that_the_package_would_set():
    checkout = Path(_hf_trie_hook.__file__).parent
    (entry_point,) = (checkout / "hf_trie_tokenizer.start").read_text().splitlines()
    code = """if True:
        import os, pkgutil, sys
        def count():
            print(sum(type(finder).__name__ == "TrieTokenizerHook" for finder in sys.meta_path))
        count()
        del os.environ["HF_TRIE_HOOK"]
        pkgutil.resolve_name(sys.argv[1])()
        count()
        import hf_trie_tokenizer
        count()"""
    assert run_python(code, entry_point, **NO_HOOK).split() == ["0", "1", "1"]


@pytest.mark.parametrize(
    "first", ["hf_trie_tokenizer", "transformers.models.auto.tokenization_auto"]
)
def test_the_packages_folder_is_enough(first, tmp_path):
    """Ray's `py_modules` ships only that folder, to machines that lack the installed package."""
    small().save_pretrained(tmp_path / "saved")
    (tmp_path / "saved" / "config.json").write_text('{"model_type": "gpt2"}')
    shutil.copytree(Path(hf_trie_tokenizer.__file__).parent, tmp_path / "hf_trie_tokenizer")
    code = f"""if True:
        import sys
        sys.path[:0], sys.modules["_hf_trie_hook"] = sys.argv[1:], None
        import {first}, hf_trie_tokenizer
        from transformers import AutoTokenizer
        kind = type(AutoTokenizer.from_pretrained("saved"))
        print(sys.modules[kind.__module__].__file__)"""
    # With -S, Python runs no start-up file, and so neither our hook nor an editable install's.
    command = [sys.executable, "-S", "-c", code, tmp_path, *sys.path]
    found = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert Path(found.strip()).is_relative_to(tmp_path / "hf_trie_tokenizer")


def test_the_hook_can_be_turned_off():
    code = "from transformers import AutoTokenizer"
    code += "; import sys; print('hf_trie_tokenizer' in sys.modules)"
    assert (run_python(code), run_python(code, **NO_HOOK)) == ("True", "False")


def test_a_broken_install_breaks_no_other_program():
    code = f"{HIDE_PACKAGE}; import warnings; warnings.simplefilter('error', UserWarning)"
    code += "; import transformers; print(transformers.AutoTokenizer.__name__)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "AutoTokenizer\n")
    assert "hf-trie-tokenizer could not register" in done.stderr


RACE = """
import importlib, sys, threading, time, transformers

def import_ours():
    while "transformers.models.auto.tokenization_auto" not in sys.modules:
        time.sleep(0.0001)
    from hf_trie_tokenizer import TrieTokenizer

threading.Thread(target=import_ours, daemon=True).start()
auto = importlib.import_module("transformers.models.auto.tokenization_auto")
for _ in range(2):
    print(type(auto.AutoTokenizer.from_pretrained(sys.argv[1])).__name__)
    importlib.reload(auto)
"""


def test_neither_an_import_on_another_thread_nor_a_reload_loses_the_class(tmp_path):
    small().save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    assert run_python(RACE, tmp_path).split() == ["TrieTokenizer"] * 2
