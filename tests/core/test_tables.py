"""A table is never read as a list of its column names."""

import datasets
import pandas as pd
import pyarrow as pa
import pytest

from hf_trie_tokenizer import Config, build, convert, export, train
from hf_trie_tokenizer.compare import compare_corpus

from ..helpers import make

COLUMNS = {"text": ["play", "ing"]}
TOKENIZER = make(["text", "play", "ing"])
TABLES = {
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "arrow": lambda: pa.table(COLUMNS),
    "arrow batch": lambda: pa.record_batch(COLUMNS),
    "datasets": lambda: datasets.Dataset.from_dict(COLUMNS),
    "streamed": lambda: datasets.Dataset.from_dict(COLUMNS).to_iterable_dataset(),
}
CALLS = {
    "tokenize_batch": TOKENIZER.tokenize_batch,
    "decode": TOKENIZER.decode,
    "extend": TOKENIZER.extend,
    "build": build,
    "special_tokens": lambda table: Config(special_tokens=table),
    "train": lambda table: train(table, 300),
    "source": lambda table: train({"web": table, "code": ["a"]}, 300),
    "required": lambda table: train(["a"], 300, required=table),
    "sample": lambda table: convert("pieces.txt", sample=table),
    "export": lambda table: export(TOKENIZER, "out", corpus=table),
    "corpus": compare_corpus,
    "examples": lambda table: compare_corpus({"a": ["a"]}, examples=table),
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("call", CALLS)
def test_a_table_is_refused(call, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pieces.txt").write_text("play\ning\n")
    with pytest.raises(TypeError, match="give one column"):
        CALLS[call](TABLES[table]())


@pytest.mark.parametrize("table", TABLES)
def test_one_column_is_taken(table):
    assert TOKENIZER.tokenize_batch(TABLES[table]()["text"]).tolist() == [[1], [2]]


def test_a_column_is_taken_whatever_its_rows_are_called():
    column = pd.Series(COLUMNS["text"], index=["columns", "column_names"])
    assert TOKENIZER.tokenize_batch(column).tolist() == [[1], [2]]
