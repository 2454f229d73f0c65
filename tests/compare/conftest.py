import pytest

from hf_trie_tokenizer.compare import compare_corpus

from .support import HOSTILE, WIDE, code, prose

HOSTILE_NAME = "<b>[bold]\x1b[2J"


@pytest.fixture(scope="session")
def held_out():
    return {"prose": prose()[:30], HOSTILE_NAME: [WIDE, HOSTILE, "[UNK] <unk> ▁", *code()[:20]]}


@pytest.fixture(scope="session")
def report(held_out):
    """Runs one comparison with every algorithm and with timing, for the tests to share."""
    return compare_corpus(
        {"training": [*prose()[30:], *code()[20:]]},
        600,
        held_out=held_out,
        unsplit_bpe=True,
        all_algorithms=True,
        timed=True,
        examples=[HOSTILE, WIDE, "long" * 100],
    )
