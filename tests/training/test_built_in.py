"""Tests that the built-in tokenizer never changes, and that its card and chat template fit it."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jinja2 import TemplateError
from transformers import AutoTokenizer

from hf_trie_tokenizer import TrieTokenizer, build, card, load
from hf_trie_tokenizer.formats import trie_vocab
from hf_trie_tokenizer.tokenizer import BUILT_IN_FILE, built_in_like, engine_of

ROLES = ["system", "user", "assistant", "tool"]


@pytest.fixture(scope="module")
def hf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built-in")
    TrieTokenizer.from_core(load()).save_pretrained(folder)
    return AutoTokenizer.from_pretrained(folder)


@pytest.fixture(scope="module")
def first_version():
    return load().at_version(1)


@pytest.mark.parametrize(
    ("version", "fingerprint"),
    [
        (1, "91e298693721231867b7c2c518c2f10c047ed6d29d09133f44050f553dcfd726"),
        (2, "df86e2b4e411612dadd15979035265216f079f7415c2bcb04e4f3b222df1b711"),
    ],
)
def test_no_version_ever_changes(version, fingerprint):
    tok = load().at_version(version)
    assert (len(tok), tok.fingerprint) == (32_768, fingerprint)
    ids = [374, 23660, 18450, 44, 361, 445, 331, 320, 3214, 46]
    assert tok.tokenize("The quick dog, as one of the best.") == ids


def test_every_version_is_recognized_and_another_tokenizer_is_not():
    for version in range(1, load().version + 1):
        definition = engine_of(load().at_version(version)).definition
        assert built_in_like(definition).version == version
    assert built_in_like(engine_of(build(["a", "b"])).definition) is None


def test_its_mask_takes_the_space_before_it_since_version_2(hf):
    assert hf.tokenize("The <|mask|> is") == ["The", "<|mask|>", " is"]
    old = load().at_version(1).encode("The <|mask|> is", allow_special=True)
    assert old == ["The", " ", "<|mask|>", " is"]
    assert load().detokenize(load().tokenize("The <|mask|> is")) == "The <|mask|> is"


@given(st.lists(st.sampled_from([" ", "\n", "the", "é", "<|end|>", "<|mask", "<|pad|>"])))
def test_text_without_a_mask_has_the_ids_of_version_1(first_version, parts):
    text = "".join(parts)
    ids = first_version.tokenize(text, allow_special=True)
    assert load().tokenize(text, allow_special=True) == ids


def test_the_recipe_in_its_card_gives_the_file(first_version):
    old = engine_of(first_version).definition
    new = old.changed(old.vocabulary.with_spaced_mask(old.config))
    assert trie_vocab.dumps(new) == BUILT_IN_FILE.read_bytes()


def test_its_card_describes_it(hf):
    folder = Path(__file__).parents[2] / "model_card"
    assert (folder / "chat_template.jinja").read_text(encoding="utf-8") == hf.chat_template
    written = (folder / "README.md").read_text(encoding="utf-8")
    assert card.sections(load(), {}).partition("## Measured")[0] in written


def test_it_round_trips_the_corpora(corpus):
    assert list(map(load().detokenize, load().tokenize_batch(corpus))) == corpus


@given(st.lists(st.tuples(st.sampled_from(ROLES), st.text("the of\n.é ", max_size=12)), min_size=1))
def test_each_turn_has_ids_of_its_own(hf, turns):
    chat = [{"role": role, "content": content} for role, content in turns]
    core, ids, mask = load(), [], []
    for role, content in turns:
        body = [
            *core.tokenize(content),
            core.id("<|endoftext|>" if role == "assistant" else "<|end|>"),
        ]
        ids += [core.id(f"<|{role}|>"), *body]
        mask += [0] + [int(role == "assistant")] * len(body)
    found = hf.apply_chat_template(
        chat, add_generation_prompt=True, return_assistant_tokens_mask=True
    )
    assert found["input_ids"] == [*ids, core.id("<|assistant|>")]
    assert found["assistant_masks"] == [*mask, 0]


@pytest.mark.parametrize(
    ("message", "options", "problem"),
    [
        ({"role": "narrator", "content": "a"}, {}, "not narrator"),
        ({"role": "user", "content": [{"type": "text", "text": "a"}]}, {}, "one string"),
        ({"role": "assistant", "content": "", "tool_calls": [{"name": "f"}]}, {}, "tool calls"),
        ({"role": "user", "content": "a"}, {"tools": [{"name": "f"}]}, "no place for tools"),
    ],
)
def test_the_chat_template_drops_nothing_silently(hf, message, options, problem):
    with pytest.raises(TemplateError, match=problem):
        hf.apply_chat_template([message], **options)
