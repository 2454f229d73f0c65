"""Tests what counts as a document, the limits on text and memory, and which letters get ids."""

import base64
import json
import random
import re
import uuid

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_trie_tokenizer import Config, load, train
from hf_trie_tokenizer.tokenizer import engine_of
from hf_trie_tokenizer.training import counting
from hf_trie_tokenizer.training.kinds import outlines
from hf_trie_tokenizer.training.options import TrainingOptions
from hf_trie_tokenizer.training.policy_adapter import PolicyAdapter
from hf_trie_tokenizer.training.rules import WORD, PieceRules
from hf_trie_tokenizer.training.trainer import train_new, untrained

from ..helpers import make, run_command
from .support import GREEK, HAN, LATIN, WORDS, code, language, learned, prose, tokens

RULES = PieceRules(WORD, digits=0, max_length=99)
TEXT = st.text(" \t\n.'(ab1é語‍", max_size=12)


def units_of(tokenizer, text, rules=RULES, required=()):
    """Returns the units into which the trainer cuts a text, each as often as it occurs."""
    counter = PolicyAdapter(engine_of(tokenizer)).counter_factory(rules, required, 1)()
    counter.add((text.encode(),), np.array([0]))
    rows = counter.rows().astype(int)
    units = np.split(counter.texts(), np.cumsum(rows[:, -1]))
    return [unit.tobytes() for unit, row in zip(units, rows, strict=False) for _ in range(row[1])]


@given(TEXT.filter(bool), st.booleans())
def test_no_string_that_may_be_a_piece_is_cut(text, phrases):
    rules = PieceRules(WORD, 0, 99, phrases)
    whole = make([])
    for start in range(len(text)):
        for end in range(start + 1, len(text) + 1):
            if rules.fits(*outlines([piece := text[start:end].encode()])):
                assert piece in units_of(whole, piece.decode(), rules)


@given(st.lists(TEXT.filter(bool), max_size=6, unique=True), st.lists(TEXT), st.integers(1, 9))
def test_units_take_the_tokens_of_their_text_under_any_base_and_required_pieces(pieces, rest, cut):
    text = "".join([*pieces, *rest, *pieces])
    # A byte-level vocabulary has pieces that end inside a character.
    keys = list(dict.fromkeys(each for p in pieces for each in (p.encode(), p.encode()[:cut])))
    base, whole = (make(each, match="byte") for each in (keys[::2], keys))
    units = [unit for unit in units_of(base, text, required=keys[1::2]) if unit != b"\xff"]
    assert sorted(whole.tokenize_batch(units).ids) == sorted(whole.tokenize(text))


def log(lines):
    """Returns a log that repeats two messages, with random ids and keys in each line."""
    rng = random.Random(0)
    events = ["zqxjv accepted request from gateway", "wkpq cache missed, fetching upstream copy"]
    return "".join(
        f"2031-04-05T10:{n % 60}:{rng.random()} INFO {rng.choice(events)} "
        f"id={uuid.UUID(int=rng.getrandbits(128))} user {''.join(rng.choices('zqxjvwk', k=6))} "
        f"key={base64.b64encode(rng.randbytes(60)).decode()}\n"
        for n in range(lines)
    )


@pytest.mark.parametrize("lines", [20, 200, 20_000])
def test_a_log_among_real_documents_earns_no_ids(lines):
    pieces = learned(train([*prose(), log(lines)], 1500))
    assert [piece for piece in pieces if re.search("zq|jv|wk|INFO|upstream", piece)] == []


def test_a_log_that_varied_text_interrupts_earns_no_ids():
    interrupted = log(3000) + "".join(code()[:8]) + log(3000)
    assert [p for p in learned(train([*prose(), interrupted], 700)) if "zq" in p] == []


def test_a_log_alone_can_be_learned_from():
    assert train([log(500)], 400).encode(" accepted request") == [" accepted", " request"]


