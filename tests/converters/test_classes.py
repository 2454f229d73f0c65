"""The verdict "drop-in" is held against the tokenizer classes of the installed transformers."""

import contextlib
import itertools
import json

import pytest
import transformers
from transformers import AutoTokenizer
from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

from hf_trie_tokenizer import TrieTokenizer, export
from hf_trie_tokenizer.hf.compat import forces_tokenizer_class

from ..helpers import convert_silently
from .support import AWKWARD, write

PIECES = [
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "red", "Red", "##s", "é", "e", "."),
    *("苹果", "苹", "果", "<s>", "</s>"),
]
TEXTS = [*AWKWARD, "Reds é. 苹果", "[CLS] [mask] <s> <S> [unk] <pad> <mask>", "red" + "s" * 98]
DROP_INS = {
    *("Bert", "ConvBert", "DistilBert", "DPRContextEncoder", "DPRQuestionEncoder", "Electra"),
    *("LayoutLM", "Lxmert", "MobileBert", "MPNet", "SqueezeBert"),
}
LAYOUTS = ["vocab.txt", "saved by BertTokenizer", "saved by its class"]


def wordpiece_classes():
    """Gives the name of each class that reads a vocab.txt, with whatever rules."""
    for name in dir(transformers):
        if name.endswith("Tokenizer"):
            with contextlib.suppress(ImportError, AttributeError):
                if "vocab.txt" in getattr(transformers, name).vocab_files_names.values():
                    yield name


def make_folder(folder, layout, pieces=PIECES, **options):
    write(folder / "vocab.txt", "".join(f"{piece}\n" for piece in pieces))
    if layout == "saved by BertTokenizer":
        lowercase = options.get("do_lower_case", True)
        stock = transformers.BertTokenizer.from_pretrained(folder, do_lower_case=lowercase)
        stock.backend_tokenizer.save(str(folder / "tokenizer.json"))
    write(folder / "tokenizer_config.json", options)
    if layout == "saved by its class":
        with contextlib.suppress(Exception):  # Some classes need other files or packages.
            AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
    return folder


def model_inputs(tokenizer):
    """Gives all that a model's weights depend on."""
    calls = [
        tokenizer(*texts, padding=True, return_token_type_ids=True)
        for texts in ([TEXTS], [TEXTS, TEXTS[::-1]])
    ]
    rows = [(call["input_ids"], call["token_type_ids"]) for call in calls]
    return rows, tokenizer.get_added_vocab(), len(tokenizer)


def is_checked_drop_in(folder):
    """Gives the verdict, and fails the test if it is a yes that the real class contradicts."""
    core = convert_silently(folder)
    if core.report.is_drop_in:
        theirs = model_inputs(AutoTokenizer.from_pretrained(folder))
        assert model_inputs(TrieTokenizer.from_core(core)) == theirs, folder.name
    return core.report.is_drop_in


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("lowercase", [True, False])
def test_every_wordpiece_class(layout, lowercase, tmp_path):
    names = {*wordpiece_classes(), *(f"{name}Tokenizer" for name in DROP_INS)}
    assert {"RoFormerTokenizer", "FunnelTokenizer", "TapasTokenizer"} < names
    found = {
        name.removesuffix("Tokenizer")
        for name in sorted(names)
        if is_checked_drop_in(
            make_folder(tmp_path / name, layout, tokenizer_class=name, do_lower_case=lowercase)
        )
    }
    expected = set(DROP_INS)
    if not lowercase:
        expected -= {"DPRContextEncoder", "DPRQuestionEncoder"}  # They lowercase all the same.
    if layout == "saved by BertTokenizer":
        expected.remove("MPNet")  # It puts its own template in place of the file's.
    assert found == expected


def test_every_model_type_that_stands_for_a_wordpiece_class(tmp_path):
    classes = set(wordpiece_classes())
    types = {kind: name for kind, name in TOKENIZER_MAPPING_NAMES.items() if name in classes}
    assert {"bert", "ernie", "roformer"} < types.keys()
    for kind, name in types.items():
        folder = make_folder(tmp_path / kind, "saved by BertTokenizer", do_lower_case=True)
        write(folder / "config.json", {"model_type": kind})
        is_plain = name.removesuffix("Tokenizer") in DROP_INS - {"MPNet"}
        # A type whose model was removed from transformers leads to no class.
        if kind in transformers.CONFIG_MAPPING:
            assert is_checked_drop_in(folder) == is_plain, kind


