from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jinja2 import TemplateError
from transformers import AutoTokenizer

from hf_trie_tokenizer import TrieTokenizer, card, load

ROLES = ["system", "user", "assistant", "tool"]


@pytest.fixture(scope="module")
def hf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built-in")
    TrieTokenizer.from_core(load()).save_pretrained(folder)
    return AutoTokenizer.from_pretrained(folder)


def test_it_never_changes():
    assert len(load()) == 32_768
    assert load().fingerprint == "91e298693721231867b7c2c518c2f10c047ed6d29d09133f44050f553dcfd726"
    ids = [374, 23660, 18450, 44, 361, 445, 331, 320, 3214, 46]
    assert load().tokenize("The quick dog, as one of the best.") == ids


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
