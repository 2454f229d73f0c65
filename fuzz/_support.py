"""What the targets share: their input's layout, a scratch folder, and what counts as working."""

import contextlib
import json
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

from hf_trie_tokenizer import Tokenizer, load
from hf_trie_tokenizer.converters import lines
from hf_trie_tokenizer.converters.report import losses
from hf_trie_tokenizer.core import vocabulary
from hf_trie_tokenizer.formats import trie_vocab

from ._mutation import SEPARATOR

Result = TypeVar("Result")

TEXTS = ["", " The red fox's <s> plays, İ ﬁ é\u0301 中\0 [UNK] <0x41> ▁a ##b  </s>\n", "red  "]
_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
_MAX_ID = 2000


def pack(*parts: Any) -> bytes:
    """One input from bytes, text, and values that are written as JSON."""
    texts = (part if isinstance(part, str | bytes) else json.dumps(part) for part in parts)
    return SEPARATOR.join(text.encode() if isinstance(text, str) else text for text in texts)


def unpack(data: bytes, count: int) -> list[bytes]:
    return [*data.split(SEPARATOR, count - 1), *[b""] * count][:count]


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder. Meanwhile the Hub is off and warnings are dropped.

    The highest id is lowered too: each vocabulary near the true limit would take seconds.
    """
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        if "HF_HUB_OFFLINE" not in os.environ:
            stack.callback(os.environ.pop, "HF_HUB_OFFLINE")
        else:
            stack.callback(os.environ.update, HF_HUB_OFFLINE=os.environ["HF_HUB_OFFLINE"])
        os.environ["HF_HUB_OFFLINE"] = "1"
        for module in (vocabulary, trie_vocab, lines):
            stack.enter_context(mock.patch.object(module, "MAX_ID", _MAX_ID))
        yield Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fuzz-", dir=_MEMORY)))


def put_files(folder: Path, names: list[str], contents: list[bytes]) -> None:
    """The names are the target's own. An empty content means that there is no such file."""
    for name, content in zip(names, contents, strict=True):
        if content:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)


def unless_refused(read: Callable[[], Result], place: object) -> Result | None:
    """None after a refusal that names the place. Any other error is a finding."""
    try:
        return read()
    except (ValueError, FileNotFoundError) as error:
        if str(place) not in str(error):
            raise AssertionError("the message does not say which file is at fault") from error
        return None


def check_works(tokenizer: Tokenizer, folder: Path) -> None:
    """What was accepted must tokenize, and be the same after it is saved and loaded."""
    rows = [tokenizer.tokenize(text, allow_special=True) for text in TEXTS]
    for text, ids in zip(TEXTS, rows, strict=True):
        decoded = tokenizer.detokenize(ids)
        assert tokenizer.decode(tokenizer.encode(text, allow_special=True)) == decoded
        if not losses(tokenizer) and not tokenizer.config.add_prefix_space:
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
