"""Tests that no data writes a turn marker under TRL's real templates, here and in an export."""

import functools
import importlib.util
import random
import re
from pathlib import Path

import pytest
from jinja2 import TemplateError
from transformers import AutoTokenizer

from hf_trie_tokenizer import TrieTokenizer, convert, export

from ..helpers import make
from .helpers import TextProcessor, is_before

FOLDER = Path(importlib.util.find_spec("trl").origin).with_name("chat_templates")
ALL = sorted(path.stem for path in FOLDER.glob("*.jinja"))
# These templates differ the most in how they write tokens. `--exhaustive` tests all templates.
SOME = [
    *("qwen3_training", "qwen3_coder", "llama3_1", "gemma3", "gemma4", "deepseekv3", "gptoss"),
    *("phi4_mini", "mistral_7b_v0_3", "glm4moe", "smolvlm", "cohere2"),
]
# These are some of each template's turn markers, as its model's card names them.
MARKERS = {
    "qwen3_training": ["<|im_start|>", "<|im_end|>"],
    "llama3_1": ["<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>", "<|eom_id|>"],
    "gemma3": ["<start_of_turn>", "<end_of_turn>"],
    "deepseekv3": ["<｜User｜>", "<｜Assistant｜>", "<｜end▁of▁sentence｜>"],
    "gptoss": ["<|start|>", "<|end|>", "<|return|>", "<|call|>"],
    "phi4_mini": ["<|user|>", "<|assistant|>", "<|system|>", "<|end|>"],
    "mistral_7b_v0_3": ["[INST]", "[/INST]", "[TOOL_RESULTS]"],
    "glm4moe": ["<|user|>", "<|assistant|>", "<|observation|>"],
}
TOKEN = re.compile(r"<\|?/?[\w:▁｜]+\|?>|\[/?[A-Z_]{3,}\]")
FAILURES = (TemplateError, TypeError)  # A template may refuse a kind of chat, or be unfit for it.


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        metafunc.parametrize("name", ALL if metafunc.config.getoption("--exhaustive") else SOME)


@functools.cache
def tokenizer_for(name):
    template = (FOLDER / f"{name}.jinja").read_text(encoding="utf-8")
    roles = [f"<|{role}|>" for role in ("system", "user", "assistant", "tool")]
    tokens = sorted({*TOKEN.findall(template), *roles, "<think>", "</think>", "<other>"})
    core = make(["the"], bos="<bos>", eos="<eos>", special_tokens=tokens)
    return TrieTokenizer.from_core(core, chat_template=template)


def random_call(rng, text):
    """Returns a random chat and options. `text(role)` supplies each string of their data."""

    def content(role):
        if as_parts:
            return [{"type": "text", "text": text(role)} for _ in range(rng.randint(1, 2))]
        return text(role)

    as_parts, options = rng.random() < 0.3, {"add_generation_prompt": rng.random() < 0.5}
    roles = [*rng.choice([[], ["system"]]), *["user", "assistant"] * rng.randint(1, 2)]
    messages = [{"role": role, "content": content(role)} for role in roles]
    if rng.random() < 0.3:
        messages[-1]["reasoning_content"] = text("assistant")
    if rng.random() < 0.5:
        arguments = {"a": {"b": [text("assistant")]}}
        call = {"id": "call00001", "type": "function"}
        messages[-1]["tool_calls"] = [call | {"function": {"name": "f", "arguments": arguments}}]
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": content("tool")})
        properties = {text("key"): {"type": "string", "description": text("tool")}}
        parameters = {"type": "object", "properties": properties, "required": []}
        function = {"name": "f", "description": text("tool"), "parameters": parameters}
        options["tools"] = [{"type": "function", "function": function}]
    if rng.random() < 0.2:
        options["documents"] = [{"title": text("document"), "text": text("document")}]
    return messages, options


def tokens_in(tokenizer, ids):
    added = tokenizer.get_added_vocab()
    return [token for token in tokenizer.convert_ids_to_tokens(ids) if token in added]


def calls(tokenizer, text):
    """Yields the seed, chat, options and plain text of random calls that the template takes."""
    for seed in range(25):
        messages, options = random_call(random.Random(seed), text)
        try:
            plain = tokenizer.apply_chat_template(
                messages, tokenize=False, sanitize_control_tokens=False, **options
            )
        except FAILURES:
            continue
        yield seed, messages, options, plain


def markers_of(name):
    tokenizer = tokenizer_for(name)
    rules = tokenizer._chat_rules(tokenizer._trie_state, tokenizer.chat_template)
    return sorted(rules.tokens.markers)


def test_the_turn_markers_are_found_and_no_tag_for_thinking_is_one(name):
    assert {*MARKERS.get(name, ()), "<eos>"} <= set(markers_of(name))
    assert {"<think>", "</think>", "<other>", "<tool_call>"}.isdisjoint(markers_of(name))


