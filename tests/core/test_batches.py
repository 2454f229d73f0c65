import numpy as np
import pyarrow as pa
import pytest

from hf_trie_tokenizer import Tokenizer, load
from hf_trie_tokenizer.core import reference
from hf_trie_tokenizer.core.engine import Engine
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import make

TEXTS = ["playing", "", "é語 play🥝", "ing", "playing"]
COUNTING_POOL = pa.proxy_memory_pool(pa.default_memory_pool())  # It must outlive its buffers.
COLUMNS = {
    "string": pa.array(TEXTS),
    "large": pa.array(TEXTS, pa.large_string()),
    "view": pa.array(TEXTS, pa.string_view()),
    "binary": pa.array([b"play\xff", b""]),
    "dictionary": pa.array(TEXTS).dictionary_encode(),
    "slice": pa.array([None, *TEXTS], pa.large_string())[3:5],
    "chunks": pa.chunked_array([TEXTS, [], pa.array(TEXTS)[2:], [""]]),
    "coded views": pa.DictionaryArray.from_arrays([2, 0], pa.array(TEXTS, pa.string_view())),
    "coded slice": pa.array([None, *TEXTS]).dictionary_encode()[3:],
    "narrow slice": pa.array([None, *TEXTS])[3:5],
    "untyped": pa.array([]),
    "empty": pa.array([], pa.string()),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_an_arrow_column_gives_what_its_list_does(kind):
    tokenizer, column = make(["play", "ing", "語"]), COLUMNS[kind]
    python = Tokenizer(Engine(engine_of(tokenizer).definition, backend=reference))
    expected = tokenizer.tokenize_batch(column.to_pylist(), offsets=True)
    for each in (tokenizer, python):
        assert each.tokenize_batch(column).tolist() == expected.tolist()
    assert np.array_equal(tokenizer.tokenize_batch(column, offsets=True).offsets, expected.offsets)


@pytest.mark.parametrize("offsets", [False, True])
def test_an_arrow_column_that_is_not_all_text_is_refused(offsets):
    with pytest.raises(TypeError, match="text 3 must be str or bytes"):
        load().tokenize_batch(pa.chunked_array([["a", "b"], ["c", None]]), offsets=offsets)
    with pytest.raises(TypeError, match="int"):
        load().tokenize_batch(pa.array([1]), offsets=offsets)


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
@pytest.mark.parametrize("is_coded", [False, True])
def test_a_slice_takes_no_memory_for_the_rest_of_its_array(kind, is_coded):
    column = pa.array(map(str, range(100_000)), kind)
    if is_coded:
        column = pa.DictionaryArray.from_arrays(np.arange(len(column)), column)
    before, tokenizer = pa.default_memory_pool(), load()
    pa.set_memory_pool(COUNTING_POOL)
    try:
        rows = tokenizer.tokenize_batch(column[-2:]).tolist()
    finally:
        pa.set_memory_pool(before)
    assert rows == [tokenizer.tokenize("99998"), tokenizer.tokenize("99999")]
    assert COUNTING_POOL.max_memory() < 50_000


def test_a_null_in_a_dictionary_array_is_refused():
    for indices, values in (([0, None], ["a"]), ([0, 1], ["a", None])):
        with pytest.raises(TypeError, match="text 1 must be str or bytes"):
            load().tokenize_batch(pa.DictionaryArray.from_arrays(indices, values))


def test_the_arrow_result_shares_the_ids():
    batch = load().tokenize_batch(TEXTS)
    rows = batch.to_arrow()
    assert rows.to_pylist() == batch.tolist()
    assert rows.values.buffers()[1].address == batch.ids.ctypes.data


def test_offsets_count_characters_of_a_string_and_bytes_of_bytes():
    tokenizer = make(["play", "é"], lowercase=True)
    batch = tokenizer.tokenize_batch(
        ["ÉPlay語", "éplay".encode(), "play" * 9], offsets=True, limit=3
    )
    assert batch.offsets.tolist() == [
        [0, 1],
        [1, 5],
        [5, 6],
        [0, 2],
        [2, 6],
        [0, 4],
        [4, 8],
        [8, 12],
    ]
    assert tokenizer.tokenize_batch(["play"]).offsets is None


@pytest.mark.slow
def test_a_dataset_is_tokenized_as_arrow():
    import datasets

    def tokenize(table):
        return pa.table({"input_ids": load().tokenize_batch(table["text"]).to_arrow()})

    dataset = datasets.Dataset.from_dict({"text": TEXTS}).select([4, 2, 1])
    mapped = dataset.with_format("arrow").map(tokenize, batched=True, batch_size=2)
    expected = [load().tokenize(text) for text in dataset["text"]]
    assert list(mapped.with_format(None)["input_ids"]) == expected
    assert mapped.with_format("torch")[1]["input_ids"].tolist() == expected[1]
