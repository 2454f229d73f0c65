"""Tests the options that control what is learned, such as digits, required pieces and phrases."""

import json
import random
import re
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_trie_tokenizer import Config, TrieTokenizer, load, train
from hf_trie_tokenizer.training import trainer

from ..helpers import make, run_command
from .support import WORDS, code, learned, mixed, prose, tokens

UNK = Config(fallback="unk", unk="<unk>")
BERT = Config(wordpiece=True, fallback="unk", unk="[UNK]")


def numbers():
    """Returns text in which a piece such as ` 1` or `2024` would save many tokens."""
    return [f"{text} in 2024, of the 100 x1 1st 3.14" for text in prose()]


def digit_pieces(tok, text):
    return [piece.removeprefix("##") for piece in tok.encode(text) if re.search("[0-9]", piece)]


def test_too_few_phrases_for_their_share_are_reported():
    with pytest.warns(UserWarning, match=r"only [0-9]+ phrases .* words fill"):
        assert len(train(prose()[:10], 700, phrase_share=1)) == 700


@pytest.mark.slow
def test_the_heavier_source_gets_the_better_pieces():
    def trained(weight):
        weights = {"prose": weight, "code": 1 - weight}
        return train({"prose": prose(), "code": code()}, 700, weights=weights)

    wordy, technical = trained(0.9), trained(0.1)
    assert tokens(wordy, prose()) < 0.95 * tokens(technical, prose())
    assert tokens(technical, code()) < 0.95 * tokens(wordy, code())


def test_sources_without_weights_are_one_corpus():
    assert train({"a": prose()[:20], "b": prose()[20:40]}, 300) == train(prose()[:40], 300)


@pytest.fixture(
    scope="module",
    params=[(1, None, True), (2, None, True), (3, None, False), (2, BERT, False), (2, UNK, False)],
    ids=["1", "2", "3", "wordpiece", "unk"],
)
def grouping(request):
    digits, config, phrases = request.param
    size = 700 + 10**digits * 2
    return digits, train(numbers(), size, config, digits=digits, phrases=phrases)


@given(st.lists(st.sampled_from([*"0123456789 .x", " in ", " of the ", "2024", "st"]), max_size=20))
@pytest.mark.slow
def test_digits_are_cut_into_groups_from_the_left(grouping, parts):
    digits, tok = grouping
    text = "".join(parts)
    assert digit_pieces(tok, text) == re.findall(f"[0-9]{{1,{digits}}}", text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "options", "expected"),
    [
        (2048, {}, ["10", "0", "73"]),
        (2047, {}, ["1", "0", "0", "7", "3"]),
        (2048, {"digits": 0}, ["100", "7", "3"]),
        (2048, {"config": UNK}, ["100", "7", "3"]),
    ],
)
def test_the_default_rule_for_digits(size, options, expected):
    assert digit_pieces(train(numbers(), size, **options), "100 73") == expected


@pytest.mark.slow
def test_a_base_gives_the_rule_that_it_keeps():
    pairs = train(prose()[:100], 500, digits=2)
    assert digit_pieces(train(numbers(), 700, base=pairs), " 100 2024") == ["10", "0", "20", "24"]
    free = make([" 1"])
    assert len(digit_pieces(train(numbers(), 900, base=free), "100")) < 3
    with pytest.raises(ValueError, match="the base has the piece ' 1'"):
        train(numbers(), 600, base=free, digits=2)


def test_retraining_takes_the_same_options():
    old = TrieTokenizer.from_core(train(prose()[:40], 300))
    new = old.train_new_from_iterator(numbers(), 600, digits=2, required=["qqq"]).core
    assert new.encode("qqq12345") == ["qqq", "12", "34", "5"]


@pytest.mark.parametrize("config", [None, UNK, BERT], ids=["bytes", "unk", "wordpiece"])
def test_required_pieces_get_ids_though_they_fill_the_room(config):
    alphabet = [chr(code) for code in range(0x0995, 0x09A9)] + ["qzq"]
    start = len(trainer.untrained(config, 0))
    for size in (start + len(alphabet), start + 300):
        tok = train(prose()[:60], size, config, required=iter(alphabet))
        assert (len(tok), [tok.encode(piece) for piece in alphabet]) == (
            size,
            [[piece] for piece in alphabet],
        )


@pytest.mark.slow
def test_max_length_counts_characters():
    pieces = learned(train([*mixed(), *prose()], 700, max_length=3, phrases=True))
    assert max(map(len, pieces)) == 3
    assert max(len(piece.encode()) for piece in pieces) > 6


