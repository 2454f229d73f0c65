"""Defines the options, Hypothesis profiles and fixtures that all tests share."""

import functools
import gc
import importlib.util
import json
import lzma
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from hf_trie_tokenizer.core.backend import default_backend

from .generated_corpus import generate
from .helpers import convert_silently, require_hub, use_kernel

# This variable may name a folder that benchmarks/make_corpus.py wrote.
CORPUS_FOLDER = os.environ.get("HF_TRIE_CORPUS")

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), derandomize=False, max_examples=5000
)
settings.register_profile("brief", settings.get_profile("quick"), max_examples=30)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="run only the tier for use while working")
    parser.addoption("--kernel", help="another build of the kernel to test")
    parser.addoption(
        "--exhaustive",
        action="store_true",
        help="give slow peers whole corpora",
    )


def pytest_configure(config):
    if config.getoption("--fast"):
        settings.load_profile("brief")
        config.option.markexpr = "not slow"
    if path := config.getoption("--kernel"):
        use_kernel(path)
    if not default_backend().__name__.endswith("_kernel.native"):
        raise pytest.UsageError("the C++ kernel is not built, and these tests are about it")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if not {"gpt2", "bert", "rwkv_file"}.isdisjoint(item.fixturenames):
            item.add_marker("slow")  # A large vocabulary takes seconds to convert.


def pytest_collection_finish():
    # Without this, the garbage collector spends a tenth of the run searching the objects of torch
    # and transformers for cycles.
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", params=["english", "multilingual", "code"])
def corpus(request):
    """Returns the documents of one corpus in HF_TRIE_CORPUS, or else of a small generated one."""
    return _documents(request.param, request.config.getoption("--fast"))


@functools.cache
def _documents(name, is_fast):
    if is_fast or not CORPUS_FOLDER:
        return generate(name)
    paths = sorted(Path(CORPUS_FOLDER).glob(f"{name}.*.jsonl.xz"))
    if not paths:
        return generate(name)
    lines = (line for path in paths for line in lzma.decompress(path.read_bytes()).splitlines())
    return [json.loads(line)["text"] for line in lines]


@pytest.fixture(scope="session")
def corpus_for_slow_peers(corpus, pytestconfig):
    """Returns every tenth document, or with --exhaustive all, for checks against slow libraries."""
    return corpus if pytestconfig.getoption("--exhaustive") else corpus[::10]


@pytest.fixture(scope="session")
def gpt2():
    return convert_silently(require_hub("openai-community/gpt2"))


@pytest.fixture(scope="session")
def bert():
    return convert_silently(require_hub("google-bert/bert-base-uncased"))


@pytest.fixture(scope="session")
def rwkv_file():
    return Path(importlib.util.find_spec("rwkv").origin).with_name("rwkv_vocab_v20230424.txt")
