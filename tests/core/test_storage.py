import dataclasses
import json
import pickle

import pytest
from hypothesis import given

from hf_trie_tokenizer import Tokenizer, load
from hf_trie_tokenizer.core.engine import Engine
from hf_trie_tokenizer.formats import trie_vocab

from ..helpers import make, run_python
from .strategies import cases


@pytest.fixture
def saved(tmp_path):
    make({"play": 0, b"\xe2\x82": 3, "</s>": 4}, eos="</s>").extend(["ing"]).save(tmp_path)
    return tmp_path / trie_vocab.FILE_NAME


@given(cases())
def test_every_definition_survives_saving(case):
    data = trie_vocab.dumps(case[0])
    assert trie_vocab.loads(data, "test") == case[0]
    assert trie_vocab.dumps(trie_vocab.loads(data, "test")) == data


@given(cases())
def test_a_pickle_gives_the_same_ids_and_bytes_whatever_was_used_before(case):
    tokenizer, text = Tokenizer(Engine(case[0])), case[1]
    before = pickle.dumps(tokenizer)
    assert pickle.loads(before).encode(text) == tokenizer.encode(text)
    assert pickle.dumps(tokenizer) == before


def test_the_bytes_do_not_depend_on_the_hash_seed(tmp_path):
    code = """if True:
        import sys, warnings
        from hf_trie_tokenizer import Config, build
        warnings.simplefilter("ignore")
        build(["ab", "<x>"], Config(special_tokens=["<x>", "<y>"], eos="<z>")).save(sys.argv[1])"""
    folders = [tmp_path / seed for seed in "12"]
    for folder in folders:
        run_python(code, folder, PYTHONHASHSEED=folder.name)
    first, second = (
        {path.name: path.read_bytes() for path in folder.iterdir()} for folder in folders
    )
    assert first == second


def test_the_fingerprint_covers_what_decides_ids_and_no_more():
    def fingerprint(pieces=("ab", "c"), **config):
        return make(pieces, special_tokens=["<s>"], **config).fingerprint

    others = [
        *(fingerprint(["a", "bc"]), fingerprint(["c", "ab"]), fingerprint({"ab": 0, "c": 2})),
        *(fingerprint(match="byte"), fingerprint(lowercase=True), fingerprint(normalization="nfc")),
        *(fingerprint(add_prefix_space=True), fingerprint(template="<s> $A"), fingerprint()),
    ]
    assert len(set(others)) == len(others)
    assert fingerprint(pad="<s>") == fingerprint()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_still_opens(saved, encoding):
    original = load(saved.parent)
    text = json.dumps(json.loads(saved.read_bytes()), indent=4, ensure_ascii=False)
    saved.write_text(text, encoding=encoding, newline="\r\n")
    assert load(saved.parent) == original


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 3', "format version 3.*Upgrade"),
        ('"play"', '"plax"', "does not match its fingerprint"),
        ('"size": 261', '"size": 262', "earlier versions do not match"),
        ('"format_version": 1', '"format_version": "1"', "'1' is no format version"),
        ('"play",', '"play"', "line [0-9]+: not valid JSON"),
        ('"pieces"', '"peaces"', "it lacks 'pieces'"),
        ('{"skip": 2}', '{"skip": 99999999999}', "is not a piece"),
        ('"match"', '"hatch"', "'hatch' is not a field"),
        ('"hf-trie-tokenizer"', '"other"', "not a saved trie tokenizer"),
    ],
)
def test_a_damaged_file_is_refused_by_name(saved, old, new, message):
    saved.write_text(saved.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(ValueError, match=f"trie_vocab.json.*{message}"):
        load(saved.parent)


def test_any_field_of_the_wrong_type_is_a_clear_error(saved):
    original = json.loads(saved.read_bytes())
    for name in original.keys() - {"unicode_version"}:
        for wrong in (None, 7, "x", [[None]], [{}]):
            saved.write_text(json.dumps(original | {name: wrong}))
            with pytest.raises(ValueError, match=r"trie_vocab\.json"):
                load(saved.parent)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"size": 261', '"size": 1e999', "whole number, not inf"),
        ('"size": 261', '"size": ' + "9" * 5000, "too many digits"),
        ('"decode_only": []', '"decode_only": [true]', "whole number, not True"),
        ('"normalized": false', '"normalized": ""', "cannot have '' as its normalized"),
    ],
    ids=range(4),
)
def test_a_value_of_the_wrong_kind_is_named(saved, old, new, message):
    saved.write_text(saved.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(ValueError, match=f"trie_vocab.json.*{message}"):
        load(saved.parent)


@pytest.mark.parametrize("name", ["trie_vocab.json", "tokenizer_config.json"])
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"chat_template": 7}, "chat_template must be text"),
        ({"chat_template": {"default": None}}, "chat_template must be text"),
        ({"note": {"\ud800": 1}}, "'note' has a lone surrogate"),
        ({"note": json.loads("[" * 400 + "]" * 400)}, "'note' is nested too deeply"),
    ],
)
def test_settings_that_could_not_be_saved_again_are_refused(saved, name, settings, message):
    path = saved.with_name(name)
    edit = {"settings": settings} if path == saved else settings
    path.write_text(json.dumps(json.loads(path.read_bytes()) | edit))
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        load(saved.parent)