@pytest.mark.parametrize(("letters", "space"), [(GREEK, " "), (HAN, "")], ids=["spaces", "none"])
@pytest.mark.parametrize("words", [3_000, 100_000])
def test_a_language_that_is_one_document_gets_its_pieces(letters, space, words):
    other = language(letters, space)
    tok = train([*(language(LATIN)(words // 20, seed) for seed in range(20)), other(words)], 1200)
    unseen = other(500, seed=1)
    assert tok.count(unseen) < 0.5 * len(unseen)


def test_a_rare_script_gets_its_letters_before_rare_words():
    tok = train([*prose(), language(GREEK)(200)], 1000)
    assert [letter for letter in GREEK if tok.count(letter) > 1] == []
    assert tok.count(" namespace") > 1 or tok.count(" coroutine") > 1


def test_a_stray_character_does_not_take_an_id_of_a_small_vocabulary():
    texts = [f"{text} {HAN[n // 4]}" if n < 80 else text for n, text in enumerate(prose())]
    small, large = ({*learned(train(texts, size))} & {*HAN} for size in (400, 6000))
    assert (len(small), len(large)) == (0, 20)


def test_characters_leave_phrases_and_words_their_ids():
    texts = [*prose(), *(language(HAN, "")(3000, seed) for seed in range(9))]
    with pytest.warns(UserWarning, match="no pieces for .* Ask for more ids$"):
        pieces = learned(train(texts, 400, phrase_share=0.5))
    assert sum(not WORDS.fullmatch(piece) for piece in pieces) == (400 - 256) // 2
    assert "the" in map(str.strip, pieces)


def test_ascii_that_only_a_log_has_is_not_unknown():
    texts = [*(language(LATIN)(300, seed) for seed in range(20)), f"{log(300)} ~ | ^ {log(300)}"]
    assert train(texts, 300, Config(fallback="unk", unk="<unk>")).encode("~|^") == list("~|^")


def test_a_special_token_with_the_last_id_may_occur_in_the_text():
    tok = train(["hello world<|end|>"] * 9, 262, Config(special_tokens={"<|end|>": 261}))
    assert tok.tokenize("<|end|>", allow_special=True) == [261]


def test_a_source_without_pieces_is_named_with_its_share(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "books").mkdir()
    (tmp_path / "books/en.txt").write_text("\n".join(prose()), encoding="utf-8")
    (tmp_path / "books/zh.txt").write_text(chinese := language(HAN, "")(2000), encoding="utf-8")
    with pytest.warns(UserWarning, match=r"no pieces for \d+% of 'books/zh.txt'\..* weight$"):
        run_command("train", "books", "--vocab-size", "320", "-o", "out", "--json")
    shares = json.loads(capsys.readouterr().out)["fallback_shares"]
    tok = load("out")
    as_bytes = sum(128 <= id_ < 256 for id_ in tok.tokenize(chinese))
    assert shares["books/zh.txt"] == as_bytes / len(chinese.encode()) > 0.2
    assert shares["books/en.txt"] < 0.01
    run_command("train", "books", "--vocab-size", "1000", "-o", "larger")
    assert re.search(r"Fallback +Source\n.*\n.* 0\.00% +books/zh.txt\n", capsys.readouterr().out)


def test_unknown_text_is_reported_too():
    sources = {"en": prose(), "zh": [language(HAN, "")(2000)]}
    with pytest.warns(UserWarning, match=r"no pieces for \d+% of 'zh'") as told:
        train(sources, 120, Config(fallback="unk", unk="<unk>"))
    assert told[0].filename == __file__


def outcome_of(texts, size, **options):
    return train_new(untrained(None, 0), texts, size, TrainingOptions(**options), {})


@pytest.mark.slow
def test_past_the_limit_every_part_of_the_corpus_still_counts_alike():
    first, last = language(LATIN[:13]), language(LATIN[13:])
    texts = [write(500, seed) for write in (first, last) for seed in range(1500)]
    outcome = outcome_of(texts, 700, sample_mb=1)
    assert 900_000 < outcome.counted <= 10**6 < sum(map(len, texts)) / 8
    early = sum(piece[-1] in LATIN[:13] for piece in learned(outcome.tokenizer))
    assert early == pytest.approx((700 - 266) / 2, rel=0.15)


@pytest.mark.slow
def test_a_small_source_keeps_all_of_its_text_at_the_limit():
    sources = {"large": prose() * 10, "small": code()[:3]}
    found = outcome_of(sources, 500, sample_mb=1, balance=0).sources
    assert found["small"].counted == found["small"].size
    assert found["large"].counted + found["small"].counted <= 10**6


@pytest.mark.slow
def test_a_table_that_is_halved_learns_nearly_the_same(monkeypatch):
    def with_new_words(number, text):
        rng = random.Random(number)
        return text + "".join(" " + "".join(rng.choices("abcde", k=9)) for _ in range(200))

    texts = [with_new_words(*each) for each in enumerate(prose() * 4)]
    whole = train(texts, 800)
    sizes, halve = [], counting.UnitTable.halve

    def watched_halve(table):
        sizes.append(table.memory)
        halve(table)

    monkeypatch.setattr(counting, "_MAX_TABLE_BYTES", 300_000)
    monkeypatch.setattr(counting, "_BATCH_BYTES", 100_000)
    monkeypatch.setattr(counting.UnitTable, "halve", watched_halve)
    (halved,) = {train(texts, 800, threads=threads) for threads in (1, 3)}
    assert len(sizes) > 10
    assert max(sizes) < 500_000
    assert halved != whole
    assert tokens(halved, texts) < 1.03 * tokens(whole, texts)
