"""Tests the export to transformers, including in a Python that cannot import this package."""

import json
import unicodedata

import pytest
import tokenizers
import transformers
from transformers import AutoTokenizer, GPT2Tokenizer, PreTrainedTokenizerFast

from hf_trie_tokenizer import TrieTokenizer, convert, export, load
from hf_trie_tokenizer.card import write_card
from hf_trie_tokenizer.exporting import stock_folder
from hf_trie_tokenizer.exporting.checking import Checker

from ..compare.support import prose
from ..helpers import (
    convert_silently,
    installed_apart,
    make,
    require_hub,
    run_command,
    run_python,
)
from ..hf.helpers import files_of, small, small_wordpiece
from .support import CHAT, TEXTS, built_in, saved, tiny_model

pytestmark = pytest.mark.slow

KINDS = ["llama", "qwen2", "gpt2", "bert"]
RUN_WITHOUT_PACKAGE = """if True:
    import json, shutil, sys, tempfile
    sys.modules["hf_trie_tokenizer"] = None
    import transformers
    from transformers import AutoTokenizer, pipeline
    texts, chat, folders = json.loads(sys.argv[1])
    found = []
    for folder in folders:
        for trust in (None, False, True):
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=trust)
            rows = tokenizer(texts)["input_ids"]
            writer = pipeline("text-generation", folder, trust_remote_code=trust)
            [more] = writer(texts[0], max_new_tokens=4, do_sample=False, return_tensors=True)
            ids = tokenizer.apply_chat_template(chat, return_dict=True)["input_ids"]
            found.append([rows, tokenizer.batch_decode(rows), ids, more["generated_token_ids"]])
            assert tokenizer.model_input_names == ["input_ids", "attention_mask"]
            with tempfile.TemporaryDirectory() as saved:
                tokenizer.save_pretrained(saved)
                shutil.copy(f"{folder}/config.json", saved)
                again = AutoTokenizer.from_pretrained(saved, trust_remote_code=trust)
            assert again(texts)["input_ids"] == rows and again.batch_decode(rows) == texts
            assert again.apply_chat_template(chat, return_dict=True)["input_ids"] == ids
    print(json.dumps([transformers.__version__, found]))"""


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """Maps the export of each kind of model to the results that it must give."""
    hf, found = built_in(), {}
    for kind in KINDS:
        model, root = tiny_model(hf, kind, is_decoder=True), tmp_path_factory.mktemp(kind)
        export(saved(root / "model", hf, model), root / "out")
        prompt = hf(TEXTS[:1], return_tensors="pt")
        more = model.generate(**prompt, max_new_tokens=4, do_sample=False)[0].tolist()
        chat = hf.apply_chat_template(CHAT)["input_ids"]
        found[str(root / "out")] = [hf(TEXTS)["input_ids"], TEXTS, chat, more]
    return found


def transformers_in(version):
    """Returns the environment variables that select a release of transformers and its pins."""
    if version == "installed":
        return {}
    pinned = ["tokenizers==0.22.*", "huggingface-hub<1"] if version == "4.57" else []
    return {"PYTHONPATH": str(installed_apart(f"transformers=={version}.*", *pinned))}


@pytest.mark.parametrize("version", ["installed", "5.19", "4.57"])
def test_a_stranger_loads_it_beside_each_model_and_saves_it_again(exports, version, tmp_path):
    environment = {"HF_TRIE_HOOK": "0", "HF_MODULES_CACHE": str(tmp_path)}
    environment |= transformers_in(version)
    printed = run_python(
        RUN_WITHOUT_PACKAGE, json.dumps([TEXTS, CHAT, list(exports)]), **environment
    )
    used, found = json.loads(printed.splitlines()[-1])
    assert used.startswith(transformers.__version__ if version == "installed" else f"{version}.")
    assert found == [expected for expected in exports.values() for _ in range(3)]


