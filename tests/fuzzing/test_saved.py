import contextlib
import dataclasses
import json

from hypothesis import event, given, settings

from hf_trie_tokenizer import load
from hf_trie_tokenizer.core.facts import describe
from hf_trie_tokenizer.formats import trie_vocab
from hf_trie_tokenizer.formats.byte_level import from_byte_level, to_byte_level
from hf_trie_tokenizer.formats.tokenizer_config import tokenizer_config
from hf_trie_tokenizer.tokenizer import derive, engine_of

from .checks import check_works, folder_of, unless_refused
from .damage import as_folder, damaged
from .seeds import tokenizers

VOCAB, CONFIG = trie_vocab.FILE_NAME, "tokenizer_config.json"


def seeds():
    options = {"chat_template": {"default": "a", "rag": "b"}, "sep_token": "<s>"}
    edits = {"padding_side": "left", "chat_template": [{"name": "default", "template": "c"}]}
    jinja = {"chat_template.jinja": "{{ a }}", "additional_chat_templates/tools.jinja": "{{ b }}"}
    definitions = [engine_of(each).definition for each in tokenizers()]
    small = dataclasses.replace(definitions[0], settings=options)
    folders = [
        *({VOCAB: trie_vocab.dumps(each)} for each in [*definitions, small]),
        {VOCAB: trie_vocab.dumps(small), CONFIG: tokenizer_config(small) | edits},
        {VOCAB: trie_vocab.dumps(small), CONFIG: {"tokenizer_class": "TrieTokenizer"}, **jinja},
    ]
    return list(map(as_folder, folders))


def test_every_seed_loads():
    assert all(map(check, seeds()))


@settings(max_examples=2 * settings().max_examples)
@given(damaged(seeds))
def test_a_damaged_saved_folder_works_or_is_refused(files):
    event("accepted", check(files))


def check(files):
    with folder_of(files | {VOCAB: signed(files[VOCAB])}) as folder:
        if (tokenizer := unless_refused(lambda: load(folder), folder)) is None:
            return False
        check_works(tokenizer, folder / "again")
    for id_, piece in enumerate(engine_of(tokenizer).definition.vocabulary.contents()):
        if piece:
            assert tokenizer.id(name := tokenizer.piece(id_)) == id_
            assert from_byte_level(to_byte_level(piece)) == piece
            assert (spelled := from_byte_level(name)) is None or to_byte_level(spelled) == name
    return bool(unless_refused(lambda: check_versions(tokenizer), "the record of version"))


def check_versions(tokenizer):
    tokenizer.spellings(since=1)
    for earlier in map(tokenizer.at_version, range(1, tokenizer.version)):
        saved = trie_vocab.dumps(engine_of(earlier).definition)
        assert derive(tokenizer, trie_vocab.loads(saved, "it")) == earlier
    return describe(engine_of(tokenizer).definition)


def signed(data):
    """With the checksums of its content, as another program that writes the format would."""
    with contextlib.suppress(Exception):  # `load` will meet the same fault.
        saved, definition = json.loads(data), trie_vocab._definition_from_json(json.loads(data))
        saved["fingerprint"] = definition.fingerprint
        saved["ancestors_sha256"] = trie_vocab._checksum(definition.ancestors)
        return json.dumps(saved).encode()
    return data
