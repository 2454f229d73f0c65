"""Tests reading JSONL, plain text and Parquet, with their encodings, compression and damage."""

import bz2
import codecs
import gzip
import json
import lzma
import re
import sys

import pyarrow as pa
import pytest

from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.corpus.reading import BLOCK_BYTES

from .support import TEXTS, jsonl, put, put_parquet

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CLEAN = jsonl(TEXTS)
COMPRESSORS = {
    "gz": gzip.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": zstd.compress,
    "bz2": bz2.compress,
}
AS_SAVED = {
    "clean": CLEAN,
    "bom": codecs.BOM_UTF8 + CLEAN,
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "utf-16-le": codecs.BOM_UTF16_LE + CLEAN.decode().encode("utf-16-le"),
    "utf-16-be": codecs.BOM_UTF16_BE + CLEAN.decode().encode("utf-16-be"),
    "utf-32": CLEAN.decode().encode("utf-32"),
    "blank lines": b"\n" + CLEAN.replace(b"\n", b"\n \t\r\n\n"),
    "no final newline": CLEAN.rstrip(),
    "joined with cat": CLEAN.replace(b"\n", b"\n" + codecs.BOM_UTF8),
    "escaped": "\n".join(json.dumps({"text": text}) for text in TEXTS).encode(),
    "written by Python": CLEAN.replace(b'{"id"', b'{"a": [NaN, -Infinity, 1e999, "\\ud800"], "id"'),
    "huge integers": CLEAN.replace(b'{"id"', b'{"a": ' + b"9" * 5000 + b', "id"'),
    "compressed without saying so": gzip.compress(CLEAN.decode().encode("utf-16")),
}


@pytest.mark.parametrize("data", AS_SAVED.values(), ids=list(AS_SAVED))
def test_jsonl_as_people_save_it_reads_like_the_clean_file(tmp_path, data):
    corpus = Corpus(put(tmp_path / "a.jsonl", data))
    assert list(corpus) == list(corpus) == TEXTS
    assert list(corpus.parts()) == [(text.encode(), True) for text in TEXTS]
    assert corpus.bytes_read == corpus.total_bytes == len(data)
    assert corpus.skipped == corpus.changed == {}


