"""A model's folder: tokenizer.json, vocab.json or a list, and the files beside it."""

import base64
import json
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, processors
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

from hf_trie_tokenizer.formats import trie_vocab
from hf_trie_tokenizer.formats.tokenizer_json import tokenizer_json
from hf_trie_tokenizer.tokenizer import engine_of

from ._converting import check_conversion
from ._samples import character_map, tokenizers
from ._support import pack, put_files, scratch, unpack
from .vocabulary_files import model

_MAIN_FILES = ["tokenizer.json", "vocab.json", "vocab.txt", "spiece.model", trie_vocab.FILE_NAME]
_OTHER_FILES = [
    *("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("config.json", "merges.txt", "chat_template.jinja"),
]


def seeds() -> list[bytes]:
    mask = {"content": "<mask>", "special": True, "lstrip": True, "normalized": False}
    newer = {
        "tokenizer_class": "BertTokenizerFast",
        "added_tokens_decoder": {"9": mask},
        **{"mask_token": mask, "pad_token": None, "extra_special_tokens": {"image_token": "<i>"}},
        **{"do_lower_case": True, "strip_accents": False, "tokenize_chinese_chars": True},
        **{"model_max_length": 512, "padding_side": "left", "model_input_names": ["input_ids"]},
        **{"never_split": ["a"], "do_basic_tokenize": True, "clean_up_tokenization_spaces": True},
        "chat_template": [{"name": "default", "template": "a"}],
    }
    llama = {"tokenizer_class": "LlamaTokenizer", "add_prefix_space": False, "add_eos_token": True}
    older = [{"eos_token": "</s>", "additional_special_tokens": ["<x>"]}, {"<x>": 9}]
    gpt2 = _ids("<|endoftext|>", "Ġ", "r", "Ġr", "âĤ")
    stock, ours = _stock_files(), engine_of(tokenizers()[2]).definition
    spaced = ours.reconfigured(add_prefix_space=True)
    splits = {"type": "Sequence", "pretokenizers": [each["pre_tokenizer"] for each in stock[:2]]}
    lowered = {"type": "Sequence", "normalizers": [{"type": "Lowercase"}, stock[0]["normalizer"]]}
    return [
        *(pack(b"\0\0", file) for file in stock),
        *(pack(b"\0\0", tokenizer_json(each)) for each in (ours, spaced)),
        pack(b"\4\0", trie_vocab.dumps(ours), {"tokenizer_class": "TrieTokenizer"}),
        pack(b"\0\0", stock[1] | {"pre_tokenizer": splits, "normalizer": lowered}),
        pack(b"\0\0", stock[0], newer),
        pack(
            b"\1\0", gpt2, {"max_len": 9}, *older, {"model_type": "gpt2", "vocab_size": 9}, "Ġ r\n"
        ),
        pack(b"\1\0", _ids("[UNK]", "red", "##s")),
        pack(b"\1\0", _ids("<unk>", "▁red", "a</w>", "b</w>"), llama),
        pack(b"\1\0", ["red", " fox", "é"], {"tokenizer_class": "WhisperTokenizer"}),
        pack(b"\2\0", "[UNK]\n[CLS]\n[SEP]\nred\n##s\n", newer, "", "", "", "", "{{ a }}"),
        pack(b"\3\0", model(), {"tokenizer_class": "T5Tokenizer", "extra_ids": 1}, *older),
        pack(b"\3\0", model(), {"tokenizer_class": "XLMRobertaTokenizer"}),
    ]


def check(data: bytes) -> None:
    header, main, *others = unpack(data, 2 + len(_OTHER_FILES))
    name, flags = header.ljust(2, b"\0")[:2]
    with scratch() as folder:
        names = [_MAIN_FILES[name % len(_MAIN_FILES)], *_OTHER_FILES]
        put_files(folder, names, [main or b" ", *others])
        check_conversion(folder, folder, bool(flags & 1), None)


def _ids(*names: str) -> dict[str, int]:
    return {name: id_ for id_, name in enumerate(names)}


def _stock_files() -> list[dict[str, Any]]:
    scores = [(name, -1.0) for name in ("<unk>", "▁", "▁red", "s", "▁▁")]
    spaces = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Strip(" ", 1, 0)]
    files = [
        _file(
            models.WordPiece(_ids("<unk>", "red", "##s", "<s>"), unk_token="<unk>"),
            normalizer=norm.Sequence([norm.BertNormalizer(), norm.Lowercase(), norm.Strip()]),
            pre_tokenizer=pre.BertPreTokenizer(),
            post_processor=processors.BertProcessing(("<s>", 3), ("<s>", 3)),
            decoder=decoders.WordPiece(),
        ),
        _file(
            models.WordLevel(_ids("<unk>", "red"), "<unk>"),
            normalizer=norm.Sequence([norm.NFD(), norm.StripAccents()]),
            pre_tokenizer=pre.Whitespace(),
        ),
        _file(
            models.Unigram(scores, 0),
            normalizer=norm.Sequence([norm.Nmt(), norm.Replace(Regex(" {2,}"), " ")]),
            pre_tokenizer=pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()]),
            post_processor=processors.TemplateProcessing("<unk> $A", None, [("<unk>", 0)]),
        ),
        _file(
            models.BPE(_ids("<unk>", "Ġ", "r", "Ġr", "âĤ"), [("Ġ", "r")]),
            normalizer=norm.NFC(),
            pre_tokenizer=pre.ByteLevel(),
            post_processor=processors.RobertaProcessing(("<unk>", 0), ("<unk>", 0)),
        ),
        _file(
            models.BPE(
                _ids("<unk>", "<0x41>", "▁", "A"), [], unk_token="<unk>", byte_fallback=True
            ),
            normalizer=norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")]),
            decoder=decoders.Sequence(spaces),
        ),
    ]
    encoded = base64.b64encode(character_map()).decode()
    precompiled = {"type": "Precompiled", "precompiled_charsmap": encoded}
    truncation = {"direction": "Left", "max_length": 9, "strategy": "LongestFirst", "stride": 0}
    return [*files, files[2] | {"normalizer": precompiled, "truncation": truncation}]


def _file(algorithm: Any, **steps: Any) -> dict[str, Any]:
    stock = Tokenizer(algorithm)
    for name, step in steps.items():
        setattr(stock, name, step)
    stock.add_special_tokens(["<unk>"])
    stock.add_tokens(["fox"])
    return dict(json.loads(stock.to_str()))
