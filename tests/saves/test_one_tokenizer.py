"""A folder is one tokenizer, whoever opens it and whatever became of its last save."""

import itertools
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tokenizers
from transformers import AutoTokenizer, TokenizersBackend

from hf_trie_tokenizer import TrieTokenizer, load
from hf_trie_tokenizer.card import write_card
from hf_trie_tokenizer.formats.folder_reading import find_outdated_files
from hf_trie_tokenizer.shards import shard

from ..helpers import convert_silently, make, run_command
from ..hf.helpers import files_of

pytestmark = pytest.mark.filterwarnings("ignore:moved another")


def old():
    core = make(["the", " cat"], eos="</s>", bos="<s>")
    return TrieTokenizer.from_core(core, chat_template={"default": "old", "rag": "older"})


def new():
    return TrieTokenizer.from_core(make(["a", "the c"], eos="<end>"), chat_template="new")


def state(tokenizer):
    ids = tokenizer.encode("the cat</s><end>", "a")
    return ids, len(tokenizer), tokenizer.special_tokens_map, tokenizer.chat_template


def opened(folder):
    """What each reader gets, or None if it refuses."""
    readers = [
        lambda: TrieTokenizer.from_core(load(folder)),
        lambda: AutoTokenizer.from_pretrained(folder),
        lambda: TokenizersBackend.from_pretrained(folder),
    ]
    for read in readers:
        try:
            yield state(read())
        except (ValueError, OSError):
            yield None


def edit(folder, **changes):
    path = folder / "tokenizer_config.json"
    options = json.loads(path.read_bytes()) | changes
    path.write_text(json.dumps({name: value for name, value in options.items() if value != ...}))


@pytest.mark.parametrize("has_digest", [True, False], ids=["this release", "an earlier one"])
def test_a_save_that_stops_at_any_step_leaves_one_of_them_or_a_refusal(has_digest, tmp_path):
    seen = []
    for steps in itertools.count():
        old().save_pretrained(folder := tmp_path / str(steps))
        if not has_digest:
            edit(folder, trie_vocab_digest=...)
        left = iter(range(steps))

        def stopping(change, left=left, folder=folder):
            def run(path, *arguments, **options):
                is_visible = ".saving" not in str((*arguments, path)[0])
                if is_visible and next(left, None) is None:
                    raise KeyboardInterrupt
                return change(path, *arguments, **options)

            return run

        try:
            with pytest.MonkeyPatch.context() as patch:
                for name in ("replace", "unlink"):
                    patch.setattr(Path, name, stopping(getattr(Path, name)))
                new().save_pretrained(folder)
            break
        except KeyboardInterrupt:
            seen += opened(folder)
            assert convert_silently(folder / "trie_vocab.json") in (old().core, new().core)
            new().save_pretrained(folder)
            assert list(opened(folder)) == 3 * [state(new())]
    assert [each for each in seen if each not in (None, state(old()), state(new()))] == []
    assert None in seen
    assert state(old()) in seen


def test_the_refusal_says_what_happened(tmp_path):
    old().save_pretrained(tmp_path)
    new().save_vocabulary(tmp_path)
    for read in (load, AutoTokenizer.from_pretrained, convert_silently):
        with pytest.raises(ValueError, match="files of two saves: one was cut short"):
            read(tmp_path)


