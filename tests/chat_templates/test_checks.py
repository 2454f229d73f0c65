"""`--chat-template` gives a tokenizer whose model can stop, or refuses with the flags to pass."""

import importlib.util
import json
import shlex
from pathlib import Path

import pytest

from hf_trie_tokenizer import load

from ..helpers import run_command

BOTH = pytest.mark.parametrize("name", ["train", "convert"])
END_OF_TEXT = "<|endoftext|>"
PARTS = "{% for part in m.content %}{{ part.text }}{% endfor %}"


def turns(turn, before="", after="", content="{{ m.content }}"):
    """Returns a template that writes `turn` for each message, filling in ROLE and TEXT."""
    turn = turn.replace("ROLE", "{{ m.role }}").replace("TEXT", content)
    return before + "{% for m in messages %}" + turn + "{% endfor %}" + after


def if_role(role, then, otherwise=""):
    return f"{{% if m.role == '{role}' %}}{then}{{% else %}}{otherwise}{{% endif %}}"


CHATML = turns("<|im_start|>ROLE\nTEXT<|im_end|>\n")


def advice(error):
    """Returns the flags that an error message gives after "Pass"."""
    return shlex.split(str(error).rpartition(". Pass ")[2])


@pytest.mark.parametrize(
    ("template", "eos"),
    [
        (CHATML, "<|im_end|>"),
        (turns("<|ROLE|>TEXT<|e|>\n"), "<|e|>"),
        (turns("ROLE: TEXT{{ eos_token }}\n"), END_OF_TEXT),
        (turns("प्रश्नकर्ता。用户：TEXT{{ eos_token }}"), END_OF_TEXT),
        (turns("ROLE: TEXT{{ eos_token }}", "Cite as [1] where you can.\n"), END_OF_TEXT),
        (turns("### ROLE:\nTEXT\n", after="{{ eos_token }}"), END_OF_TEXT),
        (turns("ROLE: TEXT<|e|>", '{{ "<|go|>" }}', content=PARTS), "<|e|>"),
        (turns("<|ROLE|>TEXT<|e|>", after="{{ eos_token }}"), "<|e|>"),
        (turns("<|ROLE|>TEXT<|e|>" + if_role("assistant", "<|done|>")), "<|done|>"),
        (turns("<|s|>ROLE TEXT<|e|>", after="<|s|>assistant "), "<|e|>"),
        (turns("<|ROLE|>TEXT", after="<|user|>"), "<|user|>"),
        (turns("<|s|>ROLE TEXT{{ '<|done|>' if loop.last else '<|e|>' }}"), "<|done|>"),
    ],
)
def test_eos_becomes_the_token_that_ends_an_answer(command, template, eos):
    tokenizer = command("convert", template=template)
    assert (tokenizer.eos_token, tokenizer.chat_template) == (eos, template)
    assert getattr(tokenizer, "document_end_token", eos) == END_OF_TEXT


@BOTH
@pytest.mark.parametrize(
    ("template", "markers", "eos"),
    [
        (turns("<go>ROLE\nTEXT<halt>\n"), {"<go>", "<halt>"}, "<halt>"),
        (
            turns("<ROLE>TEXT<｜e▁o｜>"),
            {"<system>", "<user>", "<assistant>", "<tool>"},
            "<｜e▁o｜>",
        ),
        (turns(if_role("user", "[Q]TEXT[/Q]", "TEXT{{ eos_token }}")), {"[Q]", "[/Q]"}, None),
        (turns("◁go▷ROLE TEXT<|e|>"), {"◁go▷"}, "<|e|>"),
        (turns("ROLE: TEXT STOP\n"), set(), "STOP"),
    ],
)
def test_markers_that_are_text_are_refused_with_the_flags_that_mend_it(
    command, name, template, markers, eos
):
    with pytest.raises(
        ValueError, match=r"chat\.jinja cannot be used: .*no special token"
    ) as error:
        command(name, template=template)
    assert not Path("out").exists()
    flags = advice(error.value)
    assert set(flags[::2]) == {"--special-token"}
    assert set(flags[1::2]) == markers | {eos} - {None, "<|e|>"}
    assert command(name, *flags, template=template).eos_token == (eos or END_OF_TEXT)


@BOTH
def test_an_eos_at_which_a_model_would_not_stop_is_refused(command, name):
    with pytest.raises(ValueError, match=r"with <\|im_end\|>, so a model would not stop") as error:
        command(name, "--eos", "</s>", template=CHATML)
    tokenizer = command(name, "--eos", "</s>", *advice(error.value), template=CHATML)
    assert (tokenizer.eos_token, tokenizer.document_end_token) == ("<|im_end|>", "</s>")


@BOTH
def test_a_given_eos_ends_documents_unless_it_is_the_templates_own(command, name):
    assert command(name, "--eos", "<|im_end|>", template=CHATML).document_end_token == END_OF_TEXT
    tokenizer = command(name, "--eos", "</s>", template=turns("ROLE: TEXT{{ eos_token }}"))
    assert (tokenizer.eos_token, hasattr(tokenizer, "document_end_token")) == ("</s>", False)


