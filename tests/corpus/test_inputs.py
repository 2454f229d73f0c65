"""Tests which files a corpus reads from the files, folders, globs and URLs that it is given."""

import gzip
import os

import fsspec
import pytest

from hf_trie_tokenizer import build
from hf_trie_tokenizer.corpus import Corpus

from ..helpers import make, run_command
from .support import TEXTS, Ranges, WholeFiles, jsonl, put, put_parquet, serving

TREE = {"b.txt": "3", "a/z.txt": "1", "a-1.txt": "2", "c[1].txt": "4", ".git/x": "-", "a/.x": "-"}


@pytest.fixture(params=["local", "memory"])
def root(request, tmp_path):
    root = str(tmp_path / ".cache") if request.param == "local" else f"memory:/{tmp_path}/.cache"
    for name, text in TREE.items():
        with fsspec.open(f"{root}/{name}", "w", expand=False) as file:
            file.write(text)
    return root


def test_folders_and_globs_have_one_order_and_lists_keep_theirs(root):
    corpus = Corpus(root)
    assert list(corpus) == ["1", "2", "3", "4"]
    assert corpus.skipped == {"hidden files and folders": 2}
    assert list(Corpus(f"{root}/**")) == list(Corpus(f"{root}/**/*.txt")) == list(corpus)
    assert list(Corpus(f"{root}/a*")) == ["1", "2"]
    assert list(Corpus([f"{root}/b.txt", f"{root}/a/", f"{root}/a/.x"])) == ["3", "1", "-"]
    assert list(Corpus(f"{root}/c[1].txt")) == ["4"]


@pytest.mark.parametrize("name", ["*.jsonl", "missing.txt"])
def test_an_input_that_matches_nothing_is_an_error(root, name):
    with pytest.raises(FileNotFoundError, match=name.lstrip("*")):
        Corpus([f"{root}/b.txt", f"{root}/{name}"])


@pytest.mark.filterwarnings("error")
def test_what_stands_beside_a_dataset_is_left_out_and_counted(tmp_path):
    for name in ("README.md", "LICENSE", "data/_SUCCESS"):
        put(tmp_path / name, b"about")
    assert list(Corpus(tmp_path)) == ["about"] * 3  # Without any data, these files are the corpus.
    put(tmp_path / "dataset_infos.json", b"{\n}")
    data = put(tmp_path / "data/train-00000.jsonl", jsonl(["a"]))
    for corpus in (Corpus(tmp_path), Corpus(tmp_path / "*"), Corpus(tmp_path, format="jsonl")):
        assert list(corpus) == ["a"]
        assert corpus.skipped == {"files that describe the project, such as LICENSE": 4}
    assert list(Corpus([tmp_path / "README.md", data])) == ["about", "a"]


def fill(root, names):
    """Creates files under `root`, each with its own name as its only document."""
    for name in names:
        with fsspec.open(f"{root}/{name}", "wb", expand=False) as file:
            file.write(jsonl([name]) if name.endswith(("jsonl", "json")) else name.encode())


@pytest.fixture(params=["local", "memory"])
def folder(request, tmp_path):
    scheme = "memory:/" if request.param == "memory" else ""
    return f"{scheme}{tmp_path}/test set"


