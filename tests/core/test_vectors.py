"""Tests the AVX2 and the scalar version of each loop, with all characters at the block edges."""

import itertools
import random

import numpy as np
import pytest

from hf_trie_tokenizer import Tokenizer
from hf_trie_tokenizer._kernel import native
from hf_trie_tokenizer.core import reference
from hf_trie_tokenizer.core.config import SentencePieceNormalization
from hf_trie_tokenizer.core.engine import Engine
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import make
from .strategies import character_map

CHARACTERS = "aZ,_ \t\n\x00\x7féÉй§\u00a0\u0301\u0323\u0345語、\u3000\u3099かﬁ각🥝𐄀𝐀\U0001d165"
BITS = [*map(str.encode, CHARACTERS), b"  ", b"\xff", b"\x80", b"\xe3\x80", b"\xf0\x90\x84"]
ALL_HIGH_PAIRS = list(itertools.product(range(0x7F, 0x100), repeat=2))
PIECES = [*CHARACTERS, *("##" + char for char in CHARACTERS), "aa", "[?]"]
POLICIES = {
    "plain": lambda: {},
    "nfc": lambda: {"normalization": "nfc"},
    "nfkc": lambda: {"normalization": "nfkc", "lowercase": True},
    "sentencepiece": lambda: {
        "normalization": SentencePieceNormalization(
            character_map=character_map(), collapse_spaces=True
        )
    },
    "bert": lambda: {"normalization": "bert", "lowercase": True, **words("bert")},
    "punctuation": lambda: words("bert"),
    "word-characters": lambda: words("word-characters"),
}


def words(split):
    return {"fallback": "unk", "unk": "[?]", "wordpiece": {"split": split}}


@pytest.fixture(params=[True, False], ids=["vectors", "plain loops"])
def loops(request):
    if native.allow_vectors(request.param) != request.param:
        pytest.skip("this CPU or this build has no AVX2")
    yield
    native.allow_vectors(True)


@pytest.mark.slow
@pytest.mark.usefixtures("loops")
@pytest.mark.parametrize("policy", POLICIES)
def test_the_vector_and_scalar_loops_equal_the_reference(policy):
    kernel = make(PIECES, **POLICIES[policy]())
    python = Tokenizer(Engine(engine_of(kernel).definition, backend=reference))
    chance = random.Random(policy)
    texts = [b"a" * size + bit * 2 + b"a" * 70 for bit in BITS for size in range(58, 66)]
    texts += [b"".join(chance.choices(chance.sample(BITS, 4), k=90)) for _ in range(60)]
    texts += [bytes(range(256)), b" " * 200 + b"a" + b" " * 200 + b"a"]
    texts += [text.decode(errors="surrogateescape") for text in texts]
    assert kernel.tokenize_batch(texts).tolist() == list(map(python.tokenize, texts))


@pytest.mark.usefixtures("loops")
@pytest.mark.parametrize("seed", range(12))
def test_both_kinds_of_lane_equal_the_reference(seed):
    """The texts make lanes back up by every distance, in one window and in several."""
    chance = random.Random(seed)
    letters = chance.choice([b"ab", b"ab\0\x01", b"abcdef \xfe"])
    pieces = [bytes(chance.choices(letters, k=chance.randint(2, 12))) for _ in range(40)]
    kernel = make(pieces, match="byte")
    python = Tokenizer(Engine(engine_of(kernel).definition, backend=reference))
    parts = [piece[: chance.randint(1, 14)] for piece in chance.choices(pieces, k=7000)]
    parts[2000:3000] = [pieces[0][:-1]] * 1000
    text = b"".join(parts)
    for size in (1536, 1600 + seed, 4099, len(text)):
        assert kernel.tokenize(text[-size:]) == python.tokenize(text[-size:])


@pytest.mark.usefixtures("loops")
def test_json_lines_are_checked_as_utf8_at_every_place_in_a_block():
    edges = bytes.fromhex("41 7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ec ed ee ef f0 f1 f4 f5 ff")
    rng = random.Random(0)
    sequences = [
        *(bytes(pair) + b"\x80" * more for pair in ALL_HIGH_PAIRS for more in range(3)),
        *(bytes(rng.choices(edges, k=rng.randrange(1, 6))) for _ in range(20_000)),
    ]
    texts = [b"a" * rng.randrange(100) + each + b"z" * rng.randrange(40) for each in sequences]
    lines = b"".join(b'{"t":"%b"}\n' % text for text in texts)
    invalid = [n for n, text in enumerate(texts) if text.decode(errors="ignore").encode() != text]
    assert native.read_json_lines(lines, (b"t",))[2] == invalid
    assert len(texts) - len(invalid) > 3000


@pytest.mark.usefixtures("loops")
@pytest.mark.parametrize("backend", [native, reference], ids=["kernel", "reference"])
def test_packed_texts_are_utf8_only_if_no_bound_divides_a_character(backend):
    characters = "aé語🥝" * 12
    starts = set(itertools.accumulate((len(char.encode()) for char in characters), initial=0))
    # The invalid bytes lie outside the bounds, as they may in a slice of an Arrow array.
    data = np.frombuffer(b"\xff%b\xff" % characters.encode(), np.uint8)
    whole, empty = (data, np.array([1, len(data) - 1])), (data[:0], np.array([0, 0]))
    for cut in range(max(starts) + 1):
        divided = (data, np.array([1, 1 + cut, len(data) - 1]))
        assert backend.are_utf8((whole, empty, divided)) == (cut in starts)
    assert not backend.are_utf8(((data, np.array([0, 2])), whole))
