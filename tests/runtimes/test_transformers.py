"""The export to transformers, in a Python that cannot import this package."""

import json
import unicodedata

import pytest
import tokenizers
import transformers
from transformers import AutoTokenizer, GPT2Tokenizer, PreTrainedTokenizerFast

from hf_trie_tokenizer import TrieTokenizer, convert, export, load
from hf_trie_tokenizer.card import write_card
from hf_trie_tokenizer.exporting import stock_folder

from ..compare.support import prose
from ..helpers import (
    convert_silently,
    installed_apart,
    make,
    require_hub,
    run_command,
    run_python,
)
from ..hf.helpers import files_of, small
from .support import CHAT, TEXTS, built_in, saved, tiny_model

pytestmark = pytest.mark.slow

KINDS = ["llama", "qwen2", "gpt2", "bert"]
STRANGER = """if True:
    import json, sys
    sys.modules["hf_trie_tokenizer"] = None
    import transformers
    from transformers import AutoTokenizer, pipeline
    texts, chat, folders = json.loads(sys.argv[1])
    found = []
    for folder in folders:
        for trust in (None, False, True):
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=trust)
            tokenizer.save_pretrained(f"{folder}-again")
            rows = tokenizer(texts)["input_ids"]
            writer = pipeline("text-generation", folder, trust_remote_code=trust)
            [more] = writer(texts[0], max_new_tokens=4, do_sample=False, return_tensors=True)
            ids = tokenizer.apply_chat_template(chat)["input_ids"]
            found.append([rows, tokenizer.batch_decode(rows), ids, more["generated_token_ids"]])
    print(json.dumps([transformers.__version__, found]))"""


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """For each kind of model, its export and what a stranger must get from it."""
    hf, found = built_in(), {}
    for kind in KINDS:
        model, root = tiny_model(hf, kind, is_decoder=True), tmp_path_factory.mktemp(kind)
        export(saved(root / "model", hf, model), root / "out")
        prompt = hf(TEXTS[:1], return_tensors="pt")
        more = model.generate(**prompt, max_new_tokens=4, do_sample=False)[0].tolist()
        chat = hf.apply_chat_template(CHAT)["input_ids"]
        found[str(root / "out")] = [hf(TEXTS)["input_ids"], TEXTS, chat, more]
    return found


@pytest.mark.parametrize("version", ["installed", "5.19"])
def test_a_stranger_loads_it_beside_each_model(exports, version, tmp_path):
    environment = {"HF_TRIE_HOOK": "0", "HF_MODULES_CACHE": str(tmp_path)}
    if version != "installed":
        environment["PYTHONPATH"] = str(installed_apart(f"transformers=={version}.*"))
    printed = run_python(STRANGER, json.dumps([TEXTS, CHAT, list(exports)]), **environment)
    used, found = json.loads(printed.splitlines()[-1])
    assert used.startswith(transformers.__version__ if version == "installed" else "5.19.")
    assert found == [expected for expected in exports.values() for _ in range(3)]


def test_the_source_is_unchanged_and_only_the_model_is_copied(tmp_path, capsys):
    hf = small()
    source = saved(tmp_path / "model", hf, tiny_model(hf))
    write_card(hf, source)
    for name in ("optimizer.pt", "checkpoint-1/model.safetensors", "1_Pooling/config.json"):
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text("{}")
    (tmp_path / "text.txt").write_text("the cat\n\nsat é", encoding="utf-16")
    before = files_of(source)
    run_command(
        *("export", source, "--out", tmp_path / "out"),
        *("--corpus", tmp_path / "text.txt", "--split", "paragraph"),
    )
    printed = capsys.readouterr().out
    assert "hard texts and 2 documents" in printed
    assert "Not copied: README.md, checkpoint-1, optimizer.pt." in printed
    after = files_of(tmp_path / "out")
    assert files_of(source) == before
    assert sorted(path.as_posix() for path in after) == [
        *("1_Pooling/config.json", "config.json", "generation_config.json", "model.safetensors"),
        *("tokenizer.json", "tokenizer_config.json"),
    ]
    assert not any(b"trie" in data.lower() for data in after.values())
    with pytest.raises(FileExistsError, match="replaces nothing"):
        export(source, source)
    export(source, source / "inside" / "out")
    assert files_of(source / "inside" / "out") == after


