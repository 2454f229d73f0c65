"""Implements `compare_corpus`, which trains tokenizers on a corpus and measures them."""

import math
import os
from collections.abc import Iterable, Mapping

from ..core.config import Config
from ..support.errors import checked_flag, checked_int, refuse_dataframe
from ..support.progress import progress_bar
from ..tokenizer import TokenizerLike
from ..training.digits import checked_group_size, default_group_size
from ..training.options import TrainingOptions
from ..training.shares import Mix
from . import pretraining, saving
from .comparisons import CorpusComparison, TextComparison
from .lineup import Entry, Lineup, byte_entry
from .measuring import measure_all, with_bits, with_premiums
from .pools import Budgets
from .reading import CorpusLike, Reader
from .results import Amount, Measured, Pretraining
from .sampling import TrainTestSplit, draw
from .sources import open_others
from .text import checked_text, others_notes, split_all
from .verdict import verdict

SMALLEST_SIZE = 300
_SAMPLE_MB, _HELD_OUT_MB, _HELD_OUT_MB_BY_FIELD = 30, 6, 24
# The default examples are fixed texts and not excerpts, so that sharing a report does not reveal
# any of the corpus.
_EXAMPLES = (
    "One of the oldest questions is how to cut a text into pieces, and it took 1,250 tries.",
    "def mean(values):\n    return sum(values) / len(values)",
)


