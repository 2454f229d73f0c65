import warnings
from importlib.metadata import version
from pathlib import Path

from packaging.version import Version
from transformers import ProcessorMixin

from hf_trie_tokenizer import TrieTokenizer

from ..helpers import make

ROLES = {"bos": "<s>", "eos": "</s>", "pad": "<pad>"}
PIECES = ["the", " the", " cat", " sat", " on", " mat", " on the", "at", "  ", "é", " told", "oat"]


def is_before(package, release):
    return Version(version(package)) < Version(release)


# Before 0.23.3, `tokenizers` stops reading a text soon after `max_length`. It therefore drops
# windows, and misjudges which text of a pair is the longer. When it truncates on the left, it also
# numbers the words from where it started to read.
STOCK_TRUNCATES_WRONGLY = is_before("tokenizers", "0.23.3")


class TextProcessor(ProcessorMixin):
    """A processor with only the base class's methods, which needs no library for images."""

    def __init__(self, tokenizer, chat_template=None):
        super().__init__(tokenizer, chat_template=chat_template)


def small(pieces=PIECES, options=None, **config):
    """Returns a small `TrieTokenizer`. `config` goes to the core, and `options` to `from_core`."""
    return TrieTokenizer.from_core(make(pieces, **ROLES | config), **options or {})


def small_wordpiece(**options):
    letters = "abcdefghijklmnopqrstuvwxyz0123456789"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "sat", "on", "##at"]
    core = make(
        [*pieces, *letters, *".,!?", *(f"##{letter}" for letter in letters)],
        **{"wordpiece": True, "fallback": "unk", "normalization": "bert", "lowercase": True},
        **{"pad": "[PAD]", "unk": "[UNK]", "mask": "[MASK]", "template": "[CLS] $A [SEP]"},
        pair_template="[CLS] $A [SEP] $B:1 [SEP]:1",
    )
    return TrieTokenizer.from_core(core, cls_token="[CLS]", sep_token="[SEP]", **options)


def save_silently(tokenizer, folder):
    """Saves a tokenizer without warnings, and returns whether tokenizer.json was written."""
    with warnings.catch_warnings(action="ignore"):
        tokenizer.save_pretrained(folder)
    return Path(folder, "tokenizer.json").exists()


def files_of(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
