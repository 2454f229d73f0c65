"""Tests the import of tokenizer.json, vocab.json and our own saved files."""

import json

import pytest
from tokenizers import Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

from hf_trie_tokenizer import TrieTokenizer
from hf_trie_tokenizer.converters.report import PROBES
from hf_trie_tokenizer.formats.tokenizer_json import tokenizer_json
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import convert_silently, make
from .support import AWKWARD, stock_ids, write

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def ids_of(names):
    return {name: id_ for id_, name in enumerate(names)}


def assemble(model, trainer=None, **parts):
    source = Tokenizer(model)
    for name, part in parts.items():
        setattr(source, name, part)
    if trainer:
        source.train_from_iterator(PROBES, trainer(special_tokens=["<unk>"], show_progress=False))
    return source


def wordpiece(**parts):
    model = models.WordPiece(ids_of(["<unk>", "a", "##a", "<s>"]), unk_token="<unk>")
    return assemble(model, **{"pre_tokenizer": pre.Whitespace()} | parts)


def unigram(**parts):
    model = models.Unigram([(name, -1.0) for name in ["<unk>", "▁", "a", "▁a"]], 0)
    return assemble(model, **{"pre_tokenizer": pre.Metaspace()} | parts)


def llama():
    vocab = ids_of(["<unk>", *BYTE_TOKENS, "▁", "a", "▁a"])
    return assemble(
        models.BPE(vocab, [("▁", "a")], unk_token="<unk>", byte_fallback=True, fuse_unk=True),
        normalizer=norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")]),
        decoder=decoders.Sequence(
            [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Strip(" ", 1, 0)]
        ),
    )


def bpe(splitter, **options):
    trainer = trainers.BpeTrainer
    return assemble(
        models.BPE(**options), lambda **given: trainer(**given, **options), pre_tokenizer=splitter
    )


SOURCES = {
    "WordPiece": wordpiece,
    "WordLevel": lambda: assemble(
        models.WordLevel(unk_token="<unk>"),
        trainers.WordLevelTrainer,
        pre_tokenizer=pre.Whitespace(),
    ),
    "Unigram": unigram,
    "BPE": lambda: bpe(pre.ByteLevel()),
    "BPE with byte fallback": llama,
    "BPE with a word end": lambda: bpe(pre.Whitespace(), end_of_word_suffix="</w>"),
    "BPE with a prefix": lambda: bpe(pre.Whitespace(), continuing_subword_prefix="##"),
}


@pytest.fixture
def imported(tmp_path):
    def convert_stock(source, **options):
        content = source.to_str() if isinstance(source, Tokenizer) else source
        return convert_silently(write(tmp_path / "tokenizer.json", content), **options)

    return convert_stock


@pytest.mark.parametrize("kind", SOURCES)
def test_older_files_do_not_name_their_model(kind, imported):
    file = json.loads(SOURCES[kind]().to_str())
    named = imported(file)
    del file["model"]["type"]
    assert imported(file) == named
    assert imported(file).report.format == f"tokenizer.json ({kind.split()[0]})"


@pytest.mark.parametrize("kind", SOURCES)
def test_lossless(kind, imported):
    tokenizer = imported(SOURCES[kind](), lossless=True)
    texts = AWKWARD + PROBES
    assert [tokenizer.detokenize(tokenizer.tokenize(text)) for text in texts] == texts


@pytest.mark.parametrize("split", [pre.Whitespace, pre.WhitespaceSplit, pre.BertPreTokenizer])
@pytest.mark.parametrize("prefix", ["##", "@@", "a", None])
def test_word_models_are_exact(split, prefix, imported):
    if prefix:
        model = models.WordPiece(unk_token="<unk>", max_input_chars_per_word=9)

        def trainer(**given):
            return trainers.WordPieceTrainer(**given, continuing_subword_prefix=prefix)

    else:
        model, trainer = models.WordLevel(unk_token="<unk>"), trainers.WordLevelTrainer
    source = assemble(model, trainer, pre_tokenizer=split())
    tokenizer = imported(source)
    texts = [*PROBES, *AWKWARD, *source.get_vocab(), *(text[::-1] for text in PROBES)]
    assert tokenizer.tokenize_batch(texts, allow_special=True).tolist() == stock_ids(source, texts)
    assert tokenizer.report.is_drop_in


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"add_prefix_space": True, "str_rep": "▁"}, [3]),
        ({"add_prefix_space": False}, [2]),
        ({"prepend_scheme": "always", "split": True}, [3]),
        ({"prepend_scheme": "first", "split": False}, [3]),
        ({"prepend_scheme": "never", "split": True}, [2]),
    ],
)
def test_old_and_new_metaspace_keys(keys, expected, imported):
    file = json.loads(unigram().to_str())
    file["pre_tokenizer"] = {"type": "Metaspace", "replacement": "▁", **keys}
    assert imported(file).tokenize("a a") == [*expected, 3]


