"""Programs and files from an earlier release keep working."""

import dataclasses
import importlib
import inspect
import json
import pickle
from pathlib import Path

import pytest
import typer
from transformers import AutoTokenizer

from hf_trie_tokenizer import TrieTokenizer, cli, load
from hf_trie_tokenizer.compare.results import Amount, Figures, Measured, Split
from hf_trie_tokenizer.converters.report import Report
from hf_trie_tokenizer.core.batch import TokenBatch
from hf_trie_tokenizer.exporting.report import ExportReport

FIXTURES = Path(__file__).with_name("fixtures")
FOLDERS = FIXTURES / "tokenizers-v1"
STORED = json.loads((FOLDERS / "expected.json").read_text())
MODULES = ["", ".card", ".compare", ".corpus", ".evaluation", ".shards", ".shards.datatrove"]
# Classes whose constructors, or whose other members, are not documented.
MADE_BY_US = {"Tokenizer", "TrieTokenizer", "TextComparison", "CorpusComparison", "TrieLM"}
ONLY_MEMBERS = {
    "Corpus": [],
    "TrieLM": [],
    "TrieDocumentTokenizer": [],
    "TrieTokenizer": ["core", "from_core", "heal", "rename", "train_new_from_iterator"],
}


def behaviour(core, hf):
    text = STORED["text"]
    versions = map(core.at_version, range(1, core.version + 1))
    assert isinstance(hf, TrieTokenizer)
    return {
        "fingerprint": core.fingerprint,
        "ids_by_version": [each.tokenize(text) for each in versions],
        "decoded": core.detokenize(core.tokenize(text)),
        "input_ids": hf(text)["input_ids"],
    }


@pytest.mark.parametrize(("name", "expected"), STORED["tokenizers"].items())
def test_a_stored_tokenizer_gives_its_ids(name, expected):
    folder = FOLDERS / name
    assert behaviour(load(folder), AutoTokenizer.from_pretrained(folder)) == expected


@pytest.mark.parametrize(("name", "expected"), STORED["tokenizers"].items())
def test_a_pickled_tokenizer_opens_whole(name, expected, tmp_path):
    core, hf = (
        pickle.loads((FIXTURES / "pickles-v1" / f"{name}.{kind}.pickle").read_bytes())
        for kind in ("core", "hf")
    )
    assert behaviour(core, hf) == behaviour(hf.core, hf) == expected
    hf.save_pretrained(tmp_path)
    saved, stored = (AutoTokenizer.from_pretrained(at) for at in (tmp_path, FOLDERS / name))
    assert saved.special_tokens_map == stored.special_tokens_map
    assert saved.chat_template == stored.chat_template


def test_a_stored_renaming_keeps_its_ids_and_its_past():
    folder = FIXTURES / "tokenizers-v2" / "renamed"
    assert AutoTokenizer.from_pretrained(folder)("red<think><eos>")["input_ids"] == [0, 258, 1]
    first = load(folder).at_version(1)
    assert first.tokenize("red<a></s>", allow_special=True) == [0, 258, 1]
    assert TrieTokenizer.from_core(first).chat_template == "<a>"


def spelled(name, member):
    if not callable(member):
        return name
    parameters = inspect.signature(member).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def members(name, kind):
    public = [each for each in dir(kind) if not each.startswith("_")]
    fields = [each for each in getattr(kind, "__dataclass_fields__", ()) if name in MADE_BY_US]
    for each in ONLY_MEMBERS.get(name, dict.fromkeys([*fields, *public])):
        yield spelled(f"{name}.{each}", getattr(kind, each, None))


def python_surface():
    for path in MODULES:
        module = importlib.import_module(f"hf_trie_tokenizer{path}")
        for name in module.__all__:
            value = getattr(module, name)
            yield spelled(f"{module.__name__}.{name}", None if name in MADE_BY_US else value)
            if inspect.isclass(value):
                yield from members(name, value)
    for value in (
        load().tokenize_batch([]),
        load().stream_encoder(),
        load().stream_decoder(),
        load().heal(""),
    ):
        yield from members(type(value).__name__, type(value))
    for kind in (TokenBatch, Report, ExportReport, Split, Measured, Figures, Amount):
        yield from (f"{kind.__name__}.{field.name}" for field in dataclasses.fields(kind))


def command_surface():
    for name, command in sorted(typer.main.get_command(cli.app).commands.items()):
        for each in command.params:
            default = "required" if each.required else f"= {each.default!r}"
            yield f"hf-trie {name} {' '.join([*each.opts, *each.secondary_opts])} {default}"


def test_the_public_names_and_signatures_are_those_on_record():
    """A line of the record may gain an optional argument at its end, and is never removed."""
    recorded = (FIXTURES / "public_surface.txt").read_text().splitlines()
    assert [*python_surface(), *command_surface()] == recorded
