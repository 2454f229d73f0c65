"""Tests the export to GGUF by running it in unmodified llama.cpp."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import time
import timeit
import urllib.error
import urllib.request

import pytest
import torch
from safetensors.torch import save_model
from tokenizers import AddedToken

from hf_trie_tokenizer import TrieTokenizer, export, load
from hf_trie_tokenizer.exporting.gguf_file import END_NAMES
from hf_trie_tokenizer.exporting.gguf_vocabulary import LlamaCppTokenizer, token_list
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import convert_silently, make, run_command
from ..hf.helpers import files_of, small
from .support import CHAT, TEXTS, built_in, saved, tiny_model

pytestmark = pytest.mark.slow

LLAMA_3 = {
    **{"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0},
    **{"low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 32},
}
LINEAR = {"rope_type": "linear", "factor": 4.0}
# Each architecture has one case that always runs. `--exhaustive` adds the variants.
MODELS = {
    "llama": ("llama", {"rope_parameters": LLAMA_3, "vocab_size": 320, "head_dim": 32}),
    "mistral": ("mistral", {"head_dim": 32}),
    "qwen2": ("qwen2", {"rope_parameters": LINEAR}),
    "qwen3": ("qwen3", {"head_dim": 32, "tie_word_embeddings": True}),
}
VARIANTS = {
    "llama plain": ("llama", {}),
    "llama tied": ("llama", {"tie_word_embeddings": True}),
    "llama biases": ("llama", {"attention_bias": True, "mlp_bias": True}),
    "llama linear": ("llama", {"rope_parameters": LINEAR}),
    "mistral linear": ("mistral", {"rope_parameters": LINEAR, "sliding_window": None}),
    "qwen2 tied": ("qwen2", {"tie_word_embeddings": True, "vocab_size": 320}),
    "qwen3 linear": ("qwen3", {"rope_parameters": LINEAR}),
}


def pytest_generate_tests(metafunc):
    if "architecture" in metafunc.fixturenames:
        cases = MODELS | VARIANTS if metafunc.config.getoption("--exhaustive") else MODELS
        metafunc.parametrize("architecture", cases.values(), ids=cases)


def program(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on the PATH")
    return path


def run_tokenize(path, text):
    command = [program("llama-tokenize"), "-m", path, "--stdin", "--ids", "--no-escape"]
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return done


def llama_ids(path, text):
    return json.loads(run_tokenize(path, text).stdout)


def llama_ends(path):
    """Returns the names of the tokens at which llama.cpp says that it will stop."""
    log = run_tokenize(path, "a").stderr.decode(errors="replace")
    return set(re.findall(r"EOG token +=\s*\d+ '(.*)'", log))


@contextlib.contextmanager
def serving(path):
    """Runs llama-server on a GGUF file, and yields a function that sends it a request."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program("llama-server"), "-m", path, "--port", str(port), "--host", "127.0.0.1"]
    # By default llama.cpp rounds its KV cache to 16 bits, which transformers does not do.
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


def test_a_piece_and_an_added_token_with_the_same_text_keep_their_ids(tmp_path):
    make(["END", "a"], eos="</s>").save(tmp_path / "plain")
    options = ["--special-token", "END=300", "--out", tmp_path / "both"]
    run_command("convert", tmp_path / "plain", *options)
    export(tmp_path / "both", tmp_path / "v.gguf", to="gguf")
    assert llama_ids(tmp_path / "v.gguf", "aENDa") == [1, 300, 1]


def random_model(hf, kind, **changes):
    """Returns a model whose norms and biases affect its output, and which writes only ASCII."""
    model = tiny_model(hf, kind, **changes)
    for weight in model.parameters():
        weight.data += torch.randn_like(weight) * 0.3 * (weight.ndim == 1)
    # The server fails on a completion that is not UTF-8.
    model.lm_head.weight.data[hf.core.id(b"\x80") :] = 0
    return model


def test_llama_cpp_gives_the_same_greedy_continuation(tmp_path, architecture):
    hf = small()
    kind, changes = architecture
    model = random_model(hf, kind, **changes)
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
    assert len(set(found["tokens"])) > 4
    assert given + found["tokens"] == expected


