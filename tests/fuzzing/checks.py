"""What counts as a proper refusal, and as a tokenizer that works."""

import contextlib
import os
import tempfile
import warnings
from pathlib import Path

from hf_trie_tokenizer import load
from hf_trie_tokenizer.core.facts import losses
from hf_trie_tokenizer.tokenizer import engine_of

TEXTS = ["", " The red fox's <s> plays, İ ﬁ é\u0301 中\0 [UNK] <0x41> ▁a ##b  </s>\n", "red  "]
# Saving waits for the disk, which would take most of the time.
MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


@contextlib.contextmanager
def folder_of(files):
    """A temporary folder with these files. Meanwhile warnings are dropped."""
    with (
        tempfile.TemporaryDirectory(dir=MEMORY) as folder,
        warnings.catch_warnings(action="ignore"),
    ):
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        yield Path(folder)


def unless_refused(read, place):
    """None after a refusal that names the place. Any other error fails the test."""
    try:
        return read()
    except (ValueError, FileNotFoundError) as error:
        if str(place) not in str(error):
            raise AssertionError("the message does not say which file is at fault") from error
        return None


def check_works(tokenizer, folder):
    """What was accepted must tokenize, and be the same after it is saved and loaded."""
    rows = [tokenizer.tokenize(text, allow_special=True) for text in TEXTS]
    for text, ids in zip(TEXTS, rows, strict=True):
        decoded = tokenizer.detokenize(ids)
        assert tokenizer.decode(tokenizer.encode(text, allow_special=True)) == decoded
        if not losses(engine_of(tokenizer).definition) and not tokenizer.config.add_prefix_space:
            assert decoded == text
    try:
        tokenizer.save(folder)
    except ValueError as error:
        if "needs a name that can be a file's" not in str(error) or folder.exists():
            raise
        return
    again = load(folder)
    assert again == tokenizer
    assert again.tokenize_batch(TEXTS, allow_special=True, threads=1).tolist() == rows