@pytest.mark.parametrize(
    ("kept", "held_out"),
    [
        (["train.jsonl"], ["test.jsonl"]),
        (["train.jsonl", "extra.jsonl"], ["dev.jsonl"]),
        (["wiki.train.raw"], ["wiki.test.raw", "wiki.valid.raw"]),
        (["train/pos/1_7.txt", "train/neg/2_1.txt"], ["test/pos/3_9.txt"]),
        (["data/train-00000-of-00002.jsonl"], ["data/validation-00000-of-00001.jsonl"]),
        (["corpus.txt"], ["valid.txt"]),
        (["a/corpus.raw", "b/corpus.raw"], ["a/test.raw", "b/test.raw"]),
        (["ptb.train.txt"], ["ptb.valid.txt", "ptb.char.valid.txt"]),
        (["train/a.jsonl", "b.jsonl"], ["train/test.jsonl"]),
        (["data.jsonl"], ["data_test.jsonl"]),
        (["c4-de.tfrecord-00000-of-02048.jsonl"], ["c4-de-validation.tfrecord-00-of-16.jsonl"]),
        (["baby_10M/talk.train"], ["baby_dev/talk.dev", "baby_test/talk.test"]),
        (["web-small.jsonl"], ["web-valid.jsonl"]),
        (["en-train-00-a09b74b3ef9c3b56.jsonl"], ["en-test-00-fe7c51afc6d45980.jsonl"]),
        (["train/alice.txt"], ["test/bob.txt"]),
        (["train/1.md"], ["test/2.md"]),
        (["StoriesV2-train.txt"], ["Stories-valid.txt"]),
        (["eng.train"], ["eng.testa", "eng.testb"]),
        (["00.jsonl", "01.jsonl"], ["val.jsonl"]),
        (["StoriesTrain.txt"], ["StoriesValid.txt"]),
        (["train_test/trainset.jsonl"], ["train_test/held-out.jsonl"]),
        ([f"{each}/train.jsonl" for each in "abcdef"], ["a/eval.jsonl"]),
    ],
)
def test_held_out_files_beside_others_are_refused_unless_named(folder, kept, held_out):
    fill(folder, ["README.md", *kept, *held_out])
    for given in (folder, f"{folder}/**"):
        with pytest.raises(ValueError, match="has held-out data") as refusal:
            Corpus(given)
        assert any(f"{name} beside" in str(refusal.value) for name in held_out)
    assert list(Corpus([f"{folder}/{name}" for name in kept + held_out])) == kept + held_out


def test_a_glob_of_one_kind_is_read_as_asked(folder):
    fill(folder, ["README.md", "test.jsonl", "train.jsonl"])
    assert list(Corpus(f"{folder}/*.jsonl")) == ["test.jsonl", "train.jsonl"]


def test_neither_scripts_nor_a_format_hide_held_out_text(tmp_path):
    fill(tmp_path, ["train.txt", "val.txt", "prepare.py", "get.sh", "config.yaml"])
    with pytest.raises(ValueError, match=r"val\.txt beside"):
        Corpus(tmp_path, format="text")
    fill(tmp_path, ["train.jsonl", "test.jsonl"])
    with pytest.raises(ValueError, match=r"test\.jsonl beside"):
        Corpus(tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        ["train.py", "test.py", "tests/test_a.py", "dev/train.py"],
        ["train.jsonl", "latest.jsonl", "contest.jsonl", "devon.jsonl"],
        ["valid.jsonl", "test.jsonl"],
        ["dev.to.jsonl", "unit-test-questions.jsonl", "news.jsonl"],
        ["Train to Busan.txt", "Test Match.txt"],
        ["index.md", "dev.md", "test/plan.txt"],
    ],
)
def test_other_folders_with_those_words_are_read(folder, names):
    fill(folder, names)
    assert sorted(Corpus(folder)) == sorted(names)


PROJECT = "files that describe the project"
BINARY = "pictures and other binary files"
LAYOUTS = {
    "a Hub snapshot": (
        ["data/a.jsonl", "license_plates.jsonl", "state.json"],
        {
            PROJECT: ["README_zh-CN.md", "README.md", "CITATION.cff", "LICENSE-MIT"],
            "source code files": ["load.py"],
            "plain text files": ["logs/run.log", "notes.md"],
            BINARY: ["logo.png"],
        },
    ),
    "a checkout": (
        ["license.py", "src/a.js", "test/a.js"],
        {
            PROJECT: ["tsconfig.json", "package.json", "requirements-dev.txt", "Makefile"],
            "plain text files": ["data/train.txt", "data/test.txt"],
            BINARY: ["docs/paper.pdf", "a.pyc"],
        },
    ),
    "a shelf of books": (
        ["License to Kill.txt", "authors.txt", "readme_of_a_poet.txt"],
        {
            "source code files": ["download.sh", "clean.py"],
            BINARY: ["cover.jpg"],
            "files in a format that is not read": ["old.zip"],
        },
    ),
    "a tie": (["wiki.raw"], {"source code files": ["get.sh"], PROJECT: ["config.yaml"]}),
}


