"""Small valid tokenizers and vocabulary files, from which the damage starts."""

import base64
import functools
import json

import sentencepiece
from sentencepiece import sentencepiece_model_pb2 as protos
from tokenizers import Regex, Tokenizer, decoders, models, processors
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

from hf_trie_tokenizer.core.config import BertNormalization, SentencePieceNormalization
from hf_trie_tokenizer.core.vocabulary import AddedToken
from hf_trie_tokenizer.formats import trie_vocab
from hf_trie_tokenizer.formats.tokenizer_json import tokenizer_json
from hf_trie_tokenizer.tokenizer import derive, engine_of

from ..helpers import make
from .checks import folder_of
from .damage import as_folder

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
_TEKKEN = {
    "config": {"pattern": ".", "default_vocab_size": 5, "default_num_special_tokens": 3},
    "vocab": [{"rank": n, "token_bytes": text} for n, text in enumerate(["cmVk", "IA==", "4oI="])],
    "special_tokens": [{"rank": 1, "token_str": "<s>"}],
}
_VERSION_2 = {
    "version": "2.0",
    "piece_normalizer": {
        "type": "Metaspace",
        "prepend": "first",
        "whitespace_match": "any_unicode",
    },
    "pre_tokenizer": {"type": "Split", "pattern": {"Regex": {"pattern": "a", "syntax": "x"}}},
    "post_processor": {
        "type": "TemplateProcessing",
        "single": [{"ids": [0]}, {"seq": "A"}],
        "pair": [{"seq": "A"}, {"ids": [0, 0], "type_id": 1}, {"seq": "B"}],
    },
    "model": {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0.0], ["▁red", -1.0]]},
}


@functools.cache
def tokenizers():
    """One for each family of policies, all but the first with earlier versions."""
    pieces = {"red": 0, " ": 1, "##s": 2, "<0x41>": 5, b"\xe2\x82": 6, "A": 7}
    unk = {"fallback": "unk", "unk": "<unk>", "template": "<s> $A", "pair_template": "$A <s> $B:1"}
    configs = [
        {"match": "byte", "eos": "</s>"},
        unk,
        unk | {"normalization": "nfkc", "lowercase": True, "add_prefix_space": True},
        unk | {"normalization": BertNormalization(split_cjk=False), "wordpiece": True},
        unk | {"normalization": SentencePieceNormalization(character_map=_character_map())},
    ]
    tokens = [AddedToken("<mask>", lstrip=True), AddedToken("red", False, normalized=True)]
    found = [make(pieces, **unk)]
    for config in configs:
        old = engine_of(tokenizer := make(pieces, **config).extend(["fox"])).definition
        new = old.changed(old.vocabulary.with_tokens(tokens), mask="<mask>")
        found.append(derive(tokenizer, new))
    return [*found, found[1].rename({"</s>": "<end>", "<mask>": "</s>"})]


@functools.cache
def vocabulary_files():
    words = "[PAD]\n[UNK]\n[CLS]\n[SEP]\nred\n##s\n\nThe\n"
    seeds = [
        {"vocab.txt": words},
        {"vocab.txt": words.replace("\n", "\r\n").encode("utf-16")},
        {"a.vocab": "<unk>\t0\n<s>\t0\n▁red\t-1.5\n<0x41>\t-2e3\n"},
        {"a.tiktoken": "cmVk 0\nIA== 1\n4oI= 3\n= 4\n"},
        {"rwkv.txt": "1 'red' 3\n2 b'\\xe2\\x82' 2\n3 \"'\\u00e9\" 3\n"},
        {"a.json": {"1": "red", "2": [226, 130], "4": "0"}},
        {"a.json": _TEKKEN},
        {"a.json": _VERSION_2},
        {"a.txt": "red\n fox\n▁a\nred\n"},
        {"a.txt": "red\t9\nfox\t4\nThe\t1\n"},
        {"a.model": _model(precompiled=_character_map())},
        {"a.model": _model("BPE")},
        # These three take other paths because they have every byte.
        {"a.model": _model("BPE", has_bytes=True)},
        {"a.vocab": "".join(f"{name}\t0\n" for name in ["▁", "A", *BYTE_TOKENS])},
        {"a": b"".join(b"%b %d\n" % (base64.b64encode(bytes([n])), n) for n in range(256))},
    ]
    return list(map(as_folder, seeds))


