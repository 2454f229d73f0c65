"""`train`: its arguments, its stages and its messages."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from ..core.config import Config, given_ids
from ..core.definition import Definition
from ..core.engine import Engine
from ..core.vocabulary import MAX_ID, AddedToken, Vocabulary, brief
from ..support.errors import checked_flag, checked_int
from ..support.progress import progress_bar
from ..support.threads import thread_count
from ..tokenizer import Tokenizer, TokenizerLike, as_tokenizer, derive, engine_of
from . import shapes
from .policy_adapter import BYTES, PolicyAdapter
from .sample import Sample, draw
from .search import Search, plan_rounds
from .texts import read_parts

MAX_NEW_IDS = 500_000
_SAMPLE_BYTES_AN_ID = 2000
_LEAST_SAMPLE_BYTES = 16 * 10**6
_MOST_THREADS = 16  # Each keeps accounts of its own.


def train(
    texts: Iterable[str],
    vocab_size: int,
    config: Config | None = None,
    *,
    phrases: bool | None = None,
    reserved: int = 0,
    base: TokenizerLike | None = None,
    sample_mb: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Tokenizer:
    """Learn the pieces that leave the fewest tokens for text like `texts`.

    The same texts and arguments give the same tokenizer on any machine.

    Args:
        texts: Documents, which are read once. A `str` is a text, so for files pass a `Corpus`.
        vocab_size: The exact number of ids, with the bytes, special tokens and reserved ones.
        config: The policies and special tokens. Shards need an `eos`.
        phrases: Whether a piece may span words. By default only if `base` has such pieces.
        reserved: How many spare special tokens to add.
        base: A `Tokenizer`, a `TrieTokenizer` or a saved folder. The result is its next version:
            every id stays, and only the rest are learned. It excludes `config` and `reserved`.
        sample_mb: The most text to learn from. By default 2 for each 1,000 ids, and at least 16.
        seed: Decides that sample.
        threads: By default one for each core, up to 16.
        progress: Whether to show progress on standard error. By default only on a terminal.

    Raises:
        ValueError: If the texts cannot fill `vocab_size`. The message gives a size that they can.

    Example:
        >>> texts = [f"one of the {kind} days" for kind in ["best", "worst", "long"] * 5]
        >>> tok = train(texts, 270, Config(eos="</s>"))
        >>> len(tok), tok.encode("the best days")[-2:]
        (270, [' best', ' days'])
    """
    options = TrainingOptions(phrases, sample_mb, seed, threads, progress)
    if base is None:
        return train_new(
            untrained(config, reserved), texts, vocab_size, options, given_ids(config)
        )[0]
    if config is not None or reserved:
        raise ValueError("base brings its own config and special tokens: give it alone")
    return train_further(as_tokenizer(base), texts, vocab_size, options)[0]


@dataclass(frozen=True)
class TrainingOptions:
    phrases: bool | None = None
    sample_mb: int | None = None
    seed: int = 0
    threads: int | None = None
    progress: bool | None = None

    def like(self, tokenizer: Tokenizer) -> "TrainingOptions":
        """Unless it is said otherwise, with phrases if over 1% of that one's pieces are phrases."""
        outlines = shapes.outlines([piece for piece in engine_of(tokenizer).matchable if piece])
        has_phrases = 100 * sum(b"a_a" in outline for outline in outlines) > len(outlines)
        return replace(self, phrases=has_phrases) if self.phrases is None else self


def untrained(config: Config | None, reserved: int, tokens: Iterable[AddedToken] = ()) -> Tokenizer:
    """The ids that are not learned: the bytes, the special tokens, and then the reserved ones."""
    if not isinstance(config, Config | None):
        raise TypeError(f"config must be a Config, not {type(config).__name__}")
    config = config or Config()
    names = [f"<|reserved_{n}|>" for n in range(checked_int(reserved, "reserved", 0, MAX_NEW_IDS))]
    if taken := set(names).intersection(config.special_tokens):
        raise ValueError(f"{min(taken)} is the name of a reserved id, and a special token already")
    config = config.replace(special_tokens=[*config.special_tokens, *names])
    vocabulary = Vocabulary(BYTES if config.fallback == "bytes" else ()).with_tokens(tokens)
    vocabulary = vocabulary.completed(config).with_spaced_mask(config)
    return Tokenizer(Engine(Definition.create(vocabulary, config, {})))


