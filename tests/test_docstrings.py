"""`help()` is enough: each public name describes its arguments, and has an example that runs."""

import doctest
import importlib
import inspect
import re

import pytest

from hf_trie_tokenizer.core.batch import TokenBatch
from hf_trie_tokenizer.core.healing import HealedPrompt
from hf_trie_tokenizer.core.report import Report
from hf_trie_tokenizer.core.streaming import StreamDecoder, StreamEncoder

from .test_promises import MODULES, ONLY_MEMBERS

MODULES = [importlib.import_module(f"hf_trie_tokenizer{path}") for path in MODULES]
NAMES = {name: getattr(module, name) for module in MODULES for name in module.__all__}
RESULTS = {
    kind.__name__: kind for kind in (TokenBatch, StreamEncoder, StreamDecoder, Report, HealedPrompt)
}


def public():
    for name, value in (NAMES | RESULTS).items():
        yield name, value
        listed = (ONLY_MEMBERS | {"Report": []}).get(name, dir(value))
        for each in listed if inspect.isclass(value) else ():
            member = getattr(value, each)
            if not each.startswith("_") and (callable(member) or isinstance(member, property)):
                yield f"{name}.{each}", member


PUBLIC = dict(public())
SLOW = ("compare_corpus", "CorpusComparison", "export")


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if callable(value)])
def test_exactly_the_arguments_are_described(name):
    section = re.search(r"^Args:\n((?: .*\n)+)", inspect.getdoc(PUBLIC[name]), re.MULTILINE)
    described = re.findall(r"^    \**(\w+):", section[1] if section else "", re.MULTILINE)
    assert described == [
        each for each in inspect.signature(PUBLIC[name]).parameters if each != "self"
    ]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n in SLOW)) for n in PUBLIC]
)
def test_the_example_prints_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, dict(NAMES), name, None, 0)
    report = []
    failed, tried = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    assert tried
    assert not failed, "".join(report)
