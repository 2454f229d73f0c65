"""The kernel against the reference. `scripts/sanitize fuzz` guides this by the kernel's branches.

An input is a few bytes of choices, then pieces and a text with `_BREAK` between them.
"""

import functools
import random
from typing import Any

from hf_trie_tokenizer import Config, Tokenizer
from hf_trie_tokenizer._kernel import native
from hf_trie_tokenizer.core import reference
from hf_trie_tokenizer.core.config import BertNormalization, SentencePieceNormalization
from hf_trie_tokenizer.core.definition import Definition
from hf_trie_tokenizer.core.engine import PART_SIZE, Engine
from hf_trie_tokenizer.core.plan import Recognize
from hf_trie_tokenizer.core.vocabulary import AddedToken, Vocabulary, place_pieces
from tests.core.strategies import ALPHABETS, character_map

_CHOICE_BYTES = 16
_BREAK = b"\xfe"
_LONGEST_TEXT = 6000  # More than one window of the matcher's lanes.
_FLAGS = ("special", "single_word", "normalized", "lstrip", "rstrip")


class _Choices:
    """Reads bytes as the digits of one number, so that a small mutation changes few choices."""

    def __init__(self, data: bytes) -> None:
        self._left = int.from_bytes(data, "little")

    def of(self, *options: Any) -> Any:
        self._left, digit = divmod(self._left, 1 << (len(options) - 1).bit_length())
        return options[digit % len(options)]

    def flag(self) -> bool:
        return bool(self.of(False, True))


def seeds() -> list[bytes]:
    chance = random.Random(0)

    def seed(alphabet: str) -> bytes:
        words = ["".join(chance.choices(alphabet, k=chance.randint(1, 5))) for _ in range(10)]
        text = "".join(chance.choices([*words, *alphabet], k=40))
        fields = [*words, *alphabet, *("##" + char for char in alphabet), text]
        return chance.randbytes(_CHOICE_BYTES) + _BREAK.join(map(str.encode, fields))

    return [seed(alphabet) for alphabet in ALPHABETS for _ in range(4)]


def check(data: bytes) -> bool:
    """Raises on a finding. False if the input describes no tokenizer."""
    choose = _Choices(data[:_CHOICE_BYTES])
    *pieces, text = data[_CHOICE_BYTES:].split(_BREAK)
    try:
        definition = _definition(choose, [piece for piece in pieces if piece])
        python = _engine(definition, reference)
    except ValueError:
        return False
    kernel = _engine(definition, native, choose.of(1, 7, 100, PART_SIZE))
    text = (text * choose.of(*[1] * 58, 2, 2, 2, 5, 5, 40))[:_LONGEST_TEXT]
    native.allow_vectors(choose.flag())
    try:
        _compare(choose, kernel, python, choose.of(text, text.decode(errors="surrogateescape")))
        _check_stream(choose, Tokenizer(kernel), text)
    finally:
        native.allow_vectors(True)
    return True


def _engine(definition: Definition, backend: Any, part_size: int = PART_SIZE) -> Engine:
    config = definition.config
    lender = _normalizing_engine(config.normalization, config.lowercase, backend, part_size)
    return lender.derive(definition)


@functools.cache
def _normalizing_engine(
    normalization: Any, lowercase: bool, backend: Any, part_size: int
) -> Engine:
    """Lends its normalizer, which is slow to make. No input has its pieces, so not its trie."""
    config = Config(normalization=normalization, lowercase=lowercase, match="byte")
    definition = Definition.create(Vocabulary(place_pieces([_BREAK * 2])), config, {})
    return Engine(definition, backend=backend, part_size=part_size)


def _definition(choose: _Choices, pieces: list[bytes]) -> Definition:
    normalization = choose.of(
        *("none", "none", "nfc", "nfkc", "nfd", "bert"),
        BertNormalization(clean_text=False, split_cjk=False, strip_accents=True),
        SentencePieceNormalization(character_map=character_map(), collapse_spaces=choose.flag()),
    )
    fields = {"normalization": normalization, "lowercase": choose.flag()}
    matching = {"match": choose.of("codepoint", "byte"), "add_prefix_space": choose.flag()}
    split = choose.of("bert", "whitespace", "word-characters")
    rule = {"split": split, "max_word_length": choose.of(3, 100)}
    unknown = {"fallback": "unk", "unk": "[?]"}
    fields |= choose.of(matching, matching | unknown, unknown | {"wordpiece": rule})
    count = choose.of(0, 0, 1, 3)
    tokens = [
        AddedToken(piece.decode(errors="replace"), **{flag: choose.flag() for flag in _FLAGS})
        for piece in pieces[:count]
    ]
    config = Config(**fields)
    vocabulary = Vocabulary(place_pieces(pieces[count:]))
    return Definition.create(
        vocabulary.with_tokens(tokens, prefix_space=config.add_prefix_space), config, {}
    )


def _compare(choose: _Choices, kernel: Engine, python: Engine, text: str | bytes) -> None:
    recognize, threads = choose.of(*Recognize), choose.of(1, 1, 1, 3)
    texts = (text, text[:0], text[-9:])
    expected = python.encode_arrays(texts, recognize, offsets=True)
    found = kernel.encode_arrays(texts, recognize, threads, offsets=True)
    # Offsets inside a character mean nothing once it is normalized, so bytes promise none.
    for column in range(3 if isinstance(text, str) else 2):
        assert found[column].tolist() == expected[column].tolist()
    rows = reference.to_lists(expected.ids, expected.bounds)
    limit = choose.of(None, 0, 1, 20)
    assert kernel.encode_lists(texts, recognize, threads, limit) == [row[:limit] for row in rows]
    assert kernel.count(texts, recognize, threads) == len(expected.ids)

    sampling = text[:40], recognize, choose.of(1 / 16, 1 / 2), choose.of(0, 1)
    assert kernel.sample(*sampling) == python.sample(*sampling)
    ids = [*rows[0], choose.of(0, -1, 2**31)]
    options = {"skip_unknown": choose.flag(), "skip_special": choose.flag()}
    assert _decoded(kernel, ids, options) == _decoded(python, ids, options)


def _decoded(engine: Engine, ids: list[int], options: dict[str, bool]) -> bytes | str:
    """The bytes, or the message about an unknown id."""
    try:
        return engine.decode(ids, **options)
    except ValueError as error:
        return str(error)


def _check_stream(choose: _Choices, tokenizer: Tokenizer, text: bytes) -> None:
    size, special = choose.of(3, 17, 64, 500), choose.flag()
    stream = tokenizer.stream_encoder(allow_special=special)
    ids = [id_ for at in range(0, len(text), size) for id_ in stream.feed(text[at : at + size])]
    assert ids + stream.finish() == tokenizer.tokenize(text, allow_special=special)
