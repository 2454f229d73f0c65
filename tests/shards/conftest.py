import os

import pytest

from hf_trie_tokenizer.shards.writing import job

from ..corpus.support import jsonl, put
from .support import DOCUMENTS, UNIT_BYTES


@pytest.fixture(autouse=True)
def _small_units(monkeypatch):
    monkeypatch.setattr(job, "MIN_UNIT_BYTES", UNIT_BYTES)


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    """Turns off fsync, which matters only in a power cut. Scenarios in a subprocess keep it."""
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture
def source(tmp_path):
    """Returns a JSONL file of `DOCUMENTS`, which is large enough to make several units."""
    return put(tmp_path / "corpus.jsonl", jsonl(DOCUMENTS))
