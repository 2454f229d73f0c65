import pytest

from hf_trie_tokenizer.compare import compare_corpus

from .support import HOSTILE, WIDE, code, prose

NAMED = "<b>[bold]\x1b[2J"


@pytest.fixture(scope="session")
def held_out():
    return {"prose": prose()[:30], NAMED: [WIDE, HOSTILE, "[UNK] <unk> ▁", *code()[:20]]}


@pytest.fixture(scope="session")
def report(held_out):
    """One whole run, which the tests share."""
    return compare_corpus(
        {"training": [*prose()[30:], *code()[20:]]},
        600,
        held_out=held_out,
        unsplit_bpe=True,
        all_algorithms=True,
        timed=True,
        examples=[HOSTILE, WIDE, "long" * 100],
    )