@pytest.mark.parametrize(("read", "left_out"), LAYOUTS.values(), ids=list(LAYOUTS))
def test_one_kind_of_file_is_read_and_the_others_are_counted(folder, read, left_out):
    fill(folder, read + [name for names in left_out.values() for name in names])
    # The example is the largest file of its kind, which is listed first here.
    counts = {
        f"{kind}, such as {names[0].rpartition('/')[2]}": len(names)
        for kind, names in left_out.items()
    }
    for corpus in (Corpus(folder), Corpus(f"{folder}/*")):
        assert (list(corpus), corpus.skipped) == (read, counts)


def test_what_a_folder_leaves_out_can_be_asked_for(folder):
    fill(folder, ["a.jsonl", "download.sh"])
    corpus = Corpus([folder, f"{folder}/download.sh"])
    assert (list(corpus), corpus.skipped) == (["a.jsonl", "download.sh"], {})
    fill(folder, ["README.md", "logo.png"])
    assert list(Corpus(folder, format="text")) == [jsonl(["a.jsonl"]).decode(), "download.sh"]


def test_a_script_is_not_read_in_place_of_the_archive_beside_it(folder):
    fill(folder, ["README.md", "load.py", "documents.tar.gz"])
    with pytest.raises(ValueError, match=r"documents\.tar\.gz is not plain text"):
        Corpus(folder)


def test_the_arrow_files_of_a_saved_dataset_are_chosen(tmp_path):
    import datasets

    rows = datasets.Dataset.from_dict({"text": ["a", "b"]})
    datasets.DatasetDict(train=rows, test=rows).save_to_disk(tmp_path, num_shards={"train": 2})
    datasets.load_from_disk(tmp_path / "train").map(lambda row: row)
    assert list(tmp_path.glob("train/cache-*.arrow"))
    with pytest.raises(ValueError, match=r"held-out data .*test/data-00000-of-00001\.arrow"):
        Corpus(tmp_path)
    corpus = Corpus(tmp_path / "train")
    assert [(file.name.rpartition("/")[2], file.format) for file in corpus.files] == [
        ("data-00000-of-00002.arrow", "arrow"),
        ("data-00001-of-00002.arrow", "arrow"),
    ]
    assert corpus.skipped.total() == 3


def test_a_file_is_read_once_however_it_is_named(tmp_path, monkeypatch):
    fill(tmp_path / "data", ["a.jsonl", "b.jsonl"])
    (tmp_path / "link").symlink_to("data")
    (tmp_path / "data/c.jsonl").symlink_to("a.jsonl")
    (tmp_path / "hard.jsonl").hardlink_to(tmp_path / "data/a.jsonl")
    monkeypatch.chdir(tmp_path)
    others = ["./data/../data/a.jsonl", f"file://{tmp_path}/link/a.jsonl", "h*.jsonl"]
    corpus = Corpus(["link/b.jsonl", tmp_path / "data", *others])
    assert list(corpus) == ["b.jsonl", "a.jsonl"]
    assert corpus.skipped == {"further names of a file that is read already": 5}


def test_inputs_that_overlap_are_read_once(root):
    assert list(Corpus([f"{root}/b.txt", f"{root}/a", root, f"{root}/**"])) == ["3", "1", "2", "4"]


def test_a_file_beside_its_copy_in_another_form_is_refused(folder):
    fill(folder, ["a.jsonl", "a.jsonl.gz", "b/b.csv", "b/b.parquet", "c/a.jsonl"])
    for inputs in (folder, [f"{folder}/a.jsonl", f"{folder}/*.gz"], f"{folder}/b"):
        with pytest.raises(ValueError, match="two copies"):
            Corpus(inputs)
    assert len(Corpus([f"{folder}/a.jsonl.gz", f"{folder}/c", f"{folder}/b/*.csv"]).files) == 3