def test_running_out_of_short_strings_is_not_blamed_on_the_corpus():
    reads = ["".join(random.Random(n).choices("ACGT", k=300)) for n in range(50)]
    with pytest.raises(ValueError, match=r"max_length=2 and .* gave 272 ids, not 400"):
        train(reads, 400, max_length=2)
    assert len(train(reads, 272, max_length=2)) == 272


@pytest.mark.parametrize("word", [" می\u200cروم", " ශ්\u200dරී", " 👨‍👩", " ❤️", " 葛\U000e0100城"])
def test_joiners_and_variation_selectors_stay_inside_pieces(word):
    assert train([f"{text}{word}" for text in prose()[:60]], 500).encode(word) == [word]


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.05, 0.2])
def test_phrases_take_their_share_and_are_whole_words(share):
    pieces = learned(train(prose(), 1500, phrase_share=share))
    phrases = [piece for piece in pieces if not WORDS.fullmatch(piece)]
    assert len(phrases) == round(share * len(pieces))
    text = "\n".join(prose())
    for phrase in phrases:
        assert re.fullmatch(r"[A-Za-z .,;:!?'\"‘’“”]+", phrase)
        assert re.search(rf"{re.escape(phrase)}(?:(?![A-Za-z])|(?<![A-Za-z]))", text)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"digits": 4}, ValueError, "digits .* from 0 to 3"),
        ({"digits": True}, TypeError, "digits"),
        ({"digits": 3}, ValueError, "digits=3 and the required pieces take 1,100"),
        ({"digits": 2, "max_length": 1}, ValueError, "needs longer pieces"),
        ({"max_length": 0}, ValueError, "max_length"),
        ({"required": "ACGT"}, TypeError, "a list of pieces"),
        ({"required": [""]}, ValueError, "is empty"),
        ({"required": ["H2O"]}, ValueError, "'H2O' would break the rule"),
        ({"required": ["abc"], "max_length": 2}, ValueError, "longer than 2"),
        ({"required": ["Ab"], "config": Config(lowercase=True)}, ValueError, "never be matched"),
        ({"phrase_share": 10}, ValueError, "from 0 to 1"),
        ({"phrase_share": float("nan")}, ValueError, "from 0 to 1"),
        ({"phrase_share": 0.1, "phrases": False}, ValueError, "turned off"),
        ({"weights": {"web": 1}}, (TypeError, ValueError), "weights"),
    ],
)
def test_mistakes_are_named(options, error, message):
    with pytest.raises(error, match=message):
        train(["a"], 400, **options)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"web": 1}, "code"),
        ({"web": 1, "code": 1, "math": 1}, "math"),
        ({"web": 1, "code": -1}, "weight"),
        ({"web": 0, "code": 0}, "weight"),
        ({"web": 1, "code": 1}, "'code' holds no text"),
    ],
)
def test_wrong_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        train({"web": ["a"], "code": []}, 300, weights=weights)


@pytest.mark.slow
def test_the_commands_take_the_same_options(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sources = {"web.jsonl": numbers(), "code.jsonl": code()}
    for name, texts in sources.items():
        (tmp_path / name).write_text("".join(json.dumps({"text": t}) + "\n" for t in texts))
    (tmp_path / "alphabet.txt").write_text("ক\nখ\n", encoding="utf-16")
    flags = "--weights 0.7,0.3 --digits 2 --max-length 9 --phrase-share 0.05 --required qq --json"
    options = {"digits": 2, "max_length": 9, "phrase_share": 0.05}
    options["weights"] = {"web.jsonl": 0.7, "code.jsonl": 0.3}
    with warnings.catch_warnings(action="ignore"):
        run_command(
            *f"train web.jsonl code.jsonl -o new --vocab-size 800 {flags}".split(),
            *("--required-file", "alphabet.txt"),
        )
        shares = json.loads(capsys.readouterr().out)["source_shares"]
        run_command(
            *f"extend -t new --corpus web.jsonl --corpus code.jsonl -n 99 -o more {flags}".split()
        )
        new = train(sources, 800, Config(eos="<|endoftext|>"), required=["qq", *"কখ"], **options)
        assert load("new") == new
        assert load("more") == train(sources, 899, base=new, required=["qq"], **options)
    assert shares == {"web.jsonl": 0.7, "code.jsonl": 0.3}
    with pytest.raises(ValueError, match="one number for each input"):
        run_command("train", "web.jsonl", "-o", "other", "--weights", "0.7,0.3")
