"""Tests reading JSON arrays and indented JSON, one record at a time."""

import gzip
import json
import tracemalloc

import pytest

from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.corpus.readers import most_ranges

from .support import TEXTS, put

RECORDS = [{"id": number, "text": text} for number, text in enumerate(TEXTS)]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
INDENTED = json.dumps(RECORDS, indent=2, ensure_ascii=False)
AS_SAVED = {
    "one line": json.dumps(RECORDS).encode(),
    "a record a line": ("[\n" + ",\n".join(LINES) + "\n]\n").encode(),
    "a comma at the end": ("[" + ",\n".join(LINES) + ",\n]").encode(),
    "from Windows": INDENTED.replace("\n", "\r\n").encode("utf-16"),
    "compressed": gzip.compress(INDENTED.encode("utf-8-sig")),
    "joined with cat": b"[]" + b"".join(f"[{line}]".encode("utf-8-sig") for line in LINES),
    "indented by jq": "\n".join(json.dumps(record, indent=2) for record in RECORDS).encode(),
    "strings": json.dumps(TEXTS).encode(),
    "written by Python": INDENTED.replace('"id"', '"a": [NaN, 1e999], "id"').encode(),
}


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize("data", AS_SAVED.values(), ids=list(AS_SAVED))
def test_an_array_reads_like_jsonl(tmp_path, name, data):
    corpus = Corpus(put(tmp_path / name, data))
    assert list(corpus) == TEXTS
    assert corpus.skipped == corpus.changed == {}
    assert most_ranges(corpus.files[0], corpus.options) == 1


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (b'{"text": null}', "is null"),
        (b'"text"', "found a string"),
        (b'{"text": "caf\xe9"}', "the byte 0xE9"),
    ],
)
def test_a_bad_record_is_named_or_counted(tmp_path, record, message):
    path = put(tmp_path / "a.json", b'[{"text":\n"a"},\n' + record + b',{"text": "\\ud83e"}]')
    with pytest.raises(ValueError, match=rf"a\.json, line 3: .*{message}.*--skip-bad"):
        list(Corpus(path))
    corpus = Corpus(path, skip_bad=True)
    assert list(corpus) == ["a", "\ufffd"]
    assert corpus.skipped.total() == corpus.changed.total() == 1


@pytest.mark.parametrize(
    "end",
    [b"", b",", b', {"text": "cu', b' {"text": "b"}]', b", {text}]", b"] ]", b"," + b"[" * 9999],
)
def test_broken_syntax_is_never_skipped(tmp_path, end):
    path = put(tmp_path / "a.json", b'[{"text": "a"},\n{"text": "a"}' + end)
    for skip_bad in (False, True):
        with pytest.raises(ValueError, match=r"a\.json, line 2: .*JSON") as refusal:
            list(Corpus(path, skip_bad=skip_bad))
        assert "--skip-bad" not in str(refusal.value)


def test_records_within_an_object_get_their_path(tmp_path):
    path = put(tmp_path / "a.json", json.dumps({"v": 1, "data": RECORDS}, indent=1).encode())
    with pytest.raises(ValueError, match=r"--field 'data\[\]\.text'"):
        list(Corpus(path))


@pytest.mark.parametrize("name", ["a.json", "a.csv"])
def test_memory_does_not_grow_with_the_file(tmp_path, name):
    text = "a" * 10_000
    data = json.dumps([{"text": text}] * 3000) if name == "a.json" else "text" + f"\n{text}" * 3000
    corpus = Corpus(put(tmp_path / name, data.encode()))
    tracemalloc.start()
    try:
        assert sum(each == text for each in corpus) == 3000
        assert tracemalloc.get_traced_memory()[1] < len(data) / 3
    finally:
        tracemalloc.stop()