@pytest.mark.parametrize("to", ["gguf", "transformers"])
def test_an_index_cannot_bring_in_weights_from_outside_the_folder(tmp_path, to):
    hf, folder = small(), tmp_path / "model"
    hf.save_pretrained(folder)
    random_model(hf, "llama").save_pretrained(folder, max_shard_size="100KB")
    index = folder / "model.safetensors.index.json"
    shard = min(folder.glob("model-*.safetensors"))
    shard.rename(tmp_path / shard.name)
    index.write_text(index.read_text().replace(shard.name, f"../{shard.name}"))
    with pytest.raises(ValueError, match="no relative path inside"):
        export(folder, tmp_path / "out", to=to)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("kind", "changes", "context"),
    [
        ("mistral", {}, 32),
        ("qwen2", {"use_sliding_window": True, "max_window_layers": 1}, 32),
        ("qwen2", {"use_sliding_window": True, "max_window_layers": 2}, 256),
    ],
)
def test_the_context_ends_with_a_sliding_window(tmp_path, kind, changes, context):
    hf = small()
    source = saved(tmp_path / "model", hf, random_model(hf, kind, sliding_window=32, **changes))
    notes = export(source, tmp_path / "m.gguf", to="gguf").notes
    assert ("sliding window of 32 tokens" in " ".join(notes)) == (context == 32)
    with serving(tmp_path / "m.gguf") as ask:
        assert ask("props")["default_generation_settings"]["n_ctx"] == context


def test_a_tied_pair_may_be_stored_under_the_name_of_the_head(tmp_path):
    model = tiny_model(small(), tie_word_embeddings=True)
    source = saved(tmp_path / "model", small(), model)
    export(source, tmp_path / "usual.gguf", to="gguf")
    save_model(model, source / "model.safetensors")
    assert b'"model.embed_tokens.weight":{' not in (source / "model.safetensors").read_bytes()
    export(source, tmp_path / "head.gguf", to="gguf")
    assert (tmp_path / "head.gguf").read_bytes() == (tmp_path / "usual.gguf").read_bytes()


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
    source = saved(tmp_path / "delphi3", hf, model.bfloat16())
    assert "--jinja" in " ".join(export(source, tmp_path / "m.gguf", to="gguf").notes)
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


def with_stripping_marker():
    hf = with_tokens(AddedToken("<a>", special=True, rstrip=True))
    hf.chat_template = "{% for message in messages %}<a> {{ message.content }}{% endfor %}"
    return hf


@pytest.mark.parametrize(
    ("tokenizer", "message", "text"),
    [
        (lambda: small(template="<s> $A"), "does not add '<s>'", "the cat"),
        (lambda: small(template="$A </s>"), "does not add '</s>'", "the cat"),
        (lambda: small(normalization="nfc"), "no normalizer", "e\u0301"),
        (lambda: small(add_prefix_space=True), "no prefix space", "cat"),
        (lambda: with_tokens(AddedToken("fig", single_word=True)), "single_word for 'fig'", "figs"),
        (with_stripping_marker, "single_word for '<a>'", "<a> b"),
        (lambda: with_tokens("of", "fig"), "'of' and 'fig' overlap", "ofig"),
        (lambda: with_tokens("aba", "abc"), "'aba' and 'abc' overlap", None),
        (lambda: with_tokens("a\\b"), "with a backslash", None),
        (lambda: small(["a", "a\0", "b"]), "piece with NUL", "a\0"),
    ],
)
def test_what_would_change_ids_is_refused_unless_inexact(tmp_path, tokenizer, message, text):
    hf, path = tokenizer(), tmp_path / "v.gguf"
    with pytest.raises(ValueError, match=f"would give other ids, because .*{message}.*--inexact"):
        export(hf, path, to="gguf")
    assert list(tmp_path.iterdir()) == []
    assert message in " ".join(export(hf, path, to="gguf", inexact=True).notes)
    if text:
        assert llama_ids(path, text) != hf(text)["input_ids"]
    # Text that avoids the difference keeps its ids.
    plain = "the cat a\\b ba"
    typed = f" {plain}" if hf.core.config.add_prefix_space else plain
    assert llama_ids(path, typed) == hf(plain, add_special_tokens=False)["input_ids"]


@pytest.mark.parametrize(
    ("config", "message"), [({"wordpiece": True}, "WordPiece rule"), ({}, "unknown token")]
)
def test_what_llama_cpp_cannot_run_is_refused_even_if_inexact(tmp_path, config, message):
    tok = make([], fallback="unk", unk="?", **config)
    with pytest.raises(ValueError, match=f"cannot run this tokenizer, because .* no {message}"):
        export(tok, tmp_path / "v.gguf", to="gguf", inexact=True)


def test_the_check_cuts_out_overlapping_tokens_as_llama_cpp_does(tmp_path):
    tok = with_tokens("of", "fig", "gggg", "éofigé").core
    text = "ofig figgggg ofof gggggggggof éofigé éofig"
    report = export(tok, tmp_path / "v.gguf", to="gguf", corpus=[text], inexact=True)
    assert "0 of 1 document" in report.checked[0]
    imitation = LlamaCppTokenizer(*token_list(engine_of(tok), len(tok)))
    assert imitation.tokenize(text) == llama_ids(tmp_path / "v.gguf", text)


