"""`Tokenizer.save` gives the weights in a folder no other ids, unless it is told to."""

from pathlib import Path

import pytest
import tokenizers

from hf_trie_tokenizer import TrieTokenizer, load

from ..helpers import convert_silently, make, run_command
from ..hf.helpers import files_of

pytestmark = pytest.mark.filterwarnings("ignore:moved another", "ignore:saved without a stock")
MODEL = Path("model")


@pytest.fixture(autouse=True)
def weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MODEL.mkdir()
    (MODEL / "model.safetensors").touch()


def assert_saved_only_on_request(tokenizer):
    before = files_of(MODEL)
    with pytest.raises(ValueError, match=r"weights that may get other ids.*overwrite=True"):
        tokenizer.save(MODEL)
    assert files_of(MODEL) == before
    tokenizer.save(MODEL, overwrite=True)
    assert load(MODEL) == tokenizer


def test_a_first_tokenizer_and_its_later_versions_are_saved():
    first = make(["play"])
    for tokenizer in (first, first, first.extend(["ing"])):
        tokenizer.save(MODEL)
        assert load(MODEL) == tokenizer


def test_an_earlier_version_or_another_tokenizer_is_refused():
    first = make(["play"])
    first.extend(["ing"]).save(MODEL)
    assert_saved_only_on_request(first)
    assert_saved_only_on_request(make(["other"]))


def test_a_conversion_that_is_no_drop_in_is_refused():
    model = tokenizers.models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")])
    tokenizers.Tokenizer(model).save("model/tokenizer.json")
    assert_saved_only_on_request(convert_silently(MODEL))


def test_a_drop_in_is_saved_only_to_the_folder_that_it_came_from():
    (MODEL / "vocab.txt").write_text("[UNK]\nplay\n##ing\n")
    Path("vocab.txt").write_text("[UNK]\n##ing\nplay\n")
    with pytest.raises(ValueError, match="other ids"):
        convert_silently("vocab.txt").save(MODEL)
    convert_silently(MODEL).save(MODEL.absolute())
    assert load(MODEL).tokenize("playing") == [1, 2]


@pytest.mark.parametrize("name", ["vocab_new.txt", "vocab.json"])
def test_a_drop_in_for_another_file_of_the_folder_is_refused(name):
    (MODEL / "vocab.txt").write_text("[UNK]\nplay\n##ing\n")
    (MODEL / "vocab_new.txt").write_text("[UNK]\n##ing\nplay\n")
    (MODEL / "vocab.json").write_text('{"[UNK]": 0, "##ing": 1, "play": 2}')
    other = convert_silently(MODEL / name)
    assert other.report.is_drop_in
    with pytest.raises(ValueError, match=r"other ids.*--overwrite"):
        run_command("convert", MODEL / name, "--out", MODEL)
    assert_saved_only_on_request(other)


@pytest.mark.parametrize("by_command", [False, True])
def test_a_drop_in_for_the_main_file_is_saved(by_command):
    (MODEL / "vocab.txt").write_text("[UNK]\nplay\n##ing\n")
    if by_command:
        run_command("convert", MODEL / "vocab.txt", "--out", MODEL)
    else:
        convert_silently(MODEL / "vocab.txt").save(MODEL)
    assert load(MODEL).tokenize("playing") == [1, 2]


def test_a_main_file_that_is_read_without_its_config_is_refused():
    lines = [f"{byte + 1} {bytes([byte])!r} 1\n" for byte in range(256)]
    (MODEL / "rwkv_vocab.txt").write_text("".join(lines))
    (MODEL / "tokenizer_config.json").write_text('{"additional_special_tokens": ["<a>"]}')
    alone = convert_silently(MODEL / "rwkv_vocab.txt")
    assert alone.report.is_drop_in
    assert_saved_only_on_request(alone)


def test_a_killed_save_can_be_repeated():
    first = make(["play"])
    first.save(MODEL)
    second = first.extend(["ing"])
    second.save("whole")
    Path("whole/tokenizer_config.json").replace(MODEL / "tokenizer_config.json")
    second.save(MODEL)
    assert load(MODEL) == second


def test_a_damaged_tokenizer_cannot_vouch_for_the_ids():
    make(["play"]).save(MODEL)
    (MODEL / "trie_vocab.json").write_text("{")
    assert_saved_only_on_request(make(["play"]))


def test_save_pretrained_overwrites_and_so_does_save_without_weights():
    make(["play"]).save(MODEL)
    TrieTokenizer.from_core(make(["other"])).save_pretrained(MODEL)
    assert load(MODEL) == make(["other"])
    (MODEL / "model.safetensors").unlink()
    make(["third"]).save(MODEL)
    assert load(MODEL) == make(["third"])