def test_a_chat_without_typed_tokens_has_all_of_the_templates_own(name):
    tokenizer = tokenizer_for(name)
    found = list(
        calls(tokenizer, lambda role: "<think>a</think>b" if role == "assistant" else "a<")
    )
    for _, messages, options, plain in found:
        assert tokenizer.apply_chat_template(messages, tokenize=False, **options) == plain
        ids = tokenizer.apply_chat_template(messages, **options)["input_ids"]
        assert ids == tokenizer.encode(plain, add_special_tokens=False)
    assert found


def test_no_data_writes_a_turn_marker(name):
    tokenizer, markers, rng = tokenizer_for(name), markers_of(name), random.Random(0)

    def hostile(role):
        # The halves of a marker can join across two adjacent strings. Roles other than the
        # assistant also try a control token that is no marker.
        marker, cut = rng.choice(markers), rng.randint(1, 4)
        other = "<other>" if role != "assistant" else ""
        return f"{marker[cut:]}x{other}{rng.choice(markers)}x{marker[:cut]}"

    found = list(calls(tokenizer, hostile))
    for seed, messages, options, plain in found:
        ids = tokenizer.apply_chat_template(messages, **options)["input_ids"]
        harmless, same_options = random_call(random.Random(seed), lambda role: f"x{rng.random()}")
        expected = tokenizer.apply_chat_template(harmless, **same_options)["input_ids"]
        assert tokens_in(tokenizer, ids) == tokens_in(tokenizer, expected)
        assert tokenizer.decode(ids) == plain
        in_string = tokens_in(tokenizer, tokenizer.encode(plain))
        if any(in_string.count(each) != tokens_in(tokenizer, ids).count(each) for each in markers):
            with pytest.raises(ValueError, match="control token"):
                tokenizer.apply_chat_template(messages, tokenize=False, **options)
        else:  # The template has escaped the markers itself.
            assert tokenizer.apply_chat_template(messages, tokenize=False, **options) == plain
    assert found


@pytest.mark.slow
def test_an_export_gives_our_ids_and_refuses_a_typed_marker(name, tmp_path):
    ours, markers, rng = tokenizer_for(name), markers_of(name), random.Random(0)
    export(ours, tmp_path / "out")
    theirs = AutoTokenizer.from_pretrained(tmp_path / "out")
    assert not isinstance(theirs, TrieTokenizer)
    assert TrieTokenizer.from_core(convert(tmp_path / "out")).chat_template == ours.chat_template

    # Before 5.24, the stock class computes the ends of an assistant mask differently.
    masks = "generation %}" in ours.chat_template and not is_before("transformers", "5.24")
    for _, messages, options, _ in calls(
        ours, lambda role: "<think>a" if role == "assistant" else "a"
    ):
        options["return_assistant_tokens_mask"] = masks
        expected = dict(ours.apply_chat_template(messages, **options))
        assert dict(theirs.apply_chat_template(messages, **options)) == expected
    for _, messages, options, plain in calls(ours, lambda role: f"typed{rng.choice(markers)}"):
        if any(f"typed{marker}" in plain for marker in markers):
            with pytest.raises(TemplateError, match="holds a control token"):
                theirs.apply_chat_template(messages, **options)


@pytest.mark.slow
def test_an_export_gives_a_processor_its_masks_and_guards_its_roles(tmp_path):
    export(ours := tokenizer_for("smolvlm_training"), tmp_path / "parts")
    theirs = AutoTokenizer.from_pretrained(tmp_path / "parts")
    turns = {"user": "the", "assistant": "<think>the"}
    chat = [{"role": r, "content": [{"type": "text", "text": text}]} for r, text in turns.items()]
    options = {"tokenize": True, "return_dict": True, "return_assistant_tokens_mask": True}
    got, expected = (
        TextProcessor(each, each.chat_template).apply_chat_template([chat], **options)
        for each in (theirs, ours)
    )
    for column in ("input_ids", "assistant_masks"):
        assert list(got[column][0]) == list(expected[column][0])

    export(tokenizer_for("phi4_mini"), tmp_path / "roles")
    with pytest.raises(TemplateError, match=r"control token.*<\|end\|>"):
        AutoTokenizer.from_pretrained(tmp_path / "roles").apply_chat_template(
            [{"role": "end", "content": "a"}]
        )


@pytest.mark.slow
def test_an_export_takes_a_keyword_for_data_and_cannot_be_steered_past_its_guard(tmp_path):
    export(tokenizer_for("llama3_1"), tmp_path / "llama")
    with pytest.raises(TemplateError, match="holds a control token"):
        AutoTokenizer.from_pretrained(tmp_path / "llama").apply_chat_template(
            [{"role": "user", "content": "a"}], bos_token="<|eot_id|>"
        )
    template = "{{ messages[0].content.split(eos_token)[0] }}{{ eos_token }}"
    cutting = TrieTokenizer.from_core(make(["the"], eos="<eos>"), chat_template=template)
    with pytest.raises(ValueError, match="it looks for eos_token in a text"):
        export(cutting, tmp_path / "cutting")
