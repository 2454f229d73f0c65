"""Tests that only `compat.py` uses transformers' private names, and that basic calls need none."""

import re
from pathlib import Path

import transformers
from transformers import PreTrainedTokenizer

from hf_trie_tokenizer import TrieTokenizer
from hf_trie_tokenizer.hf import compat

from ..helpers import run_python
from .helpers import TextProcessor, is_before, small


def private_names(*kinds):
    return {name for kind in kinds for name in vars(kind) if re.match("_[a-z]", name)}


STOCK_NAMES = private_names(*compat.PrivateHooks.__mro__[1:]) | {
    name for name in compat.stock_attributes() if name.startswith("_")
}


def test_only_private_hooks_defines_private_names_of_transformers():
    ours = TrieTokenizer.__mro__[: TrieTokenizer.__mro__.index(compat.PrivateHooks)]
    assert private_names(*ours) & STOCK_NAMES == set()
    assert issubclass(TrieTokenizer, PreTrainedTokenizer)


def test_each_private_name_in_compat_is_one_that_transformers_uses():
    root = Path(transformers.__file__).parent
    files = [*root.glob("tokenization_*.py"), root / "utils" / "hub.py"]
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    used = {*private_names(compat.PrivateHooks), *compat.HOOKS_THAT_RUN}
    used |= {"_encodings", "_n_sequences", "_pad_token_type_id", "_processor_class"}
    if is_before("transformers", "5.24"):
        used -= {"_mark_chat_inputs", "_get_control_tokens"}
    used |= {"_eventual_warn_about_too_long_sequence"}
    assert [name for name in used if not re.search(rf"\b{name}\b", source)] == []


RENAMED = """if True:
    import re, transformers
    from transformers.utils import chat_template_utils

    kinds = {*transformers.PreTrainedTokenizer.__mro__, transformers.TokenizersBackend}
    for name in [name for name in vars(chat_template_utils) if re.match("_CONTROL|_normal", name)]:
        delattr(chat_template_utils, name)
    for kind in kinds:
        for name, value in list(vars(kind).items()):
            if re.match("_[a-z]", name) and callable(value):
                delattr(kind, name)

    from hf_trie_tokenizer import TrieTokenizer, load

    hf = TrieTokenizer.from_core(load(), model_max_length=1)
    hf.add_special_tokens({"sep_token": "<sep>"})
    rows = hf(["one<sep>", "two words"], padding=True)["input_ids"]
    chat = hf.apply_chat_template([{"role": "user", "content": "<|end|>"}])["input_ids"]
    print(hf.batch_decode(rows), hf.decode(chat), hf.pad({"input_ids": [[1], []]}).attention_mask)
"""


def test_everyday_calls_need_none_of_the_private_methods():
    printed = run_python(RENAMED, HF_TRIE_HOOK="0").splitlines()[-1]
    assert printed == "['one<sep>', 'two words'] <|user|><|end|><|end|> [[1], [0]]"


def test_a_processor_takes_it_for_a_fast_tokenizer():
    template = (
        "{{ messages[0].content[0].text }}"
        "{% generation %}{{ messages[1].content[0].text }}</s>{% endgeneration %}"
    )
    turns = {"user": "the cat", "assistant": " sat"}
    chat = [{"role": r, "content": [{"type": "text", "text": text}]} for r, text in turns.items()]
    encoded = TextProcessor(small(), template).apply_chat_template(
        [chat], tokenize=True, return_dict=True, return_assistant_tokens_mask=True
    )
    assert list(map(int, encoded["assistant_masks"][0])) == [0, 0, 1, 1]
