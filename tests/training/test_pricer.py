import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_trie_tokenizer._kernel import native
from hf_trie_tokenizer.core import reference
from hf_trie_tokenizer.training.policy_adapter import BYTES

from ..helpers import make

backends = pytest.mark.parametrize("backend", [native, reference], ids=["kernel", "reference"])


def price(backend, pieces, candidates, texts, documents, word_cut_cost=0):
    pieces = (*BYTES, *pieces)
    pricer = backend.Pricer(backend.Trie(pieces), pieces, tuple(candidates), word_cut_cost)
    return pricer.price(tuple(texts), np.array(documents, np.int64))[256:].tolist()


def strings(least, most):
    return st.lists(st.sampled_from(b"ab\0\xe9"), min_size=least, max_size=most).map(bytes)


@settings(max_examples=300)
@given(
    st.lists(strings(2, 6), max_size=12, unique=True),
    st.lists(strings(1, 8), max_size=12, unique=True),
    st.lists(st.tuples(st.integers(0, 3), strings(0, 150)), max_size=6).map(sorted),
    st.integers(0, 3),
)
def test_the_kernel_prices_as_the_reference_does(pieces, candidates, entries, cost):
    arguments = pieces, candidates, [text for _, text in entries], [n for n, _ in entries], cost
    assert price(native, *arguments) == price(reference, *arguments)


@backends
def test_a_price_is_the_change_in_the_real_token_count(backend):
    pieces = [b" of", b" the", b" theory", b" cat"]
    texts = [b" of the cat", b" of theory", b" of the cat of the cat"]

    def count(vocabulary):
        return len(make(vocabulary).tokenize_batch(texts).ids)

    totals = [total for total, _ in price(backend, pieces, [b" of the"], texts, [0, 1, 2])]
    assert totals[:-1] == [count([p for p in pieces if p != q]) - count(pieces) for q in pieces]
    # It saves a token three times, and costs two in " of theory".
    assert totals[-1] == count(pieces) - count([*pieces, b" of the"]) == 1


@backends
def test_a_token_that_starts_inside_a_word_costs_more(backend):
    def gain(cost):
        pieces = [b" of", b" the", b" theory", b"ory"]
        return price(backend, pieces, [b" of the"], [b" of the of theory"], [0], cost)[-1][0]

    assert (gain(0), gain(2)) == (1, -1)


@backends
def test_the_texts_of_one_document_count_together(backend):
    texts = [b"ab", b"", b"abab", b"ab"]
    assert price(backend, [], [b"ab"], texts, [0, 0, 0, 1]) == [[4, 3]]
    assert price(backend, [], [b"ab"], texts, [0, 1, 2, 3]) == [[4, 2]]


def test_the_kernel_refuses_pieces_that_are_not_its_tries():
    with pytest.raises(ValueError, match="must hold the pieces"):
        native.Pricer(native.Trie((*BYTES, b"ab")), (*BYTES, b"abc"), (), 0)
    with pytest.raises(ValueError, match="every byte"):
        native.Pricer(native.Trie(BYTES[1:]), BYTES[1:], (), 0)
