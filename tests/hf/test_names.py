"""A token can be looked up by the name that its source gives it."""

import pytest
import transformers

from hf_trie_tokenizer import TrieTokenizer

from ..helpers import convert_silently, require_hub
from .helpers import small


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["google-t5/t5-small", "openai-community/gpt2", "google-bert/bert-base-uncased"]
)
def test_every_name_of_the_source_gives_its_id(name):
    source = transformers.AutoTokenizer.from_pretrained(require_hub(name)).get_vocab()
    ours = TrieTokenizer.from_core(convert_silently(name))
    own = ours.get_vocab()
    wrong = {name for name, id_ in source.items() if ours.convert_tokens_to_ids(name) != id_}
    # In GPT-2 the name `é` means a byte, but here it means that letter. Where a source's name is
    # also one of ours, our meaning wins, because each id needs a unique name.
    assert wrong <= own.keys()
    assert not [name for name in wrong if name.isascii() or name[0] in "Ġ▁"]


def test_the_usual_spellings():
    tokenizer = small(["the ", " the", "ing", "▁own", " own"], add_prefix_space=True, unk="<unk>")
    names = {"▁the": " the", "Ġthe": " the", "the</w>": "the ", "##ing": "ing", "<0x0A>": "\n"}
    names |= {
        "Ċ": "\n",
        "▁own": "▁own",
        "é": "<unk>",
        "▁none": "<unk>",
        "</w>": "<unk>",
        "": "<unk>",
    }
    ids = tokenizer.convert_tokens_to_ids(list(names))
    assert tokenizer.convert_ids_to_tokens(ids) == list(names.values())