def compare_corpus(
    corpus: CorpusLike,
    vocab_size: int | None = None,
    *,
    held_out: CorpusLike | None = None,
    by: str | None = None,
    pretrain: int | None = None,
    seeds: int = 3,
    digits: int | None = None,
    phrase_share: float | None = None,
    others: Iterable[TokenizerLike] = (),
    all_algorithms: bool = False,
    unsplit_bpe: bool = False,
    timed: bool = False,
    save: str | os.PathLike[str] | None = None,
    examples: Iterable[str] | None = None,
    sample_mb: float | None = None,
    held_out_mb: float | None = None,
    seed: int = 0,
    progress: bool | None = None,
    weights: Mapping[str, float] | None = None,
    balance: float | None = None,
) -> CorpusComparison:
    """Train each algorithm on the same text at one size, and measure it on held-out text.

    Without `vocab_size`, no tokenizer is trained, and only `others` are measured.

    Args:
        corpus: The text, as paths, a `Corpus`, or a mapping from a name to its documents.
        vocab_size: The vocabulary size at which each tokenizer is trained. It must be 300 or more.
        held_out: The text to measure on, in any form that `corpus` takes. The default is a tenth
            of each file, or all of the corpus if nothing is trained.
        by: A field of the held-out records, such as "lang", by which to break the figures down.
        pretrain: Train a tiny model on this many tokens under each lossless tokenizer, and score
            it. It needs the extra `pretrain`.
        seeds: How many models to train under each tokenizer, each from another seed.
        digits: The size of the groups into which numbers are cut, as in `train`. It applies to the
            other algorithms too.
        phrase_share: The `phrase_share` that `train` gets for the trie with phrases.
        others: More tokenizers, which are measured but not trained: Hub names, folders, files,
            `Tokenizer`s or `TrieTokenizer`s.
        all_algorithms: Whether to add tokenizers of whole words, of code points and of bytes.
        unsplit_bpe: Whether to add a BPE whose tokens may span words. It is slow to train.
        timed: Whether to measure speed, load time and memory.
        save: A folder in which to save the tokenizers that are trained.
        examples: Texts to show token by token. The default is a fixed sentence and some code.
        sample_mb: The limit, in MB, on the text that tokenizers are trained on. The default is 30.
        held_out_mb: The limit, in MB, on the measured text. The default is 6, or 24 with `by`.
        seed: The random seed that chooses the training text and the held-out text. It is also the
            first of the models' seeds.
        progress: Whether to show progress on standard error. By default a terminal shows it.
        weights: Each source's share of the text that tokenizers and models are trained on. The
            sources are the keys of a mapping, the inputs, or with `by` the values of that field.
        balance: An exponent from 0 to 1. Each source without a weight gets a share in proportion to
            its size raised to this power.

    Example:
        >>> texts = [f"{n} {word}" for n in range(20) for word in dir(str)]
        >>> result = compare_corpus({"names": texts}, 300)
        >>> [each.name for each in result.tokenizers]
        ['Trie, in words', 'Trie, phrases', 'BPE', 'Unigram', 'WordPiece']
        >>> from hf_trie_tokenizer import load
        >>> result = compare_corpus({"names": texts}, others=[load()])
        >>> len(result.tokenizers), result.held_out["names"].documents == len(texts)
        (1, True)
    """
    seed = checked_int(seed, "the seed", 0, 2**64 - 1)
    all_algorithms = checked_flag(all_algorithms, "all_algorithms")
    unsplit_bpe = checked_flag(unsplit_bpe, "unsplit_bpe")
    timed = checked_flag(timed, "timed")
    mix = Mix(weights, balance)
    lineup = None
    if vocab_size is None:
        _refuse_given(
            "--vocab-size, since no tokenizer is trained without it",
            digits=digits,
            phrase_share=phrase_share,
            all_algorithms=all_algorithms or None,
            unsplit_bpe=unsplit_bpe or None,
            save=save,
            sample_mb=sample_mb,
        )
        if pretrain is None:
            needed = "--vocab-size or --pretrain, since it only decides what is trained on"
            _refuse_given(needed, weights=weights, balance=balance)
    else:
        vocab_size = checked_int(vocab_size, "the vocabulary size", SMALLEST_SIZE)
        lineup = Lineup(
            vocab_size,
            default_group_size(vocab_size) if digits is None else checked_group_size(digits),
            TrainingOptions(phrases=True, phrase_share=phrase_share).share_of_phrases(Config()),
            all_algorithms,
            unsplit_bpe,
            seed,
        )
    if pretrain is not None:
        pretraining.check_request(pretrain, seeds)
    budgets = _budgets(lineup is not None, sample_mb, held_out_mb, pretrain, by)
    refuse_dataframe(examples, "examples")
    if examples is None:
        examples = _EXAMPLES
    elif isinstance(examples, str):
        examples = [examples]
    example_texts = list(map(checked_text, examples))
    # With separate held-out text, the corpus needs the field `by` only to name weighted sources.
    reader = Reader(corpus, by if held_out is None or mix else None, has_sources=bool(mix))
    if mix and by is None:
        mix.check_names(dict.fromkeys(reader.sources))
    held_out_reader = None if held_out is None else Reader(held_out, by)
    added = open_others(others)
    if lineup is None and not added:
        raise ValueError(
            "there is nothing to compare: give --vocab-size to train tokenizers, or --with to "
            "measure those that you have (vocab_size= and others= in Python)"
        )
    folder = saving.prepare(save, lineup.names) if lineup and save is not None else None

    bytes_to_read = held_out_reader.total_bytes if held_out_reader else 0
    if budgets.trains or held_out_reader is None:
        bytes_to_read += reader.total_bytes
    with progress_bar("Reading", bytes_to_read or None, shown=progress) as report:
        sample = draw(reader, held_out_reader, budgets, seed, report, mix)
    if pretrain:
        pretraining.check_text(sample, pretrain)
    entries, notes = lineup.train(sample.training, progress) if lineup else ([], [])
    if folder:
        saving.save_all(entries, folder)
    if all_algorithms:
        entries.append(byte_entry())
    entries += added
    measured = measure_all(entries, sample, timed, progress)

    # Groups with equally many records are assumed to be translations of each other.
    record_counts = list((held_out_reader or reader).records.values())
    if len(record_counts) > 1 and len(set(record_counts)) == 1:
        measured = [with_premiums(each, sample.whole_bytes) for each in measured]
        notes.append(
            f"Each {by} has {record_counts[0]:,} records, so the text is taken to be parallel. "
            "If they are not translations of each other, ignore what each pays against the "
            "cheapest."
        )
    if held_out_reader and not budgets.trains:
        notes.append("Only the held-out text was read, since nothing is trained on the corpus.")
    setup = None
    if pretrain:
        setup, measured, model_notes = _score_with_models(
            entries, measured, sample, pretrain, range(seed, seed + seeds), progress
        )
        notes += model_notes
    return CorpusComparison(
        verdict=verdict(measured, by, setup),
        vocab_size=vocab_size,
        digits=lineup.digits if lineup else None,
        seed=seed,
        training_files=reader.names if budgets.trains else [],
        training=_amount(sample.training) if lineup else None,
        by=by,
        held_out={name: _amount(texts) for name, texts in sample.held_out.items()},
        pretraining=setup,
        tokenizers=measured,
        examples=[TextComparison(text, split_all(entries, text), []) for text in example_texts],
        notes=[*sample.notes, *notes, *others_notes(added, is_alone=len(entries) == 1)],
        shares=sample.shares,
    )


