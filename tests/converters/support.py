"""Holds the texts, Hub files and comparisons that the converters' tests share."""

import functools
import json
import shutil

import numpy as np
import tokenizers
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError

from ..helpers import convert_silently, require_hub

CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code <= 0xDFFF]
AWKWARD = [
    *("", " ", "oat", " oat", "  oat ", "yes , it is n't .", "load ▁▃▅ a▁b", "see <0x41> and A"),
    *("## Title a ##b", "Café\u0301 ﬁ Ⅳ İ", "a\r\n\tb\0\ufeff\u2028\x85", "👩‍👩‍👧 \U00040000 中文"),
    *("plum</s>pear </s> fig", "a <mask> b [MASK] c", "<s> x", "[UNK]<unk>"),
]
_CONFIGS = ["config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"]


@functools.cache
def from_hub(name):
    return convert_silently(require_hub(name))


def hub_file(name, file):
    return hf_hub_download(require_hub(name), file)


@functools.cache
def stock(name):
    return tokenizers.Tokenizer.from_file(hub_file(name, "tokenizer.json"))


def older_folder(name, files, folder):
    """Copies `files` and a Hub model's configs into `folder`, leaving out its tokenizer.json."""
    for file in files:
        shutil.copy(hub_file(name, file), folder)
    for file in _CONFIGS:
        try:
            shutil.copy(hub_file(name, file), folder)
        except EntryNotFoundError:
            continue
    return folder


def write(path, content):
    """Writes text or bytes as they are, and anything else as JSON. Returns the path."""
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=1)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def chunks(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


def stock_ids(tokenizer, texts):
    return [each.ids for each in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]


def assert_same_ids(tokenizer, encode, texts):
    """Checks that `tokenizer` gives the same ids as `encode`, the source's own batch call."""
    assert texts
    for batch in chunks(texts, 2000):
        ours = tokenizer.tokenize_batch(batch, allow_special=True)
        for index, theirs in enumerate(encode(batch)):
            assert np.array_equal(ours[index], theirs), ascii(batch[index][:300])