@pytest.mark.parametrize(
    ("line", "message", "cause"),
    [
        (b'{"text": "cu', "not valid JSON (Unterminated string", "not valid JSON"),
        (b'{"text": "caf\xe9"}', "the byte 0xE9 is not valid UTF-8", "not UTF-8"),
        (b'{"text": null}', "the field 'text' is null", "not text"),
        (b'{"text": ["a"]}', "the field 'text' is a list", "not text"),
        (b'{"body": "a", "url": 1}', "no field 'text', only ['body', 'url']", "without the field"),
        (b'[{"text": "a"}]', "found a list. JSONL has one object a line", "not objects"),
        (b'"text"', "found a string", "not objects"),
        (b'{"text": "a"}{"text": "b"}', "not valid JSON (Extra data", "not valid JSON"),
        (b'{"text": "a", "b": ' + b"[" * 10**5 + b"]" * 10**5 + b"}", "too deeply", "too deeply"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_record_is_named_or_counted(tmp_path, line, message, cause):
    path = put(tmp_path / "a.jsonl", jsonl(["a"]) + b"\n" + line + b"\n" + jsonl(["b"]))
    with pytest.raises(ValueError, match=rf"a\.jsonl, line 3: .*{re.escape(message)}.*--skip-bad"):
        list(Corpus(path))
    corpus = Corpus(path, skip_bad=True)
    assert list(corpus) == list(corpus) == ["a", "b"]
    assert [(name.endswith(cause), count) for name, count in corpus.skipped.items()] == [(True, 1)]


def test_the_limit_on_nesting_counts_no_brackets_in_strings(tmp_path):
    def record(depth, text, other):
        nest = "[" * (depth - 1) + other + "]" * (depth - 1)
        return f'{{"text": {json.dumps(text)}, "a": {nest}}}\n'.encode()

    code = '"[' * 2000
    data = record(1024, "a", "1") + record(1025, "b", "1") + record(500, code, "NaN")
    assert list(Corpus(put(tmp_path / "a.jsonl", data), skip_bad=True)) == ["a", code]


def test_a_lone_surrogate_is_replaced_and_counted(tmp_path):
    corpus = Corpus(put(tmp_path / "a.jsonl", b'{"text": "a\\ud83e b \\ud83e\\udd5d"}\n' + CLEAN))
    assert list(corpus) == ["a\ufffd b 🥝", *TEXTS]
    assert list(corpus.changed.values()) == [1]


def test_broken_utf16_is_reported_with_its_line(tmp_path):
    path = put(tmp_path / "a.jsonl", jsonl(["a", "b"]).decode().encode("utf-16")[:-1])
    with pytest.raises(ValueError, match=r"line 2: .*Save the text as UTF-8"):
        list(Corpus(path))


def test_the_limit_on_a_record(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TRIE_MAX_RECORD_MB", "2")
    longest = b'{"text":"' + b"a" * (2**21 - 11) + b'"}\r\n'
    path = put(tmp_path / "a.jsonl", longest + b" " + longest + jsonl(["b"]) + b"{")
    with pytest.raises(ValueError, match=r"line 2: the record is over 2 MB.*HF_TRIE_MAX_RECORD_MB"):
        list(Corpus(path))
    corpus = Corpus(path, skip_bad=True)
    assert list(map(len, corpus)) == [2**21 - 11, 1]
    assert sorted(corpus.skipped.values()) == [1, 1]
    monkeypatch.setenv("HF_TRIE_MAX_RECORD_MB", "2G")
    with pytest.raises(ValueError, match="must be a whole number"):
        Corpus(path)


def test_the_limit_holds_in_every_format_and_can_be_raised(tmp_path, monkeypatch):
    long = "a line\n" * 200_000 + "end"
    put(tmp_path / "a.txt", long.encode())
    put(tmp_path / "a.jsonl", jsonl([long]))
    put_parquet(tmp_path / "a.parquet", [long])
    put(tmp_path / "a.json", json.dumps([{"text": long}]).encode())
    put(tmp_path / "a.csv", f'text\n"{long}"'.encode())
    for path in tmp_path.iterdir():
        split = "paragraph" if path.suffix == ".txt" else "file"
        monkeypatch.setenv("HF_TRIE_MAX_RECORD_MB", "1")
        with pytest.raises(ValueError, match="the record is over 1 MB"):
            list(Corpus(path, split=split))
        monkeypatch.setenv("HF_TRIE_MAX_RECORD_MB", "2")
        assert list(Corpus(path, split=split)) == [long]


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.json.gz", "a.parquet"])
def test_a_clone_without_its_large_files_is_never_skipped_or_read(tmp_path, name):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12\n"
    path = put(tmp_path / name, pointer.encode())
    with pytest.raises(ValueError, match="git lfs pull"):
        list(Corpus(path, skip_bad=True))
    assert list(Corpus(path, format="text")) == [pointer]


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_archives_are_read_to_their_end_or_refused(tmp_path, suffix):
    compress, path = COMPRESSORS[suffix], tmp_path / f"a.jsonl.{suffix}"
    long = "a" * (5 * BLOCK_BYTES // 2)
    first, second = compress(jsonl([long]) + CLEAN[:30]), compress(CLEAN[30:])
    assert list(Corpus(put(path, first + bytes(4) + compress(b"") + second))) == [long, *TEXTS]
    for damaged in (b"", first[:5], first + second[:-1], first + second[:3], first + second[1:]):
        with pytest.raises(ValueError, match=rf"a\.jsonl\.{suffix} is (cut short|damaged)"):
            list(Corpus(put(path, damaged), skip_bad=True))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_plain_text(tmp_path, encoding, end):
    text = "\na 🥝\u2028\n  b \n\n \n\n\ufeffc\n".replace("\n", end)
    path = put(tmp_path / "a.txt", text.encode(encoding))
    assert list(Corpus(path)) == [text]
    assert list(Corpus(path, split="line")) == ["a 🥝\u2028", "  b ", " ", "\ufeffc"]
    assert list(Corpus(path, split="paragraph")) == ["a 🥝\u2028\n  b ", "\ufeffc"]


def test_a_long_file_comes_in_parts_that_end_on_code_points(tmp_path):
    text = "a🥝é" * BLOCK_BYTES
    put(tmp_path / "a.txt", text.encode())
    put(tmp_path / "b.txt", b"")
    corpus = Corpus(tmp_path)
    parts = [(part.decode(), ends, corpus.bytes_read) for part, ends in corpus.parts()]
    assert "".join(part for part, _, _ in parts) == text
    assert [ends for _, ends, _ in parts] == [False] * (len(parts) - 2) + [True, True]
    assert max(len(part) for part, _, _ in parts) <= BLOCK_BYTES
    assert 0 < parts[0][2] < parts[-1][2] == corpus.total_bytes
    assert list(corpus) == [text, ""]


@pytest.mark.parametrize("lines", [2, BLOCK_BYTES], ids=["short", "long"])
@pytest.mark.parametrize("end", [b"caf\xe9\n", "🥝".encode()[:2]])
def test_a_bad_text_file_is_left_out_whole(tmp_path, lines, end):
    put(tmp_path / "a.txt", b"ok\n" * lines + end)
    put(tmp_path / "b.txt", b"b")
    with pytest.raises(ValueError, match=rf"a\.txt, line {lines + 1}: the byte 0x"):
        list(Corpus(tmp_path))
    corpus = Corpus(tmp_path, skip_bad=True)
    assert list(corpus.parts()) == [(b"b", True)]
    assert corpus.skipped == {"files that are not UTF-8": 1}


def test_a_bad_paragraph_is_left_out_alone(tmp_path):
    path = put(tmp_path / "a.txt", b"a\n\nb\ncaf\xe9\n\nc")
    with pytest.raises(ValueError, match="line 4"):
        list(Corpus(path, split="paragraph"))
    assert list(Corpus(path, split="paragraph", skip_bad=True)) == ["a", "c"]


@pytest.mark.parametrize(
    ("data", "kind"), [(CLEAN, "JSONL"), ("no mark".encode("utf-16-le"), "UTF-16")]
)
def test_what_is_not_plain_text_is_not_read_as_that_unless_asked(tmp_path, data, kind):
    path = put(tmp_path / "part-0000", data)
    with pytest.raises(ValueError, match=f"looks like .*{kind}.*--input-format"):
        list(Corpus(path))
    assert list(Corpus(path, format="text")) == [data.decode()]


RECORDS = jsonl(["a", "b", "c"], field="content")


@pytest.mark.parametrize("name", ["items.jl", "part-00000", "dump.txt.gz"])
@pytest.mark.parametrize(
    "data",
    [
        RECORDS,
        RECORDS.splitlines()[0],
        b"# exported today\n" + RECORDS,
        jsonl(["a" * 2**17], field="content"),
        json.dumps([{"content": "a"}], indent=2).encode(),
    ],
    ids=["several", "one", "under a comment", "long", "array"],
)
def test_records_under_the_name_of_plain_text_get_the_flag_to_use(tmp_path, name, data):
    path = put(tmp_path / name, gzip.compress(data) if name.endswith("gz") else data)
    for options in ({}, {"split": "line"}, {"skip_bad": True}, {"field": "content"}):
        with pytest.raises(ValueError, match="--input-format"):
            list(Corpus(path, **options))
    assert next(iter(Corpus(path, field="content", format="jsonl", skip_bad=True)))[0] == "a"


@pytest.mark.parametrize("name", ["code.jsonl.001", "a.JSONL-3.gz", "a.jsonlines", "a.json.part2"])
def test_the_number_of_a_part_does_not_hide_its_format(tmp_path, name):
    assert list(Corpus(put(tmp_path / name, RECORDS), field="content")) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("solve.jl", "f(x) = 2x\n"),
        ("app.js.map", '{"version":3,"file":"app.js"}'),
        ("a.ipynb", '{\n "cells": []\n}'),
        ("guide.md", 'Send this:\n{"a": 1}\nand wait.'),
    ],
)
def test_text_that_only_resembles_records_is_text(tmp_path, name, text):
    assert list(Corpus(put(tmp_path / name, text.encode()))) == [text]


@pytest.mark.parametrize(
    "kind",
    [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary("int8", "utf8")],
    ids=str,
)
def test_parquet(tmp_path, kind):
    assert list(Corpus(put_parquet(tmp_path / "a.parquet", TEXTS, kind, row_group_size=3))) == TEXTS


def test_bad_parquet(tmp_path):
    path = put_parquet(tmp_path / "a.parquet", [b"a", b"b", None, b"\xe9", b"c"], row_group_size=2)
    with pytest.raises(ValueError, match=r"a\.parquet, row 3: the field 'text' is null"):
        list(Corpus(path))
    corpus = Corpus(path, skip_bad=True)
    assert (list(corpus), corpus.skipped.total()) == (["a", "b", "c"], 2)
    with pytest.raises(ValueError, match=r"no field 'body', only \['id', 'text'\]"):
        list(Corpus(path, field="body"))
    with pytest.raises(ValueError, match="holds int64, not strings"):
        list(Corpus(path, field="id"))
    with pytest.raises(ValueError, match="looks like Parquet"):
        list(Corpus(put(tmp_path / "part", path.read_bytes())))
    with pytest.raises(ValueError, match=r"a\.parquet cannot be read as Parquet"):
        list(Corpus(put(path, path.read_bytes()[:-9])))


def test_a_damaged_archive_is_not_skipped_as_a_file_of_bad_text(tmp_path):
    whole = gzip.compress(b"\xff" + b"a" * 3 * BLOCK_BYTES)
    good = put(tmp_path / "b.txt", b"b")
    assert list(Corpus([put(tmp_path / "a.txt.gz", whole), good], skip_bad=True)) == ["b"]
    with pytest.raises(ValueError, match=r"a\.txt\.gz is damaged"):
        list(Corpus(put(tmp_path / "a.txt.gz", whole[:-8] + bytes(8)), skip_bad=True))


@pytest.mark.parametrize("before_slice", [1, 11, 14, 18])
def test_a_gzip_header_with_several_fields_may_lie_anywhere(tmp_path, before_slice):
    first, second = gzip.compress(b"one "), gzip.compress(b"two")
    header = second[:3] + b"\x0c" + second[4:10] + b"\x04\0ab\0\0" + b"name\0"
    data = first.ljust(2**18 - before_slice, b"\0") + header + second[10:]
    assert list(Corpus(put(tmp_path / "a.txt.gz", data))) == ["one two"]
