"""A command that a message offers must survive a shell, whatever the user's paths hold."""

import json
import re
import shlex
from pathlib import Path

import pytest

from hf_trie_tokenizer import build

from .converters.support import write
from .converters.test_source_ids import RANKS
from .helpers import run_command

BYTES = [bytes([value]) for value in range(256)]
NAME = "it's my $HOME; tok"


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def offered_after(*command):
    with pytest.raises(ValueError, match="`hf-trie ") as refusal:
        run_command(*command)
    return shlex.split(re.search("`hf-trie (.*)`", str(refusal.value))[1])


def test_a_source_that_is_no_drop_in():
    write(Path(source := f"{NAME}.tiktoken"), RANKS)
    assert offered_after("encode", "a", "-t", source) == ["convert", source, "--out", "FOLDER"]


def test_a_folder_with_an_edited_policy():
    build(BYTES).save(NAME)
    path = Path(NAME, "tokenizer_config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"do_lower_case": True}))
    assert offered_after("encode", "a", "-t", NAME) == ["convert", NAME, "--out", "NEW_FOLDER"]


def test_a_folder_with_outdated_parts(monkeypatch):
    build(BYTES).save(NAME)
    monkeypatch.setattr(
        "hf_trie_tokenizer.cli.inspect.find_outdated_files", lambda _: ["it is old"]
    )
    assert offered_after("inspect", NAME) == ["convert", NAME, "--out", NAME]