def _refuse_given(needed: str, **options: object) -> None:
    """Raises a ValueError for the first option that is not None, naming what it needs."""
    for name, value in options.items():
        if value is not None:
            flag = "--all" if name == "all_algorithms" else f"--{name.replace('_', '-')}"
            raise ValueError(f"{flag} ({name}= in Python) needs {needed}")


def _budgets(
    trains_tokenizers: bool,
    sample_mb: float | None,
    held_out_mb: float | None,
    pretrain: int | None,
    by: str | None,
) -> Budgets:
    """Applies the default sizes, checks them, and returns the bytes to sample for each purpose."""
    if sample_mb is None:
        sample_mb = _SAMPLE_MB
    if held_out_mb is None:
        held_out_mb = _HELD_OUT_MB_BY_FIELD if by else _HELD_OUT_MB
    for name, budget in (("training", sample_mb), ("held-out", held_out_mb)):
        if not 0 < budget < math.inf:
            raise ValueError(f"the MB of {name} text must be a number above 0, not {budget}")
    for_models = 0.0
    if pretrain:
        # Held-out passages are later removed from this sample, so it needs room for them too.
        for_models = pretraining.BUDGET_BYTES_PER_TOKEN * pretrain + held_out_mb * 1e6
    return Budgets(sample_mb * 1e6 if trains_tokenizers else 0, held_out_mb * 1e6, for_models)


def _score_with_models(
    entries: list[Entry],
    measured: list[Measured],
    sample: TrainTestSplit,
    tokens: int,
    seeds: range,
    progress: bool | None,
) -> tuple[Pretraining, list[Measured], list[str]]:
    """Trains a tiny model for each lossless tokenizer and seed.

    Returns a description of the training, a copy of `measured` with bits per byte filled in for
    those tokenizers, and notes for the report.
    """
    # Bits per byte are comparable only if every model has to predict every byte of the text.
    lossless = [index for index, each in enumerate(measured) if not each.overall.losses]
    if not lossless:
        losses = (f"{each.name} loses {', '.join(each.overall.losses)}" for each in measured)
        raise ValueError(
            f"--pretrain needs a tokenizer that gives the text back exactly: {'; '.join(losses)}"
        )
    setup, bits, notes = pretraining.pretrain_all(
        [entries[index] for index in lossless], sample, tokens, seeds, progress
    )
    sizes = [_amount(texts).bytes for texts in sample.held_out.values()]
    scored, first = list(measured), measured[lossless[0]]
    for index, runs in zip(lossless, bits, strict=True):
        each = scored[index] = with_bits(measured[index], runs, sizes)
        if each.vocab_size != first.vocab_size:
            notes.append(
                f"{each.name} has {each.vocab_size:,} ids and {first.name} has "
                f"{first.vocab_size:,}, so their models differ in size and compute."
            )
    return setup, scored, notes


def _amount(texts: list[str]) -> Amount:
    return Amount(len(texts), sum(len(text.encode()) for text in texts))
