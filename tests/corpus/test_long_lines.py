"""Tests that reading JSONL as UTF-8 bytes, as `shard` does, agrees with reading it as `str`."""

import json
from collections import Counter

import pytest

from hf_trie_tokenizer import load
from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.corpus.corpus import read
from hf_trie_tokenizer.corpus.reading import Reading
from hf_trie_tokenizer.shards import shard

TEXT = 'é "語" \\ 🥝\n\t/' * 60
STRING = json.dumps(TEXT, ensure_ascii=False).encode()
PLAIN = [b'{"text":%s}', b'{"id": [1, {}], "text": %s, "x": "\\""}\r', b'{"text" : %s}']
ODD = [
    *(b'{"meta": {"text": %s}, "text": "real"}', b'{"meta": {"text": %s}}', b'[{"text": %s}]'),
    *(b'{"text": %s, "text": "last"}', b'{"text": "first", "text": %s}', b'{"a\\"text": %s}'),
    *(b'{"text": %s', b'{"text": %s}}', b'{"text": %s, "x": "\xff"}', b'{"text": %s, "x": NaN}'),
    *(b'{"te\\u0078t": %s}', b'{"text": "", "x": %s}', b'\xef\xbb\xbf{"text": %s}'),
]
FAULTS = [b"\xff", b"\xed\xa0\x80", b"\\ud800", b"\\udc00\\ud800", b"\t", b"\\q", b"\\u12", b"\\"]


def reading_of(path, lines, takes_utf8):
    """Writes `lines` to a file, and returns its texts and its counts of skips and repairs."""
    path.write_bytes(b'{"text": "start"}\n' + b"\n".join(lines))
    corpus = Corpus(path, skip_bad=True)
    (file,), counts = corpus.files, (Counter(), Counter())
    reading = Reading(file, 0, file.size, corpus.options, *counts, takes_utf8=takes_utf8)
    return [text for batch in read(reading) for text in batch.texts][1:], counts


def test_plain_records_come_as_bytes(tmp_path):
    lines = [form % string for form in PLAIN for string in (STRING, json.dumps(TEXT).encode())]
    assert reading_of(tmp_path / "a.jsonl", lines, True)[0] == [TEXT.encode()] * 6


@pytest.mark.parametrize(
    "line",
    [form % STRING for form in ODD] + [PLAIN[0] % (STRING[:-1] + each + b'"') for each in FAULTS],
    ids=range(len(ODD + FAULTS)),
)
def test_any_other_record_reads_as_it_does_when_decoded(tmp_path, line):
    texts, counts = reading_of(tmp_path / "a.jsonl", [line], True)
    decoded = [text.decode() if isinstance(text, bytes) else text for text in texts]
    assert (decoded, counts) == reading_of(tmp_path / "a.jsonl", [line], False)


@pytest.mark.slow
def test_the_shards_are_those_of_the_same_texts_in_an_array(tmp_path):
    """A text's first characters decide its split, however many bytes they take."""
    texts = ["語" * size + str(n) for n in range(12) for size in (200, 30_000, 70_000)]
    records = [{"text": text} for text in [*texts, "é" * 2**21 + "!"]]
    (tmp_path / "a.json").write_text(json.dumps(records, indent=1))
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    first, second = (
        shard(tmp_path / name, tmp_path / f"{name}.out", tokenizer=load(), validation=0.5)["splits"]
        for name in ("a.json", "a.jsonl")
    )
    assert first == second
