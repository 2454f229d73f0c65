"""TRL trains a model on the ready chat template, and llama.cpp's server chats with that model."""

import json

import pytest
from transformers import AutoTokenizer

from hf_trie_tokenizer import TrieTokenizer, export

from ..helpers import make, run_command
from .support import saved, tiny_model
from .test_llama_cpp import serving

pytestmark = pytest.mark.slow

PARAMETERS = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
TOOLS = [
    {
        "type": "function",
        "function": {"name": "pick", "description": "Picks.", "parameters": PARAMETERS},
    }
]
CALL = {"type": "function", "function": {"name": "pick", "arguments": {"n": 7}}}
PLAIN_CHAT = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Good day."}]
TOOL_CHAT = [
    {"role": "user", "content": "Name a fruit."},
    {"role": "assistant", "content": "", "reasoning_content": "Look.", "tool_calls": [CALL]},
    {"role": "tool", "content": "kiwi"},
    {"role": "assistant", "content": "The kiwi."},
]
# Long pieces keep the chats short, so that a tiny model learns them within seconds.
PIECES = ["You can call these tools", "Write each call like this", "function", "parameters"]
PIECES += ["description", "properties", "arguments", "assistant", "required", "integer", "object"]
PIECES += [
    "type",
    "name",
    "pick",
    "kiwi",
    "Name a fruit",
    "user",
    "system",
    '": "',
    '": {"',
    '", "',
]


@pytest.fixture(scope="module")
def trainer(tmp_path_factory):
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    folder = tmp_path_factory.mktemp("chatml")
    make(PIECES, eos="<|endoftext|>").save(folder / "base")
    run_command("convert", folder / "base", "--chat-template", "chatml", "--out", folder / "chat")
    hf = AutoTokenizer.from_pretrained(folder / "chat")
    rows = [{"messages": PLAIN_CHAT, "tools": None}, {"messages": TOOL_CHAT, "tools": TOOLS}]
    settings = SFTConfig(
        folder / "runs",
        assistant_only_loss=True,
        max_steps=120,
        learning_rate=0.01,
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    model = tiny_model(hf, initializer_range=0.02, max_position_embeddings=512)
    data = Dataset.from_list(rows, on_mixed_types="use_json")
    trainer = SFTTrainer(model, settings, train_dataset=data, processing_class=hf)
    trainer.train()
    return trainer


def test_trl_trains_on_the_answers_alone_and_the_model_stops(trainer):
    hf = trainer.processing_class
    labels = trainer.data_collator(list(trainer.train_dataset))["labels"]
    assert [hf.decode(row[row != -100]) for row in labels] == [
        "Good day.<|im_end|>",
        '<think>\nLook.\n</think>\n\n<tool_call>\n{"name": "pick", "arguments": {"n": 7}}\n'
        "</tool_call><|im_end|>The kiwi.<|im_end|>",
    ]
    prompt = hf.apply_chat_template(PLAIN_CHAT[:1], add_generation_prompt=True, return_tensors="pt")
    ids = trainer.model.eval().generate(**prompt, max_new_tokens=30, do_sample=False)[0]
    assert hf.decode(ids[prompt["input_ids"].shape[1] :]) == "Good day.<|im_end|>"


def test_the_server_chats_thinks_and_calls_a_tool(trainer, tmp_path):
    hf = trainer.processing_class
    export(saved(tmp_path / "model", hf, trainer.model), tmp_path / "m.gguf", to="gguf")
    with serving(tmp_path / "m.gguf") as ask:

        def answer(messages, **tools):
            prompt = hf.apply_chat_template(messages, add_generation_prompt=True, **tools)
            found = ask("v1/chat/completions", messages=messages, temperature=0, **tools)
            assert found["usage"]["prompt_tokens"] == len(prompt["input_ids"])
            return found["choices"][0]["message"], found["choices"][0]["finish_reason"]

        message, reason = answer(PLAIN_CHAT[:1])
        assert (message["content"], reason) == ("Good day.", "stop")
        message, reason = answer(TOOL_CHAT[:1], tools=TOOLS)
        called = message["tool_calls"][0]["function"]
        assert (message["reasoning_content"].strip(), reason) == ("Look.", "tool_calls")
        assert (called["name"], json.loads(called["arguments"])) == ("pick", {"n": 7})
        message, reason = answer(TOOL_CHAT[:3], tools=TOOLS)
        assert (message["content"], reason) == ("The kiwi.", "stop")


def test_the_guard_changes_no_variable_of_the_template_in_the_server(tmp_path):
    template = (
        "{{ bos_token }}{% if messages[0].role == 'system' %}[{{ messages[0].content }}]"
        "{% set messages = messages[1:] %}{% endif %}"
        "{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"
    )
    hf = TrieTokenizer.from_core(make(PIECES, bos="<s>", eos="</s>"), chat_template=template)
    export(saved(tmp_path / "model", hf, tiny_model(hf)), tmp_path / "m.gguf", to="gguf")
    messages = [{"role": "system", "content": "Be kind."}, *PLAIN_CHAT, PLAIN_CHAT[0]]
    with serving(tmp_path / "m.gguf") as ask:
        prompt = ask("apply-template", messages=messages)["prompt"]
    assert prompt == hf.apply_chat_template(messages, tokenize=False)
