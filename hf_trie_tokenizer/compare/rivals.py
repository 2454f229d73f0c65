"""Trains the other algorithms, each with its own library.

In every function, `vocab_size` counts all ids. The result is smaller if the text cannot fill the
vocabulary, and is never larger. `digits` is the size of the groups into which numbers are cut, and
0 leaves numbers to the algorithm's usual rules. No tokenizer gets special tokens or a template, so
text that spells a special token is ordinary text.
"""

import io
from collections.abc import Iterable, Iterator

import numpy as np
import sentencepiece
from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from ..converters.tiktoken_ranks import SPLITS
from ..formats.byte_level import ALPHABET
from ..formats.sentencepiece_model import Model
from ..support.errors import checked_int
from ..support.text import utf8
from ..training.digits import group_keys

UNKNOWN = "[UNK]"

_JOINERS = r"\x{200C}\x{200D}\x{2060}\x{FE00}-\x{FE0F}\x{E0100}-\x{E01EF}"
# This is GPT-4's split pattern, changed to keep combining marks and joiners inside words, as the
# trie's trainer does. The original cuts at each of them, and so at most vowels of Hindi or Khmer.
WORDS = (
    SPLITS["GPT-4"]
    .replace(r"[^\s\p{L}\p{N}]+", rf"(?:[^\s\p{{L}}\p{{N}}]|[{_JOINERS}])+")
    .replace(r"\p{L}\p{N}", r"\p{L}\p{M}\p{N}")
    .replace(r"\p{L}+", rf"(?![{_JOINERS}])[\p{{L}}\p{{M}}{_JOINERS}]+")
)
# This variant approximates the trie's rule for symbols: a word may start with whitespace or an
# apostrophe, but with no other symbol.
BARE_WORDS = WORDS.replace(r"[^\r\n\p{L}\p{M}\p{N}]?", r"(?:[^\S\r\n]|['’])?")
_NUMBER = r"\p{N}{1,3}"
# This pattern matches a line and the whitespace after it, so that tokens may span words.
LINES = r"[^\r\n]+\s*|\s+"
# sentencepiece's trainer silently skips any text that contains this character.
_RESERVED = "\u2585"
_SEED_PIECES_PER_ID = 3


def train_bpe(
    texts: Iterable[str], vocab_size: int, digits: int = 0, *, split: str = WORDS
) -> Tokenizer:
    """Trains byte-level BPE. No token spans two matches of the regex `split`."""
    checked_int(vocab_size, "the vocab_size of BPE", 256)
    tokenizer = _byte_level_tokenizer(models.BPE(), _splitters(split, digits))
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size, initial_alphabet=list(ALPHABET), show_progress=False
    )
    tokenizer.train_from_iterator(_without_surrogates(texts), trainer)
    return tokenizer


def train_unigram(
    texts: Iterable[str], vocab_size: int, digits: int = 0
) -> sentencepiece.SentencePieceProcessor:
    """Trains a lossless Unigram model, with byte fallback, no normalization and all whitespace.

    The library cannot split numbers into groups of digits, so each group is made a user-defined
    piece, which always wins. A number then takes as many tokens as in the other tokenizers, but its
    shorter group need not come last.
    """
    checked_int(vocab_size, "the vocab_size of Unigram", 260)
    parts = [part for text in _without_surrogates(texts) for part in text.split(_RESERVED) if part]
    if not parts:
        raise ValueError("Unigram cannot be trained: there is no text")
    # The trainer refuses an alphabet that does not fit in the vocabulary, so the coverage is
    # lowered for a large one. The characters that it leaves out fall back to bytes.
    _, counts = _count_characters(parts)
    coverage = counts[: (vocab_size - 257) // 2].sum() / counts.sum()
    groups = [key.decode() for key in group_keys(digits, is_wordpiece=False)]
    written = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(parts),
            model_writer=written,
            model_type="unigram",
            vocab_size=vocab_size,
            hard_vocab_limit=False,
            character_coverage=min(0.9995, max(0.98, float(coverage))),
            # The default, a million initial candidate pieces, compresses worse.
            seed_sentencepiece_size=_SEED_PIECES_PER_ID * vocab_size,
            # This lets Unigram learn pieces such as `'s`, which the others can learn too.
            split_by_unicode_script=False,
            split_digits=bool(digits),
            user_defined_symbols=groups,
            byte_fallback=True,
            normalization_rule_name="identity",
            add_dummy_prefix=False,
            remove_extra_whitespaces=False,
            allow_whitespace_only_pieces=True,
            max_sentence_length=2**30,  # Longer texts would be skipped.
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
        )
    except RuntimeError as error:
        reason = str(error).rpartition("] ")[2].partition(" Increase")[0].strip() or error
        raise ValueError(f"Unigram cannot be trained at {vocab_size:,} ids: {reason}") from error
    return _with_real_spaces(written.getvalue())


