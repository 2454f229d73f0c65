import dataclasses
import random

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_trie_tokenizer import Config, Tokenizer, TrieTokenizer, load
from hf_trie_tokenizer.core import readings
from hf_trie_tokenizer.core.definition import Definition
from hf_trie_tokenizer.core.engine import Engine
from hf_trie_tokenizer.core.vocabulary import TOKEN_FLAGS, AddedToken, Vocabulary, place_pieces
from hf_trie_tokenizer.support.text import utf8
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import make
from .strategies import cases

words = st.text("aab é", min_size=1, max_size=4)


@st.composite
def lossless(draw):
    pieces = draw(st.lists(words | st.just(b"a\xc3"), max_size=12))
    match = draw(st.sampled_from(["codepoint", "byte"]))
    return make(pieces, match=match, eos="</s>", add_prefix_space=draw(st.booleans()))


def texts(most):
    return st.text("aab é", max_size=most)


def assert_is_allowed(healed, ids):
    kept = len(healed.ids)
    assert ids[:kept] == healed.ids
    for place in range(kept, len(ids)):
        allowed = healed.allowed(ids[kept:place])
        if allowed is None:
            break
        assert ids[place] in allowed


@settings(max_examples=4 * settings().max_examples)
@given(lossless(), texts(12), st.lists(texts(5), min_size=5, max_size=5))
def test_every_continuation_keeps_the_ids_and_takes_an_allowed_path(tok, prompt, continuations):
    from_text, from_ids = tok.heal(prompt), tok.heal(tok.tokenize(prompt))
    for more in continuations:
        assert_is_allowed(from_text, tok.tokenize(prompt + more))
        assert_is_allowed(from_ids, tok.tokenize(prompt + more))


def with_random_tokens(chance, wordpiece=False):
    """Gives a tokenizer whose pieces and added tokens overlap, and a text that is full of them."""
    alphabet = chance.choice(["ab ", "aA< ", "a \n", "aé\u2003 ", "ab<> ", ". a"])

    def word(longest):
        return "".join(chance.choices(alphabet, k=chance.randint(1, longest)))

    pieces = [word(4) for _ in range(chance.randint(0, 10))]
    tokens = [
        AddedToken(
            word(chance.choice([1, 4, 4])), **{flag: chance.random() < 0.3 for flag in TOKEN_FLAGS}
        )
        for _ in range(chance.randint(1, 4))
    ]
    config = Config(
        add_prefix_space=chance.random() < 0.3,
        lowercase=chance.random() < 0.3,
        normalization=chance.choice(["none", "none", "nfkc"]),
    )
    if wordpiece:
        # Every word can be spelled, because the unknown token is outside healing's promise.
        pieces += [*alphabet, *(f"##{each}" for each in [*alphabet, *pieces[:4]])]
        tokens = [dataclasses.replace(token, special=False) for token in tokens]
        rule = {"max_word_length": 1000}
        config = config.replace(add_prefix_space=False, fallback="unk", unk="[?]", wordpiece=rule)
    vocabulary = Vocabulary(place_pieces(pieces))
    vocabulary = vocabulary.with_tokens(tokens, prefix_space=config.add_prefix_space)
    parts = [*alphabet, *pieces[:3], *(token.text for token in tokens * 2)]
    text = "".join(chance.choices(parts, k=chance.choice([8, 8, 40]))).encode()
    return Tokenizer(Engine(Definition.create(vocabulary, config, {}))), text


@pytest.mark.parametrize("seed", range(6))
def test_no_added_token_rules_out_the_ids_of_the_finished_text(seed):
    chance = random.Random(seed)
    for _ in range(settings().max_examples):
        tok, text = with_random_tokens(chance, wordpiece=seed >= 4)
        config, added = tok.config, engine_of(tok).definition.vocabulary.added.values()
        # Only a whole character can be normalized, or be classed by the word rule.
        is_rewritten = config.lowercase or config.normalization != "none" or config.wordpiece
        ids_record_text = not is_rewritten and not any(t.lstrip or t.rstrip for t in added)
        ids_record_text &= not any(t.special and len(t.text) == 1 for t in added)
        cuts = [at for at in range(len(text)) if not is_rewritten or text[at] >> 6 != 0b10]
        cuts = sorted({*cuts[:5], *cuts[-16:]})
        for first, cut in enumerate(cuts):
            own, healed = tok.tokenize(text[:cut]), tok.heal(text[:cut])
            assert healed.ids == own[: len(healed.ids)]
            assert healed.rest == engine_of(tok).decode(own[len(healed.ids) :], starts_text=False)
            from_ids = tok.heal(own) if ids_record_text else healed
            for end in [*cuts[first : first + 7], len(text)]:
                finished = tok.tokenize(text[:end])
                assert_is_allowed(healed, finished)
                assert_is_allowed(from_ids, finished)


