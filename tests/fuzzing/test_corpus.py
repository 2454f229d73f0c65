import bz2
import codecs
import contextlib
import csv
import dataclasses
import gzip
import io
import itertools
import json
import lzma
import re
import sys
from collections import Counter
from unittest import mock

from hypothesis import event, given, settings
from hypothesis import strategies as st

from hf_trie_tokenizer.corpus import Corpus, blocks, compression, text
from hf_trie_tokenizer.corpus.corpus import most_ranges, read
from hf_trie_tokenizer.corpus.reading import Reading
from hf_trie_tokenizer.corpus.skipping import refuse_mostly_bad

from .checks import folder_of, unless_refused
from .damage import damaged

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BLOCK = 64
SPLITS = ["file", "line", "paragraph"]
PACKERS = [
    lambda data: gzip.compress(data, mtime=0),
    lambda data: lzma.compress(data, preset=0),
    lambda data: bz2.compress(data, 1),
    zstd.compress,
]
RECORDS = '{"text": "one"}\r\n\n{"id": NaN, "text": "\\ud800 é\\n"}\n{"a": [{}], "text": ""}\n'
ARRAY = '[{"text": "one"},\r\n {"id": -Infinity, "text": "\\ud800 é\\n"}, {"text": "", "n": 1e5}]\n'
TABLE = 'id,text\r\n1,one\n\n2,"é, ""so""\nit is"\n3,\n'
FORMATS = {"a.jsonl": "jsonl", "a.json": "jsonl", "a.csv": "csv", "a.tsv": "tsv", "a.txt": "text"}
PROSE = "One é\r\ntwo\n\n \nthree 🥝\r\rfour\n"


def seeds():
    sources = RECORDS, ARRAY, TABLE, TABLE.replace(",", "\t"), PROSE
    for name, source in zip(FORMATS, sources, strict=True):
        plain = source.encode()
        stored = [plain, plain * 3, plain + b"[\xff\n{", plain + b"long " * 60 + b"\n" + plain]
        stored += [source.encode(codec) for codec in ("utf-8-sig", "utf-16", "utf-32")]
        yield from ({name: each} for each in stored + [pack(plain) * 2 for pack in PACKERS])


def test_every_seed_is_read():
    for files, split, limit in itertools.product(seeds(), SPLITS, [None, 4 * BLOCK]):
        ((name, content),) = files.items()
        is_flawed = b"[\xff" in content or b"long " in content
        may_be_refused = is_flawed and (name == "a.json" or split == "file" or "sv" in name)
        if name == "a.txt" or split == "line":
            assert check(files, split, skip_bad=True, limit=limit) or may_be_refused


@settings(max_examples=2 * settings().max_examples)
@given(
    files=damaged(lambda: list(seeds())),
    split=st.sampled_from(SPLITS),
    skip_bad=st.booleans(),
    limit=st.none() | st.integers(4 * BLOCK, 8 * BLOCK),  # A limit is never below a block.
    block=st.integers(1, BLOCK),
    step=st.integers(1, 256),
    pack=st.sampled_from(PACKERS),
)
def test_blocks_ranges_and_compression_do_not_change_what_is_read(files, **options):
    event("accepted", check(files, **options))


def check(files, split, skip_bad, limit, block=5, step=7, pack=PACKERS[0]):
    ((name, content),) = files.items()
    format, split = FORMATS[name], split if name == "a.txt" else "file"

    def outcome(stored, block=BLOCK, step=None):
        path.write_bytes(stored)
        # Without a format the reader guesses from its first block, whose size is changed here.
        corpus = Corpus(path, format=format, split=split, skip_bad=skip_bad)
        if limit:
            corpus.options = dataclasses.replace(corpus.options, max_record_bytes=limit)
        return unless_refused(lambda: documents_and_counts(corpus, block, step), path)

    with folder_of(files) as folder:
        path = folder / name
        unless_refused(lambda: list(Corpus(path, split=split, skip_bad=skip_bad)), path)
        whole = outcome(content)
        assert outcome(content, block) == whole
        assert outcome(content, step=max(step, len(content) // 20)) == whole
        if not compression.compression_of(content):
            assert outcome(pack(content[:step]) + pack(content[step:])) == whole
            if not limit and (expected := plain_documents(content, format, split)):
                assert (whole and whole[0]) == expected
    return whole is not None


def documents_and_counts(corpus, block, step):
    """With what was skipped and changed. `step` is the size of each range."""
    (file,) = corpus.files
    with contextlib.ExitStack() as stack:
        for module in (blocks, compression, text):
            stack.enter_context(mock.patch.object(module, "BLOCK_BYTES", block))
        stack.enter_context(mock.patch.object(blocks, "_HEAD_BYTES", BLOCK))
        if not (step and file.size and most_ranges(file, corpus.options) > 1):
            documents = list(corpus)
            assert not re.search("[\ud800-\udfff]", "".join(documents))
            return documents, +corpus.skipped, +corpus.changed
        counts = Counter(), Counter()
        ranges = itertools.pairwise([*range(0, file.size, step), file.size])
        readings = (Reading(file, *each, corpus.options, *counts) for each in ranges)
        documents = [each for one in readings for batch in read(one) for each in batch.texts]
        refuse_mostly_bad([file], len(documents), counts[0])
        return documents, *counts


def plain_documents(content, format, split):
    """The documents of a flawless file, as the manual defines them."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    try:
        source = content.decode(json.detect_encoding(content) if is_wide else "utf-8-sig")
        if format == "jsonl":
            lines = (json.loads(line) for line in source.split("\n") if line.strip())
            records = json.loads(source) if source.startswith('[{"') else lines
            return [re.sub("[\ud800-\udfff]", "\ufffd", each["text"]) for each in records]
        if format != "text":
            delimiter = "," if format == "csv" else "\t"
            rows = csv.reader(io.StringIO(source, newline=""), delimiter=delimiter, strict=True)
            header, *rows = filter(None, rows)
            is_flawless = header == ["id", "text"] and all(each.isdecimal() for each, _ in rows)
            if format == "tsv" and '"' in source:  # Quotes count only as a writer puts them.
                written = io.StringIO()
                csv.writer(written, delimiter="\t").writerows([header, *rows])
                is_flawless &= written.getvalue().split() == source.split()
            return [text for _, text in rows] if is_flawless else None
    except (ValueError, LookupError, TypeError, RecursionError, csv.Error):
        return None
    lines = re.split("\r\n|\r|\n", source)
    runs = itertools.groupby(lines, lambda line: bool(line.encode().strip()))
    paragraphs = ["\n".join(run) for has_text, run in runs if has_text]
    return {"file": [source], "line": list(filter(None, lines)), "paragraph": paragraphs}[split]
