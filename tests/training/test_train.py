"""Tests `train`: the size, the rules for pieces, the quality, determinism and the errors."""

import re

import pandas
import pytest
import regex
import tokenizers

from hf_trie_tokenizer import Config, load, train
from hf_trie_tokenizer.compare.rivals import train_bpe
from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.training.measures import measure

from ..helpers import make, run_python
from .support import WORDS, code, learned, mixed, prose, tokens

both_modes = pytest.mark.parametrize("phrases", [True, False], ids=["phrases", "words"])


def test_the_size_counts_every_id_and_the_result_is_a_first_version(tmp_path):
    config = Config(bos="<s>", eos="</s>", template="<s> $A")
    tok = train(iter(prose()), 1000, config, reserved=2)
    assert (len(tok), tok.version) == (1000, 1)
    assert tok.tokenize(b"\x00\xff") == [0, 255]
    assert list(map(tok.piece, range(256, 260))) == [
        *("<s>", "</s>", "<|reserved_0|>", "<|reserved_1|>")
    ]
    assert len(set(learned(tok))) == 1000 - 260
    tok.save(tmp_path)
    assert load(tmp_path) == tok
    assert all(tok.detokenize(tok.tokenize(text)) == text for text in [*prose(), *mixed()])


@pytest.mark.parametrize("size", [256, 257, 258, 300, 385])
def test_small_sizes_are_exact(size):
    assert len(train(prose()[:40], size)) == size


@both_modes
def test_pieces_keep_to_their_limits(phrases):
    pieces = learned(train([*mixed(), *prose()[:60]], 1200, phrases=phrases))
    # The punctuation that may lead a phrase, as in `, and`, is no word.
    most_words = max(len(piece.lstrip(".,;:!?。").split()) for piece in pieces)
    assert most_words == (4 if phrases else 1)
    for piece in pieces:
        assert len(regex.findall(r"[\p{L}\p{M}\p{N}]+", piece)) <= 4
        assert not re.search(r"\d{4}|[\n\r\u2028]\s*\S", piece)
        assert len(piece.encode()) <= 128
    assert any("日本語" in piece for piece in pieces)
    assert any("नमस्ते" in piece for piece in pieces)
    assert all(map(WORDS.fullmatch, pieces)) != phrases


def test_the_default_is_no_phrases():
    assert train(prose(), 600) == train(prose(), 600, phrases=False)


def test_a_symbol_does_not_take_the_first_letters_of_a_word():
    tok = train([f"{text} x.n y/p z_na (pa\nname\npath\n" for text in prose()], 1000)
    for symbol in "._/(":
        assert tok.encode(f"x{symbol}name") in (["x", symbol, "name"], ["x", f"{symbol}name"])
        assert tok.encode(f"x{symbol}path") in (["x", symbol, "path"], ["x", f"{symbol}path"])


@pytest.mark.slow
def test_words_of_held_out_code_stay_whole_after_a_symbol():
    tok = train(code()[::2], 2000)
    pieces = set(learned(tok))
    found = re.findall(r"([_./(])([A-Za-z]{2,})", "".join(code()[1::2]))
    ends = [(tok.encode(symbol + word)[-1], word) for symbol, word in found if word in pieces]
    assert len(ends) > 2000
    assert sum(last.endswith(word) for last, word in ends) > 0.97 * len(ends)


@pytest.mark.parametrize("size", range(500, 3000, 250))
def test_indents_keep_their_pieces_at_every_size(size):
    """Runs of spaces can replace each other, so each one alone has little value in the search."""
    tok = train(code(), size)
    assert max(tok.count(" " * width + "return") for width in (4, 8, 12)) <= 3


def test_pieces_do_not_cross_documents():
    texts = [f"head{word}tail" for word in ["a", "b", "c", "d"] * 10]
    pieces = learned(train(texts, 264))
    assert set(pieces) >= set(texts)
    assert [piece for piece in pieces if "lh" in piece] == []


@pytest.mark.slow
@pytest.mark.parametrize("repeats", [2_000, 500_000])
def test_no_id_goes_to_what_one_document_repeats(repeats):
    texts = [*prose(), "zqxjv 🥝 wkpq " * repeats, *[f"{text} a quokka" for text in prose()[:30]]]
    pieces = learned(train(texts, 1500, phrases=True))
    assert [piece for piece in pieces if re.search("zq|jv|wk|🥝", piece)] == []
    assert any("quokka" in piece for piece in pieces)


@pytest.mark.slow
def test_one_file_is_enough_to_train_on():
    alone, apart = train(["\n\n".join(prose())], 1000), train(prose(), 1000)
    assert tokens(alone, prose()) < 1.02 * tokens(apart, prose())


