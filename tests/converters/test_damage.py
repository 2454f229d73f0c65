"""A bad file is refused with its name, the line where there is one, and the fix."""

import copy
import gzip
import json
import re

import pytest
from tokenizers import processors

from hf_trie_tokenizer import convert
from hf_trie_tokenizer.cli import main
from hf_trie_tokenizer.core.vocabulary import AddedToken
from hf_trie_tokenizer.formats.tokenizer_json import tokenizer_json
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import convert_silently, make
from .support import write
from .test_json_formats import llama, unigram, wordpiece

AGAIN = "download it again"
BPE = {"type": "BPE", "vocab": {"a": 0}, "merges": []}
CASES = [
    ("vocab.txt", "", "is empty", AGAIN),
    ("vocab.txt", b"[UNK]\nred\ncaf\xe9\n", "line 3", "Save the file as UTF-8"),
    ("vocab.txt", "[UNK]\nred\n".encode("utf-16-le"), "without a byte order mark", "UTF-8"),
    ("vocab.txt", "[UNK]\t0\nred\t1\nblue\n", "line 3", "Correct the line"),
    ("vocab.txt", "[UNK]\n" + "a" * 2000, "line 2", "Correct the line"),
    ("vocab.txt", "[UNK]\n" + "a" * 1024, "(id 1)", "a byte too long"),
    ("vocab.txt", "<!DOCTYPE html>\n<html>", "web page", "raw file"),
    ("tokenizer.model", "version https://git-lfs.github.com/spec/v1\n", "LFS", "git lfs pull"),
    ("tokenizer.model", b"\x00\x01junk", "not a whole SentencePiece model", AGAIN),
    ("merges.txt", "#version: 0.2\nĠ t\n", "merges", "vocab.json"),
    ("vocab.txt.gz", gzip.compress(b"[UNK]\n", mtime=0), "compressed", "Unpack"),
    ("pytorch_model.bin", b"PK\x03\x04\0\0", "checkpoint", "tokenizer's own file"),
    ("model.safetensors", b'\x10\0\0\0\0\0\0\0{"a":1}', "weights", "tokenizer's own file"),
    (
        "notes.txt",
        "It was a dark night.\n\nThe ferry had not come.\n",
        "running text",
        'format to "pieces"',
    ),
    ("words.txt", "red, green, blue\n", "on one line", 'format to "pieces"'),
    ("dict.txt", "the 1200\nof 800\nhello 3\n", "a number after each", 'format to "pieces"'),
    ("script.py", "import os\n", "no known vocabulary format", 'format to "pieces"'),
    ("config.json", {"model_type": "bert", "a": 1, "b": 2}, "no vocabulary", "whole folder"),
    ("tokenizer_config.json", {"do_lower_case": True}, "no vocabulary", "whole folder"),
    ("tokenizer.json", '{\n"model": {\n"voc', "line 3", "cut short"),
    ("tokenizer.json", {"model": {"type": "BPE"}}, "lacks 'vocab'", AGAIN),
    ("tokenizer.json", {"model": {"type": "Morfessor"}}, "'Morfessor'", AGAIN),
    ("tokenizer.json", {"model": BPE, "pre_tokenizer": {"type": None}}, "name, not None", AGAIN),
    ("vocab.json", {"a": 0, "b": 0}, "both have the id 0", "Correct it"),
    ("vocab.json", '{"a": 0, "a": 1}', "'a' twice", "Correct it"),
    ("vocab.json", {"a": 0, "b": 1, "c": "2"}, "must be a whole number", "Correct it"),
    ("vocab.json", {"a": "0", "b": 1.0}, "number, not '0'", "Correct it"),
    ("vocab.json", {"a": -1}, "from 0 to 4,000,000", "Correct it"),
    ("vocab.json", {"a": 10**12}, "from 0 to 4,000,000", "Correct it"),
    ("vocab.json", '{"\\ud800": 0}', "lone surrogate", "Correct it"),
    ("pieces.json", ["a", 5], "must be str", "Correct it"),
    ("pieces.json", [], "no pieces", AGAIN),
    ("world.txt", "1 'b' 1\n2 'a'*2 2\n", "line 2", "Correct the line"),
    ("world.txt", "1 'b' 1\n2 'a' 'a' 2\n", "line 2", "Correct the line"),
    ("world.txt", "1 'b' 1\n2 f'{1}' 1\n", "line 2", "Correct the line"),
    ("world.txt", "1 'b' 1\n2 '\\q' 2\n", "line 2", "Correct the line"),
    ("world.txt", "1 'b' 1\n2 '\\xa0' 1\n", "line 2: the piece is 2 bytes", "Correct the line"),
    ("world.txt", "1 'b' 1\n1 'c' 1\n", "line 2", "Correct the line"),
    ("world.txt", "1 'b' 1\n2 'c' 1\n3 'd", "line 3", "download the file again"),
    ("base.tiktoken", "YQ== 0\nYg== 1\nYw", "line 3", "download the file again"),
    ("base.tiktoken", "YQ== 0\nY!== 1\n", "line 2", "Correct the line"),
    ("m.vocab", "<unk>\t0\n▁a\t-1\n▁b\t-", "line 3", "download the file again"),
]


