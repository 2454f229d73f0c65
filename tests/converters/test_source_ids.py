"""A conversion either gives the source's ids, or says clearly that it does not."""

import ast
import base64
import itertools
import json
from pathlib import Path

import pytest
import tiktoken
from transformers import TokenizersBackend

from hf_trie_tokenizer import Config, TrieTokenizer, build, load, train
from hf_trie_tokenizer.card import write_card

from ..helpers import convert_silently, installed_apart, make, require_hub, run_command, run_python
from .support import from_hub, hub_file, write

RANKS = "".join(f"{base64.b64encode(bytes([n])).decode()} {n}\n" for n in range(256))
PLACED = {"<|stop|>": 257, "<|turn|>": 270}
AS_VERSION_2 = """
import sys, tokenizers
for source, target in zip(sys.argv[1::2], sys.argv[2::2]):
    tokenizers.Tokenizer.from_file(source).save(target)
"""


@pytest.mark.parametrize(
    "command", [["encode", "a"], ["extend", "zq", "-o", "b"], ["shard", "a.txt", "-o", "b"]]
)
def test_a_command_refuses_a_source_whose_ids_it_would_not_give(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path("a.txt"), "a")
    with pytest.raises(ValueError, match=r"other ids here.*hf-trie convert a\.tiktoken"):
        run_command(*command, "-t", write(Path("a.tiktoken"), RANKS))


def test_a_converted_folder_remembers_that_it_is_no_drop_in(tmp_path, capsys):
    core = convert_silently(write(tmp_path / "a.tiktoken", RANKS)).extend(["ab"])
    TrieTokenizer.from_core(core).save_pretrained(tmp_path / "first")
    TrieTokenizer.from_pretrained(tmp_path / "first").save_pretrained(folder := tmp_path / "again")
    run_command("inspect", folder, "--json")
    assert json.loads(capsys.readouterr().out)["no_drop_in_for"] == "tiktoken"
    assert "no drop-in for weights" in write_card(folder, folder).read_text()
    TokenizersBackend.from_pretrained(folder).save_pretrained(tmp_path / "stock")
    assert "no drop-in for the tiktoken" in str(convert_silently(tmp_path / "stock").report)
    retrained = TrieTokenizer.from_core(core).train_new_from_iterator(["ab ab"] * 9, 257)
    assert "drop-in" not in write_card(retrained, tmp_path / "new").read_text()


def test_without_a_sample_the_report_has_no_figure_that_depends_on_the_text(gpt2, bert):
    assert (gpt2.report.same_ids, gpt2.report.token_ratio, gpt2.report.round_trips) == (
        None,
        None,
        1,
    )
    assert (bert.report.same_ids, bert.report.round_trips) == (1, None)


@pytest.mark.slow
def test_a_vocab_txt_that_is_cut_short_is_no_drop_in(tmp_path):
    lines = Path(hub_file("google-bert/bert-base-uncased", "vocab.txt")).read_bytes().split(b"\n")
    path = tmp_path / "vocab.txt"
    for kept in (30_522, 30_521, 20_000):
        report = convert_silently(write(path, b"\n".join(lines[:kept]))).report
        assert (report.is_drop_in, "cut short" in str(report)) == (kept == 30_522, kept < 30_522)


@pytest.mark.parametrize(("text", "size"), [("[UNK]\na\n##b\n", 4), ("a\n##b\n", None)])
def test_nor_is_one_that_lacks_an_id_or_its_unknown_token(text, size, tmp_path):
    write(tmp_path / "config.json", {"vocab_size": size})
    assert not convert_silently(write(tmp_path / "vocab.txt", text)).report.is_drop_in


