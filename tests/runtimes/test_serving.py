"""What servers run: two libraries for constrained generation, and vLLM's tokenizer code."""

import json
import os
import re

import pytest
from transformers import PreTrainedTokenizerFast

from hf_trie_tokenizer import TrieTokenizer, export, load
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import installed_apart, run_python
from ..hf.helpers import small
from .support import CHAT, TEXTS, built_in, tiny_model

pytestmark = pytest.mark.slow

PATTERN = r"X is one of the (best|worst) [0-9]{3} (é|🥝|▁|语){4}\n"


@pytest.fixture(scope="module", params=["built-in", "gpt2", "prefix space"])
def saved(request, tmp_path_factory):
    """Our class, and the stock class on the folder that it saves."""
    core = request.getfixturevalue("gpt2") if request.param == "gpt2" else load()
    options = {"add_prefix_space": True} if request.param == "prefix space" else {}
    hf, folder = TrieTokenizer.from_core(core, **options), tmp_path_factory.mktemp("saved")
    hf.save_pretrained(folder)
    return hf, PreTrainedTokenizerFast.from_pretrained(folder)


def with_xgrammar(stock, model):
    import xgrammar
    from xgrammar.contrib.hf import LogitsProcessor

    info = xgrammar.TokenizerInfo.from_huggingface(stock, vocab_size=model.config.vocab_size)
    return LogitsProcessor(xgrammar.GrammarCompiler(info, max_threads=1).compile_regex(PATTERN))


def with_llguidance(stock, model):
    import llguidance.hf
    import torch

    tokenizer = llguidance.hf.from_tokenizer(stock, n_vocab=model.config.vocab_size)
    matcher = llguidance.LLMatcher(tokenizer, llguidance.LLMatcher.grammar_from_regex(PATTERN))

    def constrain(ids, scores):
        assert ids.shape[1] == 1 or matcher.consume_token(ids[0, -1].item()), matcher.get_error()
        allowed = torch.tensor(list(matcher.compute_logit_bias()), dtype=torch.bool)
        return scores.masked_fill(~allowed, -torch.inf)

    return constrain


@pytest.mark.parametrize("library", [with_xgrammar, with_llguidance])
def test_a_random_model_writes_what_the_grammar_allows(library, saved):
    hf, given = saved
    model = tiny_model(hf, num_hidden_layers=1)
    for _ in range(4):
        [row] = model.generate(
            **hf("a", return_tensors="pt"),
            logits_processor=[library(given, model)],
            do_sample=True,
            max_new_tokens=60,
        )
        assert row[-1] == hf.eos_token_id
        assert re.fullmatch(PATTERN, hf.decode(row[:-1]).removeprefix("a"))


def test_both_libraries_see_the_bytes_of_every_piece(saved):
    import llguidance.hf
    import xgrammar

    hf, stock = saved
    pieces = {i: p for i, p in enumerate(engine_of(hf.core).matchable) if p and p != b"\xff"}
    for given in (stock, hf):
        seen = llguidance.hf.from_tokenizer(given)
        assert {id_: seen.decode_bytes([id_]) for id_ in pieces} == pieces
    for given in (stock, hf):
        if given is hf and hf.core.config.match == "byte":
            with pytest.raises(
                ValueError, match=r"xgrammar would misread.*PreTrainedTokenizerFast"
            ):
                xgrammar.TokenizerInfo.from_huggingface(hf)
            continue
        decoded = xgrammar.TokenizerInfo.from_huggingface(given).decoded_vocab
        assert [(p, decoded[id_]) for id_, p in pieces.items() if decoded[id_] != p] == []


@pytest.mark.parametrize("pieces", [["a▁b"], ["red", "red"], ["<0x41>"]])
def test_xgrammar_is_refused_the_names_that_it_would_misread(pieces):
    import xgrammar

    hf = small(pieces)
    with pytest.raises(ValueError, match="xgrammar would misread"):
        xgrammar.TokenizerInfo.from_huggingface(hf)
    assert json.loads(hf.backend_tokenizer.to_str())["model"]["type"] == "WordLevel"


# What these modules of vLLM import, beside what the tests have. None needs a GPU.
VLLM_NEEDS = """blake3 cachetools cbor2 einops ijson meteorjson msgspec openai oss-harmony pillow
    prometheus-client py-cpuinfo pybase64 pyzmq uvloop jiter distro sniffio"""
IN_VLLM = """if True:
    import json, sys, types
    sys.modules["hf_trie_tokenizer"] = None
    from vllm.sampling_params import SamplingParams
    from vllm.tokenizers import get_tokenizer
    from vllm.v1.engine.detokenizer import FastIncrementalDetokenizer, SlowIncrementalDetokenizer
    folder, texts, chat = json.loads(sys.argv[1])
    tokenizer = get_tokenizer(folder)
    rows, streamed = list(map(tokenizer.encode, texts)), []
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
    request = types.SimpleNamespace(
        request_id="a", prompt_token_ids=prompt, prompt_embeds=None,
        sampling_params=SamplingParams(),
    )
    for kind in (FastIncrementalDetokenizer, SlowIncrementalDetokenizer):
        for row in rows:
            stream, parts = kind(tokenizer, request), []
            for id_ in row:
                stream.update([id_], False)
                parts.append(stream.get_next_output_text(False, True))
            streamed.append("".join(parts))
    print(json.dumps([rows, prompt, streamed]))"""


def test_vllm_tokenizes_and_streams_the_exported_folder(tmp_path):
    hf = built_in()
    hf.save_pretrained(tmp_path / "model")
    tiny_model(hf).config.save_pretrained(tmp_path / "model")
    export(tmp_path / "model", tmp_path / "out")
    folders = [installed_apart("vllm==0.36.0"), installed_apart(*VLLM_NEEDS.split())]
    printed = run_python(
        IN_VLLM,
        json.dumps([str(tmp_path / "out"), TEXTS, CHAT]),
        PYTHONPATH=os.pathsep.join(map(str, folders)),
        HF_TRIE_HOOK="0",
        VLLM_NO_USAGE_STATS="1",
    )
    prompt = hf.apply_chat_template(CHAT, add_generation_prompt=True)["input_ids"]
    assert json.loads(printed.splitlines()[-1]) == [hf(TEXTS)["input_ids"], prompt, TEXTS * 2]
