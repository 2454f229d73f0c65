"""Measuring tokenizers on a corpus: those that are trained on it, and those that a user has."""

import math
import os
from collections.abc import Iterable, Mapping

from ..core.config import Config
from ..support.errors import checked_flag, checked_int, refuse_table
from ..support.progress import progress_bar
from ..tokenizer import TokenizerLike
from ..training.digits import checked_group, default_group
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
# Never text of the corpus, since a report gets shared.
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
        corpus: Paths, a `Corpus`, or a mapping from a name to its documents.
        vocab_size: The ids that each may learn, 300 or more.
        held_out: Text to measure on, in the same forms. By default a tenth of each file, or all
            of the corpus if nothing is trained.
        by: A field of the held-out records, such as "lang", by which to break the figures down.
        pretrain: Train a tiny model on this many tokens under each lossless tokenizer, and score
            it. It needs the extra `pretrain`.
        seeds: How many models each tokenizer gets.
        digits: As in `train`, for all that are trained.
        phrase_share: As in `train`, for the trie with phrases.
        others: More tokenizers, which are measured but not trained: Hub names, folders, files,
            `Tokenizer`s or `TrieTokenizer`s.
        all_algorithms: Whether to add words, code points and bytes.
        unsplit_bpe: Whether to add a BPE that may cross words. It is slow to train.
        timed: Whether to measure speed, load time and memory.
        save: A folder for the tokenizers that are trained.
        examples: Texts to show token by token. By default two of our own.
        sample_mb: The most text to train the tokenizers on. By default 30.
        held_out_mb: The most text to measure on. By default 6, or 24 with `by`.
        seed: Decides the split and the samples, and is the first of the models' seeds.
        progress: Whether to show progress on standard error. By default only on a terminal.
        weights: Each source's share of the text that tokenizers and models are trained on. The
            sources are the keys of a mapping, the inputs, or with `by` the values of that field.
        balance: Gives each source without a weight a share by its size to this power, from 0 to 1.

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
            default_group(vocab_size) if digits is None else checked_group(digits),
            TrainingOptions(phrases=True, phrase_share=phrase_share).share_of_phrases(Config()),
            all_algorithms,
            unsplit_bpe,
            seed,
        )
    if pretrain is not None:
        pretraining.check_request(pretrain, seeds)
    budgets = _budgets(lineup is not None, sample_mb, held_out_mb, pretrain, by)
    refuse_table(examples, "examples")
    shown = _EXAMPLES if examples is None else [examples] if isinstance(examples, str) else examples
    shown = list(map(checked_text, shown))
    reader = Reader(corpus, by if held_out is None or mix else None, has_sources=bool(mix))
    if mix and by is None:
        mix.check_names(dict.fromkeys(reader.sources))
    named = None if held_out is None else Reader(held_out, by)
    added = open_others(others)
    if lineup is None and not added:
        raise ValueError(
            "there is nothing to compare: give --vocab-size to train tokenizers, or --with to "
            "measure those that you have (vocab_size= and others= in Python)"
        )
    folder = saving.prepare(save, lineup.names) if lineup and save is not None else None

    total = named.total_bytes if named else 0
    if budgets.trains or named is None:
        total += reader.total_bytes
    with progress_bar("Reading", total or None, shown=progress) as report:
        sample = draw(reader, named, budgets, seed, report, mix)
    if pretrain:
        pretraining.check_text(sample, pretrain)
    entries, notes = lineup.train(sample.training, progress) if lineup else ([], [])
    if folder:
        saving.save_all(entries, folder)
    if all_algorithms:
        entries.append(byte_entry())
    entries += added
    measured = measure_all(entries, sample, timed, progress)

    records = list((named or reader).records.values())
    if len(records) > 1 and len(set(records)) == 1:
        measured = [with_premiums(each, sample.whole_bytes) for each in measured]
        notes.append(
            f"Each {by} has {records[0]:,} records, so the text is taken to be parallel. If they "
            "are not translations of each other, ignore what each pays against the cheapest."
        )
    if named and not budgets.trains:
        notes.append("Only the held-out text was read, since nothing is trained on the corpus.")
    setup = None
    if pretrain:
        setup, measured, more = _with_models(
            entries, measured, sample, pretrain, range(seed, seed + seeds), progress
        )
        notes += more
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
        examples=[TextComparison(text, split_all(entries, text), []) for text in shown],
        notes=[*sample.notes, *notes, *others_notes(added, is_alone=len(entries) == 1)],
        shares=sample.shares,
    )


def _refuse_given(needed: str, **options: object) -> None:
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
    if sample_mb is None:
        sample_mb = _SAMPLE_MB
    if held_out_mb is None:
        held_out_mb = _HELD_OUT_MB_BY_FIELD if by else _HELD_OUT_MB
    for name, budget in (("training", sample_mb), ("held-out", held_out_mb)):
        if not 0 < budget < math.inf:
            raise ValueError(f"the MB of {name} text must be a number above 0, not {budget}")
    # What is held out may be drawn for pretraining too, and is then taken away.
    for_models = pretraining.BYTES_A_TOKEN * pretrain + held_out_mb * 1e6 if pretrain else 0
    return Budgets(sample_mb * 1e6 if trains_tokenizers else 0, held_out_mb * 1e6, for_models)


def _with_models(
    entries: list[Entry],
    measured: list[Measured],
    sample: TrainTestSplit,
    tokens: int,
    seeds: range,
    progress: bool | None,
) -> tuple[Pretraining, list[Measured], list[str]]:
    """Trains the tiny models. Gives what was done, the figures with their scores, and notes."""
    # Bits per byte compare only if each model has to predict every byte.
    lossless = [place for place, each in enumerate(measured) if not each.overall.losses]
    if not lossless:
        losses = (f"{each.name} loses {', '.join(each.overall.losses)}" for each in measured)
        raise ValueError(
            f"--pretrain needs a tokenizer that gives the text back exactly: {'; '.join(losses)}"
        )
    setup, bits, notes = pretraining.pretrain_all(
        [entries[place] for place in lossless], sample, tokens, seeds, progress
    )
    sizes = [_amount(texts).bytes for texts in sample.held_out.values()]
    scored, first = list(measured), measured[lossless[0]]
    for place, runs in zip(lossless, bits, strict=True):
        each = scored[place] = with_bits(measured[place], runs, sizes)
        if each.vocab_size != first.vocab_size:
            notes.append(
                f"{each.name} has {each.vocab_size:,} ids and {first.name} has "
                f"{first.vocab_size:,}, so their models differ in size and compute."
            )
    return setup, scored, notes


def _amount(texts: list[str]) -> Amount:
    return Amount(len(texts), sum(len(text.encode()) for text in texts))
