"""Nothing that a caller passes may crash the interpreter, or keep it from being interrupted."""

import collections
import random
import signal
import sys
import threading

import numpy as np
import pytest

from hf_trie_tokenizer import load
from hf_trie_tokenizer._kernel import native

from ..helpers import make, run_python

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's timers and limits")


@pytest.fixture(scope="module")
def tokenizer():
    return make(["play", "ing", "aa", "a" * 1000 + "b"])


@pytest.mark.parametrize("dtype", [*"bBhHiIlLqQO", ">i4", ">u8"])
def test_ids_of_any_integer_type_and_layout_decode(tokenizer, dtype):
    ids = np.array([0, 99, 1, 99], dtype)[::2]
    assert tokenizer.detokenize(ids) == tokenizer.detokenize(ids[::-1][::-1]) == "playing"
    assert tokenizer.detokenize(np.broadcast_to(ids[:1], 3)) == "play" * 3


def test_unaligned_and_read_only_ids_decode(tokenizer):
    ids = np.frombuffer(b"?" + np.array([0, 1], np.int64).tobytes(), np.int64, offset=1)
    assert tokenizer.detokenize(ids) == "playing"


@pytest.mark.parametrize("id_", [-1, 2**31, 2**32, -(2**32), 2**63 - 1, 2**64 - 1, 10**40])
def test_a_huge_or_negative_id_is_refused_and_never_wraps(tokenizer, id_):
    for ids in ([id_], np.array([id_])):
        with pytest.raises(ValueError, match="outside the vocabulary"):
            tokenizer.detokenize(ids)


@pytest.mark.parametrize(
    "ids",
    [[1.0], [None], ["0"], [[0]], np.zeros(1), np.zeros((1, 1), int), np.array(0), np.array(["0"])],
    ids=repr,
)
def test_what_is_not_a_row_of_ids_is_refused(tokenizer, ids):
    with pytest.raises((TypeError, ValueError)):
        tokenizer.detokenize(ids)


def test_a_list_may_shrink_while_it_is_decoded(tokenizer):
    class Clearing:
        def __index__(self):
            ids.clear()
            return 1

    ids = [0, Clearing(), *[0] * 10_000]
    assert tokenizer.detokenize(ids) == "playing"


def test_another_thread_may_change_the_texts(tokenizer):
    texts, done = ["playing" * 3000] * 8, threading.Event()

    def churn():
        while not done.is_set():
            texts[:] = ["".join(["playing"] * 3000) for _ in range(random.randrange(1, 9))]

    other = threading.Thread(target=churn)
    other.start()
    try:
        for _ in range(30):
            assert set(map(tuple, tokenizer.tokenize_batch(texts).tolist())) == {(0, 1) * 3000}
    finally:
        done.set()
        other.join()


@pytest.mark.parametrize("seed", range(4))
def test_a_corrupt_file_is_refused_or_gives_the_same_ids(tokenizer, tmp_path, seed):
    tokenizer.extend(["playing"]).save(tmp_path)
    path, chance, refused = tmp_path / "trie_vocab.json", random.Random(seed), 0
    saved, expected = path.read_bytes(), load(tmp_path).fingerprint
    for _ in range(100):
        at = chance.randrange(min(len(saved), chance.choice([900, len(saved)])))
        junk = chance.choice([b"", b"9", b"-1", b"null", b"[]", b'"', b"\xff", b"1e999"])
        path.write_bytes(saved[:at] + junk + saved[at + chance.choice([0, 1, 5]) :])
        try:
            assert load(tmp_path).fingerprint == expected
        except ValueError:
            refused += 1
    assert refused > 50


def test_text_with_no_safe_cut_has_the_same_ids_across_the_kernels_slices(tokenizer):
    run = 2**18 - 500
    ids = tokenizer.tokenize_batch(["a" * run + "b", "a" * (run + 1000) + "b"], threads=1)
    # The long piece is taken only where a token starts exactly 1,000 letters before the end.
    assert [(len(row), row[-1]) for row in ids] == [(run // 2 - 499, 3), (run // 2 + 1, 3)]


@pytest.mark.slow
@on_linux
@pytest.mark.parametrize(
    "call",
    [
        lambda tok: tok.count(("a" * 999 + " ") * 2**18),
        lambda tok: tok.tokenize_batch(["playing " * 2**10] * 2**17, threads=1),
        lambda tok: tok.tokenize_batch(["playing " * 2**23] * 16, threads=3),
        lambda tok: tok.tokenize_batch(["a" * 2**26] * 32, threads=1),
        lambda tok: tok.tokenize_batch(["playing " * 2**16, "a" * 2**27], threads=2),
        lambda tok: tok.tokenize("a" * 2**24, dropout=0.1, seed=0),
        # The calling thread gets few turns among so many, so there must be work for many seconds.
        lambda tok: tok.tokenize_batch([("a" * 1000 + "b") * 500] * 2**12, threads=200),
    ],
    ids=[
        "one text",
        "many",
        "threads",
        "no safe cut",
        "a helper has it",
        "dropout",
        "more threads than cores",
    ],
)
def test_a_long_call_can_be_interrupted(tokenizer, call):
    """A call that never checked for signals would run the handler only once, after returning."""
    visits = collections.Counter()

    def interrupt(_, frame):
        # The next signal can arrive while this handler runs, and that visit must change nothing.
        if not frame.f_code.co_filename.endswith("engine.py"):
            return
        place = (frame.f_code, frame.f_lasti)
        visits[place] += 1
        if visits[place] == 3:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
        with pytest.raises(KeyboardInterrupt):
            call(tokenizer)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert tokenizer.tokenize("playing") == [0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("call", ["tokenize(text)", "tokenize_batch([text], threads=2)"])
def test_python_exits_cleanly_while_a_daemon_thread_tokenizes(call):
    code = f"""if True:
        import threading
        from hf_trie_tokenizer import load
        from tests.helpers import use_kernel
        use_kernel({native.__file__!r})
        tok, text, started = load(), "hello world " * 30_000, threading.Event()
        def work():
            while True:
                tok.{call}
                started.set()
        threading.Thread(target=work, daemon=True).start()
        print(started.wait())"""
    assert run_python(code) == "True"


@on_linux
def test_ids_that_fit_under_a_cap_are_given():
    code = """if True:
        import resource, warnings
        from hf_trie_tokenizer import build
        warnings.simplefilter("ignore")
        tok, text = build(["x" * 99]), ("x" * 99 + " ") * 200_000
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 20 * 2**20,) * 2)
        print(len(tok.tokenize_batch([text], threads=1).ids))"""
    assert run_python(code) == "400000"


@pytest.mark.slow
@on_linux
def test_running_out_of_memory_is_an_error_and_limits_hold_under_a_cap():
    code = """if True:
        import resource, warnings
        import numpy as np
        from hf_trie_tokenizer import build
        warnings.simplefilter("ignore")
        tok, text = build(["x" * 1000]), "ab" * 30_000_000
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 100 * 2**20,) * 2)
        for call in (
            lambda: tok.tokenize(text),
            lambda: tok.tokenize_batch([text], threads=1),
            lambda: tok.tokenize_batch([text], threads=4),
            lambda: tok.detokenize(np.zeros(10**6, np.int32)),
            lambda: build({"a": 2**40}),
            lambda: build([text]),
            lambda: build("%1000d" % n for n in range(10**9)),
        ):
            try:
                call()
            except Exception as error:
                print(type(error).__name__)
        print(tok.detokenize(tok.tokenize("alive")))"""
    assert run_python(code).split() == ["MemoryError"] * 4 + ["ValueError"] * 3 + ["alive"]