def train_wordpiece(texts: Iterable[str], vocab_size: int, digits: int = 0) -> Tokenizer:
    """Trains WordPiece with the settings of cased BERT.

    Whitespace is dropped, and a word that cannot be matched becomes one unknown token.
    """
    checked_int(vocab_size, "the vocab_size of WordPiece", 4)
    texts = list(_without_surrogates(texts))
    tokenizer = _bert_tokenizer(models.WordPiece(unk_token=UNKNOWN), digits)
    alphabet = [char for char in _count_characters(texts)[0] if _pre_tokenize(tokenizer, char)]
    alphabet = alphabet[: vocab_size // 4]
    # The trainer would number these `##` pieces in hash order, and it breaks ties by id, so its
    # result would vary between runs. Passing them as special tokens fixes their ids. The tokenizer
    # is rebuilt at the end, which makes them ordinary pieces again.
    continuing = [
        f"##{char}" for char in alphabet if len(_pre_tokenize(tokenizer, f"a{char}")) == 1
    ]
    trainer = trainers.WordPieceTrainer(
        vocab_size=vocab_size,
        special_tokens=[UNKNOWN, *continuing],
        initial_alphabet=alphabet,
        limit_alphabet=len(alphabet),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return _bert_tokenizer(models.WordPiece(tokenizer.get_vocab(), unk_token=UNKNOWN), digits)


def train_words(texts: Iterable[str], vocab_size: int, digits: int = 0) -> Tokenizer:
    """Builds a vocabulary of frequent words and runs of punctuation. It drops whitespace."""
    checked_int(vocab_size, "the vocab_size of a word-level tokenizer", 1)
    learner = Tokenizer(models.WordLevel(unk_token=UNKNOWN))
    learner.pre_tokenizer = pre_tokenizers.Sequence(
        [*_digit_splitters(digits), pre_tokenizers.Whitespace()]
    )
    trainer = trainers.WordLevelTrainer(
        vocab_size=vocab_size, special_tokens=[UNKNOWN], show_progress=False
    )
    learner.train_from_iterator(_without_surrogates(texts), trainer)
    tokenizer = Tokenizer(models.WordLevel(learner.get_vocab(), unk_token=UNKNOWN))
    tokenizer.pre_tokenizer = learner.pre_tokenizer
    return tokenizer


def train_code_points(texts: Iterable[str], vocab_size: int, digits: int = 0) -> Tokenizer:
    """Builds a vocabulary of the most frequent code points, as a BPE model with no merges.

    `digits` is ignored, since every digit is a token of its own.
    """
    checked_int(vocab_size, "the vocab_size of a character-level tokenizer", 1)
    pieces = [UNKNOWN, *_count_characters(_without_surrogates(texts))[0]][:vocab_size]
    vocab = {piece: id_ for id_, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocab, [], unk_token=UNKNOWN))
    tokenizer.decoder = decoders.Fuse()
    return tokenizer


def build_bytes() -> Tokenizer:
    """Builds a tokenizer that has one id for each byte."""
    return _byte_level_tokenizer(
        models.BPE({char: byte for byte, char in enumerate(ALPHABET)}, []), []
    )


def _split(pattern: str) -> pre_tokenizers.PreTokenizer:
    return pre_tokenizers.Split(Regex(pattern), "isolated")


def _digit_splitters(digits: int) -> list[pre_tokenizers.PreTokenizer]:
    """Returns the pre-tokenizer that cuts numbers into groups, or none if `digits` is 0."""
    return [_split(f"[0-9]{{1,{digits}}}")] if digits else []


def _splitters(pattern: str, digits: int) -> list[pre_tokenizers.PreTokenizer]:
    """Returns the pre-tokenizers that split by `pattern` and cut numbers into groups of `digits`.

    If the pattern has a clause for numbers, that clause is replaced, since one pass over the text
    is faster than two.
    """
    if digits and _NUMBER in pattern:
        return [_split(pattern.replace(_NUMBER, rf"[0-9]{{1,{digits}}}|[^\P{{N}}0-9]{{1,3}}"))]
    return [_split(pattern), *_digit_splitters(digits)]


def _byte_level_tokenizer(
    model: models.Model, steps: list[pre_tokenizers.PreTokenizer]
) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [*steps, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _bert_tokenizer(model: models.Model, digits: int) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False, strip_accents=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.BertPreTokenizer(), *_digit_splitters(digits)]
    )
    tokenizer.decoder = decoders.WordPiece()
    return tokenizer


def _pre_tokenize(tokenizer: Tokenizer, text: str) -> list[object]:
    """Returns the words into which the tokenizer splits `text` before it looks up any piece."""
    return list(tokenizer.pre_tokenizer.pre_tokenize_str(tokenizer.normalizer.normalize_str(text)))


def _with_real_spaces(saved: bytes) -> sentencepiece.SentencePieceProcessor:
    """Loads a trained model, after changing its pieces to hold real spaces in place of `▁`.

    The trainer always writes a space as `▁`. Such a model would decode a real `▁` as a space, and
    so would not be lossless.
    """
    model = Model.FromString(saved)
    model.normalizer_spec.escape_whitespaces = False
    for piece in model.pieces:
        piece.piece = piece.piece.replace("▁", " ")
    return sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())


def _count_characters(texts: Iterable[str]) -> tuple[list[str], NDArray[np.int64]]:
    """Returns the characters that occur in the texts, most frequent first, and their counts."""
    counts = np.zeros(0x110000, np.int64)
    for text in texts:
        np.add.at(counts, np.frombuffer(text.encode("utf-32-le"), "<u4"), 1)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return [chr(code) for code in order], counts[order]


def _without_surrogates(texts: Iterable[str]) -> Iterator[str]:
    """Replaces lone surrogates with U+FFFD, as the trie does. The other libraries refuse them."""
    if isinstance(texts, str):
        raise TypeError("texts must be a list of texts, not one str")
    return (text if text.isascii() else utf8(text).decode() for text in texts)