def test_a_copy_is_found_through_a_link_to_its_folder(tmp_path):
    put(tmp_path / "data/a.txt.gz", gzip.compress(b"a"))
    (tmp_path / "link").symlink_to("data")
    with pytest.raises(ValueError, match="two copies"):
        Corpus([put(tmp_path / "data/a.txt", b"a"), tmp_path / "link/a.txt.gz"])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda folder: put(folder / "a.tar.gz", b"a,b"), "not plain text, JSON, CSV, Parquet or"),
        (lambda folder: os.mkfifo(folder / "pipe"), "a pipe or a device"),
        (lambda folder: (folder / "broken").symlink_to("nowhere"), "No such file"),
        (lambda folder: (folder / "loop").symlink_to(folder), "leads to a folder that holds it"),
    ],
)
def test_nothing_in_a_folder_is_passed_over(tmp_path, make, message):
    put(tmp_path / "a.txt", b"a")
    make(tmp_path)
    with pytest.raises((ValueError, OSError), match=message):
        Corpus(tmp_path)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.jsonl", {"split": "line"}, "is for plain text"),
        ("a.txt", {"field": "body"}, "is for JSON, CSV and Parquet"),
        ("a.txt", {"split": "word"}, "split must be"),
        ("a.txt", {"format": "xml"}, "format must be"),
    ],
)
def test_an_option_is_honoured_or_refused(tmp_path, name, options, message):
    with pytest.raises(ValueError, match=message):
        Corpus(put(tmp_path / name, b""), **options)


def test_field_and_format_can_be_chosen(tmp_path):
    path = put(tmp_path / "part-0000", jsonl(TEXTS, field="body"))
    assert list(Corpus(path, field="body", format="jsonl")) == TEXTS


@pytest.mark.parametrize("handler", [Ranges, WholeFiles])
def test_a_web_server(tmp_path, handler):
    texts = [*TEXTS, "a" * 7_000_000]  # The last text is longer than fsspec's default block.
    put(tmp_path / "data" / "a.jsonl", jsonl(texts))
    put_parquet(tmp_path / "b.parquet", TEXTS)
    with serving(tmp_path, handler) as url:
        for name in ("data/a.jsonl?download=1", "data/*.jsonl"):
            assert list(Corpus(f"{url}/{name}")) == texts
        assert list(Corpus(f"{url}/b.parquet")) == TEXTS


def test_a_file_beside_its_own_parts_is_refused(tmp_path):
    for name in ("a.jsonl.000", "a.jsonl.001"):
        put(tmp_path / name, jsonl([name]))
    assert len(list(Corpus(tmp_path))) == 2
    put(tmp_path / "a.jsonl", jsonl(["whole"]))
    with pytest.raises(ValueError, match=r"a\.jsonl\.000 looks like a part of"):
        Corpus(tmp_path)


@pytest.mark.parametrize("line", [b'["id", "text"]\n', b'[{"text": "q"}, {"text": "a"}]\n'])
def test_lines_that_are_arrays_are_not_taken_apart(line, tmp_path):
    with pytest.raises(ValueError, match="line 2: each line is an array"):
        list(Corpus(put(tmp_path / "a.jsonl", 2 * line), skip_bad=True))


@pytest.mark.parametrize(
    "command",
    [
        "train data -o out --vocab-size 260",
        "extend --corpus data -n 1 -t tok -o out",
        "shard data -t tok -o out --no-eos --workers 1",
        "inspect tok --corpus data",
        "inspect tok --card --corpus data",
        "compare --corpus data --with tok",
        "convert tok -o out --sample data",
        "export tok -o out --corpus data",
    ],
)
def test_each_command_says_what_a_folder_left_out(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    build([bytes([value]) for value in range(256)]).save("tok")
    put(tmp_path / "data/a.jsonl", jsonl(f"the cat sat on mat {n} " * 20 for n in range(600)))
    put(tmp_path / "data/get.sh", b"curl")
    run_command(*command.split())
    assert "source code files, such as get.sh: 1" in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train.jsonl", "test_public.jsonl"], "held-out data"),
        (["mnli/train-0.jsonl", "mnli/validation_matched-0.jsonl"], "held-out data"),
        (["train/a.md", "test/c.md"], "held-out data"),
        (["data-00000-of-00001.jsonl", "data-00001-of-00003.jsonl"], "two copies"),
    ],
)
def test_splits_with_further_words_and_parts_of_two_saves_are_refused(tmp_path, names, message):
    for name in names:
        put(tmp_path / name, jsonl(["a"]))
    with pytest.raises(ValueError, match=message):
        Corpus(tmp_path)


def test_a_tokenizer_that_was_saved_in_the_folder_is_left_out(tmp_path):
    put(tmp_path / "a.txt", b"text")
    make(["the"]).save(tmp_path / "tokenizer")
    assert list(Corpus(tmp_path)) == ["text"]
