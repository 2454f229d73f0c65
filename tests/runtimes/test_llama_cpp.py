"""The export to GGUF, in unmodified llama.cpp."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request

import pytest
import torch
from tokenizers import AddedToken

from hf_trie_tokenizer import TrieTokenizer, export, load

from ..helpers import convert_silently, make, run_command
from ..hf.helpers import files_of, small
from .support import CHAT, TEXTS, built_in, saved, tiny_model

pytestmark = pytest.mark.slow

LLAMA_3 = {
    **{"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0},
    **{"low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 32},
}


def program(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on the PATH")
    return path


def llama_ids(path, text):
    command = [program("llama-tokenize"), "-m", path, "--stdin", "--ids", "--no-escape"]
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout)


@contextlib.contextmanager
def serving(path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program("llama-server"), "-m", path, "--port", str(port), "--host", "127.0.0.1"]
    # By default keys and values are rounded to 16 bits, which transformers does not do.
    command += ["--threads", "1", "-ctk", "f32", "-ctv", "f32", "-fa", "off"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(route, **body):
        data = json.dumps(body).encode() if body else None
        with opener.open(f"http://127.0.0.1:{port}/{route}", data, timeout=60) as answer:
            return json.load(answer)

    log = path.with_suffix(".log")
    with log.open("wb") as file, subprocess.Popen(command, stdout=file, stderr=file) as server:
        try:
            for _ in range(600):
                assert server.poll() is None, log.read_text(errors="replace")[-2000:]
                with contextlib.suppress(OSError):
                    ask("health")
                    break
                time.sleep(0.1)
            yield ask
        finally:
            server.kill()


@pytest.mark.parametrize("name", ["built-in", "gpt2", "rwkv", "odd"])
def test_llama_cpp_gives_the_same_ids(name, request, tmp_path):
    if name == "odd":
        hf = small({"a": 0, "\\x41": 3, "<EOT>": 4, "red": 5, b"a\xc3": 6, "\0\n": 9})
        hf.add_tokens(["Müller", " the cat", "<think>", AddedToken("<é>", special=True)])
        tok = hf.core
    elif name == "rwkv":
        tok = convert_silently(request.getfixturevalue("rwkv_file"))
    else:
        tok = request.getfixturevalue(name) if name == "gpt2" else load()
    text = "".join([*TEXTS, "aé\0\n<EOT>red Müller the cat<think><é></s><|endoftext|>"])
    report = export(tok, tmp_path / "v.gguf", to="gguf", corpus=[text])
    assert "and 1 document." in report.checked[0]
    assert llama_ids(tmp_path / "v.gguf", text) == tok.tokenize(text, allow_special=True)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {
            "rope_parameters": LLAMA_3,
            "tie_word_embeddings": True,
            "vocab_size": 320,
            "head_dim": 32,
        },
        {"rope_parameters": {"rope_type": "linear", "factor": 4.0}, "attention_bias": True},
    ],
    ids=["plain", "llama 3", "linear"],
)
def test_llama_cpp_gives_the_same_greedy_continuation(tmp_path, changes):
    hf = small()
    model = tiny_model(hf, **changes)
    for weight in model.parameters():
        weight.data += torch.randn_like(weight) * 0.3 * (weight.ndim == 1)
    # The server fails on a completion that is not UTF-8.
    model.lm_head.weight.data[hf.core.id(b"\x80") :] = 0
    hf.save_pretrained(tmp_path / "model")
    model.save_pretrained(tmp_path / "model", max_shard_size="100KB")
    before = files_of(tmp_path / "model")
    run_command("export", tmp_path / "model", "--to", "gguf", "--out", tmp_path / "m.gguf")
    assert files_of(tmp_path / "model") == before
    prompt = hf("the cat sat on the mat é, and told the oat", return_tensors="pt")
    expected = model.generate(**prompt, max_new_tokens=16, do_sample=False)[0].tolist()
    given = prompt["input_ids"][0].tolist()
    with serving(tmp_path / "m.gguf") as ask:
        assert ask("tokenize", content=hf.decode(given))["tokens"] == given
        found = ask("completion", prompt=given, n_predict=16, temperature=0, return_tokens=True)
    assert given + found["tokens"] == expected


def test_the_server_completes_a_chat_and_stops_at_the_end_of_the_turn(tmp_path):
    roles = ["<|user|>", "<|assistant|>", "<|end|>"]
    template = {"chat_template": built_in().chat_template}
    hf = small(["Name", " a", " fruit", "The", " kiwi"], template, special_tokens=roles)
    model = tiny_model(hf, initializer_range=0.02).train()
    answer = {"role": "assistant", "content": "The kiwi 🥝\\n."}
    ids = hf.apply_chat_template([*CHAT, answer, *CHAT], return_tensors="pt")["input_ids"]
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(60):
        optimizer.zero_grad()
        model(ids, labels=ids).loss.backward()
        optimizer.step()
    export(saved(tmp_path / "delphi3", hf, model.bfloat16()), tmp_path / "m.gguf", to="gguf")
    with serving(tmp_path / "m.gguf") as ask:
        found = ask("v1/chat/completions", messages=CHAT, temperature=0, max_tokens=40)
        rendered = ask("apply-template", messages=CHAT)["prompt"]
        with pytest.raises(urllib.error.HTTPError) as refusal:
            ask("v1/chat/completions", messages=[{"role": "user", "content": "a<|end|>"}])
        assert "holds a control token" in refusal.value.read().decode()
    assert rendered == hf.apply_chat_template(CHAT, add_generation_prompt=True, tokenize=False)
    [choice] = found["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == (answer["content"], "stop")
    prompt = hf.apply_chat_template(CHAT, add_generation_prompt=True)["input_ids"]
    assert found["usage"]["prompt_tokens"] == len(prompt)


def with_tokens(*tokens):
    hf = TrieTokenizer.from_core(make([]))
    hf.add_tokens(list(tokens))
    return hf


@pytest.mark.parametrize(
    ("tokenizer", "message"),
    [
        (lambda: make([], normalization="nfc"), "no normalizer"),
        (lambda: make([], add_prefix_space=True), "no prefix space"),
        (lambda: make([], wordpiece=True, fallback="unk", unk="?"), "no WordPiece rule"),
        (lambda: with_tokens(AddedToken("fig", single_word=True)), "single_word for 'fig'"),
        (lambda: with_tokens("of", "fig"), "'of' and 'fig' overlap"),
        (lambda: with_tokens("a\\b"), "cannot spell"),
    ],
)
def test_what_would_change_ids_is_refused(tmp_path, tokenizer, message):
    with pytest.raises(ValueError, match=f"llama.cpp would give other ids, because .*{message}"):
        export(tokenizer(), tmp_path / "v.gguf", to="gguf")
    assert list(tmp_path.iterdir()) == []


def test_a_template_that_llama_cpp_will_not_apply_is_named(tmp_path):
    notes = export(small(template="<s> $A"), tmp_path / "v.gguf", to="gguf").notes
    assert "will not add '<s>'" in " ".join(notes)


@pytest.mark.parametrize(
    ("kind", "edit", "message"),
    [
        ("qwen2", {}, "only LlamaForCausalLM .* holds .*Qwen2ForCausalLM"),
        ("llama", {"vocab_size": 10}, "has 10 ids and its tokenizer"),
        ("llama", {"num_hidden_layers": 3}, "layers.2.input_layernorm.weight is missing"),
        ("llama", {"num_hidden_layers": 1}, "layers.1.* has no place"),
        ("llama", {"rope_parameters": {"rope_type": "yarn", "factor": 2.0}}, "rope_type 'yarn'"),
        ("llama", None, "damaged or cut short"),
    ],
)
def test_a_model_that_cannot_be_written_is_refused_by_name(tmp_path, kind, edit, message):
    source = saved(tmp_path / "model", small(), tiny_model(small(), kind))
    if edit is None:
        os.truncate(source / "model.safetensors", 20_000)
    config = json.loads((source / "config.json").read_text())
    (source / "config.json").write_text(json.dumps(config | (edit or {})))
    with pytest.raises(ValueError, match=message):
        export(source, tmp_path / "m.gguf", to="gguf")
    assert list(tmp_path.iterdir()) == [source]