@pytest.mark.parametrize(
    ("template", "options", "flags"),
    [
        (turns("<|ROLE|>TEXT"), [], ["--eos", "<|user|>"]),
        (turns("<|ROLE|>TEXT", after="<|assistant|>"), [], ["--eos", "<|user|>"]),
        (turns("TEXT{{ eos_token }}"), ["--eos", ""], ["--eos", "</s>"]),
        (turns("TEXT<|e|>", "{{ bos_token + ' ' }}"), [], ["--bos", "<s>"]),
    ],
)
def test_a_missing_role_is_named(command, template, options, flags):
    with pytest.raises(ValueError, match="cannot be used") as error:
        command("train", *options, template=template)
    assert advice(error.value) == flags
    config = command("train", *flags, template=template).core.config
    assert getattr(config, flags[0].removeprefix("--")) == flags[1]


def test_a_tag_within_a_turn_may_be_text_and_is_noted(command, capsys):
    template = turns("<|ROLE|>" + if_role("assistant", "<think></think>") + "TEXT<|e|>")
    assert "<think>" not in command("convert", template=template).get_vocab()
    assert "--added-token '<think>' --added-token '</think>'" in capsys.readouterr().err
    command("convert", "--added-token", "<think>", "--added-token", "</think>", template=template)
    assert "--added-token" not in capsys.readouterr().err


def test_a_marker_that_is_a_token_only_between_spaces_is_refused(command):
    command("convert", template=CHATML)
    load("out").rename({"<|im_end|>": "<|im_end|>"}, single_word=True).save("source")
    with pytest.raises(ValueError, match=r"<\|im_end\|> is not one token"):
        command("convert", template=CHATML)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(command, encoding):
    Path("chat.jinja").write_text(CHATML, encoding, newline="\r\n")
    assert command("convert", "--chat-template", "chat.jinja").chat_template == CHATML


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("\n{% for m in messages %}", "error in line 2"),
        ("", "must be a Jinja template"),
        ("{{ messages | nosuch }}", "fails on a question and its answer: No filter"),
        ("{{ messages | length // 0 }}", "fails on a question and its answer"),
        ("{{ messages[0].content }}", "must write the content of each question and answer"),
        (turns("ROLE: TEXT\n"), "would never stop"),
        (
            turns("TEXT{{ '<|a|>' if m.content is string else '<|b|>' }}").replace(
                "m.content }}", "m.content if m.content is string else m.content[0].text }}"
            ),
            "in one way where content is a string",
        ),
        (json.dumps({"chat_template": CHATML}), "Take it out of any JSON"),
        (json.dumps([{"name": "default", "template": CHATML}]), "Take it out of any JSON"),
        (json.dumps(CHATML), "Take it out of any JSON"),
        (json.dumps(CHATML)[1:-1], r"the escape \\n"),
        (f"chat_template: |\n  {CHATML}", "Take it out of any JSON"),
        (f"~~~jinja\n{CHATML}\n~~~", "Take it out of any JSON"),
        (f"Use this:\n\n```\n{CHATML}\n```\n", "'```' after the last turn"),
        (f"TEMPLATE = '''{CHATML}'''", "after the last turn"),
    ],
)
def test_a_bad_template_is_refused_before_any_work(command, text, problem):
    Path("a.jsonl").unlink()
    with pytest.raises(ValueError, match=f"chat.jinja cannot be used: .*{problem}"):
        command("train", template=text)
    assert not Path("out").exists()


def test_a_name_that_is_no_file_is_told_of_the_ready_template(command):
    with pytest.raises(FileNotFoundError, match="a file or chatml, and there is no file 'ChatML2'"):
        command("convert", "--chat-template", "ChatML2")


def test_the_built_in_template_passes(command):
    load().save("source")
    template = Path("source/chat_template.jinja").read_text("utf-8")
    assert command("convert", template=template).core == load()


# For each of TRL's templates, this is the token with which that model ends an answer.
REAL = {
    "cohere2": "<|END_OF_TURN_TOKEN|>",
    "deepseekv3": "<｜end▁of▁sentence｜>",
    "gemma3": "<end_of_turn>",
    "gemma4": "<turn|>",
    "glm4moe": "<|user|>",
    "gptoss": "<|return|>",
    "llama3": "<|eot_id|>",
    "mistral_large_4": END_OF_TEXT,
    "olmo3_instruct": "<|im_end|>",
    "phi3": "<|end|>",
    "qwen3": "<|im_end|>",
    "smolvlm": "<end_of_utterance>",
}


@pytest.mark.parametrize(("model", "eos"), REAL.items())
def test_a_real_template_gets_its_stop_token_after_at_most_one_refusal(command, model, eos):
    path = Path(importlib.util.find_spec("trl").origin).parent / "chat_templates" / f"{model}.jinja"
    arguments = ["convert", "source", "--out", "out", "--chat-template", path]
    try:
        run_command(*arguments)
    except ValueError as error:
        run_command(*arguments, *advice(error))
    assert load("out").config.eos == eos
