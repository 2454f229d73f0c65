"""Checks each figure against an independent calculation."""

import math
from collections import Counter

import numpy as np
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from hf_trie_tokenizer.compare import metrics, rivals, wording
from hf_trie_tokenizer.compare.adapters import (
    SentencePieceAdapter,
    TiktokenAdapter,
    TokenizersAdapter,
    TrieAdapter,
)
from hf_trie_tokenizer.compare.metrics import Passage, renyi_efficiency, tally
from hf_trie_tokenizer.compare.spellings import piece_test
from hf_trie_tokenizer.converters.tiktoken_ranks import SPLITS
from hf_trie_tokenizer.formats.byte_level import from_byte_level

from ..helpers import make
from .support import WIDE, code, prose


@pytest.fixture(scope="module")
def lossless_adapters():
    """Returns a lossless adapter for each library, with a function from an id to its bytes."""
    texts = [*prose()[:30], *[WIDE] * 20]
    bpe, unigram = rivals.train_bpe(texts, 500), rivals.train_unigram(texts, 400)
    ranks = {from_byte_level(name): id_ for name, id_ in bpe.get_vocab().items()}
    by_id = {id_: piece for piece, id_ in ranks.items()}

    def unigram_bytes(id_):
        piece = unigram.id_to_piece(id_)
        return bytes.fromhex(piece[3:5]) if unigram.is_byte(id_) else piece.encode()

    return [
        (TokenizersAdapter(bpe), by_id.get),
        (TiktokenAdapter(ranks, SPLITS["GPT-4"]), by_id.get),
        (TrieAdapter(make(ranks, match="byte")), by_id.get),
        (SentencePieceAdapter(unigram), unigram_bytes),
    ]


@given(st.lists(st.sampled_from([*WIDE, *WIDE.split(), "\r\n", " the", "🥝", "▁"])).map("".join))
def test_split_graphemes_are_those_with_a_token_boundary_inside(lossless_adapters, text):
    for adapter, bytes_of in lossless_adapters:
        [tokens] = adapter.encode_with_offsets([text])
        cuts = set(np.cumsum([len(bytes_of(id_)) for id_ in tokens.ids.tolist()]).tolist())
        expected = position = 0
        for grapheme in regex.findall(r"\X", text):
            start, position = position, position + len(grapheme.encode())
            expected += any(start < cut < position for cut in cuts)
        assert tally(adapter, [Passage.from_text(text)], bool).split_graphemes == expected


def test_cut_words_are_pieces_with_a_token_boundary_inside(lossless_adapters):
    text = "\n".join([*prose()[:30], *code()[:30], WIDE, WIDE.replace(" ", "/")])
    cut_counts = []
    for adapter, bytes_of in lossless_adapters:
        pieces = set(map(bytes_of, range(adapter.size)))
        [tokens] = adapter.encode_with_offsets([text])
        cuts = set(np.cumsum([len(bytes_of(id_)) for id_ in tokens.ids.tolist()]).tolist())
        one_piece = cut = 0
        for word in regex.finditer(r"\p{L}[\p{L}\p{M}]*", text):
            before, letters = text[: word.start()].encode(), word[0].encode()
            if (b" " + letters if before.endswith(b" ") else letters) in pieces:
                one_piece += 1
                cut += not cuts.isdisjoint(range(len(before) + 1, len(before + letters)))
        counts = tally(adapter, [Passage.from_text(text)], piece_test(adapter))
        assert (counts.one_piece_words, counts.cut_words) == (one_piece, cut)
        cut_counts.append(cut)
    assert any(cut_counts)


def test_renyi_efficiency_agrees_with_the_package_of_its_authors():
    # The expected value is what tokenization-scorer gives for its README's example, with power=2.5.
    uses = np.array(list(Counter(["pick", "ed", "pick", "l", "ed", "pick", "les"]).values()))
    assert renyi_efficiency(uses) == pytest.approx(0.8265064834225245)


def test_renyi_efficiency_at_its_limits():
    assert renyi_efficiency(np.array([5, 5, 5, 5])) == pytest.approx(1)
    assert renyi_efficiency(np.array([5, 5, 0, 0])) == pytest.approx(0.5)
    assert renyi_efficiency(np.array([5, 0, 0, 0])) == 0
    assert renyi_efficiency(np.array([0, 0])) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "train"),
    [
        ("BPE", rivals.train_bpe),
        ("WordPiece", rivals.train_wordpiece),
        ("Words", rivals.train_words),
    ],
)
def test_the_report_agrees_with_the_library_used_directly(report, held_out, name, train):
    taken = {text for texts in held_out.values() for text in texts}
    tokenizer = train([text for text in prose()[30:] + code()[20:] if text not in taken], 600, 1)
    [measured] = [each for each in report.tokenizers if each.name == name]
    everything = [text for texts in held_out.values() for text in texts]
    cases = [(measured.files[file], texts) for file, texts in held_out.items()]
    for figures, texts in [*cases, (measured.overall, everything)]:
        rows = [tokenizer.encode(text).ids for text in texts]
        uses = Counter(id_ for row in rows for id_ in row)
        total = uses.total()
        exact = [tokenizer.decode(row) == text for row, text in zip(rows, texts, strict=True)]
        entropy = -math.log2(sum((count / total) ** 2.5 for count in uses.values())) / 1.5
        assert figures.tokens == total
        assert figures.bytes_per_token == pytest.approx(len("".join(texts).encode()) / total)
        assert figures.tokens_per_word == pytest.approx(total / len(" ".join(texts).split()))
        assert figures.unknown_rate == pytest.approx(uses[tokenizer.token_to_id("[UNK]")] / total)
        assert figures.round_trips == pytest.approx(sum(exact) / len(texts))
        assert figures.unused_ids == pytest.approx(1 - len(uses) / 600)
        assert figures.renyi_efficiency == pytest.approx(entropy / math.log2(600))
        assert bool(figures.losses) == (not all(exact))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the value", set()),
        ("the  value\n", {metrics.WHITESPACE}),
        ("the 🥝", {metrics.UNKNOWN}),
        ("the\0 value", {metrics.CHARACTERS}),
        ("\0", {metrics.CHARACTERS}),
    ],
)
def test_a_loss_is_named_even_where_no_unknown_token_shows_it(text, expected):
    wordpiece = TokenizersAdapter(rivals.train_wordpiece(prose()[:50], 400))
    assert tally(wordpiece, [Passage.from_text(text)], bool).losses == expected


def test_batches_do_not_change_the_counts(monkeypatch):
    passages = list(map(Passage.from_text, ["ab", "é", "c d e", "🥝"]))
    monkeypatch.setattr(metrics, "_BATCH_CODE_POINTS", 3)
    counts = tally(TokenizersAdapter(rivals.build_bytes()), passages, bool)
    assert (counts.texts, counts.id_counts.sum(), counts.words, counts.split_graphemes) == (
        4,
        13,
        6,
        2,
    )


def test_a_share_is_not_rounded_to_none_or_all():
    shown = list(map(wording.share, [0, 1e-6, 0.5, 1 - 1e-6, 1]))
    assert shown == ["0%", "<0.1%", "50.0%", ">99.9%", "100%"]
