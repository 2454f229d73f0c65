"""Training the other algorithms, each with its own library.

`vocab_size` counts every id. A result is smaller where the text cannot fill it, and never larger.
`digits` is the size of the groups into which numbers are cut, or 0 for the library's habit.
None has special tokens or a template, so text that spells one is ordinary text.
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
# GPT-4's split, with the trie's words. As it is, it cuts at each mark and joiner, and so at most
# vowels of Hindi or Khmer.
WORDS = (
    SPLITS["GPT-4"]
    .replace(r"[^\s\p{L}\p{N}]+", rf"(?:[^\s\p{{L}}\p{{N}}]|[{_JOINERS}])+")
    .replace(r"\p{L}\p{N}", r"\p{L}\p{M}\p{N}")
    .replace(r"\p{L}+", rf"(?![{_JOINERS}])[\p{{L}}\p{{M}}{_JOINERS}]+")
)
# The same with the trie's rule for symbols, as near as a split can come: none stands before a word.
BARE_WORDS = WORDS.replace(r"[^\r\n\p{L}\p{M}\p{N}]?", r"(?:[^\S\r\n]|['’])?")
_NUMBER = r"\p{N}{1,3}"
# A line with the whitespace after it.
LINES = r"[^\r\n]+\s*|\s+"
# sentencepiece's trainer skips, without a word, any text that holds this character.
_RESERVED = "\u2585"
_SEEDS_FOR_EACH_ID = 3


def train_bpe(
    texts: Iterable[str], vocab_size: int, digits: int = 0, *, split: str = WORDS
) -> Tokenizer:
    """Byte-level BPE within each match of `split`, which is one of the patterns above."""
    checked_int(vocab_size, "the vocab_size of BPE", 256)
    tokenizer = _byte_level(models.BPE(), _in_groups(split, digits))
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size, initial_alphabet=list(ALPHABET), show_progress=False
    )
    tokenizer.train_from_iterator(_valid(texts), trainer)
    return tokenizer


def train_unigram(
    texts: Iterable[str], vocab_size: int, digits: int = 0
) -> sentencepiece.SentencePieceProcessor:
    """Lossless Unigram: byte fallback, no normalization, and all whitespace kept.

    The library has no split for groups of digits, so each group is a piece that always wins. That
    gives as many groups, but the shorter one need not be last.
    """
    checked_int(vocab_size, "the vocab_size of Unigram", 260)
    parts = [part for text in _valid(texts) for part in text.split(_RESERVED) if part]
    if not parts:
        raise ValueError("Unigram cannot be trained: there is no text")
    # The trainer refuses an alphabet that does not fit. Rarer characters fall back to bytes.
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
            # The default of a million seeds compresses worse.
            seed_sentencepiece_size=_SEEDS_FOR_EACH_ID * vocab_size,
            split_by_unicode_script=False,  # BPE and the trie can learn `'s` and `_name` too.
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
    """As cased BERT has it: whitespace is dropped, and a word that fails is one unknown token."""
    checked_int(vocab_size, "the vocab_size of WordPiece", 4)
    texts = list(_valid(texts))
    tokenizer = _bert(models.WordPiece(unk_token=UNKNOWN), digits)
    alphabet = [char for char in _count_characters(texts)[0] if _words(tokenizer, char)]
    alphabet = alphabet[: vocab_size // 4]
    # Left to itself the trainer numbers these in hash order, and then breaks ties by number.
    continuing = [f"##{char}" for char in alphabet if len(_words(tokenizer, f"a{char}")) == 1]
    trainer = trainers.WordPieceTrainer(
        vocab_size=vocab_size,
        special_tokens=[UNKNOWN, *continuing],
        initial_alphabet=alphabet,
        limit_alphabet=len(alphabet),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return _bert(models.WordPiece(tokenizer.get_vocab(), unk_token=UNKNOWN), digits)


def train_words(texts: Iterable[str], vocab_size: int, digits: int = 0) -> Tokenizer:
    """The most frequent words and runs of punctuation. Whitespace is dropped."""
    checked_int(vocab_size, "the vocab_size of a word-level tokenizer", 1)
    learner = Tokenizer(models.WordLevel(unk_token=UNKNOWN))
    learner.pre_tokenizer = pre_tokenizers.Sequence([*_groups(digits), pre_tokenizers.Whitespace()])
    trainer = trainers.WordLevelTrainer(
        vocab_size=vocab_size, special_tokens=[UNKNOWN], show_progress=False
    )
    learner.train_from_iterator(_valid(texts), trainer)
    tokenizer = Tokenizer(models.WordLevel(learner.get_vocab(), unk_token=UNKNOWN))
    tokenizer.pre_tokenizer = learner.pre_tokenizer
    return tokenizer


def train_code_points(texts: Iterable[str], vocab_size: int, digits: int = 0) -> Tokenizer:
    """The most frequent code points, as a BPE with no merges. Each digit is always alone."""
    checked_int(vocab_size, "the vocab_size of a character-level tokenizer", 1)
    pieces = [UNKNOWN, *_count_characters(_valid(texts))[0]][:vocab_size]
    vocab = {piece: id_ for id_, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocab, [], unk_token=UNKNOWN))
    tokenizer.decoder = decoders.Fuse()
    return tokenizer


def build_bytes() -> Tokenizer:
    """One id for each byte. There is nothing to learn."""
    return _byte_level(models.BPE({char: byte for byte, char in enumerate(ALPHABET)}, []), [])


def _split(pattern: str) -> pre_tokenizers.PreTokenizer:
    return pre_tokenizers.Split(Regex(pattern), "isolated")


def _groups(digits: int) -> list[pre_tokenizers.PreTokenizer]:
    return [_split(f"[0-9]{{1,{digits}}}")] if digits else []


def _in_groups(pattern: str, digits: int) -> list[pre_tokenizers.PreTokenizer]:
    """A pattern with a place for numbers takes the rule there, since a second pass is slower."""
    if digits and _NUMBER in pattern:
        return [_split(pattern.replace(_NUMBER, rf"[0-9]{{1,{digits}}}|[^\P{{N}}0-9]{{1,3}}"))]
    return [_split(pattern), *_groups(digits)]


def _byte_level(model: models.Model, steps: list[pre_tokenizers.PreTokenizer]) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [*steps, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _bert(model: models.Model, digits: int) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False, strip_accents=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.BertPreTokenizer(), *_groups(digits)]
    )
    tokenizer.decoder = decoders.WordPiece()
    return tokenizer


def _words(tokenizer: Tokenizer, text: str) -> list[object]:
    return list(tokenizer.pre_tokenizer.pre_tokenize_str(tokenizer.normalizer.normalize_str(text)))


def _with_real_spaces(saved: bytes) -> sentencepiece.SentencePieceProcessor:
    """The trainer insists on writing a space as `▁`, which would turn a real `▁` into a space."""
    model = Model.FromString(saved)
    model.normalizer_spec.escape_whitespaces = False
    for piece in model.pieces:
        piece.piece = piece.piece.replace("▁", " ")
    return sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())


def _count_characters(texts: Iterable[str]) -> tuple[list[str], NDArray[np.int64]]:
    """The characters that occur, most frequent first, and their counts."""
    counts = np.zeros(0x110000, np.int64)
    for text in texts:
        np.add.at(counts, np.frombuffer(text.encode("utf-32-le"), "<u4"), 1)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return [chr(code) for code in order], counts[order]


def _valid(texts: Iterable[str]) -> Iterator[str]:
    """The libraries refuse lone surrogates, which the trie reads as U+FFFD."""
    if isinstance(texts, str):
        raise TypeError("texts must be a list of texts, not one str")
    return (text if text.isascii() else utf8(text).decode() for text in texts)
