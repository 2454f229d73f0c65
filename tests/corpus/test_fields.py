"""Tests that a field may be a path or one of several, in every format."""

import json
import random

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.corpus.sources import LabelledRecords

FORMATS = ["jsonl", "json", "parquet", "arrow"]


def store(folder, format, records):
    path = folder / f"a.{format}"
    if format == "jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    elif format == "json":
        path.write_text(json.dumps(records, indent=1))
    elif format == "parquet":
        pq.write_table(pa.Table.from_struct_array(pa.array(records)), path, row_group_size=100)
    else:
        table = pa.Table.from_struct_array(pa.array(records))
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table, max_chunksize=100)
    return path


def read(path, **options):
    """Returns the documents, after checking that `parts`, which yields UTF-8, gives the same."""
    corpus = Corpus(path, **options)
    texts, skipped = list(corpus), corpus.skipped
    assert [part.decode() for part, _ in corpus.parts()] == texts
    assert corpus.skipped == skipped
    return texts


@pytest.mark.parametrize("format", ["parquet", "arrow"])
@pytest.mark.parametrize("field", ["text", "doc.body", "lines[]"])
@pytest.mark.parametrize(
    "kind", [pa.string(), pa.binary(), pa.large_string(), pa.string_view()], ids=str
)
def test_bad_values_are_found_in_any_slice_of_a_long_batch(tmp_path, format, field, kind):
    values = [f"é{number}".encode() for number in range(300)]
    # An Arrow file whose strings are not UTF-8 is refused as a whole, as damaged.
    values[70], values[200] = None, b"\xe9" if format == "parquet" else None
    column = pa.array(values, pa.binary()).cast(options=pc.CastOptions.unsafe(kind))
    table = pa.table(
        {
            "text": column,
            "doc": pa.StructArray.from_arrays([column], ["body"]),
            "lines": pa.ListArray.from_arrays(range(301), column),
        }
    )
    path = tmp_path / f"a.{format}"
    if format == "parquet":
        pq.write_table(table, path)
    else:
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table)
    good = [f"é{number}" for number in range(300) if number not in (70, 200)]
    assert read(path, field=field, skip_bad=True) == good
    with pytest.raises(ValueError, match=r"row 71: .* is null"):
        read(path, field=field)


@pytest.mark.parametrize("format", FORMATS)
def test_paths(tmp_path, format):
    first = {"id": {"a": 1, "b": 2}, "doc": {"n": 1, "body": "a"}, "lines": ["e", "f"]}
    first["files"] = [{"name": "x", "content": "b"}, {"name": "y", "content": "c"}]
    second = first | {"doc": {"n": 2, "body": "d"}, "files": [], "lines": None}
    path = store(tmp_path, format, [first, second])
    assert read(path, field="doc.body") == ["a", "d"]
    assert read(path, field="files[].content") == ["b", "c"]
    assert read(path, field="lines[]") == ["e", "f"]
    with pytest.raises(ValueError, match=r"there is no field 'doc\.text'"):
        read(path, field="doc.text")
    with pytest.raises(ValueError, match=r"--field .*\[\]"):
        read(path, field="lines")


@pytest.mark.parametrize("format", FORMATS)
def test_a_key_with_a_dot_wins_over_a_path(tmp_path, format):
    path = store(tmp_path, format, [{"doc": {"body": "inner"}, "doc.body": "dotted"}])
    assert read(path, field="doc.body") == ["dotted"]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("fields", [["text", "files[].content"], ["files[].content", "text"]])
def test_each_record_gives_the_first_field_that_it_has(tmp_path, format, fields):
    rng, records, expected = random.Random(0), [], []
    for number in range(500):
        # The first rows have both fields, so that whole batches take the fast path.
        has = set(fields) if number < 200 else rng.choice([{fields[0]}, {fields[1]}, set(fields)])
        texts = {"text": [f"té{number}"], "files[].content": [f"a{number}", f'"\n{number}']}
        files = [{"content": each} for each in texts["files[].content"]]
        records.append(
            {
                "text": texts["text"][0] if "text" in has else None,
                "files": files if "files[].content" in has else rng.choice([None, []]),
            }
        )
        expected += texts[next(field for field in fields if field in has)]
    assert read(store(tmp_path, format, records), field=fields) == expected


@pytest.mark.parametrize("format", FORMATS)
def test_an_element_without_text_is_named_or_counted(tmp_path, format):
    records = [{"files": [{"content": "a"}]}, {"files": [{"content": None}, {"content": "b"}]}]
    path = store(tmp_path, format, records)
    with pytest.raises(ValueError, match="is null, not a string"):
        read(path, field="files[].content")
    assert read(path, field="files[].content", skip_bad=True) == ["a", "b"]


def test_files_with_different_fields_share_a_corpus(tmp_path):
    (tmp_path / "b.csv").write_text("id,content\n1,two\n")
    paths = [store(tmp_path, "parquet", [{"text": "one"}]), tmp_path / "b.csv"]
    assert read(paths, field=["text", "content"]) == ["one", "two"]


def test_a_folder_from_save_to_disk_is_read_and_one_that_was_cut_is_refused(tmp_path):
    from datasets import Dataset

    texts = [f"text {number}" for number in range(3000)]
    Dataset.from_dict({"text": texts}).save_to_disk(tmp_path / "saved", num_shards=2)
    assert read(tmp_path / "saved") == texts
    first = min((tmp_path / "saved").glob("*.arrow"))
    whole = first.read_bytes()
    for lost in (8, 1000):  # The first cut removes exactly the end-of-stream marker.
        first.write_bytes(whole[:-lost])
        with pytest.raises(ValueError, match="cut short"):
            read(tmp_path / "saved")


@pytest.mark.parametrize("has_dictionary", [False, True])
def test_memory_follows_the_records_and_not_the_row_group(tmp_path, has_dictionary):
    long = "a" * 100_000
    column = pa.DictionaryArray.from_arrays([0] * 5000 + [1] * 1000, ["short", long])
    pq.write_table(pa.table({"text": column}), tmp_path / "a.pq", store_schema=has_dictionary)
    before = pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() - before for _ in Corpus(tmp_path / "a.pq").parts()]
    assert len(held) == 6000
    assert len(long) < max(held) < 300 * len(long)


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_list_beside_a_null_is_no_fault(tmp_path, format):
    path = store(tmp_path, format, [{"text": None, "f": []}, {"text": "a", "f": ["b"]}])
    assert read(path, field=["text", "f[]"]) == ["a"]
    with pytest.raises(ValueError, match="labels whole records"):
        LabelledRecords(Corpus(path, field="f[]"), "f[].language", 10)


def test_no_damage_to_an_arrow_file_crashes_or_loses_rows(tmp_path):
    path = store(tmp_path, "arrow", [{"f": [f"text {n}"]} for n in range(120)])
    whole, rng = path.read_bytes(), random.Random(0)
    for damaged in (whole * 2, whole[:-300] + bytes(300)):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="get a fresh copy"):
            read(path, field="f[]")
    offsets = whole.index(bytes([1, 0, 0, 0, 2, 0, 0, 0]))
    for place in rng.sample(range(offsets + 3, offsets + 390, 4), 20):
        path.write_bytes(whole[:place] + b"\x7f" + whole[place + 1 :])
        with pytest.raises(ValueError, match="cannot be read as Arrow"):
            read(path, field="f[]")