@pytest.mark.parametrize(
    ("name", "content", "problem", "fix"), CASES, ids=[f"{case[0]} {case[2]}" for case in CASES]
)
def test_the_message(name, content, problem, fix, tmp_path):
    path = write(tmp_path / name, content)
    with pytest.raises(ValueError, match=".*".join(map(re.escape, [str(path), problem, fix]))):
        convert(path)


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("tokenizer_config.json", '{\n"a": ', "line 2"),
        ("tokenizer_config.json", [], "JSON object"),
        ("tokenizer_config.json", {"do_lower_case": "yes"}, "True or False"),
        ("tokenizer_config.json", {"model_max_length": "long"}, "model_max_length"),
        ("tokenizer_config.json", {"added_tokens_decoder": {"3": {}}}, "lacks 'content'"),
        ("tokenizer_config.json", {"chat_template": {"default": 7}}, "must be text"),
        ("tokenizer_config.json", {"padding_side": "\ud800"}, "lone surrogate"),
        pytest.param("config.json", "[" + "9" * 5000 + "]", "too many digits", id="digits"),
        ("special_tokens_map.json", "{", "line 1"),
        ("added_tokens.json", "{", "line 1"),
        ("chat_template.jinja", b"\n\xff", "line 2"),
    ],
)
def test_a_bad_file_beside_the_vocabulary(name, content, problem, tmp_path):
    write(tmp_path / "vocab.txt", "[UNK]\nred\n")
    write(tmp_path / name, content)
    with pytest.raises(ValueError, match=f"{name}.*{problem}"):
        convert(tmp_path)


def mutations(node):
    """Each value in turn is removed, or replaced by one of another type."""
    keys = list(node) if isinstance(node, dict) else range(len(node))
    for key in keys if len(keys) < 20 else keys[:2]:
        without = copy.copy(node)
        del without[key]
        yield without
        inner = mutations(node[key]) if isinstance(node[key], dict | list) else []
        for value in [None, -1, 1.5, "", "x", [], {}, ["x"], *inner]:
            changed = copy.copy(node)
            changed[key] = value
            yield changed


@pytest.mark.slow
@pytest.mark.parametrize("make_source", [wordpiece, unigram, llama])
def test_no_change_to_a_tokenizer_json_gives_another_error(make_source, tmp_path):
    source = make_source()
    source.add_special_tokens(["<unk>"])
    source.post_processor = processors.TemplateProcessing("<unk> $A", None, [("<unk>", 0)])
    messages = []
    for file in mutations(json.loads(source.to_str())):
        try:
            convert_silently(write(tmp_path / "tokenizer.json", file), sample=["a"])
        except ValueError as error:
            messages.append(str(error))
    assert len(messages) > 100
    assert [message for message in messages if "tokenizer.json" not in message] == []


@pytest.mark.parametrize(
    "change", [{"merges": [["a", "absent"]]}, {"continuing_subword_prefix": "long"}]
)
def test_a_file_that_its_own_library_fails_on(change, tmp_path):
    file = json.loads(llama().to_str())
    file["model"] |= change
    with pytest.warns(UserWarning, match="fails in its own library.*may be damaged"):
        convert(write(tmp_path / "tokenizer.json", file))


def test_a_damaged_character_map(tmp_path):
    file = json.loads(unigram().to_str())
    file["normalizer"] = {"type": "Precompiled", "precompiled_charsmap": "AAQAAAEC"}
    with pytest.raises(ValueError, match=r"tokenizer\.json.*character map is damaged"):
        convert(write(tmp_path / "tokenizer.json", file))


@pytest.mark.parametrize("start", [b"(?:(", rb"(?:(a*)*(a|aa)+\\1b|"], ids=["invalid", "endless"])
def test_an_export_whose_pattern_is_damaged(start, tmp_path):
    definition = engine_of(make(["red"])).definition
    grown = definition.changed(definition.vocabulary.with_tokens([AddedToken("a" * 60, False)]))
    path = write(tmp_path / "tokenizer.json", tokenizer_json(grown).replace(b"(?:", start, 1))
    with pytest.raises(ValueError, match=r"tokenizer\.json.*pattern of its pre-tokenizer fails"):
        convert(path)


def test_the_command_writes_nothing(tmp_path, monkeypatch, capsys):
    path = write(tmp_path / "world.txt", "1 'b' 1\n2 'c")
    monkeypatch.setattr("sys.argv", ["hf-trie", "convert", str(path), "-o", str(tmp_path / "out")])
    with pytest.raises(SystemExit) as stopped:
        main()
    assert stopped.value.code
    assert "line 2" in " ".join(capsys.readouterr().err.split())
    assert not (tmp_path / "out").exists()
