"""Tests `write_card`: what a card says, and which files it may replace."""

import re

import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from hf_trie_tokenizer.card import write_card

from .helpers import make, run_python


@pytest.mark.slow
def test_a_card_states_the_facts_and_its_code_runs(tmp_path, monkeypatch):
    first = make(["play", "ing"], eos="</s>", lowercase=True)
    tok = first.extend(["of the"])
    tok.save(tmp_path / "mine")
    card = ModelCard.load(write_card(tok, tmp_path / "mine", corpora={"mine": ["playing of the"]}))
    assert card.data.library_name == "transformers"
    for fact in (
        *("260 ids", "loses case", "lowercase: `true`", "258: `</s>` (eos)"),
        *(f"| 2 | 260 | `{tok.fingerprint}` |", f"| 1 | 259 | `{first.fingerprint}` |"),
        "| `mine` | 14 | 4 | 3.50 | 50.0% |",
    ):
        assert fact in card.text
    monkeypatch.chdir(tmp_path)
    code = re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1]
    assert run_python(f"{code}print(tokenizer.core.fingerprint)") == tok.fingerprint


@pytest.mark.slow
def test_without_a_corpus_there_are_no_figures(tmp_path, bert):
    assert "Measured" not in write_card(bert, tmp_path).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["README.md", "readme.md"])
@pytest.mark.parametrize("text", [b"", b"# Mine\n", b"\xff\xfe#\0"])
def test_a_users_readme_is_never_overwritten(tmp_path, name, text):
    (tmp_path / name).write_bytes(text)
    assert write_card(make([]), tmp_path).name == "TOKENIZER.md"
    assert (tmp_path / name).read_bytes() == text


def test_only_an_unedited_card_is_replaced(tmp_path):
    path = write_card(make([]), tmp_path)
    assert write_card(make(["new"]), tmp_path) == path
    for edit in (lambda text: text + b"Mine.\n", lambda text: text.replace(b"257", b"many")):
        path.write_bytes(edit(path.read_bytes()))
        if path.name == "README.md":
            path = write_card(make(["new"]), tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(FileExistsError, match="edited by hand"):
        write_card(make([]), tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_users_text_stays_text(tmp_path):
    hostile = ["`<script>`", "a\n\n# <b>x</b>", "``|[x](y)", " \x1b[2J"]
    tok = make([], special_tokens=hostile, template=["$A", *hostile])
    path = write_card(tok, tmp_path / "`<i>", corpora=dict.fromkeys(hostile, ("text",)))
    page = MarkdownIt("commonmark").enable("table").render(ModelCard.load(path).text)
    assert not re.search("<(script|b|i|a)[ >]|\x1b", page)
    assert "<code>`&lt;script&gt;`</code>" in page
    assert page.count("<td>") == 3 + 5 * len(hostile)