@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize(
    "options",
    [
        {"tokenizer_class": "RobertaTokenizer"},
        {"tokenizer_class": "BertTokenizer", "auto_map": {"AutoTokenizer": ["own.Bert", None]}},
        {"tokenizer_class": "BertTokenizer", "auto_map": ["own.BertTokenizer", None]},
        {"auto_map": {"AutoTokenizer": [None, "own.PreTrainedTokenizerFast"]}},
        {"auto_map": {"AutoTokenizer": ["own.TrieTokenizer", None]}},
    ],
    ids=["another class", "its own code", "the older form", "a stock name", "our name"],
)
def test_an_unknown_class_is_no_drop_in(options, layout, tmp_path):
    report = convert_silently(make_folder(tmp_path, layout, do_lower_case=True, **options)).report
    assert not report.is_drop_in
    assert "whatever the class" in report.not_honoured[0]


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("normalizer", {"lowercase": False}),
        ("normalizer", {"clean_text": False}),
        ("normalizer", {"handle_chinese_chars": False}),
        ("pre_tokenizer", {"type": "WhitespaceSplit"}),
        ("model", {"max_input_chars_per_word": 99}),
        ("model", {"unk_token": "[PAD]"}),
    ],
    ids=str,
)
def test_a_rule_of_the_file_that_a_bert_class_would_replace(part, change, tmp_path):
    path = make_folder(tmp_path, "saved by BertTokenizer") / "tokenizer.json"
    file = json.loads(path.read_bytes())
    write(path, file | {part: file[part] | change})
    for name, expected in (("BertTokenizer", False), ("PreTrainedTokenizerFast", True)):
        options = {"tokenizer_class": name, "pad_token": "[PAD]"}
        write(tmp_path / "tokenizer_config.json", options)
        assert is_checked_drop_in(tmp_path) == expected


@pytest.mark.parametrize(("model_type", "expected"), [("bert", True), ("modernbert", False)])
def test_a_config_that_contradicts_the_files_casing(model_type, expected, tmp_path):
    make_folder(tmp_path, "saved by BertTokenizer", do_lower_case=False)
    options = {"tokenizer_class": "BertTokenizer", "do_lower_case": True}
    write(tmp_path / "tokenizer_config.json", options)
    write(tmp_path / "config.json", {"model_type": model_type})
    assert is_checked_drop_in(tmp_path) == expected


@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize(
    ("pieces", "added", "expected"),
    [
        (PIECES, {16: "<a>", 17: "<b>"}, True),
        (PIECES, {20: "<a>"}, False),
        (PIECES, {16: "<a>", 18: "<b>"}, False),
        (PIECES, {16: "red"}, False),
        ([*PIECES, "red"], {17: "<a>"}, False),
        ([*PIECES, ""], {16: "<a>"}, False),
    ],
    ids=["in a row", "after a hole", "around a hole", "a piece", "after a repeat", "after a blank"],
)
def test_added_tokens_have_the_ids_of_the_stock_class(pieces, added, expected, layout, tmp_path):
    listed = {id_: {"content": text, "special": True} for id_, text in added.items()}
    options = {"tokenizer_class": "BertTokenizer", "do_lower_case": True}
    make_folder(tmp_path, layout, pieces, added_tokens_decoder=listed, **options)
    assert is_checked_drop_in(tmp_path) == expected
    stock = AutoTokenizer.from_pretrained(tmp_path)
    assert (stock.convert_tokens_to_ids(list(added.values())) == list(added)) == expected


def test_a_hole_in_a_tokenizer_json_alone(tmp_path):
    stock = AutoTokenizer.from_pretrained(
        make_folder(tmp_path, "vocab.txt", tokenizer_class="BertTokenizer")
    )
    stock.add_tokens(["<a>"])
    file = json.loads(stock.backend_tokenizer.to_str())
    file["added_tokens"][-1]["id"] = 20
    report = convert_silently(write(tmp_path / "alone.json", file)).report
    assert not report.is_drop_in
    assert "the id 16 that the stock class gives '<a>'" in report.not_honoured[0]


