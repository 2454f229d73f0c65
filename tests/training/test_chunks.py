"""Tests how documents are cut into chunks."""

from hypothesis import given
from hypothesis import strategies as st

from hf_trie_tokenizer.training.chunks import chunks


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
