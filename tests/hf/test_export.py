"""Tests that every stock tokenizer.json that a save writes gives our ids."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import tokenizers as stock
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from hf_trie_tokenizer import TrieTokenizer
from hf_trie_tokenizer.formats.exactness import why_not_in_version_1
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import convert_silently, installed_apart
from .helpers import save_silently, small
from .strategies import texts, tokenizers


def exported(tokenizer, read):
    with tempfile.TemporaryDirectory() as folder:
        assume(save_silently(tokenizer, folder))
        alone = Path(folder, "alone", "tokenizer.json")
        alone.parent.mkdir()
        return read(str(Path(folder, "tokenizer.json").rename(alone)))


@settings(max_examples=2 * settings().max_examples)
@given(tokenizers(), st.data())
def test_plain_tokenizers_gives_the_same_ids(ours, data):
    theirs = exported(ours, stock.Tokenizer.from_file)
    samples = data.draw(st.lists(texts(ours), min_size=8, max_size=8))
    for theirs.encode_special_tokens in (False, True):
        expected = ours(samples, split_special_tokens=theirs.encode_special_tokens)["input_ids"]
        assert [theirs.encode(text).ids for text in samples] == expected


FLAGS = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], st.booleans())


@settings(max_examples=4 * settings().max_examples)
@given(
    st.lists(
        st.builds(stock.AddedToken, st.text("a \n", min_size=1, max_size=3), **FLAGS), max_size=3
    ),
    st.lists(st.text("aab   \n", max_size=9), min_size=12, max_size=12),
)
@example([stock.AddedToken("  ", lstrip=True, rstrip=True)], ["a    a"])
@example([stock.AddedToken("a", rstrip=True), stock.AddedToken(" ")], ["a \n"])
def test_every_flag_of_an_added_token_means_the_same_there(tokens, samples):
    ours = small(["ab"])
    ours.add_tokens(tokens)
    theirs = exported(ours, stock.Tokenizer.from_file)
    assert [theirs.encode(text).ids for text in samples] == ours(samples)["input_ids"]


@given(tokenizers(), st.data())
def test_the_export_decodes_to_the_same_text(ours, data):
    # The stock class decodes an added token in its normalized form, so normalizers are excluded.
    assume(ours.core.config.normalization == "none")
    theirs = exported(ours, stock.Tokenizer.from_file)
    for ids in ours(data.draw(st.lists(texts(ours), min_size=8, max_size=8)))["input_ids"]:
        assert theirs.decode(ids, skip_special_tokens=False) == ours.decode(ids)


@pytest.mark.parametrize("prefix", [False, True])
def test_added_tokens_outside_ascii_decode_exactly(prefix, tmp_path):
    ours, tokens = small(add_prefix_space=prefix), ["Müller", "MÃ¼ller!", "Müller!", "(é.)", "Ġx"]
    ours.add_tokens(tokens)
    assert save_silently(ours, tmp_path)
    theirs, text = stock.Tokenizer.from_file(str(tmp_path / "tokenizer.json")), " the ".join(tokens)
    assert theirs.decode(theirs.encode(text).ids) == text
    alone = (tmp_path / "tokenizer.json").rename(tmp_path.with_suffix(".json"))
    assert convert_silently(alone).report.is_drop_in


@pytest.mark.slow
@settings(max_examples=2 * settings().max_examples)
@given(tokenizers(), st.data())
def test_convert_reads_the_export_back(ours, data):
    try:
        again = TrieTokenizer.from_core(exported(ours, convert_silently))
    except ValueError as error:
        assume("most of its pieces could never match" not in str(error))
        raise
    samples = data.draw(st.lists(texts(ours), min_size=8, max_size=8))
    assert len(again) == len(ours)
    for split in (False, True):
        ids = ours(samples, samples, split_special_tokens=split)["input_ids"]
        assert again(samples, samples, split_special_tokens=split)["input_ids"] == ids
    assert again.decode(ids) == ours.decode(ids)


def test_convert_does_not_make_a_piece_of_an_added_token(tmp_path):
    ours = small()
    ours.add_tokens(stock.AddedToken("fig", single_word=True))
    ours.save_pretrained(tmp_path / "saved")
    alone = (tmp_path / "saved" / "tokenizer.json").rename(tmp_path / "tokenizer.json")
    assert convert_silently(alone).tokenize("figs") == ours.encode("figs")


@pytest.mark.slow
def test_gpt2_exports_exactly(gpt2, corpus, tmp_path):
    assert save_silently(TrieTokenizer.from_core(gpt2), tmp_path)
    theirs, documents = stock.Tokenizer.from_file(str(tmp_path / "tokenizer.json")), corpus[::100]
    expected = [gpt2.tokenize(text, allow_special=True) for text in documents]
    assert [each.ids for each in theirs.encode_batch_fast(documents)] == expected


def test_deeply_nested_pieces_export(tmp_path):
    ours = small(["a" * n for n in range(1, 1025)])
    assert save_silently(ours, tmp_path)
    theirs = stock.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert theirs.encode("a" * 3000).ids == ours.encode("a" * 3000) == [1023, 1023, 951]


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"normalization": "nfkc"}, "Unicode versions"),
        ({"lowercase": True}, "Unicode versions"),
        ({"special_tokens": [" <x>"], "add_prefix_space": True}, "prefix space"),
        ({"special_tokens": ["Ġcat"]}, "stock name of another id"),
    ],
)
def test_an_inexact_export_is_refused_with_its_reason(config, reason, tmp_path):
    with pytest.warns(UserWarning, match=f"without a stock tokenizer.json, because .*{reason}"):
        small(**config).save_pretrained(tmp_path)
    assert not (tmp_path / "tokenizer.json").exists()


def test_the_backend_tokenizer_of_an_inexact_export_decodes_but_does_not_encode():
    ours = small(normalization="nfkc")
    assert ours.backend_tokenizer.decode(ours.encode("the <0x41> 🥝")) == "the <0x41> 🥝"
    with pytest.raises(Exception, match="UNK"):
        ours.backend_tokenizer.encode("the")


NEWER_WORKER = """if True:
    import json, sys, tokenizers
    assert tokenizers.__version__.startswith("1.")
    for line in sys.stdin:
        file, samples = json.loads(line)
        try:
            tokenizer = tokenizers.Tokenizer.from_str(file).compile()
            rows = [
                tokenizer.encode(text, encode_special_tokens=split).ids
                for split in (False, True)
                for text in samples
            ]
            decoded = [tokenizer.decode(row, skip_special_tokens=False) for row in rows]
            print(json.dumps([list(map(list, rows)), decoded]), flush=True)
        except BaseException as error:
            print(json.dumps([None, str(error)]), flush=True)"""


@pytest.fixture(scope="module")
def newer():
    """Runs a tokenizer.json in `tokenizers` 1.x, in a process without transformers."""
    environment = os.environ | {"PYTHONPATH": str(installed_apart("tokenizers>=1.0.1,<2"))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", NEWER_WORKER], env=environment, **pipes) as worker:

        def run(path, samples):
            file = Path(path).read_text(encoding="utf-8")
            print(json.dumps([file, samples]), file=worker.stdin, flush=True)
            return json.loads(worker.stdout.readline())

        yield run


@pytest.mark.slow
@settings(max_examples=4 * settings().max_examples)
@given(tokenizers(), st.data())
def test_tokenizers_1_gives_the_same_ids_or_refuses_as_we_say(newer, ours, data):
    samples = data.draw(st.lists(texts(ours), min_size=8, max_size=8))
    rows, decoded = exported(ours, lambda path: newer(path, samples))
    if why_not_in_version_1(engine_of(ours.core).definition):
        return
    expected = [ours(samples, split_special_tokens=split)["input_ids"] for split in (False, True)]
    assert rows == expected[0] + expected[1], decoded
    if ours.core.config.normalization == "none":
        assert decoded == list(map(ours.decode, rows))


@pytest.mark.parametrize("name", ["gpt2", "bert"])
@pytest.mark.slow
def test_real_vocabularies_run_in_tokenizers_1(newer, name, request, corpus, tmp_path):
    ours, documents = TrieTokenizer.from_core(request.getfixturevalue(name)), corpus[::500]
    assert save_silently(ours, tmp_path)
    rows, _ = newer(tmp_path / "tokenizer.json", documents)
    assert rows[: len(documents)] == ours(documents)["input_ids"]


@pytest.mark.slow
def test_what_only_the_older_library_can_match_keeps_its_export(newer, tmp_path):
    ours = small()
    ours.add_tokens(stock.AddedToken("fig", single_word=True))
    with pytest.warns(UserWarning, match="not load in tokenizers 1"):
        ours.save_pretrained(tmp_path)
    older = stock.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert older.encode("figs<s>fig").ids == ours.encode("figs<s>fig")
    assert newer(tmp_path / "tokenizer.json", [])[0] is None


@pytest.mark.slow
def test_deeply_nested_pieces_run_in_tokenizers_1(newer, tmp_path):
    ours = small(["a" * n for n in range(1, 1025)])
    assert save_silently(ours, tmp_path)
    rows, problem = newer(tmp_path / "tokenizer.json", ["a" * 3000])
    assert rows == [[1023, 1023, 951]] * 2, problem
