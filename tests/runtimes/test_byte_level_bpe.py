"""Tests the byte-level BPE shape of an export's tokenizer.json in each library that reads it."""

import json
import os
import re
import shutil
import subprocess

import pytest
import tokenizers as stock
from hypothesis import assume, given, reject, settings
from hypothesis import strategies as st

from hf_trie_tokenizer import TrieTokenizer, export, load
from hf_trie_tokenizer.exporting.runtimes import why_version_1_may_differ
from hf_trie_tokenizer.formats.byte_level import to_byte_level
from hf_trie_tokenizer.formats.byte_level_bpe import as_word_level, bpe_parts, why_not_expressible
from hf_trie_tokenizer.formats.exactness import NotExportableError
from hf_trie_tokenizer.formats.tokenizer_json import dumps
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import convert_silently
from ..hf.helpers import small
from ..hf.strategies import texts, tokenizers
from ..hf.test_export import newer  # noqa: F401
from .support import TEXTS

pytestmark = pytest.mark.slow


def is_expressible(ours):
    return not why_not_expressible(engine_of(ours.core).definition)


def parts_of(ours):
    try:
        return bpe_parts(engine_of(ours.core).definition, inexact=False)
    except NotExportableError:
        reject()


@settings(max_examples=2 * settings().max_examples)
@given(tokenizers().filter(is_expressible), st.data())
def test_both_versions_of_tokenizers_give_our_ids_and_text(newer, tmp_path, ours, data):  # noqa: F811
    (path := tmp_path / "tokenizer.json").write_bytes(dumps(parts_of(ours)))
    samples = data.draw(st.lists(texts(ours), min_size=8, max_size=8))
    older, expected, rows = stock.Tokenizer.from_file(str(path)), [], []
    for split in (False, True):
        older.encode_special_tokens = split
        expected += ours(samples, split_special_tokens=split)["input_ids"]
        rows += [older.encode(text).ids for text in samples]
    newer_rows, decoded = newer(path, samples)
    assert rows == expected
    assume(not why_version_1_may_differ(engine_of(ours.core).definition))
    assert newer_rows == expected, decoded
    if ours.core.config.normalization == "none":
        assert decoded == older.decode_batch(rows, False) == list(map(ours.decode, rows))


@given(tokenizers().filter(is_expressible), st.data())
def test_its_word_level_form_converts_to_the_same_tokenizer(tmp_path, ours, data):
    (path := tmp_path / "tokenizer.json").write_bytes(dumps(as_word_level(parts_of(ours))))
    try:
        again = TrieTokenizer.from_core(convert_silently(path))
    except ValueError as error:
        assume("most of its pieces could never match" not in str(error))
        raise
    samples = data.draw(st.lists(texts(ours), min_size=8, max_size=8))
    assert len(again) == len(ours)
    theirs = stock.Tokenizer.from_file(str(path))
    assert [theirs.encode(text).ids for text in samples] == ours(samples)["input_ids"]
    assert again(samples)["input_ids"] == ours(samples)["input_ids"]


@pytest.mark.parametrize(
    ("tokens", "text"),
    [
        ([stock.AddedToken(" a", rstrip=True)], " a a"),
        ([stock.AddedToken("bca", single_word=True), "ab"], "bcabca"),
    ],
)
def test_the_report_says_where_tokenizers_1_has_other_rules(newer, tmp_path, tokens, text):  # noqa: F811
    ours = small()
    ours.add_tokens(tokens)
    assert "tokenizers 1.x may give other ids" in export(ours, tmp_path).notes[-1]
    assert newer(tmp_path / "tokenizer.json", [text])[0][0] != ours.encode(text)


def test_javascript_cuts_text_into_our_pieces(tmp_path):
    """Runs the pattern in Node.js with the flags of transformers.js, but not that library."""
    if not (node := shutil.which("node")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Node.js is not installed")
    marks = "".join(map(chr, range(128)))
    ours = load().extend([marks, "a-&#~b", "\u2028🥝"])
    samples = [TEXTS[0], TEXTS[1], marks * 2 + marks[:-1], "a-&#~b\u2028🥝"]
    export(ours, tmp_path / "out")
    script = """
        const [splitter] = require(process.argv[1]).pre_tokenizer.pretokenizers;
        const pattern = new RegExp(splitter.pattern.Regex, "gu");
        const texts = JSON.parse(process.argv[2]);
        console.log(JSON.stringify(texts.map((text) => text.match(pattern))));"""
    path = tmp_path / "out" / "tokenizer.json"
    printed = subprocess.check_output([node, "-e", script, path, json.dumps(samples)])
    vocab = json.loads(path.read_bytes())["model"]["vocab"]
    rows = [[vocab[to_byte_level(each.encode())] for each in row] for row in json.loads(printed)]
    assert rows == list(map(ours.tokenize, samples))


@pytest.mark.parametrize(
    ("pieces", "config", "tokens", "model", "note"),
    [
        (["the"], {}, ["fig"], "BPE", None),
        (
            ["the"],
            {},
            [stock.AddedToken("fig", single_word=True)],
            "BPE",
            "may give .* single_word",
        ),
        (["the"], {}, [stock.AddedToken("<m>", lstrip=True)], "BPE", "may give .* U.FEFF"),
        (["the"], {}, ["\n"], "BPE", None),
        (["the", "the"], {}, [], "WordLevel", "cannot load .* duplicates"),
        (["the"], {"normalization": "bert"}, [], "BPE", "may give .* normalizing"),
        (["the"], {"add_prefix_space": True}, [], "WordLevel", "cannot load .* spaces"),
        (["the"], {"fallback": "unk", "unk": "<unk>"}, [], "WordLevel", "cannot load .* unknown"),
        ([b"\xe4\xbd"], {"match": "byte"}, [], "WordLevel", "cannot load .* not UTF-8"),
        (["the"], {}, [" é"], "WordLevel", "cannot load .* also names a byte"),
        (["the"], {"special_tokens": ["中中"]}, [], "WordLevel", "cannot load .* ordinary text"),
        (["the"], {}, ["中中"], "BPE", None),
    ],
)
def test_the_report_names_the_runtime_that_falls_short(
    tmp_path, pieces, config, tokens, model, note
):
    ours = small(pieces, **config)
    ours.add_tokens(tokens)
    notes = [each for each in export(ours, tmp_path).notes if "transformers.js" in each]
    assert json.loads((tmp_path / "tokenizer.json").read_bytes())["model"]["type"] == model
    assert len(notes) == bool(note)
    assert all(re.search(note, each) for each in notes)
