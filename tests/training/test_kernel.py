"""Tests the trainer's kernel against the reference, and both against the real matcher."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_trie_tokenizer import Config
from hf_trie_tokenizer._kernel import native
from hf_trie_tokenizer.core import reference
from hf_trie_tokenizer.core.engine import Engine
from hf_trie_tokenizer.core.plan import ANY_DOCUMENT, KIND_COUNT, SEVERAL_DOCUMENTS
from hf_trie_tokenizer.core.vocabulary import BYTES
from hf_trie_tokenizer.tokenizer import engine_of
from hf_trie_tokenizer.training.trainer import untrained

from ..helpers import make

backends = pytest.mark.parametrize("backend", [native, reference], ids=["kernel", "reference"])
NOTHING = np.zeros(0, np.uint8)
CHARACTERS = [b"a", b"b", b" ", b"\0", "é".encode(), "語".encode(), "🥝".encode(), b"\xe9", b"\xff"]
CONFIGS = [
    Config(),
    Config(eos="ab", add_prefix_space=True),
    Config(normalization="nfd", lowercase=True),
    Config(wordpiece=True, fallback="unk", unk="[UNK]"),
]


def strings(least, most):
    return st.lists(st.sampled_from(CHARACTERS), min_size=least, max_size=most).map(b"".join)


def as_array(data):
    return np.frombuffer(data, np.uint8)


def spaces_table(backend, before_space, elsewhere, in_character):
    """Returns a pair table that tells only whether a position is before a space."""
    kinds = np.zeros(0x110000, np.uint8)
    kinds[ord(" ")] = 1
    values = np.full((KIND_COUNT, KIND_COUNT), elsewhere, np.uint8)
    values[:, 1] = before_space
    return backend.PairTable(kinds, values.ravel(), in_character)


@given(strings(0, 40))
def test_the_kernel_gives_places_the_values_that_the_reference_does(text):
    ours, theirs = (
        spaces_table(each, 1, 2, 3).apply(as_array(text)) for each in (native, reference)
    )
    assert ours.tolist() == theirs.tolist()


def counted(backend, batches, config=None, joined=NOTHING, threads=1):
    engine = Engine(engine_of(untrained(config, 0)).definition, backend=backend)
    counter = engine.unit_counter(spaces_table(backend, 1, 0, 0), joined, threads)
    for batch in batches:
        counter.add(tuple(text for _, text in batch), np.array([n for n, _ in batch], np.int64))
    return counter


def contents(counter):
    """Returns a counter's row for each unit, without the size, and its number of documents."""
    rows, text = counter.rows().tolist(), counter.texts().tobytes()
    ends = np.cumsum([row[-1] for row in rows]).tolist()
    assert (counter.size(), counter.text_bytes()) == (len(rows), len(text))
    units = {text[end - row[-1] : end]: row[:-1] for row, end in zip(rows, ends, strict=True)}
    return units, counter.documents()


@given(
    st.lists(st.tuples(st.integers(0, 3), strings(0, 60)), max_size=6).map(sorted),
    st.sampled_from(CONFIGS),
    st.booleans(),
    st.integers(1, 3),
)
def test_the_kernel_counts_as_the_reference_does(entries, config, has_joins, threads):
    joined = np.zeros(2**16, np.uint8)
    joined[int.from_bytes(b"a ")] = 1
    arguments = [entries[:2], entries[2:]], config, joined if has_joins else NOTHING, threads
    assert contents(counted(native, *arguments)) == contents(counted(reference, *arguments))


@pytest.mark.slow
def test_the_kernel_counts_long_documents_as_the_reference_does():
    rng = random.Random(0)
    words = [bytes(rng.choices(b"abcdefg1", k=rng.randint(1, 20))) for _ in range(3000)]
    varied = b" ".join(rng.choices(words, k=2500))
    log = b" ".join(words[:30]) * 60
    unbroken = b"".join(rng.choices(CHARACTERS[4:], k=2500)) + b"\x80" * 3000
    entries = [(0, varied), (1, log), (1, varied[:9000]), (1, log), (2, unbroken), (3, log)]
    batches = [entries[:3], entries[3:]]
    expected = contents(counted(reference, batches))
    assert contents(counted(native, batches, threads=2)) == expected
    assert max(map(len, expected[0])) <= 1024
    assert {stretch % 2 for *_, stretch, _ in expected[0].values()} == {0, 1}


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_many_parts_are_counted_rightly_on_any_number_of_threads(threads):
    rng = random.Random(0)
    documents = [[b" %d" % rng.randrange(20_000) for _ in range(300)] for _ in range(800)]
    units, _ = contents(
        counted(native, [list(enumerate(map(b"".join, documents)))], threads=threads)
    )
    documents = [[*words[:-1], words[-1] + b"\xff"] for words in documents]
    counts = Counter(word for words in documents for word in words)
    spread = Counter(word for words in documents for word in set(words))
    assert {unit: row[1:3] for unit, row in units.items()} == {
        word: [counts[word], spread[word]] for word in counts
    }


@backends
def test_rewritten_counts_are_counted_on(backend):
    counter = counted(backend, [[(0, b" a a b c")]], threads=2)
    rows = counter.rows()
    rows[:, 1] -= 1
    rows[:, 4] = 7
    counter.rewrite(rows)
    counter.add((b" a d",), np.array([1]))
    units, _ = contents(counter)
    assert {unit: row[1:] for unit, row in units.items()} == {
        b" a": [2, 2, 4, 7],
        b" d\xff": [1, 1, 4, 0],
    }


