"""Text and JSONL files: encodings, compression, line ends, long records and byte ranges."""

import bz2
import codecs
import contextlib
import dataclasses
import gzip
import itertools
import json
import lzma
import re
import sys
from collections import Counter
from collections.abc import Callable
from unittest import mock

from hf_trie_tokenizer.corpus import Corpus, blocks, compression, text
from hf_trie_tokenizer.corpus.corpus import most_ranges, read
from hf_trie_tokenizer.corpus.reading import Reading

from ._support import pack, scratch, unless_refused, unpack

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_KINDS = [("a.jsonl", "file"), ("a.txt", "file"), ("a.txt", "line"), ("a.txt", "paragraph")]
_PACKERS: list[Callable[[bytes], bytes]] = [
    lambda data: gzip.compress(data, mtime=0),
    lambda data: lzma.compress(data, preset=0),
    lambda data: bz2.compress(data, 1),
    zstd.compress,
]
_BLOCK_BYTES = 64
_NO_LIMIT = 2**26
_MAX_TEXT_BYTES = 2**14


def seeds() -> list[bytes]:
    records = '{"text": "one"}\r\n\n{"id": NaN, "text": "\\ud800 é\\n"}\n{"a": [{}], "text": ""}\n'
    prose = "One é\r\ntwo\n\n \nthree 🥝\r\rfour\n"
    found = []
    for kind, content in enumerate([records, prose, prose, prose]):
        stored = [content.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32")]
        stored += [packer(stored[0]) * 2 for packer in _PACKERS] + [stored[0] + b"[\xff\n{"]
        found += [pack(bytes([kind, n % 2, n, n * 9, 7, n]), each) for n, each in enumerate(stored)]
        found.append(pack(bytes([kind, 3, 9, 0, 99, 0]), content + "long " * 60 + "\n" + content))
    return found


def check(data: bytes) -> None:
    header, content = unpack(data, 2)
    kind, flags, block_bytes, limit, step, packer = header.ljust(6, b"\0")[:6]
    name, split = _KINDS[kind % len(_KINDS)]
    most = 4 * _BLOCK_BYTES + limit if flags & 2 else _NO_LIMIT  # A limit is never below a block.
    if _is_bomb(content):
        return
    with scratch() as folder:
        path = folder / name

        def outcome(stored: bytes, block: int = _BLOCK_BYTES, step: int = 0) -> object:
            path.write_bytes(stored)
            # Without a format the reader guesses from its first block, whose size is changed here.
            format = "jsonl" if name == "a.jsonl" else "text"
            corpus = Corpus(path, format=format, split=split, skip_bad=bool(flags & 1))
            corpus.options = dataclasses.replace(corpus.options, max_record_bytes=most)
            return unless_refused(lambda: _documents(corpus, block, step), path)

        whole = outcome(content)
        unless_refused(lambda: list(Corpus(path, split=split, skip_bad=bool(flags & 1))), path)
        assert outcome(content, 1 + block_bytes % _BLOCK_BYTES) == whole
        assert outcome(content, step=max(step + 1, len(content) // 20)) == whole
        if compression.codec_of(content):
            return
        halves = content[:step], content[step:]
        assert outcome(b"".join(map(_PACKERS[packer % len(_PACKERS)], halves))) == whole
        if not flags & 2 and (expected := _plainly(content, name, split)):
            assert isinstance(whole, tuple)
            assert whole[0] == expected


def _documents(corpus: Corpus, block_bytes: int, step: int) -> tuple[list[str], object, object]:
    """With what was skipped and changed. `step` is the size of each range, or 0 for one range."""
    (file,) = corpus.files
    with contextlib.ExitStack() as stack:
        for module in (blocks, compression, text):
            stack.enter_context(mock.patch.object(module, "BLOCK_BYTES", block_bytes))
        stack.enter_context(mock.patch.object(blocks, "_HEAD_BYTES", _BLOCK_BYTES))
        if not (step and file.size and most_ranges(file, corpus.options) > 1):
            documents = list(corpus)
            "".join(documents).encode()  # A lone surrogate would raise.
            return documents, +corpus.skipped, +corpus.changed
        counts = Counter[str](), Counter[str]()
        ranges = itertools.pairwise([*range(0, file.size, step), file.size])
        readings = (Reading(file, *each, corpus.options, *counts) for each in ranges)
        return [each for one in readings for batch in read(one) for each in batch.texts], *counts


def _plainly(content: bytes, name: str, split: str) -> list[str] | None:
    """The documents of a flawless file, as the manual defines them."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    try:
        source = content.decode(json.detect_encoding(content) if is_wide else "utf-8-sig")
        if name == "a.jsonl":
            texts = [json.loads(line)["text"] for line in source.split("\n") if line.strip()]
            return [re.sub("[\ud800-\udfff]", "\ufffd", each) for each in texts]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    lines = re.split("\r\n|\r|\n", source)
    runs = itertools.groupby(lines, lambda line: bool(line.encode().strip()))
    paragraphs = ["\n".join(run) for has_text, run in runs if has_text]
    return {"file": [source], "line": list(filter(None, lines)), "paragraph": paragraphs}[split]


def _is_bomb(content: bytes) -> bool:
    """The reader streams such a file, but this target would hold all of its text."""
    if not (codec := compression.codec_of(content)):
        return False
    sizes = itertools.accumulate(map(len, compression.decompressed(iter([content]), codec, "")))
    with contextlib.suppress(ValueError):
        return any(size > _MAX_TEXT_BYTES for size in sizes)
    return False