@pytest.mark.slow
def test_a_tokenizer_json_from_tokenizers_1_reads_like_the_older_one(tmp_path):
    names = ["google-t5/t5-small", "google-bert/bert-base-uncased", "FacebookAI/roberta-base"]
    pairs = [
        (hub_file(name, "tokenizer.json"), tmp_path / f"{n}.json") for n, name in enumerate(names)
    ]
    newer = installed_apart("tokenizers>=1.0.1,<2")
    run_python(AS_VERSION_2, *itertools.chain(*pairs), PYTHONPATH=str(newer))
    for old, new in pairs:
        assert json.loads(new.read_bytes())["version"] == "2.0"
        sample = ["Two  spaces, and ﬁve\n🥝"]
        first = convert_silently(
            write(tmp_path / "old.json", Path(old).read_bytes()), sample=sample
        )
        second = convert_silently(new, sample=sample)
        assert second == first
        for name in ("is_drop_in", "same_ids", "token_ratio", "warnings"):
            assert getattr(second.report, name) == getattr(first.report, name)


def test_a_newer_tokenizer_json_is_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match=r"version '3\.0', and this release reads 1\.0 and 2\.0"):
        convert_silently(write(tmp_path / "a.json", {"version": "3.0", "model": {}}))


@pytest.mark.parametrize(
    ("options", "config", "expected"),
    [
        ({}, None, "<|endoftext|>"),
        ({"eos": "<end>"}, None, "<end>"),
        ({"special_tokens": {"<s>": 0}}, None, "<s>"),
        ({}, {"bos_token": "<s>", "eos_token": "<s>"}, "<s>"),
    ],
)
def test_rwkv_ends_a_text_with_the_id_0(options, config, expected, tmp_path):
    write(tmp_path / "rwkv_vocab.txt", "".join(f"{n + 1} {bytes([n])!r} 1\n" for n in range(256)))
    write(tmp_path / "tokenizer_config.json", config or {})
    core = convert_silently(tmp_path, **options)
    assert (core.config.eos, core.id(expected), len(core)) == (expected, 0, 257)
    assert core.report.is_drop_in


def test_rwkvs_json_is_its_text_file(rwkv_file, tmp_path):
    lines = rwkv_file.read_text(encoding="utf-8").rstrip("\n").split("\n")
    pieces = {
        line.split()[0]: ast.literal_eval(line.partition(" ")[2].rpartition(" ")[0])
        for line in lines
    }
    content = {
        id_: piece if isinstance(piece, str) else list(piece) for id_, piece in pieces.items()
    }
    assert convert_silently(write(tmp_path / "world.json", content)) == convert_silently(rwkv_file)


@pytest.mark.slow
def test_tekken_keeps_its_ids():
    path = installed_apart("mistral-common") / "mistral_common" / "data" / "tekken_240911.json"
    file = json.loads(path.read_bytes())
    core = convert_silently(path, sample=["The cat", "🥝"])
    assert (len(core), core.report.same_ids, core.report.appended) == (131_072, 1, range(0))
    assert [core.id(text) for text in (core.config.eos, "[TOOL_CONTENT]", "<SPECIAL_999>")] == [
        2,
        19,
        999,
    ]
    ranks = {
        base64.b64decode(each["token_bytes"]): each["rank"] for each in file["vocab"][:130_072]
    }
    source = tiktoken.Encoding("tekken", pat_str=".", mergeable_ranks=ranks, special_tokens={})
    assert core.detokenize_bytes(range(1000, 131_072)) == source.decode_bytes(range(130_072))


def test_special_tokens_keep_the_ids_that_they_are_given(tmp_path):
    path, config = write(tmp_path / "a.tiktoken", RANKS), Config(special_tokens=PLACED, eos="<e>")
    flags = [word for text, id_ in PLACED.items() for word in ("--special-token", f"{text}={id_}")]
    texts = ["one of the best days, and quite another thing"] * 9
    write(tmp_path / "a.jsonl", "\n".join(json.dumps({"text": text}) for text in texts))
    run_command("convert", path, *flags, "--out", tmp_path / "converted")
    run_command(
        "train", tmp_path / "a.jsonl", "--vocab-size", 271, *flags, "--out", tmp_path / "trained"
    )
    with pytest.warns(UserWarning, match="appended"):
        built = build([bytes([n]) for n in range(256)], config)
    retrained = TrieTokenizer.from_core(make([])).train_new_from_iterator(
        texts, 271, new_special_tokens=PLACED
    )
    converted = convert_silently(path, special_tokens=PLACED, eos="<|stop|>")
    trained = train(texts, 271, config)
    for core in (built, converted, trained, retrained.core, *map(load, tmp_path.glob("*ed"))):
        assert {text: core.id(text) for text in PLACED} == PLACED
        assert core.detokenize(core.tokenize(texts[0] + "<|stop|>")) == texts[0] + "<|stop|>"
    assert (built.id("<e>"), len(trained), len(converted)) == (271, 271, 271)
    assert not converted.report.appended
    assert train(texts, 260, Config(special_tokens={"<e>": 0})).tokenize("\0") == [1]