def joined_units(backend, units):
    sizes = np.array([0, *map(len, units)])
    text = backend.join_units(as_array(b"".join(units)), np.cumsum(sizes), np.arange(len(units)))
    return text, np.cumsum(sizes) + np.arange(len(sizes))


def substrings(backend, units, weights, documents, most=10**6, characters=200, skipped=None):
    text, bounds = joined_units(backend, units)
    numbers = np.array(weights, np.int64), np.array(documents, np.int64)
    can_start = (text != skipped).astype(np.uint8)
    table, longest = backend.find_substrings(text, bounds, *numbers, can_start, most, characters)
    found = [text[start : start + size].tobytes() for start, size in table[1:3].T]
    return found, table, longest


weighted_units = st.lists(
    st.tuples(strings(0, 9), st.integers(1, 4), st.integers(ANY_DOCUMENT, 1)),
    min_size=1,
    max_size=8,
).map(lambda rows: list(zip(*rows, strict=True)))


@settings(max_examples=200)
@given(weighted_units, st.integers(1, 40), st.integers(1, 9), st.sampled_from([None, ord("b")]))
def test_the_kernel_finds_the_substrings_that_the_reference_does(units, most, length, skipped):
    ours, theirs = (substrings(each, *units, most, length, skipped) for each in (native, reference))
    assert [np.asarray(part, object).tolist() for part in ours] == [
        np.asarray(part, object).tolist() for part in theirs
    ]


@backends
def test_the_heaviest_shared_substrings_are_found(backend):
    found, table, _ = substrings(backend, [b"abc", b"abd", b"xyxy"], [3, 2, 9], [0, 1, 2], most=6)
    assert dict(zip(found, table[4].tolist(), strict=True)) == {
        **{b"": 0, b"x": 18, b"y": 18, b"a": 5, b"b": 5, b"ab": 5, b"c": 3}
    }
    found, *_ = substrings(backend, [b"z" * 200], [1], [SEVERAL_DOCUMENTS])
    assert found == [b"z" * size for size in range(129)]


def prices(backend, units, weights, fixed, is_chosen, cut_cost=1, whole_words=False, uses=False):
    """Returns the value of every substring of the units, where `is_chosen` picks the pieces."""
    found, table, longest = substrings(backend, units, weights, [SEVERAL_DOCUMENTS] * len(units))
    text, bounds = joined_units(backend, units)
    costs = spaces_table(backend, 1, cut_cost, cut_cost).apply(text)
    parents, sizes = table[0].astype(np.uint32), table[2].astype(np.uint8)
    trie = backend.Trie((*BYTES, *fixed))
    pricer = backend.Pricer(trie, text, bounds, costs, longest, parents, sizes, whole_words)
    chosen = np.array(list(map(is_chosen, found)), np.uint8)
    values = pricer.price(chosen, np.array(weights), 0, len(units), uses)
    return dict(zip(found, values.tolist(), strict=True))


@settings(max_examples=200)
@given(
    weighted_units,
    st.lists(strings(2, 3), max_size=4, unique=True),
    st.integers(1, 5),
    st.integers(1, 4),
    st.booleans(),
    st.booleans(),
)
def test_the_kernel_prices_as_the_reference_does(units, fixed, rarity, cost, whole_words, uses):
    def is_chosen(string):
        return random.Random(string).randrange(rarity) == 0

    arguments = *units[:2], fixed, is_chosen, cost, whole_words, uses
    assert prices(native, *arguments) == prices(reference, *arguments)


@backends
def test_a_price_is_the_change_in_the_real_token_count(backend):
    pieces = [b" of", b" the", b" theory", b" cat"]
    units, weights = [b" of the cat", b" of theory", b" " * 5000], [3, 1, 1]

    def count(vocabulary):
        return sum(np.multiply(list(map(make(vocabulary).count, units)), weights))

    values = prices(backend, units, weights, [], pieces.__contains__)
    for piece in pieces:
        assert values[piece] == count([each for each in pieces if each != piece]) - count(pieces)
    # The phrase saves one token three times, and costs two more tokens in " of theory".
    assert values[b" of the"] == count(pieces) - count([*pieces, b" of the"]) == 1


@backends
def test_a_token_that_starts_inside_a_word_costs_more(backend):
    def gain(cost):
        fixed = [b" of", b" the", b" theory", b"ory"]
        values = prices(backend, [b" of the of theory"], [1], fixed, lambda _: False, cost)
        return values[b" of the"]

    assert (gain(1), gain(3)) == (1, -1)


def test_the_kernel_refuses_arrays_that_do_not_belong_together():
    text, bounds = joined_units(native, [b"ab"])
    ones, trie = np.ones(3, np.uint8), native.Trie(BYTES)
    parents, sizes = np.zeros(2, np.uint32), np.array([0, 2], np.uint8)
    for longest in ([0, 1, 0], [2, 0, 0], [1, 0]):
        with pytest.raises(ValueError, match="not those of the units"):
            native.Pricer(trie, text, bounds, ones, np.uint32(longest), parents, sizes, False)
    with pytest.raises(ValueError, match="end in a barrier"):
        native.find_substrings(as_array(b"abc"), bounds, np.array([1]), np.array([0]), ones, 9, 9)
    with pytest.raises(ValueError, match="no such unit"):
        native.join_units(text, bounds, np.array([1]))
