"""A saved folder: trie_vocab.json, the files beside it, and the names of the pieces."""

import contextlib
import dataclasses
import json

from hf_trie_tokenizer import Tokenizer, load
from hf_trie_tokenizer.core.facts import describe
from hf_trie_tokenizer.formats import trie_vocab
from hf_trie_tokenizer.formats.byte_level import from_byte_level, to_byte_level
from hf_trie_tokenizer.formats.folder_writing import tokenizer_config
from hf_trie_tokenizer.tokenizer import engine_of

from ._samples import tokenizers
from ._support import check_works, pack, put_files, scratch, unless_refused, unpack

_FILES = [
    *(trie_vocab.FILE_NAME, "tokenizer_config.json"),
    *("chat_template.jinja", "additional_chat_templates/tools.jinja"),
]


def seeds() -> list[bytes]:
    settings = {"chat_template": {"default": "a", "rag": "b"}, "sep_token": "<s>"}
    edits = {"padding_side": "left", "chat_template": [{"name": "default", "template": "c"}]}
    definitions = [engine_of(each).definition for each in tokenizers()]
    small = dataclasses.replace(definitions[0], settings=settings)
    return [
        *map(trie_vocab.dumps, [*definitions, small]),
        pack(trie_vocab.dumps(small), tokenizer_config(small) | edits),
        pack(trie_vocab.dumps(small), {"tokenizer_class": "TrieTokenizer"}, "{{ a }}", "{{ b }}"),
    ]


def check(data: bytes) -> None:
    saved, *others = unpack(data, len(_FILES))
    with scratch() as folder:
        put_files(folder, _FILES, [_signed(saved) or b" ", *others])
        if (tokenizer := unless_refused(lambda: load(folder), folder)) is None:
            return
        check_works(tokenizer, folder / "again")
        _check_names(tokenizer)
        unless_refused(lambda: _check_versions(tokenizer), "the record of version")


def _signed(data: bytes) -> bytes:
    """With the checksums of its content, as another program that writes the format would."""
    with contextlib.suppress(Exception):  # `load` will meet the same fault.
        saved, definition = json.loads(data), trie_vocab._definition_from_json(json.loads(data))
        saved["fingerprint"] = definition.fingerprint
        saved["ancestors_sha256"] = trie_vocab._checksum(definition.ancestors)
        return json.dumps(saved).encode()
    return data


def _check_versions(tokenizer: Tokenizer) -> None:
    describe(tokenizer)
    tokenizer.spellings(since=1)
    for earlier in map(tokenizer.at_version, range(1, tokenizer.version)):
        assert (
            Tokenizer(trie_vocab.loads(trie_vocab.dumps(engine_of(earlier).definition), "it"))
            == earlier
        )


def _check_names(tokenizer: Tokenizer) -> None:
    for id_, piece in enumerate(engine_of(tokenizer).definition.vocabulary.contents()):
        if piece:
            assert tokenizer.id(name := tokenizer.piece(id_)) == id_
            assert from_byte_level(to_byte_level(piece)) == piece
            assert (spelled := from_byte_level(name)) is None or to_byte_level(spelled) == name
