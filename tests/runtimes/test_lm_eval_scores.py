"""Checks the scores of `TrieLM` against exact enumeration on a scripted model."""

import functools
import itertools
import math
import random

import pytest
import tokenizers
import torch
from transformers import AddedToken, AutoTokenizer, PreTrainedTokenizerFast

from hf_trie_tokenizer import export

from ..hf.helpers import small
from .support import tiny_model

pytestmark = pytest.mark.slow


def scripted(hf, predict, **options):
    """Gives a `TrieLM` whose logits are `predict(ids)`, and the list of the rows that it reads."""
    from hf_trie_tokenizer.evaluation import TrieLM

    def call(rows):
        read.extend(rows := rows.tolist())
        logits = [[predict(tuple(row[: at + 1])) for at in range(len(row))] for row in rows]
        return torch.stack(list(map(torch.stack, logits)))

    read = []
    lm = TrieLM(pretrained=tiny_model(hf), tokenizer=hf, device="cpu", **options)
    lm._model_call = call
    return lm, read


def ask(lm, pairs):
    from lm_eval.api.instance import Instance

    requests = [Instance("loglikelihood", {}, pair, 0) for pair in pairs]
    return lm.loglikelihood(requests, disable_tqdm=True)


def at_random(hf):
    """Gives logits that depend on every id so far."""

    @functools.cache
    def predict(ids):
        seed = random.Random(str(ids)).getrandbits(32)
        return 2 * torch.randn(len(hf), generator=torch.Generator().manual_seed(seed))

    return predict


def documents_model(hf, chances):
    """Gives the logits of a model that has learned just these documents, with these chances."""
    rows = {(hf.bos_token_id, *hf.core.tokenize(text), hf.eos_token_id): p for text, p in chances}

    @functools.cache
    def predict(ids):
        weights = torch.full([len(hf)], 1e-20)
        for row, chance in rows.items():
            if row[: len(ids)] == ids and len(row) > len(ids):
                weights[row[len(ids)]] += chance
        return weights.log()

    return predict


@pytest.mark.parametrize("seed", range(12))
def test_a_score_is_the_share_of_the_documents_that_start_with_the_context(seed):
    """The right values come from the texts alone. No piece holds the stop that ends each text."""
    chance = random.Random(seed)

    def word():
        return "".join(chance.choices("ab ", k=chance.randint(2, 4)))

    hf = small([word() for _ in range(8)], template="<s> $A", add_prefix_space=seed % 4 == 3)
    hf.add_tokens([AddedToken(word().replace(" ", "a"), single_word=seed % 2 == 1)][: seed % 3])
    chances = [
        ("".join(text) + ".", chance.random()) for text in itertools.product("ab ", repeat=5)
    ]
    lm, _ = scripted(hf, documents_model(hf, chances), batch_size=4)
    pairs, expected = [], []
    for (text, own), cut in itertools.product(chance.sample(chances, 6), range(6)):
        pairs.append((text[:cut], text[cut:]))
        expected.append(own / sum(p for other, p in chances if other.startswith(text[:cut])))
    assert [math.exp(score) for score, _ in ask(lm, pairs)] == pytest.approx(expected, rel=1e-4)


PIECES = ["She", " was", " one", " of", " us", " one of the", " of us", " often", "re"]
PAIRS = [
    (context, choice)
    for context in ("She was one of", "She was o", "She was ", "Sh", "She was")
    for choice in (" the", " us", "ten", "ne of us", "e", " there", "")
]


def enumerated(hf, predict, context, choice):
    """Scores a choice by walking every sequence that healing allows, one token at a time."""
    healed = hf.core.heal(context)
    given = tuple(healed.ids or [hf.bos_token_id])

    def chances(ids):
        return predict((*given, *ids)).double().softmax(0).tolist()

    def total(ids):
        if (allowed := healed.allowed(ids)) is None:
            return 1
        return sum(chances(ids)[id_] * total([*ids, id_]) for id_ in allowed)

    def best(ids):
        return max(healed.allowed(ids) or range(len(hf)), key=chances(ids).__getitem__)

    scored = hf.core.tokenize(context + choice)[len(healed.ids) :]
    joint = math.prod(chances(scored[:at])[id_] for at, id_ in enumerate(scored))
    is_greedy = all(best(scored[:at]) == id_ for at, id_ in enumerate(scored))
    return pytest.approx(math.log(joint / total([])), abs=1e-4), is_greedy


@pytest.mark.parametrize("batch_size", [1, 5, "auto"])
def test_each_score_equals_enumeration_whatever_is_asked_beside_it(batch_size):
    hf = small(PIECES)
    lm, _ = scripted(hf, predict := at_random(hf), batch_size=batch_size, max_batch_size=4)
    expected = [enumerated(hf, predict, *pair) for pair in PAIRS]
    assert {is_greedy for _, is_greedy in expected} == {False, True}
    assert ask(lm, PAIRS * 2) == expected * 2
    assert [ask(lm, [pair])[0] for pair in PAIRS] == expected
    assert ask(lm, []) == []