def with_whole_word_token(text, pieces, config, **flags):
    hf = TrieTokenizer.from_core(make(pieces, **config))
    hf.add_tokens([tokenizers.AddedToken(text, single_word=True, **flags)])
    return hf.core


def test_what_a_failed_match_would_strip_is_reported_as_taken_back():
    tok = with_whole_word_token(" ", ["ab"], {}, rstrip=True, normalized=False)
    healed = tok.heal(".  ")
    assert tok.detokenize_bytes(healed.ids) + healed.rest == b".  "


def test_ids_that_start_with_a_whole_word_token_may_still_get_the_prefix_space():
    tok = with_whole_word_token("foo", ["a", " a"], {"add_prefix_space": True})
    assert_is_allowed(tok.heal(tok.tokenize("foo")), tok.tokenize("food"))


def test_a_token_is_taken_back_if_the_finished_text_may_have_no_id_in_its_place():
    tok = with_whole_word_token(" ", ["a"], {"fallback": "unk", "unk": "?", "wordpiece": True})
    assert_is_allowed(tok.heal(" "), tok.tokenize(" a"))


@pytest.mark.parametrize(
    ("tokens", "prompt", "more"),
    [
        ({"a": {"rstrip": True}}, b"a\xe2", b"\x80\x83b"),
        ({"a": {"single_word": True}, "éb": {}}, b"a\xc3", b"\xa9b"),
        ({"\n": {"rstrip": True}, "\n  ": {"lstrip": True}}, b"\n\n", b"  b"),
    ],
    ids=["half a space", "half a letter", "stripped away"],
)
def test_rare_readings_are_allowed(tokens, prompt, more):
    hf = TrieTokenizer.from_core(make(["xx"]))
    hf.add_tokens([tokenizers.AddedToken(text, **flags) for text, flags in tokens.items()])
    assert_is_allowed(hf.core.heal(prompt), hf.core.tokenize(prompt + more))


def test_special_tokens_in_the_prompt_do_not_rule_them_out_either():
    chance = random.Random(0)
    for _ in range(settings().max_examples):
        tok, text = with_random_tokens(chance)
        added = engine_of(tok).definition.vocabulary.added
        special = {id_ for id_, token in added.items() if token.special}
        text = text.decode()
        finished = tok.tokenize(text, allow_special=True)
        for cut in range(max(0, len(text) - 8), len(text)):
            own = tok.tokenize(text[:cut], allow_special=True)
            through = max((at + 1 for at, id_ in enumerate(own) if id_ in special), default=0)
            # The continuation must neither make a special token nor undo one.
            if finished[:through] == own[:through] and special.isdisjoint(finished[through:]):
                assert_is_allowed(tok.heal(text[:cut], allow_special=True), finished)


def test_with_added_tokens_an_allowed_path_loses_at_most_whitespace():
    chance = random.Random(0)
    for _ in range(2 * settings().max_examples):
        tok, text = with_random_tokens(chance)
        prompt = text.decode()[: chance.randint(0, 12)]
        healed, generated = tok.heal(prompt), []
        while allowed := healed.allowed(generated):
            generated.append(chance.choice(allowed))
        written = tok.detokenize(healed.ids + generated)
        assert "".join(written.lower().split()).startswith("".join(prompt.lower().split()))


