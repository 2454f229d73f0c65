"""Tests that batches, threads and processes all give the same ids."""

import gc
import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hf_trie_tokenizer.support.threads import thread_count
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import make, run_python

TEXT = "the théory of 語 and the 🥝 of them\n" * 30_000


@pytest.fixture(scope="module")
def tokenizer():
    return make(["the", " of the", " théory", "語 and", "\nthe"])


def test_a_batch_is_flat_ids_with_bounds(tokenizer):
    batch = tokenizer.tokenize_batch(text for text in ["the", "", b"thethe"])
    assert (batch.ids.dtype, batch.bounds.dtype) == (np.int32, np.int64)
    assert (batch.bounds.tolist(), len(batch), batch[-1].tolist()) == ([0, 1, 1, 3], 3, [0, 0])
    assert [row.tolist() for row in batch] == batch.tolist() == [[0], [], [0, 0]]
    assert tokenizer.tokenize_batch([]).bounds.tolist() == [0]
    with pytest.raises(IndexError):
        batch[3]


def test_rows_are_ordinary_lists_to_the_collector(tokenizer):
    assert all(map(gc.is_tracked, tokenizer.tokenize_batch(["the", ""] * 1000).tolist()))


def test_threads_can_outgrow_the_room_that_was_kept_for_the_ids(tokenizer):
    text = "🥝" * 700_000
    alone, shared = (tokenizer.tokenize_batch([text], threads=n).ids for n in (1, 4))
    assert len(alone) == 4 * len(text)
    assert np.array_equal(alone, shared)


@pytest.mark.parametrize(
    "texts", [[TEXT], [TEXT.encode()], ["a", TEXT, "", TEXT[5:]], TEXT.split("\n")]
)
def test_ids_do_not_depend_on_threads(tokenizer, texts):
    alone = tokenizer.tokenize_batch(texts, threads=1).tolist()
    assert all(tokenizer.tokenize_batch(texts, threads=n).tolist() == alone for n in (2, 3, 16))


def test_threads_can_share_a_tokenizer(tokenizer):
    texts = [TEXT[start : start + 20_000] for start in range(64)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(tokenizer.encode, texts)) == list(map(tokenizer.encode, texts))


def test_the_gil_is_released(tokenizer):
    """With thread switching off, another thread can only run if the kernel releases the GIL."""
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and ran.append(True))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(engine_of(tokenizer).count((TEXT,), 1, 1) and ran for _ in range(500))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def _in_worker(tokenizer):
    return thread_count(), tokenizer.tokenize_batch([TEXT], threads=4).ids


@pytest.mark.slow
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_default_to_one_thread_and_can_still_use_more(tokenizer, method, monkeypatch):
    monkeypatch.delenv("HF_TRIE_THREADS", raising=False)
    expected = tokenizer.tokenize_batch([TEXT], threads=4).ids
    with multiprocessing.get_context(method).Pool(1) as pool:
        threads, ids = pool.apply_async(_in_worker, [tokenizer]).get(timeout=300)
    assert threads == 1
    assert np.array_equal(ids, expected)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="counts cores the Linux way")
def test_the_environment_sets_the_default():
    code = "from hf_trie_tokenizer.support.threads import thread_count; print(thread_count())"
    unset = {"HF_TRIE_THREADS": "", "TOKENIZERS_PARALLELISM": ""}
    assert run_python(code, **unset) == str(min(256, len(os.sched_getaffinity(0))))
    assert run_python(code, **unset | {"HF_TRIE_THREADS": "3"}) == "3"
    assert run_python(code, **unset | {"TOKENIZERS_PARALLELISM": "false"}) == "1"


def test_a_bad_thread_count_is_refused(tokenizer, monkeypatch):
    with pytest.raises(ValueError, match="threads must be 1 or more"):
        tokenizer.tokenize_batch(["a"], threads=0)
    monkeypatch.setenv("HF_TRIE_THREADS", "many")
    with pytest.raises(ValueError, match="HF_TRIE_THREADS"):
        tokenizer.tokenize_batch(["a"])


@pytest.mark.slow
def test_a_thread_with_a_small_stack_can_tokenize():
    """A stack of 128 KiB is the default for a thread under musl."""
    code = """
import threading
from hf_trie_tokenizer import load
tokenizer = load()
threading.stack_size(128 * 1024)
threading.Thread(target=lambda: print(tokenizer.count("one two " * 9000))).start()"""
    assert int(run_python(code)) == 18_001
