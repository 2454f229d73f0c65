"""Tests the ready chat template, and tokens that are added without being special."""

from pathlib import Path

import jinja2
import pytest

from hf_trie_tokenizer import Config, TrieTokenizer, load, train

from ..helpers import run_command
from .conftest import TEXTS

BOTH = pytest.mark.parametrize("name", ["train", "convert"])
TAGS = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"]
TOOL = {"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "1 + "}, {"type": "text", "text": "2?"}]},
    {
        "role": "assistant",
        "content": None,
        "reasoning_content": "Add.",
        "tool_calls": [
            {"type": "function", "function": {"name": "add", "arguments": {"é": [1, 2]}}},
            {"name": "add", "arguments": '{"a": 0}'},
        ],
    },
    {"role": "tool", "content": "3"},
    {"role": "assistant", "content": "It is 3.", "tool_calls": None},
]
FIRST_ANSWER = (
    "<think>\nAdd.\n</think>\n\n"
    '<tool_call>\n{"name": "add", "arguments": {"é": [1, 2]}}\n</tool_call>\n'
    '<tool_call>\n{"name": "add", "arguments": {"a": 0}}\n</tool_call><|im_end|>'
)


@pytest.fixture
def chatml(command):
    return command("convert", "--chat-template", "chatml")


@BOTH
def test_it_brings_its_tokens(command, name):
    tokenizer = command(name, "--chat-template", "chatml")
    assert (tokenizer.eos_token, tokenizer.document_end_token) == ("<|im_end|>", "<|endoftext|>")
    ids = tokenizer.encode("".join(["<|im_start|>", *TAGS, "<|im_end|>"]))
    assert len(ids) == 8
    assert tokenizer.decode(ids, skip_special_tokens=True) == "".join(TAGS)


def test_it_writes_tools_thinking_and_results_and_masks_the_answers(chatml):
    encoded = chatml.apply_chat_template(CHAT, tools=[TOOL], return_assistant_tokens_mask=True)
    assert chatml.decode(encoded["input_ids"]) == (
        "<|im_start|>system\nBe brief.\n\nYou can call these tools:\n"
        '{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}\n\n'
        "Write each call like this:\n"
        '<tool_call>\n{"name": "NAME", "arguments": {"KEY": "VALUE"}}\n</tool_call><|im_end|>\n'
        "<|im_start|>user\n1 + 2?<|im_end|>\n"
        f"<|im_start|>assistant\n{FIRST_ANSWER}\n"
        "<|im_start|>tool\n<tool_response>\n3\n</tool_response><|im_end|>\n"
        "<|im_start|>assistant\nIt is 3.<|im_end|>\n"
    )
    pairs = zip(encoded["input_ids"], encoded["assistant_masks"], strict=True)
    assert (
        chatml.decode([id_ for id_, kept in pairs if kept]) == f"{FIRST_ANSWER}It is 3.<|im_end|>"
    )


@pytest.mark.parametrize("options", [{}, {"enable_thinking": False}, {"tools": [TOOL]}])
def test_a_prompt_is_the_start_of_the_chat_that_goes_on(chatml, options):
    prompt = chatml.apply_chat_template(CHAT[:4], add_generation_prompt=True, **options)[
        "input_ids"
    ]
    assert chatml.apply_chat_template(CHAT, **options)["input_ids"][: len(prompt)] == prompt
    assert chatml.decode(prompt).endswith("</think>\n\n") == ("enable_thinking" in options)


@pytest.mark.parametrize(
    ("message", "options", "problem"),
    [
        ({"role": "critic", "content": "a"}, {}, "not critic"),
        ({"role": "user", "content": [{"type": "image"}]}, {}, "only parts that have text"),
        ({"role": "tool", "content": 0}, {}, "a string or a list of text parts"),
        (CHAT[0], {"documents": [{"text": "a"}]}, "no place for documents"),
    ],
)
def test_it_refuses_what_it_would_drop(chatml, message, options, problem):
    with pytest.raises(jinja2.TemplateError, match=problem):
        chatml.apply_chat_template([message], **options)


def test_a_chat_starts_with_bos_only_where_a_text_does(command):
    for template, first in (("<s> $A", "<s>"), ("$A", "<|im_start|>")):
        options = ["--bos", "<s>", "--template", template, "--chat-template", "chatml"]
        assert command("convert", *options).apply_chat_template(CHAT).tokens()[0] == first


def test_a_file_of_that_name_wins(command):
    template = "{% for m in messages %}{{ m.content }}<|e|>{% endfor %}"
    Path("chatml").write_text(template)
    assert command("convert", "--chat-template", "chatml").chat_template == template


@BOTH
def test_an_added_token_is_one_token_that_decoding_keeps(command, name, capsys):
    tokenizer = command(name, "--added-token", "<|think|>")
    assert f"{len(tokenizer)} ids" in capsys.readouterr().out
    ids = tokenizer.encode("<|think|><|endoftext|>")
    assert (len(ids), tokenizer.decode(ids, skip_special_tokens=True)) == (2, "<|think|>")


def test_python_trains_the_same_tokenizer(command):
    expected = command("train", "--added-token", "<think>").core
    assert train(3 * TEXTS, 280, Config(eos="<|endoftext|>"), added_tokens=["<think>"]) == expected
    assert (len(expected), expected.version, expected.id("<think>")) == (280, 1, 257)


def test_converting_adds_all_tokens_in_one_version(chatml):
    assert chatml.core.version == 2
    assert chatml.core.at_version(1) == load("source")


def test_the_advice_makes_a_special_token_ordinary(command):
    command("convert", "--special-token", "<think>").save_pretrained("source")
    with pytest.raises(ValueError, match=r"'<think>' is a special token.*--no-special"):
        command("convert", "--chat-template", "chatml")
    run_command("rename", "<think>", "<think>", "--no-special", "-t", "source", "-o", "source")
    assert "<think>" not in command("convert", "--chat-template", "chatml").all_special_tokens


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"added_tokens": "<think>"}, "must be a list of str"),
        ({"added_tokens": [""]}, "a str that is not empty"),
        ({"added_tokens": ["</s>"], "config": Config(eos="</s>")}, "is a special token"),
        ({"added_tokens": ["<think>"], "base": load()}, "give it alone"),
    ],
)
def test_bad_added_tokens_are_refused(options, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        train(3 * TEXTS, 280, **options)


def test_retraining_keeps_the_tags(chatml):
    new = chatml.train_new_from_iterator(3 * TEXTS, 280)
    assert isinstance(new, TrieTokenizer)
    assert new.tokenize("".join(TAGS)) == TAGS
    assert set(TAGS).isdisjoint(new.core.config.special_tokens)