def test_an_id_that_is_taken_or_out_of_reach_is_refused(tmp_path):
    with pytest.raises(ValueError, match="'<x>' cannot have the id 97, which is 'a'"):
        convert_silently(write(tmp_path / "a.tiktoken", RANKS), special_tokens={"<x>": 97})
    with pytest.raises(ValueError, match="the id of '<x>' must be from 0 to 259"):
        train(["a"], 260, Config(special_tokens={"<x>": 260}))


@pytest.mark.parametrize("name", ["a.tiktoken", "a.json"])
def test_an_unusable_last_piece_keeps_its_id(name, tmp_path):
    content = RANKS + "= 256\n" if name == "a.tiktoken" else {"a": 0, "": 256}
    core = convert_silently(write(tmp_path / name, content), eos="<e>")
    assert core.report.source_size == 257 <= core.id("<e>")


def test_a_vocabulary_that_could_hardly_ever_match_is_refused(tmp_path):
    kmers = list(map("".join, itertools.product("ACGT", repeat=3)))
    write(tmp_path / "vocab.txt", "\n".join(["[PAD]", "[UNK]", *kmers]))
    write(tmp_path / "tokenizer_config.json", {"do_lower_case": True})
    with pytest.raises(ValueError, match=r"most of its pieces could never match.*--no-lowercase"):
        convert_silently(tmp_path)
    assert convert_silently(tmp_path, lowercase=False).encode("ACG TTT") == ["ACG", "TTT"]


@pytest.mark.parametrize(
    "words",
    [
        ["Река", "река"],
        ["바다"],
        ["かぜ", "かせ"],
        ["पेड़", "पेड"],
        ["caña", "cana"],
        ["東京", "東"],
        ["ǅ", "a"],
    ],
    ids=" ".join,
)
def test_a_bare_vocabularys_own_words_get_their_ids(words, tmp_path):
    core = convert_silently(write(tmp_path / "vocab.txt", "\n".join(["[UNK]", *words, "##s"])))
    assert core.tokenize(" ".join(words)) == list(range(1, len(words) + 1))
    assert core.report.is_drop_in


@pytest.mark.parametrize("stray", ["Река", "caña"])
@pytest.mark.parametrize("has_class", [False, True])
def test_casing_that_is_in_doubt_is_refused(stray, has_class, tmp_path):
    words = [f"w{n}" for n in range(1 if has_class else 200)]
    write(tmp_path / "vocab.txt", "\n".join(["[UNK]", "##s", *words, stray]))
    write(tmp_path / "config.json", {"model_type": "bert"} if has_class else {})
    with pytest.raises(ValueError, match=f"would lose 1 of .*{stray}.*--no-lowercase"):
        convert_silently(tmp_path)
    for lowercase in {False, stray.islower() and not has_class}:
        assert convert_silently(tmp_path, lowercase=lowercase).encode(stray) == [stray]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["uncased", "cased", "multilingual-cased"])
def test_berts_bare_files_give_what_their_folders_give(name, tmp_path):
    name = require_hub(f"google-bert/bert-base-{name}")
    bare = write(tmp_path / "vocab.txt", Path(hub_file(name, "vocab.txt")).read_bytes())
    assert convert_silently(bare).fingerprint == from_hub(name).fingerprint