@pytest.mark.parametrize("name", ["a/b", "a\0", "é" * 200], ids=["slash", "null", "long"])
def test_a_template_that_cannot_be_a_file_stops_a_save_before_it_writes(saved, name):
    edit = {"settings": {"chat_template": {name: "text"}}}
    saved.with_name("tokenizer_config.json").unlink()
    saved.write_text(json.dumps(json.loads(saved.read_bytes()) | edit))
    with pytest.raises(ValueError, match="needs a name that can be a file's"):
        load(saved.parent).save(saved.parent / "again")
    assert not (saved.parent / "again").exists()


@pytest.mark.parametrize("size", [0, 5])
def test_an_earlier_version_that_cannot_have_been_is_refused(saved, size):
    definition = trie_vocab.read(saved)
    ancestors = (dataclasses.replace(definition.ancestors[0], size=size),)
    saved.write_bytes(trie_vocab.dumps(dataclasses.replace(definition, ancestors=ancestors)))
    with pytest.raises(ValueError, match="the record of version 1 is damaged"):
        load(saved.parent).at_version(1)


def test_an_earlier_version_cannot_have_other_policies(saved):
    content = json.loads(saved.read_bytes())
    content["ancestors"][0]["config"]["lowercase"] = True
    saved.write_text(json.dumps(content))
    with pytest.raises(ValueError, match="an earlier version's config must have just"):
        load(saved.parent)


def test_another_unicode_version_is_refused_only_where_it_matters(tmp_path):
    for normalization in ("none", "nfc"):
        make(["a"], normalization=normalization).save(tmp_path / normalization)
        path = tmp_path / normalization / trie_vocab.FILE_NAME
        path.write_bytes(path.read_bytes().replace(b'"15.0.0"', b'"99.0.0"'))
    assert load(tmp_path / "none").tokenize("a") == [0]
    with pytest.raises(ValueError, match=r"needs Unicode '99\.0\.0'"):
        load(tmp_path / "nfc")


def test_a_missing_or_huge_file_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"has no trie_vocab\.json.*convert"):
        load(tmp_path)
    with (tmp_path / trie_vocab.FILE_NAME).open("wb") as file:
        file.truncate(2**30)
    with pytest.raises(ValueError, match="over 256 MB"):
        load(tmp_path)


def test_a_save_that_fails_leaves_the_old_tokenizer(saved, monkeypatch):
    def fail(descriptor):
        raise OSError("No space left on device")

    before, names = load(saved.parent), set(saved.parent.iterdir())
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match="No space"):
        make(["other"]).save(saved.parent)
    assert load(saved.parent) == before
    assert set(saved.parent.iterdir()) == names