@pytest.mark.parametrize("makers", [[new] * 4, [old, new]], ids=["four ranks", "two tokenizers"])
@pytest.mark.parametrize("before", ["nothing", "ours", "another kind"])
def test_saves_that_meet_all_succeed_and_leave_one(makers, before, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    savers, start = [each() for each in makers], threading.Barrier(len(makers))
    for number, tokenizer in enumerate(savers):
        tokenizer.save_pretrained(tmp_path / f"alone-{number}")
    whole = [files_of(folder) for folder in tmp_path.iterdir()]
    others = dict.fromkeys(["tokenizer_config.json", "tokenizer.json", "vocab.txt"], b"{}")
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for round in range(12):
            (folder := tmp_path / str(round)).mkdir()
            if before == "ours":
                old().save_pretrained(folder)
            for name in others if before == "another kind" else ():
                (folder / name).write_bytes(others[name])
            with ThreadPoolExecutor(len(makers)) as pool:
                list(pool.map(lambda t, to=folder: (start.wait(), t.save_pretrained(to)), savers))
            files = files_of(folder)
            aside = [path for path in files if path.parts[0].startswith("replaced-")]
            kept = {path.name for path in aside if files[path] == b"{}"}
            assert {path: files[path] for path in files.keys() - aside} in whole
            assert kept == (others.keys() if before == "another kind" else set())
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize(
    ("changes", "check"),
    [
        ({"eos_token": "<s>"}, lambda core: core.config.eos == "<s>"),
        ({"eos_token": "<eot>"}, lambda core: core.id(core.config.eos) == len(old())),
        ({"eos_token": {"content": "<s>"}, "bos_token": ...}, lambda core: not core.config.bos),
        ({"pad_token": " cat"}, lambda core: core.tokenize(" cat") != [1]),
        ({"additional_special_tokens": ["<a>"]}, lambda core: "<a>" in core.config.special_tokens),
        ({"add_eos_token": True}, lambda core: core.config.template[-1][0] == "</s>"),
        ({"template": "<c> $A"}, lambda core: core.config.template[0][0] == "<c>"),
        ({"do_lower_case": False}, lambda core: core == old().core),
    ],
    ids=lambda each: str(each) * isinstance(each, dict),
)
def test_edited_roles_and_templates_win_everywhere(changes, check, tmp_path):
    old().save_pretrained(folder := tmp_path / "saved")
    edit(folder, **changes)
    core, hf = load(folder), AutoTokenizer.from_pretrained(folder)
    assert check(core)
    assert hf.core == core == convert_silently(folder)
    assert core.at_version(1).fingerprint == old().core.fingerprint
    (source := tmp_path / "a.txt").write_text("the cat")
    manifest = shard(source, tmp_path / "shards", tokenizer=folder, workers=1)
    assert manifest["tokenizer"]["fingerprint"] == core.fingerprint
    assert load(tmp_path / "shards" / "tokenizer").config.eos == hf.eos_token
    hf.save_pretrained(folder)
    assert list(opened(folder)) == 3 * [state(hf)]


def test_so_does_a_deleted_chat_template(tmp_path):
    new().save_pretrained(tmp_path)
    (tmp_path / "chat_template.jinja").unlink()
    assert [each[-1] for each in opened(tmp_path)] == [None] * 3


@pytest.mark.parametrize("name", ["do_lower_case", "add_prefix_space"])
def test_an_edited_policy_is_refused_and_convert_follows_it(name, tmp_path):
    old().save_pretrained(tmp_path)
    edit(tmp_path, **{name: True})
    for read in (
        load,
        AutoTokenizer.from_pretrained,
        lambda at: run_command("encode", "a", "-t", at),
    ):
        with pytest.raises(ValueError, match=f"sets {name}, which would change ids.*convert"):
            read(tmp_path)
    assert getattr(TrieTokenizer.from_core(convert_silently(tmp_path)), name)


def test_a_stock_classes_save_is_followed_or_refused(tmp_path, capsys):
    old().save_pretrained(tmp_path)
    stock = TokenizersBackend.from_pretrained(tmp_path)
    stock.add_tokens(["<tool>"])
    stock.save_pretrained(tmp_path)
    expected = stock.encode("the<tool>")
    for kind in (AutoTokenizer, TrieTokenizer):
        assert kind.from_pretrained(tmp_path).encode("the<tool>") == expected
    run_command("encode", "the<tool>", "-t", tmp_path)
    assert capsys.readouterr().out.split() == list(map(str, expected))
    with pytest.raises(ValueError, match=r"saved over.*convert"):
        load(tmp_path)
    run_command("convert", tmp_path, "--out", tmp_path)
    assert load(tmp_path).tokenize("the<tool>") == expected


def test_an_export_that_another_program_changed_is_refused(tmp_path):
    old().save_pretrained(tmp_path)
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()), indent=2), newline="\r\n")
    assert load(tmp_path) == old().core
    stock = tokenizers.Tokenizer.from_file(str(path))
    stock.add_tokens(["<new>"])
    stock.save(str(path))
    for read in (load, AutoTokenizer.from_pretrained):
        with pytest.raises(ValueError, match=r"changed by another program.*convert on this file"):
            read(tmp_path)
    assert convert_silently(path).tokenize("the<new>") == stock.encode("the<new>").ids


def test_a_damaged_or_foreign_export_is_reported_and_replaced(tmp_path):
    new().save_pretrained(tmp_path)
    foreign = (path := tmp_path / "tokenizer.json").read_bytes()
    old().save_pretrained(tmp_path)
    edit(tmp_path, eos_token="<eot>")
    assert find_outdated_files(tmp_path) == []
    for data, problem in (
        (foreign[:900], "damaged or cut short"),
        (foreign, "not this tokenizer's"),
    ):
        path.write_bytes(data)
        if data == foreign:
            edit(tmp_path, trie_export_digest=...)  # As an earlier release wrote it.
        with pytest.raises(ValueError, match=f"tokenizer.json is {problem}.*convert"):
            run_command("inspect", tmp_path)
        run_command("convert", tmp_path, "--out", tmp_path)
        assert find_outdated_files(tmp_path) == []


def test_a_save_keeps_a_generated_card_true(tmp_path):
    old().save_pretrained(tmp_path)
    card = write_card(tmp_path, tmp_path, corpora={"Mine": ["the cat"]})
    first, hf = card.read_text(), old()
    hf.chat_template = None
    hf.save_pretrained(tmp_path)
    assert card.read_text().splitlines()[:-1] == first.replace(": yes", ": no").splitlines()[:-1]
    new().save_pretrained(tmp_path)
    assert "Measured" not in (refreshed := card.read_text())
    assert write_card(tmp_path, tmp_path).read_text() == refreshed
    for text in (first, f"Edited. {first}"):
        card.write_text(text)
        assert find_outdated_files(tmp_path) == [f"{card} describes another tokenizer"]
    new().save_pretrained(tmp_path)
    assert card.read_text() == f"Edited. {first}"