def test_the_time_is_linear_in_the_number_of_special_tokens(tmp_path):
    def seconds(count):
        # The end of each of these tokens is the start of all the others.
        tok = make(["a"], special_tokens=[f"|token {number}|" for number in range(count)])
        # `timeit` turns off the garbage collector, whose pauses depend on what earlier tests left.
        timer = timeit.Timer(
            lambda: export(tok, tmp_path / f"{count}.gguf", to="gguf"), timer=time.process_time
        )
        return min(timer.repeat(repeat=3, number=1))

    assert seconds(8000) < 30 * seconds(800)


def test_a_note_lists_the_tokens_at_which_llama_cpp_stops_by_name(tmp_path):
    hf = TrieTokenizer.from_core(make(["<EOT>"], eos="<|endoftext|>"))
    hf.add_tokens(["<s>", "</s>", AddedToken("<|file_sep|>", special=True)])
    notes = export(hf, tmp_path / "v.gguf", to="gguf").notes
    assert llama_ends(tmp_path / "v.gguf") == {"<|endoftext|>", "</s>", "<|file_sep|>"}
    assert "llama.cpp may also stop at '</s>', '<|file_sep|>', by name alone." in notes


def test_llama_cpp_stops_at_each_name_that_we_list(tmp_path, pytestconfig):
    if not pytestconfig.getoption("--exhaustive"):
        pytest.skip("it runs llama.cpp once for each name: pass --exhaustive")
    for number, name in enumerate(sorted(END_NAMES)):
        export(make([], special_tokens=[name]), tmp_path / f"{number}.gguf", to="gguf")
        assert llama_ends(tmp_path / f"{number}.gguf") == {name}


@pytest.mark.parametrize(
    ("kind", "edit", "message"),
    [
        ("gemma", {}, "only LlamaForCausalLM, .* holds .*GemmaForCausalLM"),
        ("qwen3", {"architectures": ["Qwen3Model"]}, "holds .*Qwen3Model"),
        ("qwen3", {"rope_parameters": LLAMA_3}, "rope_type 'llama3'"),
        ("qwen2", {"head_dim": 32}, "head_dim 32"),
        ("mistral", {"vocab_size": 400}, r"embed_tokens.weight has the shape \(\d+, 64\)"),
        ("llama", {"vocab_size": 10}, "has 10 ids and its tokenizer"),
        ("llama", {"num_hidden_layers": 3}, "layers.2.input_layernorm.weight is missing"),
        ("llama", {"num_hidden_layers": 1}, "layers.1.* has no place"),
        ("llama", {"rope_parameters": {"rope_type": "yarn", "factor": 2.0}}, "rope_type 'yarn'"),
        ("llama", {"auto_map": {"AutoModelForCausalLM": "mine.Model"}}, "names code for AutoModel"),
        ("llama", {"auto_map": {"AutoConfig": "a/b--mine.Config"}}, "names code for AutoConfig"),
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


@pytest.mark.parametrize(("folder", "has_base"), [(".", True), ("law", True), (".", False)])
def test_an_adapter_is_refused_and_not_dropped(tmp_path, folder, has_base):
    small().save_pretrained(source := tmp_path / "model")
    if has_base:
        tiny_model(small()).save_pretrained(source)
    (source / folder).mkdir(exist_ok=True)
    (source / folder / "adapter_config.json").write_text("{}")
    torch.save({}, source / folder / "adapter_model.bin")
    with pytest.raises(ValueError, match="has an adapter, which the GGUF file would lack"):
        export(source, tmp_path / "m.gguf", to="gguf")
    assert list(tmp_path.iterdir()) == [source]


def test_weights_without_a_config_are_refused_and_not_dropped(tmp_path):
    small().save_pretrained(tmp_path / "model")
    torch.save({}, tmp_path / "model" / "pytorch_model.bin")
    with pytest.raises(ValueError, match="has weights and no config"):
        export(tmp_path / "model", tmp_path / "m.gguf", to="gguf")


def test_a_bias_that_llama_cpp_would_not_load_is_refused(tmp_path):
    source = saved(tmp_path / "model", small(), tiny_model(small(), "qwen3", attention_bias=True))
    with pytest.raises(ValueError, match=r"_proj\.bias .* has no place in the Qwen3ForCausalLM"):
        export(source, tmp_path / "m.gguf", to="gguf")