def train_new(
    start: Tokenizer,
    texts: Iterable[str],
    vocab_size: int,
    options: TrainingOptions,
    special_ids: Mapping[str, int],
) -> tuple[Tokenizer, Sample]:
    """A first version from an `untrained` tokenizer, and the sample that it learned from."""
    for text, id_ in special_ids.items():
        checked_int(
            id_, f"the id of {brief(text)}", 0, checked_int(vocab_size, "vocab_size", 1) - 1
        )
    if len(set(special_ids.values())) < len(special_ids):
        raise ValueError("two special tokens are given the same id")
    pieces, sample = _learn(start, texts, vocab_size, options)
    first = engine_of(start).definition
    vocabulary = first.vocabulary.with_pieces(pieces).rearranged(special_ids)
    return derive(start, replace(first, vocabulary=vocabulary)), sample


def train_further(
    base: Tokenizer, texts: Iterable[str], vocab_size: int, options: TrainingOptions
) -> tuple[Tokenizer, Sample]:
    pieces, sample = _learn(base, texts, vocab_size, options.like(base))
    return base.extend(pieces), sample


def _learn(
    start: Tokenizer, texts: Iterable[str], vocab_size: int, options: TrainingOptions
) -> tuple[list[bytes], Sample]:
    if (count := checked_int(vocab_size, "vocab_size", 1, MAX_ID + 1) - len(start)) < 0:
        raise ValueError(
            f"vocab_size is {vocab_size:,}, but it counts every id, and {len(start):,} are taken "
            "before any piece is learned"
        )
    if count > MAX_NEW_IDS:
        raise ValueError(f"{count:,} pieces are too many to learn: the limit is {MAX_NEW_IDS:,}")
    first_shape, final_shape = _shapes(start.config, options.phrases)
    threads = min(thread_count(options.threads), _MOST_THREADS)
    drawn = _read(texts, vocab_size, options)

    adapter = PolicyAdapter(engine_of(start))
    sample = adapter.as_matched(drawn)
    characters = adapter.missing_characters(sample)
    # Characters leave a quarter of the ids to longer pieces, if the text has enough of those.
    for room in sorted({min(len(characters), most) for most in (count - count // 4, count)}):
        keys = characters[:room]
        if wanted := count - len(keys):
            fixed = list(dict.fromkeys([*BYTES, *adapter.keys, *keys]))
            search = Search(sample, fixed, wanted, adapter.is_usable, threads)
            rounds = plan_rounds(wanted, first_shape, final_shape)
            shown = options.progress
            with progress_bar("Learning", len(rounds), shown=shown, counts_bytes=False) as report:
                keys += search.run(rounds, report)
        if len(keys) == count:
            return list(map(adapter.piece, keys)), drawn
    raise ValueError(_too_small(drawn, len(start), len(keys), vocab_size))


def _too_small(sample: Sample, taken: int, learned: int, vocab_size: int) -> str:
    subject, advice = "corpus", "give more text. If a file holds many documents, see --split."
    if sample.is_over_budget:
        subject, advice = "sample", "use more of the corpus with a larger sample_mb (--sample-mb)."
    elif not learned:
        advice += " In Python, strings are texts: to read files, pass Corpus(paths)."
    return (
        f"the {subject} is too small for {vocab_size:,} ids: the {sample.size:,} bytes that were "
        f"used gave {taken + learned:,}, of which {learned:,} are newly learned, since a piece "
        f"must occur in two documents. Ask for fewer, or {advice}"
    )


def _shapes(config: Config, phrases: bool | None) -> tuple[shapes.Shape, shapes.Shape]:
    phrases = phrases is not None and checked_flag(phrases, "phrases")
    if config.wordpiece:
        if phrases:
            raise ValueError("WordPiece splits text into words, so it cannot have phrases")
        return shapes.WORDPIECE, shapes.WORDPIECE
    return shapes.WORD, shapes.PHRASE if phrases else shapes.WORD


def _read(texts: Iterable[str], vocab_size: int, options: TrainingOptions) -> Sample:
    budget = max(_LEAST_SAMPLE_BYTES, _SAMPLE_BYTES_AN_ID * vocab_size)
    if options.sample_mb is not None:
        budget = 10**6 * checked_int(options.sample_mb, "sample_mb", 1, 10**6)
    seed = checked_int(options.seed, "seed", 0, 2**64)
    sample = draw(read_parts(texts, options.progress), budget, seed)
    if not sample.texts:
        raise ValueError("the corpus holds no text")
    return sample
