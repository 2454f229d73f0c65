"""Defines `train`, which checks its arguments, runs the stages and builds the tokenizer."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..core.config import Config, given_ids
from ..core.definition import Definition
from ..core.engine import Engine
from ..core.vocabulary import BYTES, MAX_ID, AddedToken, Vocabulary, quote
from ..support.errors import checked_int
from ..support.threads import thread_count
from ..tokenizer import Tokenizer, TokenizerLike, as_tokenizer, derive, engine_of
from .counting import CorpusCounts, Source
from .options import TrainingOptions
from .outcome import Outcome
from .policy_adapter import PolicyAdapter
from .shares import Mix
from .stages import Request, TooLittleTextError, learn_keys
from .texts import TrainingTexts, read_sources

MAX_NEW_IDS = 500_000
_MAX_THREADS = 16  # Each thread holds a value for every candidate, which takes memory.


def train(
    texts: TrainingTexts,
    vocab_size: int,
    config: Config | None = None,
    *,
    weights: Mapping[str, float] | None = None,
    balance: float | None = None,
    by: str | None = None,
    digits: int | None = None,
    required: Iterable[str] = (),
    max_length: int | None = None,
    phrases: bool | None = None,
    phrase_share: float | None = None,
    reserved: int = 0,
    base: TokenizerLike | None = None,
    sample_mb: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
    added_tokens: Iterable[str] = (),
) -> Tokenizer:
    """Learn a vocabulary that needs few tokens for text like `texts`.

    The same texts and arguments give the same tokenizer on any machine.

    Args:
        texts: An iterable of documents, which is read once, or a mapping from the name of each
            source to its documents. A `str` is a document and not a path: for files, pass a
            `Corpus`.
        vocab_size: The exact number of ids, including the bytes and the special, reserved and
            added tokens.
        config: The policies and special tokens. Shards need an `eos`.
        weights: Each source's share of the training text, by name. Sources without a weight divide
            the rest by size. If every source has a weight, only the ratios matter.
        balance: An exponent from 0 to 1. Sources without a weight get shares in proportion to
            their sizes raised to this power, so 0 makes them equal.
        by: A field of the records of a `Corpus`, such as "lang". Each of its values is a source.
        digits: The size of the groups, 1, 2 or 3, into which every run of ASCII digits is cut from
            the left. 0 means no rule. The default is 2, or 1 below 2,048 ids, or 0 with
            `fallback="unk"`. With `base`, the default is the rule that `base` guarantees.
        required: Pieces that always get an id.
        max_length: The most characters in a new piece.
        phrases: Whether a piece may span words. The default is true only if `base` has such pieces.
        phrase_share: The share of the learned ids that go to phrases, 0.12 by default. A share
            above 0 implies `phrases`.
        reserved: How many spare special tokens to add, which can be renamed later.
        base: A `Tokenizer`, a `TrieTokenizer` or a saved folder to extend. The result is its next
            version: every id stays, and only the new ids are learned. It cannot be combined with
            `config`, `reserved` or `added_tokens`.
        sample_mb: The most text to learn from, in MB. The default is 10,000. A larger corpus is
            sampled evenly.
        seed: The seed for sampling a corpus that exceeds `sample_mb`, and for sampling rare words.
        threads: How many threads to use. The default is one for each core, and at most 16 are used.
        progress: Whether to show progress on standard error. By default it shows only on a
            terminal.
        added_tokens: Texts such as "<think>" that are always one token, but are not special, so
            that `skip_special_tokens` keeps them.

    Raises:
        ValueError: If the texts cannot fill `vocab_size`. The message gives a size that they can.

    Example:
        >>> texts = [f"one of the {kind} days" for kind in ["best", "worst", "long"] * 5]
        >>> tok = train(texts, 270, Config(eos="</s>"))
        >>> len(tok), tok.encode("the best days")[-2:]
        (270, [' best', ' days'])
    """
    options = TrainingOptions(
        weights=weights,
        balance=balance,
        by=by,
        digits=digits,
        required=required,
        max_length=max_length,
        phrases=phrases,
        phrase_share=phrase_share,
        sample_mb=sample_mb,
        seed=seed,
        threads=threads,
        progress=progress,
    )
    if base is None:
        start = untrained(config, reserved, ordinary=added_tokens)
        return train_new(start, texts, vocab_size, options, given_ids(config)).tokenizer
    if config is not None or reserved or added_tokens:
        raise ValueError("base brings its own config and special tokens: give it alone")
    return train_next_version(as_tokenizer(base), texts, vocab_size, options).tokenizer


def untrained(
    config: Config | None,
    reserved: int,
    tokens: Iterable[AddedToken] = (),
    ordinary: Iterable[str] = (),
) -> Tokenizer:
    """Returns a tokenizer that has only the ids that are not learned.

    In order, they are the bytes, `tokens`, the other special tokens, the reserved ones, and the
    `ordinary` added tokens.
    """
    if not isinstance(config, Config | None):
        raise TypeError(f"config must be a Config, not {type(config).__name__}")
    config = config or Config()
    names = [f"<|reserved_{n}|>" for n in range(checked_int(reserved, "reserved", 0, MAX_NEW_IDS))]
    if taken := set(names).intersection(config.special_tokens):
        raise ValueError(f"{min(taken)} is the name of a reserved id, and a special token already")
    config = config.replace(special_tokens=[*config.special_tokens, *names])
    vocabulary = Vocabulary(BYTES if config.fallback == "bytes" else ()).with_tokens(tokens)
    vocabulary = vocabulary.completed(config).with_spaced_mask(config)
    vocabulary = vocabulary.with_ordinary(ordinary, config)
    return Tokenizer(Engine(Definition.create(vocabulary, config, {})))


def train_new(
    start: Tokenizer,
    texts: TrainingTexts,
    vocab_size: int,
    options: TrainingOptions,
    special_ids: Mapping[str, int],
) -> Outcome:
    """Trains a first version, starting from the tokenizer that `untrained` returned.

    `special_ids` maps special tokens to the ids that the user chose for them. The tokens are moved
    there after the pieces have been learned.
    """
    for text, id_ in special_ids.items():
        highest_id = checked_int(vocab_size, "vocab_size", 1) - 1
        checked_int(id_, f"the id of {quote(text)}", 0, highest_id)
    if len(set(special_ids.values())) < len(special_ids):
        raise ValueError("two special tokens are given the same id")
    pieces, sources = _learn(start, texts, vocab_size, options, is_base=False)
    first = engine_of(start).definition
    vocabulary = first.vocabulary.with_pieces(pieces).rearranged(special_ids)
    return Outcome.of(derive(start, replace(first, vocabulary=vocabulary)), sources)


def train_next_version(
    base: Tokenizer, texts: TrainingTexts, vocab_size: int, options: TrainingOptions
) -> Outcome:
    """Trains the next version of `base`, which keeps every id and has `vocab_size` ids in all."""
    pieces, sources = _learn(base, texts, vocab_size, options.like(engine_of(base)), is_base=True)
    return Outcome.of(base.extend(pieces), sources)


def _learn(
    start: Tokenizer,
    texts: TrainingTexts,
    vocab_size: int,
    options: TrainingOptions,
    *,
    is_base: bool,
) -> tuple[list[bytes], dict[str, Source]]:
    """Returns the pieces that bring `start` to `vocab_size`, and what was read of each source.

    `is_base` says that `start` is a user's tokenizer, whose rule for digits is then the default.
    """
    if (count := checked_int(vocab_size, "vocab_size", 1, MAX_ID + 1) - len(start)) < 0:
        raise ValueError(
            f"vocab_size is {vocab_size:,}, but it counts every id, and {len(start):,} are taken "
            "before any piece is learned"
        )
    if count > MAX_NEW_IDS:
        raise ValueError(f"{count:,} pieces are too many to learn: the limit is {MAX_NEW_IDS:,}")
    adapter = PolicyAdapter(engine_of(start))
    rules = options.rules(start.config, vocab_size, engine_of(start) if is_base else None)
    required = options.required_keys(rules, adapter)
    if len(required) > count:
        raise ValueError(
            f"vocab_size leaves {count:,} new ids, but digits={rules.digits} and the required "
            f"pieces take {len(required):,}"
        )
    phrases = round(options.share_of_phrases(start.config) * (count - len(required)))
    threads = min(thread_count(options.threads), _MAX_THREADS)
    seed = checked_int(options.seed, "seed", 0, 2**64)
    mix, budgets = Mix(options.weights, options.balance), options.budgets(phrases)
    sources = read_sources(texts, mix, options.by, options.progress)
    new_counter = adapter.counter_factory(rules, required, threads)
    corpus = CorpusCounts(sources, new_counter, mix, budgets, seed)
    request = Request(adapter, rules, required, count, phrases, seed, threads, options.progress)
    try:
        return list(map(adapter.piece, learn_keys(corpus, request))), corpus.sources
    except TooLittleTextError as error:
        taken, learned = len(start) + len(required), error.available - len(required)
        raise ValueError(_too_small_message(corpus, taken, learned, vocab_size, options)) from None


def _too_small_message(
    corpus: CorpusCounts, taken: int, learned: int, vocab_size: int, options: TrainingOptions
) -> str:
    """Explains why the corpus could not fill the vocabulary, and names a size that it can fill.

    `taken` is the number of ids that needed no learning, and `learned` the number that were found.
    """
    size = sum(source.counted for source in corpus.sources.values())
    if options.max_length is not None:
        return (
            f"max_length={options.max_length} and {size:,} bytes of text gave "
            f"{taken + learned:,} ids, not {vocab_size:,}: no more strings of that length occur in "
            "two documents. Ask for fewer, raise max_length, or give more text."
        )
    subject, advice = "corpus", "give more text. If a file holds many documents, see --split."
    if corpus.is_over_budget:
        subject, advice = "sample", "use more of the corpus with a larger sample_mb (--sample-mb)."
    elif not learned:
        advice += " In Python, strings are texts: to read files, pass Corpus(paths)."
    return (
        f"the {subject} is too small for {vocab_size:,} ids: the {size:,} bytes that were "
        f"used gave {taken + learned:,}, of which {learned:,} are newly learned, since a piece "
        f"must occur in two documents. Ask for fewer, or {advice}"
    )