@functools.cache
def model_folders():
    mask = {"content": "<mask>", "special": True, "lstrip": True, "normalized": False}
    bert = {
        **{"tokenizer_class": "BertTokenizerFast", "added_tokens_decoder": {"9": mask}},
        **{"mask_token": mask, "pad_token": None, "extra_special_tokens": {"image_token": "<i>"}},
        **{"do_lower_case": True, "strip_accents": False, "tokenize_chinese_chars": True},
        **{"model_max_length": 512, "padding_side": "left", "model_input_names": ["input_ids"]},
        **{"never_split": ["a"], "do_basic_tokenize": True, "clean_up_tokenization_spaces": True},
        "chat_template": [{"name": "default", "template": "a"}],
    }
    llama = {"tokenizer_class": "LlamaTokenizer", "add_prefix_space": False, "add_eos_token": True}
    older = {
        "special_tokens_map.json": {"eos_token": "</s>", "additional_special_tokens": ["<x>"]},
        "added_tokens.json": {"<x>": 9},
    }
    gpt2 = {"config.json": {"model_type": "gpt2", "vocab_size": 9}, "merges.txt": "Ġ r\n", **older}
    stock, ours = _stock_files(), engine_of(tokenizers()[2]).definition
    exports = map(tokenizer_json, [ours, ours.reconfigured(add_prefix_space=True)])
    words, config = "[UNK]\n[CLS]\n[SEP]\nred\n##s\n", "tokenizer_config.json"
    seeds = [
        *({"tokenizer.json": file} for file in [*stock, *exports]),
        {"tokenizer.json": stock[0], config: bert},
        {"trie_vocab.json": trie_vocab.dumps(ours), config: {"tokenizer_class": "TrieTokenizer"}},
        {"vocab.json": _ids("<|endoftext|> Ġ r Ġr âĤ"), config: {"max_len": 9}, **gpt2},
        {"vocab.json": _ids("[UNK] red ##s")},
        {"vocab.json": _ids("<unk> ▁red a</w> b</w>"), config: llama},
        {"vocab.json": ["red", " fox", "é"], config: {"tokenizer_class": "WhisperTokenizer"}},
        {"vocab.txt": words, config: bert, "chat_template.jinja": "{{ a }}"},
        {"spiece.model": _model(), config: {"tokenizer_class": "T5Tokenizer", "extra_ids": 1}}
        | older,
        {"spiece.model": _model(), config: {"tokenizer_class": "XLMRobertaTokenizer"}},
    ]
    return list(map(as_folder, seeds))


def _character_map():
    """A precompiled map of three rules. A real one has 200 KB."""
    with folder_of({"rules.tsv": b"FB01\t66 69\n54\t74\n65 301\tE9\n"}) as folder:
        normalizer = sentencepiece.SentencePieceNormalizer(rule_tsv=str(folder / "rules.tsv"))
    spec = protos.NormalizerSpec.FromString(normalizer.serialized_normalizer_spec())
    return spec.precompiled_charsmap


def _model(algorithm="UNIGRAM", precompiled=b"", has_bytes=False):
    kinds = {"<unk>": "UNKNOWN", "<s>": "CONTROL", "</s>": "CONTROL", "The": "UNUSED"}
    kinds |= {"fox": "USER_DEFINED", **dict.fromkeys(["▁", "▁red", "s"], "NORMAL")}
    kinds |= dict.fromkeys(BYTE_TOKENS if has_bytes else [], "BYTE")
    trainer = {"model_type": algorithm, "byte_fallback": has_bytes}
    flags = ["add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces"]
    return protos.ModelProto(
        pieces=[{"piece": piece, "score": -1, "type": kind} for piece, kind in kinds.items()],
        trainer_spec=trainer | {"treat_whitespace_as_suffix": False},
        normalizer_spec=dict.fromkeys(flags, True) | {"precompiled_charsmap": precompiled},
    ).SerializeToString()


def _ids(names):
    return {name: id_ for id_, name in enumerate(names.split())}


def _stock_files():
    wordpiece = _stock_file(
        models.WordPiece(_ids("<unk> red ##s <s>"), unk_token="<unk>"),
        normalizer=norm.Sequence([norm.BertNormalizer(), norm.Lowercase(), norm.Strip()]),
        pre_tokenizer=pre.BertPreTokenizer(),
        post_processor=processors.BertProcessing(("<s>", 3), ("<s>", 3)),
        decoder=decoders.WordPiece(),
    )
    words = _stock_file(
        models.WordLevel(_ids("<unk> red"), "<unk>"),
        normalizer=norm.Sequence([norm.NFD(), norm.StripAccents()]),
        pre_tokenizer=pre.Whitespace(),
    )
    unigram = _stock_file(
        models.Unigram([(name, -1.0) for name in ("<unk>", "▁", "▁red", "s", "▁▁")], 0),
        normalizer=norm.Sequence([norm.Nmt(), norm.Replace(Regex(" {2,}"), " ")]),
        pre_tokenizer=pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()]),
        post_processor=processors.TemplateProcessing("<unk> $A", None, [("<unk>", 0)]),
    )
    byte_level = _stock_file(
        models.BPE(_ids("<unk> Ġ r Ġr âĤ"), [("Ġ", "r")]),
        normalizer=norm.NFC(),
        pre_tokenizer=pre.ByteLevel(),
        post_processor=processors.RobertaProcessing(("<unk>", 0), ("<unk>", 0)),
    )
    spaces = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Strip(" ", 1, 0)]
    byte_fallback = _stock_file(
        models.BPE(_ids("<unk> <0x41> ▁ A"), [], unk_token="<unk>", byte_fallback=True),
        normalizer=norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")]),
        decoder=decoders.Sequence(spaces),
    )
    encoded = base64.b64encode(_character_map()).decode()
    precompiled = {"type": "Precompiled", "precompiled_charsmap": encoded}
    truncation = {"direction": "Left", "max_length": 9, "strategy": "LongestFirst", "stride": 0}
    splits = [wordpiece["pre_tokenizer"], words["pre_tokenizer"]]
    lowered = [{"type": "Lowercase"}, wordpiece["normalizer"]]
    nested = {
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splits},
        "normalizer": {"type": "Sequence", "normalizers": lowered},
    }
    mapped = unigram | {"normalizer": precompiled, "truncation": truncation}
    return [wordpiece, words, unigram, byte_level, byte_fallback, mapped, words | nested]


def _stock_file(algorithm, **steps):
    stock = Tokenizer(algorithm)
    for name, step in steps.items():
        setattr(stock, name, step)
    stock.add_special_tokens(["<unk>"])
    stock.add_tokens(["fox"])
    return json.loads(stock.to_str())