def test_a_greedy_match_does_not_depend_on_guessing_the_context():
    hf = small(["In", " old", " New", " New York", " New Delhi"], template="<s> $A")
    chances = [("In old", 0.9), ("In New York", 0.09), ("In New Delhi", 0.01)]
    lm, _ = scripted(hf, documents_model(hf, chances))
    assert ask(lm, [("In New", " York"), ("In New", " Delhi")]) == [
        (pytest.approx(math.log(0.9), abs=1e-5), True),
        (pytest.approx(math.log(0.1), abs=1e-5), False),
    ]


@pytest.mark.parametrize(
    ("choices", "rows"),
    [
        ([" the"], ["She was one"]),
        ([" was", " one"], ["She was one of"]),
        ([" there was"], ["She was one", "She was one of there"]),
        (
            [" there was", " the was one"],
            ["She was one", "She was one of there", "She was one of the was"],
        ),
    ],
)
def test_the_division_costs_at_most_one_more_row_for_a_context(choices, rows):
    hf = small(PIECES)
    lm, read = scripted(hf, at_random(hf))
    ask(lm, [("She was one of", choice) for choice in choices])
    assert sorted(hf.batch_decode(read)) == sorted(rows)


def test_a_long_context_loses_its_start_in_both_probabilities():
    hf = small(PIECES)
    lm, _ = scripted(hf, predict := at_random(hf), max_length=4)
    pairs = [("She was us was one of", " the"), ("She was us was one of", " there was us")]
    expected = [(" was us was one of", " the"), (" was one of", " there was us")]
    assert ask(lm, pairs) == [enumerated(hf, predict, *pair) for pair in expected]
    with pytest.raises(ValueError, match="Raise max_length"):
        ask(lm, [("She", " was" * 5)])


def test_the_end_of_a_template_is_neither_given_nor_scored():
    hf = small(PIECES, template="<s> $A </s>")
    lm, read = scripted(hf, at_random(hf))
    ask(lm, [("She", " was us"), ("<s>She", " was")])
    assert hf.batch_decode(read) == ["<s>She was", "<s>She"]


@pytest.mark.parametrize(("context", "choice"), [("She was re", "\u0301 us"), ("She <", "/s> us")])
def test_a_choice_that_would_change_the_context_is_tokenized_apart(context, choice):
    hf = small([*PIECES, "red"], normalization="nfc")
    lm, read = scripted(hf, at_random(hf))
    [(score, _)] = ask(lm, [(context, choice)])
    assert read == [hf.core.tokenize(context) + hf.core.tokenize(choice)[:-1]]
    assert -math.inf < score < 0


def test_a_wordpiece_context_that_ends_in_a_space_keeps_its_last_word():
    hf = small(["the", "cat", "cats", "sat"], fallback="unk", unk="<unk>", wordpiece=True)
    lm, _ = scripted(hf, predict := at_random(hf))
    expected = predict(tuple(hf.core.tokenize("the cat"))).log_softmax(0)[hf.core.id("sat")]
    [(score, _)] = ask(lm, [("the cat ", "sat")])
    assert score == pytest.approx(float(expected), abs=1e-5)


def test_an_inexact_export_still_uses_longest_match_and_is_scored(tmp_path):
    hf = small(PIECES, normalization="nfkc", lowercase=True)
    export(hf, tmp_path / "export", inexact=True)
    stock = AutoTokenizer.from_pretrained(tmp_path / "export")
    ours, exported = (scripted(each, at_random(hf))[0] for each in (hf, stock))
    assert ask(exported, PAIRS) == ask(ours, PAIRS)


def test_a_tokenizer_that_is_not_longest_match_is_refused():
    vocabulary = {piece: id_ for id_, piece in enumerate(["</s>", "a", "b", "c", "bc", "ab"])}
    bpe = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [("b", "c"), ("a", "b")]))
    hf = PreTrainedTokenizerFast(tokenizer_object=bpe, eos_token="</s>")
    with pytest.raises(ValueError, match="Use --model hf"):
        scripted(hf, at_random(hf))


def test_a_trained_bpe_is_refused_even_if_it_agrees_on_the_texts_that_are_asked():
    bpe = tokenizers.ByteLevelBPETokenizer()
    bpe.train_from_iterator(["the cat sat"], 280, 1, show_progress=False, special_tokens=["</s>"])
    backend = tokenizers.Tokenizer.from_str(bpe.to_str())
    hf = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>")
    with pytest.raises(ValueError, match="Use --model hf"):
        scripted(hf, at_random(hf))
