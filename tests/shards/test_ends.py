"""Documents start as prompts do, and end with the token that the tokenizer remembers."""

import pickle

import numpy as np
import pytest
from datatrove.data import Document
from transformers import AutoTokenizer

from hf_trie_tokenizer import TrieTokenizer, load
from hf_trie_tokenizer.shards import shard
from hf_trie_tokenizer.shards.datatrove import TrieDocumentTokenizer

from ..corpus.support import put
from ..helpers import convert_silently, make, run_command
from .support import OPTIONS, WORDS, contents, interrupt, nanogpt_documents
from .test_mishaps import run_until_a_shard_is_done

PLAIN = make(WORDS, bos="<s>", eos="<turn>", special_tokens=["</s>", "<other>"])
STARTING = make(WORDS, bos="<s>", eos="</s>", template="<s> $A")


def remembering():
    """Returns a tokenizer whose `document_end_token` differs from its `eos`."""
    return TrieTokenizer.from_core(PLAIN, document_end_token="</s>")


def document(tmp_path, tokenizer, **options):
    """Gives the pieces of one document, after checking that the datatrove step agrees."""
    source, out = put(tmp_path / "a.txt", b" cat"), tmp_path / "out"
    shard(source, out, tokenizer=tokenizer, format="nanogpt", workers=1, **options)
    [ids] = nanogpt_documents(out)
    step = TrieDocumentTokenizer(str(tmp_path / "step"), tokenizer=tokenizer, **options)
    step.run([Document(" cat", id="1")])
    assert np.fromfile(tmp_path / "step/00000.ds", "<u2").tolist() == ids
    return list(map(load(out / "tokenizer").piece, ids))


@pytest.mark.parametrize(
    ("tokenizer", "options", "expected"),
    [
        (PLAIN, {}, [" cat", "<turn>"]),
        (remembering(), {}, [" cat", "</s>"]),
        (remembering(), {"end_token": "<other>"}, [" cat", "<other>"]),
        (remembering(), {"eos": False, "bos": True}, ["<s>", " cat"]),
        (STARTING, {}, ["<s>", " cat", "</s>"]),
        (STARTING, {"bos": False}, [" cat", "</s>"]),
        (make(WORDS, eos="</s>", template="<go> $A </s>"), {}, ["<go>", " cat", "</s>"]),
    ],
)
def test_the_start_and_the_end(tmp_path, tokenizer, options, expected):
    assert document(tmp_path, tokenizer, **options) == expected


def saved_twice(hf, folder):
    hf.save_pretrained(folder / "first")
    load(folder / "first").save(folder / "second")
    return AutoTokenizer.from_pretrained(folder / "second")


def saved_by_a_stock_class(hf, folder):
    run_command("export", saved_twice(hf, folder).name_or_path, "--out", folder / "stock")
    return convert_silently(folder / "stock")


def renamed(hf, _):
    hf.rename({"</s>": "<end>"})
    return hf


@pytest.mark.parametrize(
    ("change", "end"),
    [
        (saved_twice, "</s>"),
        (saved_by_a_stock_class, "</s>"),
        (lambda hf, _: pickle.loads(pickle.dumps(hf)), "</s>"),
        (lambda hf, at: pickle.loads(pickle.dumps(saved_twice(hf, at).core)), "</s>"),
        (renamed, "<end>"),
        (lambda hf, at: saved_twice(hf, at).core.rename({"</s>": "<end>"}), "<end>"),
        (lambda hf, at: saved_twice(hf, at).core.extend([" dog"]), "</s>"),
        (lambda hf, _: hf.train_new_from_iterator([" cat"] * 9, 261), "</s>"),
        (
            lambda hf, _: hf.train_new_from_iterator(
                [" cat"] * 9, 261, None, None, {"</s>": "<e>"}
            ),
            "<e>",
        ),
    ],
)
def test_the_tokenizer_remembers_its_end(tmp_path, change, end):
    assert document(tmp_path, change(remembering(), tmp_path))[-1] == end


def test_remembering_changes_no_fingerprint(tmp_path):
    assert saved_twice(remembering(), tmp_path).core == PLAIN


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"end_token": " cat"}, "cannot end with ' cat', which is no special token"),
        ({"end_token": ""}, "cannot end with ''"),
        ({"end_token": 5}, "the text of a special token"),
        ({"end_token": "</s>", "eos": False}, "cannot go with --no-eos"),
    ],
)
def test_a_bad_end_is_refused(tmp_path, options, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        document(tmp_path, PLAIN, **options)


@pytest.mark.parametrize(
    ("then", "now", "flags", "advice"),
    [
        (STARTING, STARTING, {"bos": False}, "--no-bos"),
        (PLAIN, PLAIN, {"bos": True}, "--bos"),
        (PLAIN, PLAIN, {"eos": False}, "--no-eos"),
        (PLAIN, remembering(), {"end_token": "<turn>"}, "--end-token '<turn>'"),
    ],
)
def test_a_run_with_other_ends_is_refused_with_the_flag_that_resumes_it(
    source, tmp_path, then, now, flags, advice
):
    out, whole = tmp_path / "out", tmp_path / "whole"
    with pytest.raises(KeyboardInterrupt):
        run_until_a_shard_is_done(source, out, interrupt, tokenizer=then, **flags)
    options = OPTIONS | {"tokenizer": now, "workers": 1}
    with pytest.raises(
        ValueError, match=f"cannot be resumed: documents .*as before, pass {advice}"
    ):
        shard(source, out, **options)
    shard(source, out, **options | flags)
    shard(source, whole, **options | flags | {"tokenizer": then})
    assert contents(out, "train/*") == contents(whole, "train/*")


def test_the_summary_names_the_tokens_and_the_built_in_tokenizer(tmp_path, capsys):
    def facts(*arguments):
        run_command(*arguments)
        lines = (line.partition("  ") for line in capsys.readouterr().out.splitlines())
        return {name: value.strip() for name, _, value in lines}

    source = put(tmp_path / "a.txt", b" cat")
    shown = facts("shard", source, "-o", tmp_path / "a", "--end-token", "<|end|>", "--workers", 1)
    assert (shown["Start token"], shown["End token"]) == ("none", "<|end|> (id 264)")
    assert shown["Tokenizer"].startswith("the built-in one, 32,768 ids")
    shard(source, tmp_path / "b", tokenizer=STARTING, workers=1)
    shown = facts("inspect", tmp_path / "b")
    assert shown["Start token"] == f"<s> (id {STARTING.id('<s>')})"
    assert "built-in" not in shown["Tokenizer"]
