import random
import tracemalloc
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_trie_tokenizer.training.sample import chunks, draw


def whole(texts):
    return ((text, True) for text in texts)


@given(st.text("ab \né🥝", max_size=200), st.integers(1, 30))
def test_chunks_hold_whole_characters_however_the_text_arrives(text, step):
    data = text.encode()
    parts = [(data[i : i + step], False) for i in range(0, len(data), step)] + [(b"", True)]
    found = list(chunks(parts, 16))
    assert found == list(chunks(whole([data]), 16))
    assert "".join(chunk.decode() for chunk, _ in found) == text
    assert max(len(chunk) for chunk, _ in found) <= 16


@pytest.mark.slow
def test_the_sample_keeps_to_its_budget_and_covers_the_corpus_evenly():
    def texts():
        return whole(b"%05d" % number * 200 for number in range(50_000))

    tracemalloc.start()
    sample = draw(texts(), 10**6, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 800_000 < sample.size <= 10**6
    assert peak < 1.5 * 10**6
    fifths = Counter(int(text[:5]) // 10_000 for text in sample.texts)
    assert min(fifths[fifth] for fifth in range(5)) > len(sample.texts) / 7
    assert draw(texts(), 10**6, seed=0).texts == sample.texts != draw(texts(), 10**6, seed=1).texts


def test_a_long_document_counts_as_several_unless_it_only_repeats():
    others = [b"short %d" % number for number in range(10)]
    varied, repeating = random.Random(0).randbytes(3 * 2**19).hex().encode(), b"again " * 2**21
    assert len(set(draw(whole([varied, *others]), 10**8, 0).documents)) == 3 + 10
    sample = draw(whole([repeating, *others]), 10**8, 0)
    assert len(set(sample.documents)) == 1 + 10
    assert sample.size < len(repeating) / 2


@given(st.integers(1, 40), st.floats(0, 0.99), st.integers(1, 10**6))
def test_threads_get_whole_documents(count, start, size):
    texts = [random.Random(n).randbytes(n * 9000 + 1) for n in range(12)]
    part = draw(whole(texts), 10**8, 0).part(start, size)
    runs = part.split(count)
    assert tuple(text for run in runs for text in run.texts) == part.texts
    assert sum(len(set(run.documents)) for run in runs) == len(set(part.documents))
    assert len(runs) <= count
