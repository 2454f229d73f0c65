"""Tests the commands `hf-trie shard` and `hf-trie inspect` on folders of shards."""

import json
import shlex
import subprocess
import sys
import warnings

import pytest
from typer.testing import CliRunner

from hf_trie_tokenizer.cli import app, inspect_shards
from hf_trie_tokenizer.shards import shard, verify

from ..corpus.support import jsonl, put
from ..helpers import make, run_python
from .support import BOS, DOCUMENTS, TOKENIZER, WIDE, expected_ids, nanogpt_documents


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_tokenizer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TOKENIZER.save("tok")


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_every_option_arrives(tmp_path):
    put(tmp_path / "data", jsonl(DOCUMENTS, "body") + b"{")
    options = (
        "--format nanogpt --shard-size 2.5k --validation 0.1 --seed 5 --bos --no-eos --bits 32"
    )
    options += " --allow-special --field body --input-format jsonl --skip-bad --workers 2 --json"
    manifest = json.loads(run(f"shard data -t tok -o out {options}").stdout)
    assert manifest == verify("out")
    assert manifest["options"] == {
        **{"format": "nanogpt", "shard_size": 2500, "validation": 0.1, "seed": 5},
        **{"bos": BOS, "eos": None, "bits": 32, "allow_special": True},
        **{"field": "body", "input_format": "jsonl", "split": "file", "skip_bad": True},
        "max_record_bytes": 64 * 2**20,
    }


def test_the_summary_and_the_progress(tmp_path):
    put(tmp_path / "a.txt", b" the cat\n\n sat\n\n\xe9")
    done = run("shard a.txt -t tok -o out --format nanogpt --split paragraph --skip-bad --progress")
    assert "2 documents, 5 tokens, 1 shard" in done.stdout
    assert "records that are not UTF-8: 1" in done.stdout
    assert "17/17 bytes" in done.stderr
    assert nanogpt_documents("out") == expected_ids([" the cat", " sat"])


def test_the_summary_counts_empty_documents(tmp_path):
    put(tmp_path / "a.jsonl", jsonl(["", " cat", ""]))
    summary = run("shard a.jsonl -t tok -o out").stdout
    assert "1 document, 2 tokens" in summary
    assert "empty documents: 2" in summary


def test_the_summary_counts_unknown_tokens(tmp_path):
    make([" cat"], fallback="unk", unk="?", eos="</s>").save("lossy")
    put(tmp_path / "a.txt", b" cat" + b"x" * 1200)
    assert "unknown tokens: 1,200" in run("shard a.txt -t lossy -o out").stdout


def test_the_name_for_nanotron_arrives(source, tmp_path):
    run(f"shard {source} -t tok -o out --format datatrove --tokenizer-name team/model")
    assert (tmp_path / "out/train/000000.ds.metadata").read_text().startswith("team/model|2\n")


@pytest.mark.slow
def test_megatrons_builder_takes_the_paths_that_inspect_prints(source, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        from megatron.core.datasets import blended_megatron_dataset_builder as blending
        from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
        from megatron.core.datasets.utils import get_blend_from_list
        from megatron.core.tokenizers import MegatronTokenizer

    def build(length, **blends):
        config = GPTDatasetConfig(
            random_seed=1,
            sequence_length=length,
            tokenizer=MegatronTokenizer.from_pretrained(None, {"library": "null"}, vocab_size=999),
            **dict.fromkeys(["reset_position_ids", "reset_attention_mask", "eod_mask_loss"], False),
            **blends,
        )
        return blending.BlendedMegatronDatasetBuilder(GPTDataset, [None] * 3, bool, config).build()

    def printed(length):
        output = CliRunner().invoke(app, ["inspect", "my shards", f"--length={length}"]).stdout
        lines = (shlex.split(line) for line in output.splitlines() if line.startswith("--"))
        return output, {flag: get_blend_from_list(paths) for flag, *paths in lines}

    manifest = shard(source, "my shards", tokenizer=TOKENIZER, shard_size=4000, validation=0.3)
    *full, last = (each["tokens"] for each in manifest["splits"]["train"]["shards"])
    output, every = printed(last - 1)
    assert "leave out 0 tokens of train" in output
    assert len(build(last - 1, blend=every["--data-path"], split="100,0,0")[0]) > len(full)
    with pytest.raises(AssertionError):
        build(last, blend=every["--data-path"], split="100,0,0")

    output, blends = printed(last)
    assert f"leave out {last:,} tokens of train" in output
    train, *_ = build(last, blend=blends["--data-path"], split="100,0,0")
    assert len(train) == sum((tokens - 1) // last for tokens in full)
    per_split = [blends["--data-path"], blends["--valid-data-path"], None]
    assert len(build(last, blend_per_split=per_split)[1][0]["tokens"]) == last


def test_inspect_refuses_a_length_that_megatron_cannot_use(source, monkeypatch):
    run(f"shard {source} -t tok -o out --shard-size 9K")
    run(f"shard {source} -t tok -o bare --format nanogpt")
    blend = json.loads(run("inspect out --length 8 --json").stdout)["megatron"]["train"]
    assert (blend["data_path"][0], blend["tokens_left_out"]) == ("out/train/000000", 0)
    monkeypatch.setattr(inspect_shards, "_MAX_MEGATRON_DATASETS", 1)
    for line, message in {
        "out --length 9000": "no train shard has the 9,001 tokens",
        "out --length 8": "Megatron blends at most 1",
        "out --length 0": "must be 1 or more",
        "bare --length 8": "is for the megatron format",
        "tok --length 8": "is for a folder of shards",
    }.items():
        with pytest.raises(ValueError, match=message):
            run(f"inspect {line}")


def test_inspect(source):
    TOKENIZER.extend([" dog"]).save("later")
    WIDE.save("other")
    run(f"shard {source} -t tok -o out")
    assert "Every file matches its checksum" in run("inspect out").stdout
    later, other = run("inspect out later"), run("inspect out other --json")
    assert (later.exit_code, other.exit_code) == (0, 1)
    assert "valid under later: every id keeps its meaning" in later.stdout
    assert json.loads(other.stdout)["valid"] is False


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.jsonl -o out", r"a.jsonl, line 1: there is no field 'text', only ['\x1b[2J']"),
        ("a.jsonl -o memory://out", "is a URL"),
        ("a.jsonl -o out --shard-size 1GB", "counts tokens"),
    ],
)
def test_a_mistake_gets_one_message(tmp_path, arguments, message):
    put(tmp_path / "a.jsonl", b'{"\\u001b[2J": 1}')
    command = [sys.executable, "-m", "hf_trie_tokenizer", "shard", "-t", "tok", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr


@pytest.mark.slow
def test_it_imports_nothing_heavy(source):
    code = """if True:
        import sys
        from hf_trie_tokenizer.cli import app
        app(["shard", sys.argv[1], "-t", "tok", "-o", "out"], standalone_mode=False)
        app(["inspect", "out"], standalone_mode=False)
        heavy = {"transformers", "torch", "pyarrow", "ray", "datatrove", "fsspec", "jinja2"}
        print(heavy & set(sys.modules))
    """
    assert run_python(code, source).endswith("set()")
