"""Tests `compare_text`, and each kind of tokenizer that a user can add."""

import base64
import json
import runpy
import shutil
from pathlib import Path

import pytest
import sentencepiece
import tiktoken
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, models

from hf_trie_tokenizer import load
from hf_trie_tokenizer.compare import compare_text, rivals
from hf_trie_tokenizer.converters.tiktoken_ranks import SPLITS
from hf_trie_tokenizer.formats.byte_level import from_byte_level

from ..helpers import make, require_hub
from .support import HOSTILE, WIDE, prose

TEXT = "Playing with the value of 12345 🥝 <|endoftext|>"


def added(source, text=TEXT):
    """Adds the tokenizer `source` to a comparison, and returns its split of the text."""
    return compare_text(text, others=[source]).splits[-1]


def test_each_algorithm_splits_the_text():
    splits = {split.name: split for split in compare_text("naïve  🥝").splits}
    assert list(splits) == ["Trie", "BPE", "Unigram", "WordPiece", "Words", "Code points", "Bytes"]
    assert splits["Trie"].ids == load().tokenize("naïve  🥝")
    assert splits["Bytes"].ids == list("naïve  🥝".encode())
    assert splits["Bytes"].pieces[:4] == ["n", "a", "<0xC3>", "<0xAF>"]
    assert splits["Code points"].pieces == [*"naïve  ", "[UNK]"]
    lossy = [name for name, split in splits.items() if split.losses]
    assert lossy == ["WordPiece", "Words", "Code points"]


@pytest.mark.parametrize("text", ["", " ", "\0", HOSTILE, WIDE, "[UNK] <unk> <|endoftext|> ▁"])
def test_a_split_is_marked_exactly_where_it_does_not_come_back(text):
    for split in compare_text(text).splits:
        assert bool(split.losses) == (split.decoded != text)
        assert len(split.ids) == len(split.pieces) == len(split.offsets)
        assert not (split.losses and split.name in ("Trie", "BPE", "Unigram", "Bytes"))


def test_a_lone_surrogate_is_replaced_for_all_and_noted():
    result = compare_text("a\ud83eb")
    assert result.text == result.splits[1].decoded == "a\ufffdb"
    assert "U+FFFD" in result.notes[-1]


def test_a_long_text_is_counted_whole_and_shown_in_part():
    result = compare_text("word " * 4000)
    assert "Bytes  20,000 tokens" in str(result)
    for shown in (str(result), result.to_html()):
        assert "The first 1,000 characters are shown" in shown
        assert shown.count("word") < 1500
    with pytest.raises(ValueError, match="--corpus"):
        compare_text("é" * 100_001)


@pytest.mark.slow
def test_a_hub_model_runs_its_own_algorithm_with_special_tokens_as_text():
    name = require_hub("openai-community/gpt2")
    stock = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    assert added(name, "Tries are fast 🥝").ids == stock.encode("Tries are fast 🥝").ids
    assert stock.token_to_id("<|endoftext|>") not in added(name).ids


@pytest.mark.slow
def test_a_space_that_a_model_adds_covers_no_text():
    name = require_hub("google-t5/t5-small")
    for source in (name, hf_hub_download(name, "spiece.model")):
        split = added(source, "é")
        assert (split.pieces[0], split.offsets[0]) in [("▁", (0, 0)), ("▁é", (0, 1))]
        split = added(source, "{")
        assert (split.offsets, split.losses) == ([(0, 0), (0, 1)], ("unknown text",))


def test_an_older_folder_is_opened_by_transformers(tmp_path):
    name = require_hub("google-bert/bert-base-uncased")
    for file in ("vocab.txt", "config.json", "tokenizer_config.json"):
        shutil.copy(hf_hub_download(name, file), tmp_path)
    split = added(tmp_path, "Tokenizing")
    assert (split.pieces, split.losses) == (["token", "##izing"], ("characters",))


def test_a_sentencepiece_model(tmp_path):
    path = tmp_path / "mine.model"
    path.write_bytes(rivals.train_unigram(prose()[:50], 400).serialized_model_proto())
    assert added(path).ids == sentencepiece.SentencePieceProcessor(str(path)).encode(TEXT)


def test_a_tiktoken_file(tmp_path):
    vocab = rivals.train_bpe(prose()[:50], 400).get_vocab()
    ranks = {from_byte_level(name): rank for name, rank in vocab.items()}
    path = tmp_path / "mine.tiktoken"
    path.write_bytes(b"".join(b"%b %d\n" % (base64.b64encode(p), r) for p, r in ranks.items()))
    stock = tiktoken.Encoding("", pat_str=SPLITS["GPT-2"], mergeable_ranks=ranks, special_tokens={})
    result = compare_text(TEXT, others=[path])
    assert result.splits[-1].ids == stock.encode(TEXT)
    assert "GPT-2's split is assumed" in result.notes[-1]


def test_a_saved_file_loses_its_truncation_padding_and_dropout(tmp_path):
    stock = rivals.train_bpe(prose()[:50], 400)
    expected = stock.encode(TEXT).ids
    stock.enable_truncation(3)
    stock.enable_padding(length=200)
    stock.model.dropout = 1.0
    stock.save(str(tmp_path / "tokenizer.json"))
    assert added(tmp_path).ids == expected


def test_a_trie_as_an_object_a_folder_and_a_file(tmp_path):
    mine = make(["Play", "ing with"])
    mine.save(tmp_path)
    [file] = [path for path in tmp_path.iterdir() if "ing with" in path.read_text()]
    for source in (mine, tmp_path, file):
        assert added(source).pieces[:2] == ["Play", "ing with"]


def test_text_that_is_dropped_without_an_unknown_token_is_marked(tmp_path):
    saved = json.loads(rivals.build_bytes().to_str())
    del saved["model"]["vocab"]["x"]
    (tmp_path / "tokenizer.json").write_text(json.dumps(saved))
    split = added(tmp_path, "axb")
    assert (split.decoded, split.losses) == ("ab", ("characters",))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("vocab.txt", "[UNK]\na\n##b\n", "not the algorithm"),
        ("tokenizer.json", '{"model": {"type": "BPE"', "not valid JSON"),
        ("tokenizer.json", '{"model": {"type": "New"}}', "fails in its own library"),
        ("cut.model", "\n\x0e\n\x05<unk>\x15", "not a whole SentencePiece model"),
        ("few.tiktoken", "YQ== 0\n", "a rank for every byte"),
        ("no-unknown.json", Tokenizer(models.WordLevel({"a": 0})).to_str(), "its own library"),
    ],
)
def test_a_source_that_cannot_be_run_is_refused_by_name(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=message) as caught:
        added(tmp_path / name)
    assert name in str(caught.value)


def test_the_example_shows_each_algorithm_at_work(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/algorithms.py"), run_name="__main__")
    blocks = [block.splitlines() for block in capsys.readouterr().out.strip().split("\n\n")]
    splits = {
        title.partition(":")[0]: [line.partition("->  ")[2] for line in lines]
        for title, *lines in blocks
    }
    assert splits == {
        "Trie": ["play ing", "runn ing", "un k no w n"],
        "BPE": ["p l a y ing", "r u n n ing", "u n [UNK] n [UNK] [UNK] n"],
        "WordPiece": ["play ##ing", "run ##ning", "[UNK]"],
        "Unigram": ["play(-3) ing(-2)", "run(-3) ning(-4)", "un(-3) [UNK] no(-3.5) [UNK] n(-3)"],
        "Words": ["playing", "[UNK]", "[UNK]"],
        "Characters": ["p l a y i n g", "r u n n i n g", "u n k n o [UNK] n"],
    }
