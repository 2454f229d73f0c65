"""Tests `hf-trie inspect` with `--corpus`, `--list` and `--search`."""

import json

import pytest

from ..helpers import make, run_command

PIECES = ["the", " the", "the", " привет", "語", "12", "    ", " Upper", "\x1b[2J[red]", " unseen"]


@pytest.fixture
def inspect(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make(PIECES, eos="</s>", lowercase=True).save("saved")
    (tmp_path / "text.txt").write_text("the привет the 語 é🥝é 12    ", encoding="utf-8")

    def run(*arguments, tokenizer="saved"):
        run_command("inspect", tokenizer, *arguments)
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in arguments else printed

    return run


def test_the_audit_as_json(inspect):
    found = inspect("--corpus", "text.txt", "--json")
    assert sum(found["ids_by_script"].values()) == found["size"] == len(PIECES) + 257
    scripts = {name: found["ids_by_script"][name] for name in ("Cyrillic", "Han", "Added tokens")}
    assert scripts == {"Cyrillic": 1, "Han": 1, "Added tokens": 1}
    assert found["longest"][0]["piece"] == " привет"
    reasons = {each["id"]: each["unreachable"] for each in found["unreachable"]}
    assert reasons[0] == "the id 2 has the same text"
    assert [id_ for id_ in reasons if id_ < len(PIECES)] == [0, 7, 8]
    assert [each["piece"] for each in found["unused"]] == [" unseen"]
    assert list(found["commonest_fallbacks"].items()) == [("é", 2), ("🥝", 1)]
    assert (found["digits"], found["numbers"]["1234567"][:2]) == (0, ["12", "3"])
    assert found["indentation"]["a\n    b"] == ["a", "\n", "    ", "b"]


def test_in_a_terminal_pieces_stay_text(inspect):
    for printed in (inspect("--corpus", "text.txt"), inspect("--list")):
        assert r"'\x1b[2J[red]'" in printed
        assert "\x1b" not in printed
    assert "U+1F95D" in inspect("--corpus", "text.txt")


def test_pieces_are_listed_and_searched(inspect):
    assert len(inspect("--list").splitlines()) == len(PIECES) + 257
    found = inspect("--search", "the", "--corpus", "text.txt", "--json")
    assert [(each["id"], each["uses"]) for each in found] == [(0, 0), (1, 1), (2, 1)]
    assert inspect("--search", "absent") == ""


def test_unknown_text_is_counted_where_there_are_no_bytes(inspect):
    make(["the", " "], fallback="unk", unk="<unk>").save("unk")
    found = inspect("--corpus", "text.txt", "--json", tokenizer="unk")
    assert (found["fallback"], found["commonest_fallbacks"]["é"]) == ("unk", 2)


@pytest.mark.parametrize("name", ["gpt2", "bert"])
@pytest.mark.slow
def test_a_piece_of_a_real_vocabulary_is_reached_unless_the_audit_says_not(inspect, request, name):
    tok = request.getfixturevalue(name)
    tok.save(name)
    listed = inspect("--list", "--json", tokenizer=name)
    assert len(listed) == len(tok)
    for each in listed[::7]:
        if each["script"] != "Added tokens" and not each["piece"].startswith("##"):
            is_reached = each["id"] in tok.tokenize(tok.detokenize_bytes([each["id"]]))
            assert is_reached == (not each["unreachable"]), each