@pytest.mark.parametrize("version", ["installed", "4.57"])
def test_each_kind_of_tokenizer_keeps_its_ids_text_and_special_tokens(version, tmp_path):
    kinds = [
        small(special_tokens=["<x>"], options={"image_token": "<img>"}),
        small(options={"clean_up_tokenization_spaces": True}, template="<s> $A </s>"),
        small(add_prefix_space=True),
        small(fallback="unk", unk="<unk>"),
        small_wordpiece(),
    ]
    texts, expected = [*TEXTS, "the cat , fig<x><img> ."], []
    for number, ours in enumerate(kinds):
        ours.add_tokens(tokenizers.AddedToken("fig", normalized=False))
        export(ours, tmp_path / str(number))
        encoded, image = dict(ours(texts)), ours.special_tokens_map.get("image_token")
        decoded = ours.batch_decode(encoded["input_ids"])
        expected.append([encoded, decoded, sorted(ours.all_special_ids), image])
    script = """if True:
        import json, pathlib, sys
        from transformers import AutoTokenizer
        found = []
        for folder in sorted(pathlib.Path(sys.argv[1]).iterdir()):
            theirs = AutoTokenizer.from_pretrained(folder)
            encoded = dict(theirs(json.loads(sys.argv[2])))
            decoded = theirs.batch_decode(encoded["input_ids"])
            image = getattr(theirs, "image_token", None)
            found.append([encoded, decoded, sorted(theirs.all_special_ids), image])
        print(json.dumps(found))"""
    environment = {"HF_TRIE_HOOK": "0", **transformers_in(version)}
    assert json.loads(run_python(script, tmp_path, json.dumps(texts), **environment)) == expected


@pytest.mark.parametrize(("kind", "is_forced"), [("qwen2", True), ("phi3", False)])
def test_code_is_named_only_where_another_class_would_be_forced(tmp_path, kind, is_forced):
    small().save_pretrained(tmp_path / "model")
    transformers.AutoConfig.for_model(kind).save_pretrained(tmp_path / "model")
    out = export(tmp_path / "model", tmp_path / "out").path
    assert ("auto_map" in json.loads((out / "tokenizer_config.json").read_text())) == is_forced


def test_a_long_document_is_checked_whole_in_parts_of_bounded_size():
    checker, sizes = Checker(load(), ["a" * 10**6 + "X", "X" * 10**5, "b"], False), []

    def theirs(batch):
        sizes.append(sum(map(len, batch)))
        return [text.replace("aX", "").replace("XX", "") for text in batch]

    assert checker.compare(list, theirs, may_differ=True).endswith("1 of 3 documents")
    assert max(sizes) < 200_000


def test_the_source_is_unchanged_and_only_the_model_is_copied(tmp_path, capsys):
    hf = small()
    source = saved(tmp_path / "model", hf, tiny_model(hf))
    write_card(hf, source)
    for name in ("optimizer.pt", "checkpoint-1/model.safetensors"):
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text("{}")
    (tmp_path / "text.txt").write_text("the cat\n\nsat é", encoding="utf-16")
    before = files_of(source)
    run_command(
        *("export", source, "--out", tmp_path / "out"),
        *("--corpus", tmp_path / "text.txt", "--split", "paragraph"),
    )
    printed = capsys.readouterr().out
    assert "built-in test texts and 2 documents" in printed
    assert "Not copied: README.md, checkpoint-1, optimizer.pt." in printed
    after = files_of(tmp_path / "out")
    assert files_of(source) == before
    assert sorted(path.as_posix() for path in after) == [
        *("config.json", "export_manifest.json", "generation_config.json", "model.safetensors"),
        *("tokenizer.json", "tokenizer_config.json"),
    ]
    assert not any(b"trie" in data.lower() for data in after.values())
    with pytest.raises(FileExistsError, match="is the source"):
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
    def wrong(parts, real=stock_folder.dumps):
        return real(parts).replace(b'"the":0', b'"the":1')

    monkeypatch.setattr(stock_folder, "dumps", wrong)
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