def test_a_frequent_phrase_that_does_more_harm_than_good_gets_no_id():
    rare = [" theory", " thermal", " thematic", " theatre", " theorem"]
    base = make([" of", " the", " in", " a", *rare])

    def best_phrase(harmed):
        texts = [" of the"] * 20 + [" in a"] * 12 + [f" of{word}" for word in rare] * harmed
        return learned(train(texts, len(base) + 1, base=base, phrase_share=1), len(base))

    assert best_phrase(harmed=0) == [" of the"]
    assert best_phrase(harmed=1) == [" in a"]


@pytest.mark.slow
@pytest.mark.parametrize(("texts", "most", "phrases_save"), [(prose, 1, 0.03), (code, 1.05, 0.01)])
def test_held_out_text_takes_about_as_few_tokens_as_under_bpe(texts, most, phrases_save):
    """On code the trainer spends a few more tokens to keep words whole, which helps a model."""
    held_out = texts()[::5]
    training = [text for text in texts() if text not in held_out]
    bpe: tokenizers.Tokenizer = train_bpe(training, 2000, digits=1)
    rival = sum(map(len, bpe.encode_batch(held_out)))
    words, phrases = (tokens(train(training, 2000, phrases=p), held_out) for p in (False, True))
    assert words < most * rival
    assert phrases < (1 - phrases_save) * words


@pytest.mark.slow
def test_the_result_depends_on_neither_threads_nor_the_process():
    texts = [*prose(), *code()]
    (expected,) = {train(texts, 900, phrases=True, threads=n).fingerprint for n in (1, 2, 7)}
    script = """if True:
        from hf_trie_tokenizer import train
        from tests.training.support import code, prose
        print(train([*prose(), *code()], 900, phrases=True).fingerprint)
    """
    # Without its vector instructions, NumPy sorts by another algorithm.
    assert run_python(script, PYTHONHASHSEED="5", NPY_DISABLE_CPU_FEATURES="X86_V3") == expected


@pytest.mark.slow
def test_the_pure_python_backend_learns_the_same():
    script = """if True:
        import sys, warnings
        warnings.simplefilter("ignore")
        if {hides_kernel}:
            sys.modules["hf_trie_tokenizer._kernel.native"] = None
        from hf_trie_tokenizer import train
        from hf_trie_tokenizer.core.backend import default_backend
        from tests.training.support import mixed, prose
        texts = [text[:150] for text in [*prose()[:20], *mixed(10)]]
        print(default_backend().__name__, train(texts, 380, phrases=True).fingerprint)
    """
    kernel, plain = (run_python(script.format(hides_kernel=each)).split() for each in (False, True))
    assert (kernel[0].endswith("native"), plain[0].endswith("reference")) == (True, True)
    assert kernel[1] == plain[1]


@pytest.mark.slow
def test_a_corpus_gives_what_its_documents_give(tmp_path):
    (tmp_path / "long.txt").write_text("\n".join(code()) * 5, encoding="utf-8")
    corpus = Corpus(tmp_path)
    first = train(corpus, 400, sample_mb=1)
    assert first == train(list(corpus), 400, sample_mb=1) != train(corpus, 400, sample_mb=1, seed=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "config",
    [
        Config(lowercase=True, normalization="nfkc", eos="the"),
        Config(add_prefix_space=True, eos="<|endoftext|>"),
        Config(fallback="unk", unk="<unk>"),
        Config(wordpiece=True, fallback="unk", unk="[UNK]", normalization="bert", lowercase=True),
        Config(wordpiece={"split": "whitespace"}, fallback="unk", unk="[UNK]"),
    ],
    ids=["normalized", "prefix", "unk", "bert", "whitespace"],
)
def test_pieces_are_learned_for_the_text_that_the_policies_leave(config):
    texts = [*prose(), *(f"ＴＨＥ ﬁle {text}" for text in mixed(50))]
    tok = train(texts, 1000, config)
    ids = set(tok.tokenize_batch(texts, allow_special=True).ids.tolist())
    pieces = [id_ for id_ in range(len(tok)) if len(tok.piece(id_).lstrip("#")) > 1]
    pieces = [id_ for id_ in pieces if id_ >= 256 and tok.piece(id_) not in config.special_tokens]
    assert len(tok) == 1000
    assert len(pieces) > 600
    assert [tok.piece(id_) for id_ in pieces if id_ not in ids] == []
    if config.unk:
        assert tok.tokenize_batch(mixed(5)).ids.tolist().count(tok.id(config.unk)) < 20
        assert tok.id(config.unk) not in tok.tokenize("The quick brown fox; 日本語 (12).")