@pytest.mark.parametrize(
    ("token", "config", "prompt", "rest", "allowed"),
    [
        ({"content": "kinase"}, {}, "a kinase", b"", None),
        ({"content": "<t>", "lstrip": True}, {}, "a <", b" <", [" ", "<t>"]),
        ({"content": "cat", "single_word": True}, {}, "a cat", b"cat", ["c", "cat"]),
        ({"content": "cat", "single_word": True}, {}, "bobca", b"", None),
        ({"content": "<t>"}, {"add_prefix_space": True}, "<", b" <", [" ", "<t>"]),
        ({"content": "<T>"}, {"lowercase": True}, "a<T", b"<t", ["<", "<T>"]),
        ({"content": "<T>"}, {"lowercase": True}, "a<t", b"", None),
    ],
)
def test_only_what_an_added_token_could_change_is_taken_back(token, config, prompt, rest, allowed):
    hf = TrieTokenizer.from_core(make(["xx"], **config))
    hf.add_tokens([tokenizers.AddedToken(**token, normalized=False)])
    healed = hf.core.heal(prompt)
    assert healed.rest == rest
    assert healed.allowed() == (allowed and sorted(map(hf.core.id, allowed)))


def test_the_work_after_a_run_of_spaces_is_linear(monkeypatch):
    hf = TrieTokenizer.from_core(make(["a"]))
    hf.add_tokens([tokenizers.AddedToken("<t>", lstrip=True, normalized=False)])
    sizes = []
    monkeypatch.setattr(readings, "decode", lambda data: sizes.append(len(data)) or data.decode())
    healed = hf.core.heal("a" + " " * 3000)
    assert healed.allowed() == sorted([hf.core.id(" "), hf.core.id("<t>")])
    assert 3000 <= sum(sizes) < 3 * 3000


def test_the_text_of_a_prompt_never_becomes_part_of_a_special_token():
    tok = make(["if", " a"], eos="</s>")
    assert tok.heal("if a <", allow_special=True).allowed() is None


def test_ids_that_the_encoder_would_not_give_stay_as_they_are():
    tok = make(["It", " import", " important", " imp", "ort"])
    spelled = [tok.id(piece) for piece in ["I", "t", ",", " imp", "ort", "a"]]
    assert (tok.heal(spelled).ids, tok.heal(spelled).rest) == (spelled[:3], b" importa")
    # The text takes back " imp", which starts inside the one id.
    tok = make(["xIt", "t imp", " important"])
    straddling = [tok.id(piece) for piece in ["x", "I", "t imp"]]
    assert (tok.heal(straddling).ids, tok.heal(straddling).rest) == (straddling, b"")


@given(lossless(), texts(12), st.randoms())
def test_every_allowed_path_spells_the_prompt(tok, prompt, chance):
    healed, generated = tok.heal(prompt), []
    while allowed := healed.allowed(generated):
        generated.append(chance.choice(allowed))
    assert tok.detokenize_bytes(healed.ids + generated).startswith(prompt.encode())


@settings(max_examples=2 * settings().max_examples)
@given(cases(), st.booleans())
def test_under_every_policy_a_prompts_own_ids_are_allowed(case, allow_special):
    definition, text = case
    tok = Tokenizer(Engine(definition))
    ids = tok.tokenize(text, allow_special=allow_special)
    healed = tok.heal(text, allow_special=allow_special)
    # A normalizer may drop a space at the end, which stays once more text follows.
    collapses = getattr(definition.config.normalization, "collapse_spaces", False)
    if not (collapses and engine_of(tok).normalize(utf8(text)).endswith(b" ")):
        assert_is_allowed(healed, ids)
    from_ids = tok.heal(ids)
    assert from_ids.ids == ids[: len(from_ids.ids)]
    taken = engine_of(tok).decode(ids[len(from_ids.ids) :], starts_text=False)
    assert from_ids.rest == taken


def test_no_more_is_taken_back_than_could_change():
    tok = make(["She", " was", " one", " of", " one of the", "."], eos="</s>")
    assert tok.heal("She was one of").rest == b" one of"
    assert tok.heal("She was one of.").rest == b""
    assert tok.heal(" one</s>", allow_special=True).ids == [2, tok.id("</s>")]
    assert tok.heal([0, 2]).ids == [0]


def test_any_number_of_tokens_is_taken_back():
    healed = make(["a" * 999 + "b"]).heal("x" + "a" * 999)
    assert (len(healed.ids), len(healed.rest)) == (1, 999)


@pytest.mark.parametrize(
    ("prompt", "rest"),
    [("the cat", b" cat"), ("the cat ", b""), ("the cat\u2003", b""), ("the cat.", b"")],
)
def test_wordpiece_takes_back_no_word_that_a_separator_has_ended(prompt, rest):
    tok = make(["the", "cat", "cats", ".", "##."], fallback="unk", unk="<unk>", wordpiece=True)
    assert tok.heal(prompt).rest == rest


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
