"""However a file is divided, each record is read exactly once."""

import io
import itertools
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_trie_tokenizer.corpus import Corpus, blocks
from hf_trie_tokenizer.corpus.corpus import read
from hf_trie_tokenizer.corpus.inputs import File
from hf_trie_tokenizer.corpus.reading import Reading

from .support import TEXTS, jsonl, put, put_parquet


def in_ranges(corpus, cuts):
    """Returns the texts of a corpus of one file, read in ranges that end at the offsets `cuts`."""
    (file,) = corpus.files
    bounds = sorted({0, file.size, *(cut for cut in cuts if cut < file.size)})
    ranges = itertools.pairwise(bounds)
    readings = (Reading(file, *each, corpus.options, Counter(), Counter()) for each in ranges)
    return [text for reading in readings for batch in read(reading) for text in batch.texts]


@given(
    st.lists(st.sampled_from(["a", "é", " ", "\n", "\n", "\r\n", "\r", "\ufeff"])).map("".join),
    st.lists(st.integers(0, 30)),
    st.integers(1, 9),
)
def test_lines_and_paragraphs(tmp_path_factory, text, cuts, block_bytes):
    path = put(tmp_path_factory.getbasetemp() / "ranges.txt", text.encode())
    lines = re.split("\r\n|\r|\n", text.removeprefix("\ufeff"))
    runs = itertools.groupby(lines, lambda line: bool(line.strip(" ")))
    paragraphs = ["\n".join(run) for has_text, run in runs if has_text]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", block_bytes)
        assert in_ranges(Corpus(path, split="line"), cuts) == list(filter(None, lines))
        assert in_ranges(Corpus(path, split="paragraph"), cuts) == paragraphs


@pytest.mark.parametrize("step", [1, 7, 50, 500])
def test_records(tmp_path, step):
    put(tmp_path / "a.jsonl", jsonl(TEXTS))
    put_parquet(tmp_path / "a.parquet", TEXTS, row_group_size=2)
    for path in tmp_path.iterdir():
        assert in_ranges(Corpus(path), range(0, 200 * step, step)) == TEXTS


def test_an_endless_record_is_refused_without_reading_to_its_end(tmp_path, monkeypatch):
    class Watched(io.FileIO):
        def read(self, size):
            places.append(self.tell())
            return super().read(size)

    places = []
    monkeypatch.setenv("HF_TRIE_MAX_RECORD_MB", "1")
    monkeypatch.setattr(File, "open", lambda file, **_: Watched(file.location))
    with pytest.raises(ValueError, match="line 1: the record is over 1 MB"):
        in_ranges(Corpus(put(tmp_path / "a.json", b"[" + b"1," * 2**22)), [1000])
    assert max(places) < 2**21


def test_lines_are_numbered_from_the_start_of_the_file(tmp_path):
    corpus = Corpus(put(tmp_path / "a.jsonl", jsonl(["a"] * 50) + b"{\n"))
    with pytest.raises(ValueError, match="line 51:"):
        in_ranges(corpus, [333, 777])
