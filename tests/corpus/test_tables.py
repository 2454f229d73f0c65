"""Tests reading CSV and TSV files, and the detection of their separators and quoting."""

import csv
import gzip
import io

import pytest

from hf_trie_tokenizer.corpus import Corpus

from .support import TEXTS, put

CELLS = [*TEXTS, 'She said "no", twice; then\tleft', '"', "a\rb", "a" * 200_000]


def table(header=("id", "text"), **dialect):
    file = io.StringIO(newline="")
    csv.writer(file, **dialect).writerows([header, *enumerate(CELLS)])
    return file.getvalue()


AS_SAVED = {
    "clean": table().encode(),
    "tabs": table(delimiter="\t").encode(),
    "semicolons": table(delimiter=";").encode("utf-8-sig"),
    "with Excel's hint": b"sep=|\r\n" + table(delimiter="|").encode(),
    "Excel's Unicode text": table(delimiter="\t").encode("utf-16"),
    "all quoted, with CR": table(quoting=csv.QUOTE_ALL, lineterminator="\r").encode(),
    "capitals": table(("ID", "Text ")).encode(),
    "a comma in a name": table(("id, or key", "text")).encode(),
    "empty rows": b"\n,\n" + table().encode() + b",\r\n\r\n",
    "compressed": gzip.compress(table().encode()),
}


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@pytest.mark.parametrize("data", AS_SAVED.values(), ids=list(AS_SAVED))
def test_a_table_as_people_save_it_reads_like_the_clean_file(tmp_path, name, data):
    corpus = Corpus(put(tmp_path / name, data))
    assert list(corpus) == CELLS
    assert corpus.skipped == {}


def test_what_pandas_writes(tmp_path):
    import pandas

    texts = [text for text in CELLS if "\r" not in text]  # pandas leaves a lone CR unquoted.
    for index in (False, True):
        pandas.DataFrame({"body": texts}).to_csv(tmp_path / "a.csv", index=index)
        assert list(Corpus(tmp_path / "a.csv", field="body")) == texts


def test_tables_joined_with_cat(tmp_path):
    corpus = Corpus(put(tmp_path / "a.csv", table().encode("utf-8-sig") * 2))
    assert (list(corpus), corpus.skipped) == (CELLS * 2, {"repeated header rows": 1})


@pytest.mark.parametrize(
    ("row", "message"),
    [(b"2,so, then", "2 columns, and this record 3"), (b"2", "this record 1"), (b"2,\xe9", "0xE9")],
)
def test_a_bad_row_is_named_or_counted(tmp_path, row, message):
    path = put(tmp_path / "a.csv", b'id,text\n1,"a\nb"\n' + row + b"\n3,c")
    with pytest.raises(ValueError, match=rf"a\.csv, line 4: .*{message}.*--skip-bad"):
        list(Corpus(path))
    corpus = Corpus(path, skip_bad=True)
    assert (list(corpus), corpus.skipped.total()) == (["a\nb", "c"], 1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'id,text\n1,a\n2,"cut\n3,b', "line 3: the quotes do not pair up"),
        (b"id;body\n1;a", r"no field 'text', only \['id', 'body'\]"),
        (b"Report\nid,text\n1,a", "The first line must name the columns"),
        (b"text,text\na,b", "several columns"),
        ("id,text\n1,a".encode("utf-16-le"), "UTF-16 without"),
    ],
)
def test_what_spoils_a_whole_table_is_never_skipped(tmp_path, data, message):
    with pytest.raises(ValueError, match=message):
        list(Corpus(put(tmp_path / "a.csv", data), skip_bad=True))


def plain_tsv(texts):
    return "".join(f"1\t{text}\n" for text in ["text", *texts]).encode()


@pytest.mark.parametrize("format", [None, "tsv"])
@pytest.mark.parametrize(
    "texts",
    [
        ["a", '"No," he said', "b"],
        ['"Yes, sir"', 'a 5" nail'],
        ['a 5" nail', '"Yes, sir"'],
        ["a", '"Alone in quotes"'],
        ['"It is never closed', "b"],
        ['"It starts', 'and ends"', 'he said "so"'],
    ],
)
def test_a_tsv_that_no_quoting_writer_made_is_read_as_it_stands(tmp_path, texts, format):
    assert list(Corpus(put(tmp_path / "a.tsv", plain_tsv(texts)), format=format)) == texts


def test_a_stray_quote_does_not_make_a_tsv_one_long_record(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TRIE_MAX_RECORD_MB", "1")
    texts = ['"It is never closed', *["a" * 1000] * 1100]
    assert list(Corpus(put(tmp_path / "a.tsv", plain_tsv(texts)))) == texts


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL])
def test_a_tsv_from_a_quoting_writer_loses_its_quotes(tmp_path, quoting):
    texts = ["plain", '"No," he said', "", " indented"]
    with (tmp_path / "a.tsv").open("w", newline="") as file:
        writer = csv.writer(file, delimiter="\t", quoting=quoting)
        writer.writerows([("id", "text"), *enumerate(texts)])
    assert list(Corpus(tmp_path / "a.tsv")) == texts


@pytest.mark.parametrize("rows", [b'1\t"a\nb"\n2\t"cut', b'1\t"two\nlines, cut'])
def test_a_quoted_tsv_that_was_cut_short_is_refused(tmp_path, rows):
    with pytest.raises(ValueError, match="the quotes do not pair up"):
        list(Corpus(put(tmp_path / "a.tsv", b"id\ttext\n" + rows), skip_bad=True))


def test_a_tsv_whose_records_depend_on_the_reading_needs_its_format(tmp_path):
    texts = ['"It starts', "b", 'and ends"']
    path = put(tmp_path / "a.tsv", plain_tsv(texts))
    with pytest.raises(ValueError, match=r"line 2: .*--input-format raw-tsv"):
        list(Corpus(path))
    assert list(Corpus(path, format="raw-tsv")) == texts
    assert list(Corpus(path, format="tsv")) == ["It starts\n1\tb\n1\tand ends"]


def test_spaces_in_the_header_do_not_strip_indentation(tmp_path):
    rows = b'id, text\n1,    pass\n"2",  x\n3, "  a, ""b""\n  c"\n'
    assert list(Corpus(put(tmp_path / "a.csv", rows))) == ["    pass", "  x", '  a, "b"\n  c']


@pytest.mark.parametrize("rows", [b"Price, EUR;text\n1,5;a", b"in|out;kind,text\n1,a"])
def test_a_name_in_the_header_may_hold_another_separator(tmp_path, rows):
    assert list(Corpus(put(tmp_path / "a.csv", rows))) == ["a"]


def test_a_writer_may_quote_every_text_and_not_the_header(tmp_path):
    path = put(tmp_path / "a.tsv", b'id\ttext\n1\t"plain"\n2\t"a ""q"" b"\n')
    assert list(Corpus(path)) == ["plain", 'a "q" b']
