"""Sources that are greedy themselves give the same ids as their own libraries."""

import functools
import random
import unicodedata

import pytest
import tokenizers

from hf_trie_tokenizer.core.unicode import combining_classes
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import convert_silently
from .support import AWKWARD, CHARACTERS, assert_same_ids, chunks, from_hub, stock, stock_ids

UNCASED, CASED, MULTILINGUAL = BERTS = [
    f"google-bert/bert-base-{kind}" for kind in ("uncased", "cased", "multilingual-cased")
]
MARKS = sorted(
    {*map(chr, combining_classes("ucd")), *filter(unicodedata.combining, CHARACTERS)}
    | {"\u034f", "\u200d", "\u0900", "\u0903"}  # Marks and joiners that nothing reorders across.
)


def assert_like_stock(name, texts):
    assert_same_ids(from_hub(name), functools.partial(stock_ids, stock(name)), texts)


def assert_normalized_like(normalizer, tokenizer, texts):
    for text in texts:
        ours = engine_of(tokenizer).normalize(text.encode(), is_whole=True).decode()
        assert ours.split(" ") == normalizer.normalize_str(text).split(" ")


@pytest.mark.slow
@pytest.mark.parametrize("name", BERTS)
def test_bert_on_documents(name, corpus_for_slow_peers):
    assert_like_stock(name, corpus_for_slow_peers)


@pytest.mark.slow
@pytest.mark.parametrize("name", BERTS)
@pytest.mark.parametrize("frame", ["{}", "a{}b"], ids=["alone", "inside a word"])
def test_bert_on_every_code_point(name, frame):
    words = [frame.format(char) for char in CHARACTERS]
    assert_like_stock(name, [" ".join(some) for some in chunks(words, 256)])


@pytest.mark.slow
def test_bert_normalizes_every_pair_of_marks():
    """Ids alone would hide a wrong order, since most such words are unknown."""
    texts = [" ".join(f"a{first}{second}" for second in MARKS) for first in MARKS]
    assert_normalized_like(stock(UNCASED).normalizer, from_hub(UNCASED), texts)


@pytest.mark.parametrize("name", BERTS)
def test_bert_on_pairs_of_marks(name):
    pick = random.Random(0).sample
    texts = [" ".join(f"é{first}{second}" for second in pick(MARKS, 50)) for first in MARKS]
    assert_like_stock(name, texts)


@pytest.mark.slow
@pytest.mark.parametrize("lowercase", [False, True])
@pytest.mark.parametrize("strip_accents", [None, False, True])
@pytest.mark.parametrize("cleans", [False, True])
def test_bert_normalizer_options(tmp_path, lowercase, strip_accents, cleans):
    source = tokenizers.Tokenizer(tokenizers.models.WordPiece({"[UNK]": 0}))
    source.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    source.normalizer = tokenizers.normalizers.BertNormalizer(
        cleans, not cleans, strip_accents, lowercase
    )
    source.save(str(tmp_path / "tokenizer.json"))
    alphabet = [*MARKS, *"aAÉİΣ한中 \t\0\x85\xad\ufffd\u0344\u0f73\U0001d15e" * 40]
    pick = random.Random(0).choices
    texts = ["".join(pick(alphabet, k=200)) for _ in range(100)]
    assert_normalized_like(source.normalizer, convert_silently(tmp_path), texts)


@pytest.mark.parametrize("name", BERTS)
def test_bert_word_length_and_awkward_text(name):
    words = [letter * length for letter in "aéя" for length in (99, 100, 101)]
    assert_like_stock(name, [*AWKWARD, *words, "###", "a#b ##", '"null"', "x [CLS]y[cls]"])


@pytest.mark.slow
@pytest.mark.parametrize("name", BERTS)
def test_bert_decodes_every_id_first_and_later(name):
    ours, theirs = from_hub(name), stock(name)
    rows = [[id_, id_] for id_ in range(len(ours))]
    expected = theirs.decode_batch(rows, skip_special_tokens=False)
    assert [ours.detokenize(row) for row in rows] == expected


@pytest.mark.parametrize("name", BERTS)
def test_bert_decodes_documents(name, corpus):
    ours = from_hub(name)
    rows = ours.tokenize_batch(corpus[::40]).tolist()
    expected = stock(name).decode_batch(rows, skip_special_tokens=False)
    assert [ours.detokenize(row) for row in rows] == expected


@pytest.fixture(scope="module")
def rwkv(rwkv_file):
    return convert_silently(rwkv_file)


@pytest.fixture(scope="module")
def rwkv_ids():
    return pytest.importorskip("pyrwkv_tokenizer").RWKVTokenizer().encode_batch


@pytest.mark.slow
def test_rwkv_on_every_document(rwkv, rwkv_ids, corpus):
    assert_same_ids(rwkv, rwkv_ids, corpus)


@pytest.mark.slow
def test_rwkv_on_awkward_text(rwkv, rwkv_ids):
    planes = ["".join(some) for some in chunks(CHARACTERS, 4096)]
    assert_same_ids(rwkv, rwkv_ids, AWKWARD + planes)
    assert rwkv.report.is_drop_in
    assert (rwkv.config.match, len(rwkv), rwkv.report.losses) == ("byte", 65530, ())