def test_byte_fallback(imported):
    tokenizer, texts = imported(llama()), ["a a", "ba 🥝", " a\n"]
    assert tokenizer.tokenize_batch(texts).tolist() == stock_ids(llama(), texts)
    assert tokenizer.report.not_honoured == ("the BPE merges",)


@pytest.mark.parametrize(
    ("parts", "named"),
    [
        ({"normalizer": norm.StripAccents()}, "normalizer StripAccents"),
        ({"normalizer": norm.Replace(Regex("[0-9]"), "0")}, "normalizer Replace of"),
        ({"normalizer": norm.Sequence([norm.NFD(), norm.NFKC()])}, "normalizer NFKC"),
        ({"normalizer": norm.Sequence([norm.Lowercase(), norm.NFKC()])}, "lowercasing before NFKC"),
        ({"normalizer": norm.NFC()}, "tables of its NFC step"),
        ({"normalizer": norm.Prepend("x")}, "normalizer Prepend"),
        ({"pre_tokenizer": pre.Digits()}, "word split (Digits)"),
        ({"decoder": decoders.CTC()}, "decoder CTC"),
        ({"decoder": decoders.Replace("a", "b")}, "decoder Replace"),
        (
            {
                "post_processor": processors.TemplateProcessing(
                    "<s> $A", special_tokens=[("<s>", 1)]
                )
            },
            "the id 1 that the template gives '<s>'",
        ),
    ],
)
def test_what_cannot_be_honoured_is_named(parts, named, imported):
    assert imported(wordpiece()).report.is_drop_in
    report = imported(wordpiece(**parts)).report
    assert named in "; ".join(report.not_honoured)
    assert named in str(report)
    assert not report.is_drop_in


@pytest.mark.parametrize(
    "processor",
    [
        processors.BertProcessing(("<unk>", 0), ("<s>", 3)),
        processors.RobertaProcessing(("<unk>", 0), ("<s>", 3)),
        processors.TemplateProcessing("$A <s>:2", "$B:1 <s> <s> $A:3", [("<s>", 3)]),
    ],
    ids=lambda processor: type(processor).__name__,
)
def test_templates(processor, imported):
    source = wordpiece(post_processor=processor)
    ours = TrieTokenizer.from_core(imported(source))
    for texts in (["aa"], ["aa", "a"]):
        got, expected = ours(*texts, return_token_type_ids=True), source.encode(*texts)
        assert (got["input_ids"], got["token_type_ids"]) == (expected.ids, expected.type_ids)


def test_saved_truncation_is_mentioned(imported):
    source = wordpiece()
    source.enable_truncation(2, direction="left")
    tokenizer = imported(source)
    assert TrieTokenizer.from_core(tokenizer).truncation_side == "left"
    assert "Of its truncation, only the side is kept" in str(tokenizer.report)


@pytest.mark.parametrize(
    ("names", "text", "expected"),
    [
        (["a", "Ġ", "Ġa", "Ã©"], "a aé", [0, 2, 3]),
        (["<unk>", "▁a", "a", "Ġ中"], "aa a", [1, 2, 1]),
        (["▁a", "a", *BYTE_TOKENS], "aab", [0, 1, 100]),
        (["[UNK]", "a", "##a"], "aa b", [1, 2, 0]),
        (["a", " a", "▁a", "model_type"], "a a▁a", [0, 1, 2]),
    ],
)
def test_vocab_json_shows_its_spelling(names, text, expected, tmp_path):
    path = write(tmp_path / "vocab.json", ids_of(names))
    assert convert_silently(path).tokenize(text) == expected
    lossless = convert_silently(path, lossless=True)
    assert [lossless.detokenize(lossless.tokenize(each)) for each in AWKWARD] == AWKWARD


def test_vocab_json_keeps_gaps(tmp_path):
    tokenizer = convert_silently(write(tmp_path / "vocab.json", {"blue": 9, "red": 2}))
    assert tokenizer.tokenize("redblue") == [2, 9]
    assert tokenizer.report.appended == range(10, 266)


@pytest.mark.parametrize(
    "config", [{}, {"add_prefix_space": True, "eos": "</s>"}, {"fallback": "unk", "unk": "<unk>"}]
)
def test_our_own_export_comes_back(config, imported):
    original = make(["red", " red", "re", "red", "é", " ", "a"], **config)
    tokenizer = imported(tokenizer_json(engine_of(original).definition))
    texts = [*AWKWARD, "red red é"]
    assert tokenizer.tokenize_batch(texts).tolist() == original.tokenize_batch(texts).tolist()
    assert (tokenizer.report.is_drop_in, tokenizer.report.not_honoured) == (True, ())


def test_a_saved_tokenizer_keeps_its_versions_unless_it_is_changed(tmp_path):
    original = make(["red"], lowercase=True).extend(["blue"])
    original.save(tmp_path)
    same = convert_silently(tmp_path)
    assert (same, same.version, same.report.is_drop_in) == (original, 2, True)
    lossless = convert_silently(tmp_path, lossless=True)
    assert lossless.detokenize(lossless.tokenize("Red blue")) == "Red blue"
    assert (lossless.version, lossless.report.is_drop_in) == (1, False)
