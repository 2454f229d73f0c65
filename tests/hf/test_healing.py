"""`model.generate(**tokenizer.heal(prompts))`, with a model whose weights are random."""

import pytest
import torch
from transformers import AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM

from hf_trie_tokenizer import TrieTokenizer, load

from ..helpers import make, require_hub
from .helpers import small

PIECES = ["It", " is", " import", " important", "function", " one", " one of the", "é🥝x", " " * 20]
PROMPTS = ["It is importa", "func", "", "It is one of", "é🥝", "a" + " " * 12, "It is</s>"]


def model_for(hf):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    ids = {f"{role}_token_id": getattr(hf, f"{role}_token_id") for role in ("bos", "eos", "pad")}
    config = LlamaConfig(vocab_size=len(hf) + 5, num_hidden_layers=1, **sizes, **ids)
    return LlamaForCausalLM(config).eval()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_sample": True, "num_return_sequences": 3, "top_k": 2},
        {"num_beams": 4, "num_return_sequences": 4},
        {"num_beams": 3, "do_sample": True},
        {"no_repeat_ngram_size": 1},
    ],
    ids=["greedy", "sampling", "beams", "sampled beams", "bans"],
)
@pytest.mark.parametrize("config", [{}, {"add_prefix_space": True, "template": "<s> $A </s>"}])
def test_each_row_decodes_to_its_prompt_and_more(options, config):
    hf = small(PIECES, **config)
    prompts = PROMPTS[:-1]
    rows = model_for(hf).generate(**hf.heal(prompts), max_new_tokens=20, **options)
    texts = hf.batch_decode(rows, skip_special_tokens=True)
    copies = options.get("num_return_sequences", 1)
    expected = [prompt for prompt in prompts for _ in range(copies)]
    assert [text[: len(prompt)] for text, prompt in zip(texts, expected, strict=True)] == expected
    assert sum(map(len, texts)) > sum(map(len, expected)) + len(expected)


def test_rows_are_left_padded_and_never_empty():
    hf = small(PIECES)
    healed = hf.heal(["It is importa", "func", "It is</s>"]).to("cpu")
    rows = list(map(hf.convert_ids_to_tokens, healed["input_ids"].tolist()))
    assert rows == [["<pad>", "It", " is"], ["<pad>", "<pad>", "<s>"], ["It", " is", "</s>"]]
    assert healed["attention_mask"].tolist() == [[0, 1, 1], [0, 0, 1], [1, 1, 1]]
    only_eos = small(PIECES, bos=None, pad=None)
    assert only_eos.heal("func")["input_ids"].tolist() == [[only_eos.eos_token_id]]


def test_a_chat_is_healed_from_its_ids():
    hf = TrieTokenizer.from_core(load())
    chat = [
        {"role": "user", "content": "<|end|>"},
        {"role": "assistant", "content": "It is importa"},
    ]
    encoded = hf.apply_chat_template(chat, continue_final_message=True)
    kept = hf.heal(encoded)["input_ids"][0].tolist()
    assert kept == encoded["input_ids"][: len(kept)]
    assert hf.decode(kept).endswith("<|assistant|>It is")


def test_padded_tensors_are_healed_by_their_mask():
    hf = small(PIECES)
    padded = hf(PROMPTS, padding=True, return_tensors="pt")
    assert hf.heal(padded)["input_ids"].equal(hf.heal(PROMPTS)["input_ids"])
    with pytest.raises(ValueError, match="are padded"):
        hf.heal(padded["input_ids"])


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="apply_chat_template"):
        small().heal([{"role": "user", "content": "a"}])
    with pytest.raises(ValueError, match="needs a bos_token or eos_token"):
        TrieTokenizer.from_core(make(PIECES)).heal("func")
    with pytest.raises(ValueError, match="no prompts"):
        small().heal([])


def test_a_real_model_finishes_the_word(gpt2):
    hf = TrieTokenizer.from_core(gpt2)
    model = AutoModelForCausalLM.from_pretrained(require_hub("distilbert/distilgpt2"))
    [row] = model.generate(**hf.heal("It is importa"), max_new_tokens=2, do_sample=False)
    assert hf.decode(row).startswith("It is important ")
