"""No command destroys what it cannot make again."""

import json
from pathlib import Path

import pytest
import tokenizers
from transformers import TokenizersBackend

from hf_trie_tokenizer import TrieTokenizer, load

from ..helpers import make, run_command
from ..hf.helpers import files_of

pytestmark = pytest.mark.filterwarnings("ignore:moved another")
TRAIN = ["train", "a.jsonl", "--vocab-size", 262]


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in (("a", "one of the best days"), ("b", "quite another thing")):
        Path(f"{name}.jsonl").write_text(9 * (json.dumps({"text": text}) + "\n"))
    core = make(["play"], eos="</s>").extend(["ing"]).extend(["er"])
    TrieTokenizer.from_core(core, chat_template="{{ messages }}").save_pretrained("mine")
    core.save("bare")
    Path("pieces.txt").write_text("a\nb\n")


def assert_refused(problem, *arguments):
    before = files_of(Path())
    with pytest.raises(ValueError, match=f"holds {problem}.*--overwrite"):
        run_command(*arguments)
    assert files_of(Path()) == before


@pytest.mark.parametrize(
    "command",
    [
        ["extend", " x"],
        ["extend", "--corpus", "a.jsonl", "-n", 1, "-t", "other"],
        TRAIN,
        ["convert", "pieces.txt"],
        ["convert", "mine", "--lowercase"],
    ],
    ids=lambda command: " ".join(map(str, command[:3])),
)
def test_another_tokenizer_is_replaced_only_on_request(command):
    make(["other"]).save("other")
    before = load("mine")
    assert_refused("another tokenizer", *command, "--out", "mine")
    run_command(*command, "--out", "mine", "--overwrite")
    assert load("mine") != before


def test_nor_is_a_later_version_a_chat_template_or_a_damaged_file():
    load("mine").at_version(1).save("first")
    assert_refused("another tokenizer", "convert", "first", "--out", "mine")
    assert_refused("a chat_template", "extend", " x", "-t", "bare", "--out", "mine")
    Path("bare/trie_vocab.json").write_text("{")
    assert_refused("a tokenizer that cannot be read", "convert", "mine", "--out", "bare")


@pytest.mark.parametrize(
    "option", [["--eos", "play"], ["--pad", "</s>"], ["--model-max-length", 9]]
)
def test_nor_a_role_or_a_setting(option):
    run_command("convert", "bare", *option, "--out", "changed")
    assert_refused("", "convert", "bare", "--out", "changed")


def test_an_edited_policy_or_a_stock_save_costs_no_history():
    saved, path = Path("mine/trie_vocab.json").read_bytes(), Path("bare/tokenizer_config.json")
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"do_lower_case": True}))
    assert_refused("a tokenizer that cannot be read", "convert", "bare", "--out", "bare")
    TokenizersBackend.from_pretrained("mine").save_pretrained("mine")
    run_command("convert", "mine", "--out", "mine")
    assert Path("mine/replaced-tokenizer-1/trie_vocab.json").read_bytes() == saved


def test_the_same_tokenizer_or_an_ancestor_is_replaced():
    Path("mine/model.safetensors").touch()
    template = "{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"
    Path("chat.jinja").write_text(template)
    run_command("extend", " x", "-t", "mine", "--out", "mine")
    run_command("convert", "mine", "--chat-template", "chat.jinja", "--out", "mine")
    run_command("convert", "mine", "--out", "bare")
    assert load("bare").version == 4
    assert TrieTokenizer.from_core(load("bare")).chat_template == template


def test_training_again_succeeds_and_another_result_is_kept_apart():
    run_command(*TRAIN, "--out", "new")
    first = load("new")
    run_command(*TRAIN, "--out", "new")
    with pytest.raises(ValueError, match=r"holds another tokenizer.*saved in .*new-2"):
        run_command("train", "b.jsonl", *TRAIN[2:], "--out", "new")
    assert load("new") == first != load("new-2")


@pytest.mark.parametrize(
    "options", [["--special-token", "<x>"], ["--special-token", "play"], ["--template", "<x> $A"]]
)
def test_convert_makes_the_next_version(options):
    before = load("mine")
    run_command("convert", "mine", *options, "--out", "mine")
    assert (load("mine").version, load("mine").at_version(3)) == (4, before)
    assert options[1].split()[0] in load("mine").config.special_tokens


def test_weights_keep_their_ids():
    Path("model").mkdir()
    model = tokenizers.models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")])
    tokenizers.Tokenizer(model).save("model/tokenizer.json")
    assert_refused("a tokenizer of another kind", *TRAIN, "--out", "model")
    Path("model/model.safetensors").touch()
    for command in (["convert", "model"], ["convert", "model/tokenizer.json"], TRAIN):
        assert_refused("weights that may get other ids", *command, "--out", "model")
    Path("model/tokenizer.json").unlink()
    Path("model/vocab.txt").write_text("[UNK]\nplay\n##ing\n")
    assert_refused("weights", "convert", "mine", "--out", "model")
    run_command("convert", "model", "--out", "model")
    assert load("model").tokenize("playing") == [1, 2]


def added(content):
    Path("list.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    run_command("extend", "--file", "list.txt", "-t", "bare", "--out", "new", "--overwrite")
    return list(map(load("new").piece, range(len(load("bare")), len(load("new")))))


@pytest.mark.parametrize(
    "content",
    [" fig\nplum tree\n", " fig\t90\r\n\r\nplum tree\t7\r\n", " fig\nplum tree".encode("utf-16")],
)
def test_a_list_for_extend_as_people_save_it(content):
    assert added(content) == [" fig", "plum tree"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("word,count\n fig,90\nplum tree,7\n", "a number after each piece"),
        ("word\tcount\nfig\t90\nplum\t7\n", "other lines end in a tab and a score"),
        (" fig 90\n plum 7\n", "a number after each piece"),
        ('"fig","90"\n"new york","7"\n', "a number after each piece"),
        ("     90 fig\n      7 plum\n", "a number before each piece"),
        ("word,tag\nfig,NOUN\n", "has columns"),
        ("fig\t90\t3\nplum\t7\t1\n", "more than two columns"),
        ('{"fig": 90}', "must hold"),
        ("fig;0.5\nplum;0.25\n", "a score after each piece"),
        ("1\tfig\n2\tplum\n", "a number before each piece"),
        ("fig\nplum  \n", "line 2: 'plum  ' ends in whitespace"),
        ("fig\nplum\npear\tnoun\n", "line 3: .* has a tab"),
        ("fig\n".encode("utf-16-le"), "NUL"),
    ],
)
def test_a_list_that_would_give_stray_pieces_is_refused(content, cause):
    with pytest.raises(ValueError, match=f"list.txt.*{cause}.*JSON list"):
        added(content)


def test_a_json_list_is_exact_and_a_files_name_is_no_piece():
    assert added(" Windows 11\n 10,000 km\n fig\n fig tree") == [
        " Windows 11",
        " 10,000 km",
        " fig",
        " fig tree",
    ]
    assert added(json.dumps(["fig ", "a\t1", "b,2"])) == ["fig ", "a\t1", "b,2"]
    with pytest.raises(ValueError, match=r"'pieces\.txt' is a file.*--file"):
        run_command("extend", "pieces.txt", "--out", "other")
