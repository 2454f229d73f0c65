import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import AddedToken

from hf_trie_tokenizer import TrieTokenizer, load

from ..helpers import make

words = st.text("aab é", min_size=1, max_size=4)
flags = dict.fromkeys(["lstrip", "single_word"], st.sampled_from([False, False, True]))


@st.composite
def lossless(draw):
    pieces = draw(st.lists(words | st.just(b"a\xc3"), max_size=12))
    match = draw(st.sampled_from(["codepoint", "byte"]))
    return make(pieces, match=match, eos="</s>", add_prefix_space=draw(st.booleans()))


def texts(most):
    return st.text("aab é", max_size=most)


@settings(max_examples=4 * settings().max_examples)
@given(lossless(), texts(12), st.lists(texts(5), min_size=5, max_size=5))
def test_every_continuation_keeps_the_ids_and_takes_an_allowed_path(tok, prompt, continuations):
    healed = tok.heal(prompt)
    for more in continuations:
        ids, kept = tok.tokenize(prompt + more), len(healed.ids)
        assert ids[:kept] == healed.ids
        for place in range(kept, len(ids)):
            allowed = healed.allowed(ids[kept:place])
            assert allowed is None or ids[place] in allowed


@settings(max_examples=4 * settings().max_examples)
@given(
    st.lists(words, max_size=8),
    st.lists(st.builds(AddedToken, st.text("ab", min_size=2, max_size=3), **flags), max_size=2),
    texts(10),
    st.lists(texts(4), min_size=8, max_size=8),
)
def test_no_added_token_changes_the_ids_that_stay(pieces, tokens, prompt, continuations):
    hf = TrieTokenizer.from_core(make(pieces))
    hf.add_tokens(tokens)
    kept = hf.core.heal(prompt).ids
    assert [hf.core.tokenize(prompt + more)[: len(kept)] for more in continuations] == [kept] * 8


@given(lossless(), texts(12), st.randoms())
def test_every_allowed_path_spells_the_prompt(tok, prompt, chance):
    healed, generated = tok.heal(prompt), []
    while allowed := healed.allowed(generated):
        generated.append(chance.choice(allowed))
    assert tok.detokenize_bytes(healed.ids + generated).startswith(prompt.encode())


def test_no_more_is_taken_back_than_could_change():
    tok = make(["She", " was", " one", " of", " one of the", "."], eos="</s>")
    assert tok.heal("She was one of").rest == b" one of"
    assert tok.heal("She was one of.").rest == b""
    assert tok.heal(" one</s>", allow_special=True).ids == [2, tok.id("</s>")]
    assert tok.heal([0, 2]).ids == [0]


def test_any_number_of_tokens_is_taken_back():
    healed = make(["a" * 999 + "b"]).heal("x" + "a" * 999)
    assert (len(healed.ids), len(healed.rest)) == (1, 999)


def test_wordpiece_heals_its_last_word(bert):
    healed = bert.heal("It is Importa")
    assert bert.detokenize(healed.ids) == "it is"
    assert bert.id("important") in healed.allowed()


@pytest.mark.parametrize(
    ("prompt", "error"), [([10**6], ValueError), (["a"], TypeError), (7, TypeError)]
)
def test_what_is_no_prompt_is_refused(prompt, error):
    with pytest.raises(error):
        load().heal(prompt)