def test_it_saves_again_converts_back_and_stops_a_models_own_class(tmp_path):
    export(load(), tmp_path / "out")
    AutoTokenizer.from_pretrained(tmp_path / "out").save_pretrained(tmp_path / "again")
    expected = built_in()(TEXTS)["input_ids"]
    assert AutoTokenizer.from_pretrained(tmp_path / "again")(TEXTS)["input_ids"] == expected
    back = convert(tmp_path / "out")
    assert back.report.is_drop_in
    assert dict(TrieTokenizer.from_core(back)(TEXTS)) == dict(built_in()(TEXTS))
    with pytest.raises(OSError, match="Unable to load vocabulary"):
        GPT2Tokenizer.from_pretrained(tmp_path / "out")


def test_a_source_that_is_no_whole_model_is_named(tmp_path):
    checkpoint = saved(tmp_path / "checkpoint-5", small(), tiny_model(small(), vocab_size=271))
    small([*map(str, range(10, 99))]).save_pretrained(checkpoint)
    for source, out, message in [
        (tmp_path, "out", "name one, such as .*checkpoint-5"),
        (checkpoint, "out", "the model has 271 ids and its tokenizer 348"),
        (checkpoint / "model.safetensors", "out", "name the folder"),
        (checkpoint, "out.gguf", "add --to gguf"),
    ]:
        with pytest.raises((ValueError, OSError), match=message):
            export(source, tmp_path / out)


def test_a_result_that_fails_its_check_is_not_left_behind(tmp_path, monkeypatch):
    def wrong(definition, real=stock_folder.tokenizer_json, **options):
        return real(definition, **options).replace(b'"the":0', b'"the":1')

    monkeypatch.setattr(stock_folder, "tokenizer_json", wrong)
    with pytest.raises(ValueError, match="nothing was exported"):
        export(small(), tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("config", [{"normalization": "nfkc"}, {"lowercase": True}])
def test_a_normalizer_needs_a_request_and_its_differences_are_listed(tmp_path, config):
    ours = small(**config)
    with pytest.raises(ValueError, match=r"other Unicode versions.*--inexact"):
        export(ours, tmp_path / "out")
    found = export(ours, tmp_path / "out", inexact=True).differing_characters
    listed = [char for characters in found.values() for char in characters]
    assert 0 < len(listed) < 500
    stock = tokenizers.Tokenizer.from_file(str(tmp_path / "out" / "tokenizer.json"))
    assigned = [c for c in map(chr, range(0x110000)) if unicodedata.category(c)[0] != "C"]
    rest = sorted(set(assigned) - set(listed))
    lines = ["".join(rest[at : at + 500]) for at in range(0, len(rest), 500)]
    assert [each.ids for each in stock.encode_batch_fast(lines)] == ours(lines)["input_ids"]
    assert stock.encode("".join(listed)).ids != ours.encode("".join(listed))


@pytest.mark.parametrize("name", ["google-t5/t5-small", "FacebookAI/xlm-roberta-base"])
def test_sentencepieces_normalizer_is_right_on_ordinary_text(tmp_path, name, pytestconfig):
    if "xlm" in name and not pytestconfig.getoption("--exhaustive"):
        pytest.skip("it has 250,000 pieces: pass --exhaustive")
    ours = convert_silently(require_hub(name))
    texts = [*TEXTS, "  Ｔhe  ﬁle\r\n", "\x01 a", " ", "नमस्ते مرحبا สวัสดี ทำ 한국어", *prose()[:50]]
    report = export(ours, tmp_path / "out", inexact=True)
    assert "alone" not in report.differing_characters
    assert "한" in report.differing_characters["decomposed"]
    assert "drops a space before an added token" in " ".join(report.notes)
    stock = PreTrainedTokenizerFast.from_pretrained(tmp_path / "out")
    assert stock(texts)["input_ids"] == TrieTokenizer.from_core(ours)(texts)["input_ids"]
    assert convert_silently(tmp_path / "out").tokenize(texts[3]) == ours.tokenize(texts[3])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"to": "onnx"}, ValueError, "transformers or gguf"),
        ({"corpus": "text.txt"}, TypeError, "Corpus"),
        ({"corpus": []}, ValueError, "holds no text"),
        ({"source": make([" cat"], special_tokens=["Ġcat"])}, ValueError, "name of another id"),
        ({"source": "absent"}, FileNotFoundError, "absent"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        export(**{"source": small(), "out": tmp_path / "out"} | options)
    assert list(tmp_path.iterdir()) == []
