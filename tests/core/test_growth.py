import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_trie_tokenizer import Tokenizer, load
from hf_trie_tokenizer.core.engine import Engine
from hf_trie_tokenizer.core.growth import compatibility
from hf_trie_tokenizer.core.vocabulary import AddedToken, piece_bytes
from hf_trie_tokenizer.formats import trie_vocab
from hf_trie_tokenizer.tokenizer import derive, engine_of
from hf_trie_tokenizer.training.audit import list_pieces

from ..helpers import make
from .strategies import cases


def test_extending_makes_a_version_that_remembers_its_parent(tmp_path):
    first = make(["play", "ing"], eos="</s>")
    first.extend(["playing", " on"]).extend(["playing on"]).save(tmp_path)
    third = load(tmp_path)
    assert (first.version, first.parent_fingerprint, third.version) == (1, None, 3)
    assert third.tokenize("playing on") == [len(first) + 2]
    assert third.parent_fingerprint == third.at_version(2).fingerprint != third.fingerprint
    assert third.at_version(1) == first
    assert third.detokenize(first.tokenize("playing on")) == "playing on"
    assert third.spellings() == {len(first) + 2: [len(first), len(first) + 1]}
    assert third.spellings(since=1)[len(first)] == [0, 1]


@given(cases(), st.data())
def test_every_version_comes_back_after_any_growth(case, data):
    versions = [case[0]]
    words = st.text("ab<", min_size=1, max_size=2)
    for _ in range(3):
        old = versions[-1]
        vocabulary = old.vocabulary.with_pieces(
            data.draw(st.lists(words.map(str.encode), max_size=2))
        )
        tokens = data.draw(
            st.lists(st.builds(AddedToken, words, st.booleans(), st.booleans()), max_size=2)
        )
        new = old.changed(vocabulary.with_tokens(tokens))
        versions += [new] if new.version > old.version else []
    latest = trie_vocab.loads(trie_vocab.dumps(versions[-1]), "test")
    assert [latest.at_version(each.version) for each in versions] == versions
    assert Tokenizer(Engine(latest)).at_version(1).tokenize(case[1]) == Tokenizer(
        Engine(case[0])
    ).tokenize(case[1])


def test_known_pieces_keep_their_ids():
    tokenizer = make(["play"], eos="</s>")
    with pytest.warns(UserWarning, match="2 of the pieces.*'play'"):
        grown = tokenizer.extend(["play", "</s>", "new", "new"])
    assert (len(grown), grown.tokenize("play")) == (len(tokenizer) + 1, [0])
    assert tokenizer.extend([]) is tokenizer


def test_what_cannot_be_added_or_found_is_refused():
    tokenizer = make(["play"])
    for pieces, message in (
        ([""], "empty"),
        ([b"\xe2\x82"], "not UTF-8"),
        ("abc", "list"),
        ({"a": 1}, "list"),
    ):
        with pytest.raises((ValueError, TypeError), match=message):
            tokenizer.extend(pieces)
    for version in (0, 2, "1"):
        with pytest.raises(ValueError, match="has 1 to 1"):
            tokenizer.at_version(version)


def test_spellings_take_no_prefix_space_and_follow_the_word_rule(bert):
    spaced = make([" a", "a", "b"], add_prefix_space=True)
    assert spaced.extend(["ab"]).spellings() == {len(spaced): [1, 2]}
    spellings = bert.extend(["playzz", "##ingzz", "##🥝"]).spellings().values()
    assert [[bert.piece(id_) for id_ in ids] for ids in spellings] == [
        ["play", "##zz"],
        ["##ing", "##zz"],
        ["[UNK]"],
    ]


def test_data_is_valid_under_a_later_version_but_not_the_reverse():
    old = make(["play"])
    new = old.extend(["ing"])
    assert compatibility(engine_of(old).definition, engine_of(new).definition).is_valid
    assert (
        "'ing', but there it does not exist"
        in compatibility(engine_of(new).definition, engine_of(old).definition).reason
    )
    for other in (
        make(["work"]),
        make(["play"], eos="play"),
        make(["play"], add_prefix_space=True),
    ):
        assert not compatibility(engine_of(old).definition, engine_of(other).definition).is_valid


@pytest.mark.parametrize(
    "piece", ["COVID", "café", "\u200b", "new york", "covid-19", "##a.b", "語語"]
)
def test_a_piece_that_could_never_match_is_refused(bert, piece):
    with pytest.raises(ValueError, match="would never be matched"):
        bert.extend([piece])


def with_token(token, **config):
    first = make(["[UNK]", "a", "b", "q", " ", "##a", "##b", "##q"], **config)
    definition = engine_of(first).definition
    return derive(first, definition.changed(definition.vocabulary.with_tokens([token])))


ORDINARY = AddedToken("qq", special=False)
WHOLE_WORD = AddedToken("qq", special=False, single_word=True, lstrip=True)
WORDPIECE = {"wordpiece": True, "fallback": "unk", "unk": "[UNK]"}


@pytest.mark.parametrize(
    ("token", "config", "piece"),
    [
        (ORDINARY, {}, "aqqb"),
        (ORDINARY, {"add_prefix_space": True}, " qq"),
        (ORDINARY, {"match": "byte"}, b"qq\xe2\x82"),
        (ORDINARY, WORDPIECE, "##qq"),
        (WHOLE_WORD, {}, " qq b"),
        (AddedToken("QQ", special=False, normalized=True), {"lowercase": True}, "aqq"),
    ],
)
def test_a_piece_that_holds_an_added_token_is_refused(token, config, piece):
    tokenizer = with_token(token, **config)
    with pytest.raises(
        ValueError, match=f"never be matched: it holds the added token '{token.text}'"
    ):
        tokenizer.extend([piece])
    definition = engine_of(tokenizer).definition
    forced = Engine(definition.changed(definition.vocabulary.with_pieces([piece_bytes(piece)])))
    *_, facts = list_pieces(forced, None)
    assert "it holds the added token" in facts.unreachable


@pytest.mark.parametrize(
    ("token", "config", "piece", "text"),
    [
        (AddedToken("qq"), {}, "aqqb", "aqqb"),
        (WHOLE_WORD, {}, "aqqb", "aqqb"),
        (WHOLE_WORD, {}, "qq b", "aqq b"),
        (WHOLE_WORD, {}, " qq", " qqb"),
        (AddedToken("#", special=False), WORDPIECE, "##ab", "qab"),
    ],
)
def test_a_piece_is_taken_if_some_text_keeps_it_whole(token, config, piece, text):
    assert piece in with_token(token, **config).extend([piece]).encode(text)


def test_continuations_leave_out_what_can_never_match(bert):
    assert [bert.piece(id_) for id_ in bert.continuations(" [")] == ["["]


def test_a_token_with_a_leading_space_does_not_change_how_old_ids_decode():
    old = make([" the", " cat"], add_prefix_space=True)
    first, token = engine_of(old).definition, AddedToken(" the", special=False)
    apart = first.changed(first.vocabulary.with_tokens([token], prefix_space=True))
    new = Tokenizer(Engine(apart))
    assert new.detokenize(old.tokenize("the cat")) == "the cat"
    assert [new.detokenize(new.tokenize(text)) for text in ("the", " the")] == ["the", " the"]
    assert compatibility(first, apart).is_valid
    assert not compatibility(first, first.changed(first.vocabulary.with_tokens([token]))).is_valid