def test_an_added_token_that_the_class_would_drop(tmp_path):
    make_folder(tmp_path, "vocab.txt", tokenizer_class="BertTokenizer", added_tokens_decoder={})
    stock = AutoTokenizer.from_pretrained(tmp_path)
    stock.add_tokens(["<a>"])
    stock.backend_tokenizer.save(str(tmp_path / "tokenizer.json"))
    assert "<a>" not in AutoTokenizer.from_pretrained(tmp_path).get_vocab()
    assert not is_checked_drop_in(tmp_path)


def test_the_tokens_that_a_class_appends_are_appended(tmp_path):
    make_folder(tmp_path, "vocab.txt", ["[UNK]", "<s>", "##s"], tokenizer_class="BertTokenizer")
    assert is_checked_drop_in(tmp_path)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("token", "expected"), [("red", False), ("##s", False), ("Red", True), ("<s>", True)]
)
def test_a_special_token_that_words_can_reach_as_a_piece(token, expected, layout, tmp_path):
    options = {"tokenizer_class": "BertTokenizer", "do_lower_case": True}
    make_folder(tmp_path, layout, additional_special_tokens=[token], **options)
    assert is_checked_drop_in(tmp_path) == expected


@pytest.mark.parametrize("name", ["BertTokenizer", "PreTrainedTokenizerFast"])
def test_every_model_type_that_forces_another_class(name, tmp_path):
    make_folder(tmp_path, "saved by BertTokenizer", tokenizer_class=name, pad_token="[PAD]")
    models = [{"model_type": kind} for kind in TOKENIZER_MAPPING_NAMES]
    models.append({"model_type": "gpt2", "model_name": "llava"})
    forcing = list(filter(forces_tokenizer_class, models))
    assert {"model_type": "qwen2"} in forcing
    for model in forcing:
        write(tmp_path / "config.json", model)
        assert not convert_silently(tmp_path).report.is_drop_in, model
    write(tmp_path / "config.json", {"model_type": "gpt2"})
    assert is_checked_drop_in(tmp_path)


def test_our_export_stays_a_drop_in_beside_such_a_model(tmp_path):
    source = make_folder(tmp_path / "source", "vocab.txt", tokenizer_class="BertTokenizer")
    export(convert_silently(source, lowercase=True), tmp_path / "out")
    write(tmp_path / "out" / "config.json", {"model_type": "qwen2"})
    assert is_checked_drop_in(tmp_path / "out")


def described(text, **flags):
    return {"__type": "AddedToken", "content": text, "normalized": False, **flags}


# tokenizer_config.json has this key in each token's dict, and special_tokens_map.json does not.
TYPE_KEY = '"__type": "AddedToken", '
TOKEN_ENTRIES = [
    {},
    {"additional_special_tokens": []},
    {"additional_special_tokens": ["<mask>"]},
    {"additional_special_tokens": ["<pad>"]},
    {"extra_special_tokens": ["<mask>"]},
    {"extra_special_tokens": {"image_token": "<mask>"}},
    {"mask_token": "<mask>"},
    {"mask_token": described("<mask>")},
    {"mask_token": described("[MASK]", normalized=True)},
    {"mask_token": described("[MASK]", single_word=True)},
]


@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize("added", [{}, {"<mask>": len(PIECES)}], ids=["alone", "added_tokens.json"])
def test_every_pair_of_entries_in_the_files_that_name_tokens(added, layout, tmp_path):
    make_folder(tmp_path, layout)
    write(tmp_path / "added_tokens.json", added)
    options = {"tokenizer_class": "BertTokenizer", "do_lower_case": True}
    drop_ins = []
    for in_config, in_map in itertools.product(TOKEN_ENTRIES, repeat=2):
        write(tmp_path / "tokenizer_config.json", options | in_config)
        write(tmp_path / "special_tokens_map.json", json.dumps(in_map).replace(TYPE_KEY, ""))
        if is_checked_drop_in(tmp_path):
            ours = TrieTokenizer.from_core(convert_silently(tmp_path))
            theirs = AutoTokenizer.from_pretrained(tmp_path)
            text = "<MASK> <PAD> [mask] e[MASK]e"
            assert ours.encode(text) == theirs.encode(text), (in_config, in_map)
            drop_ins.append((in_config, in_map))
    for entry in ({}, {"additional_special_tokens": ["<mask>"]}, {"mask_token": "<mask>"}):
        assert (entry, entry) in drop_ins
