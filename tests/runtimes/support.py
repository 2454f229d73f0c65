"""Provides the sample texts and the tiny models that the tests of other runtimes share."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from hf_trie_tokenizer import TrieTokenizer, load

TEXTS = [
    "One of the oldest questions: it's 1,250.50?",
    "def f(x):\n    return '\\x41\\n'\r\n\t",
    "naïve 你好 🥝 👨‍👩‍👧 ▁ Ġ <0x41>",
]
CHAT = [{"role": "user", "content": "Name a fruit."}]


def built_in():
    return TrieTokenizer.from_core(load())


def tiny_model(hf, kind="llama", **changes):
    """Returns a model with large random weights, so that attention and positions matter."""
    torch.manual_seed(0)
    options = {
        **{"vocab_size": len(hf), "hidden_size": 64, "intermediate_size": 64},
        **{"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2},
        **{"max_position_embeddings": 256, "initializer_range": 0.3},
        **{f"{role}_token_id": getattr(hf, f"{role}_token_id") for role in ("bos", "eos", "pad")},
    }
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **options | changes)).eval()


def saved(folder, hf, model):
    hf.save_pretrained(folder)
    model.save_pretrained(folder)
    return folder