@pytest.mark.slow
@both_modes
def test_a_base_keeps_its_ids_and_learns_a_new_domain(phrases):
    base = train(prose(), 1000, Config(eos="</s>"), phrases=phrases)
    grown = train(code()[::2], 1300, base=base)
    assert (len(grown), grown.version, grown.at_version(1)) == (1300, 2, base)
    assert tokens(grown, code()[1::2]) < 0.9 * tokens(base, code()[1::2])
    assert all(map(WORDS.fullmatch, learned(grown, 1000))) != phrases


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "bert"])
def test_an_imported_vocabulary_learns_a_new_domain(name, request):
    base = request.getfixturevalue(name)
    texts = [*code(), *mixed(40)]
    grown = train(texts, len(base) + 200, base=base)
    used = set(grown.tokenize_batch(texts).ids.tolist())
    assert len(grown) == len(base) + 200
    # A character gets an id even if the words that hold it have ids too.
    unused = [grown.piece(id_) for id_ in range(len(base), len(grown)) if id_ not in used]
    assert len([piece for piece in unused if len(piece.removeprefix("##")) > 1]) < 10
    assert tokens(grown, texts) < 0.95 * tokens(base, texts)


@pytest.mark.parametrize(
    ("texts", "config"),
    [(prose()[:30], None), (list("abc日本語の文章") * 3, Config(fallback="unk", unk="<unk>"))],
    ids=["prose", "characters"],
)
def test_a_corpus_that_is_too_small_says_what_it_can_fill(texts, config):
    with pytest.raises(ValueError, match="corpus is too small for 32,000 ids") as caught:
        train(texts, 32_000, config)
    most = int(re.search(r"gave ([\d,]+)", str(caught.value))[1].replace(",", ""))
    assert len(train(texts, most, config)) == most


def test_a_sample_that_is_too_small_is_not_blamed_on_the_corpus():
    with pytest.raises(ValueError, match=r"sample is too small .* 1 are newly .* sample_mb"):
        train(["ab"] * 600_000, 300, sample_mb=1)


def test_no_piece_holds_a_special_token_that_the_normalizer_spells():
    texts = [f"{text} <EOS> a" for text in prose()[:40]]
    tok = train(texts, 400, Config(lowercase=True, eos="<eos>"))
    assert [id_ for id_ in range(len(tok)) if "<eos>" in tok.detokenize([id_])] == [256]


@pytest.mark.parametrize(
    ("texts", "size", "options", "error", "message"),
    [
        ([], 300, {}, ValueError, "holds no text"),
        (["", ""], 300, {}, ValueError, "holds no text"),
        (["a"], 300, {}, ValueError, "too small"),
        ("text", 300, {}, TypeError, "not one str"),
        ({"a", "b"}, 300, {}, TypeError, "as a list"),
        (["a", {"text": "b"}], 300, {}, TypeError, "text 1 must be a str, not dict: give"),
        (pandas.DataFrame({"text": ["a"]}), 300, {}, TypeError, "one column"),
        (["a"], 255, {}, ValueError, "256 are taken"),
        (["a"], 300, {"reserved": 45}, ValueError, "301 are taken"),
        (["a"], 300, {"reserved": -1}, ValueError, "reserved must be from 0"),
        (["a"], 300.0, {}, TypeError, "whole number"),
        (["a"], 10**6, {}, ValueError, "the limit is 500,000"),
        (["a"], 300, {"phrases": "no"}, TypeError, "True or False"),
        (["a"], 300, {"sample_mb": 0}, ValueError, "sample_mb"),
        (["a"], 300, {"base": make([]), "reserved": 1}, ValueError, "give it alone"),
        (["a"], 300, {"base": ["a"]}, TypeError, "a Tokenizer, a TrieTokenizer or"),
    ],
)
def test_mistakes_are_named(texts, size, options, error, message):
    with pytest.raises(error, match=message):
        train(texts, size, **options)


def test_lone_surrogates_and_broken_bytes_make_no_broken_pieces():
    texts = [f"a\ud83e b{n} \0\0" for n in range(20)] + [b"c\xfe\xe2\x82 d\xfe"] * 20
    assert any("\ufffd" in piece for piece in learned(train(texts, 259)))


def test_progress_goes_to_standard_error_when_asked(capsys):
    train(prose()[:40], 300)
    assert capsys.readouterr() == ("", "")
    train(prose()[:40], 300, progress=True)
    out, err = capsys.readouterr()
    assert out == ""
    assert re.search(r"Reading 40/40.*\nLearning (\d+)/\1", err)


def test_word_ends_inside_tokens_are_counted():
    tok = make(["of the", " cat", " é🥝", "語."])
    found = measure(tok, [("of the cat é🥝 語. 語,".encode(), True), (b"", True)])
    assert (found.word_ends, found.word_ends_inside_tokens, found.tokens) == (6, 3, 10)
