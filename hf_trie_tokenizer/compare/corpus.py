"""Training every algorithm on one corpus, and measuring each on held-out text."""

import math
import os
from collections.abc import Iterable

from ..core.config import Config
from ..support.errors import checked_flag, checked_int
from ..support.progress import progress_bar
from ..tokenizer import TokenizerLike
from ..training.digits import checked_group, default_group
from ..training.options import TrainingOptions
from . import pretraining, saving
from .comparisons import CorpusComparison, TextComparison
from .lineup import Lineup, byte_entry
from .measuring import measure_all, with_bits, with_premiums
from .results import Amount
from .sampling import Budgets, CorpusLike, Reader, draw
from .sources import open_others
from .text import checked_text, others_notes, split_all
from .verdict import verdict

SMALLEST_SIZE = 300
_HELD_OUT_MB, _HELD_OUT_MB_BY_FIELD = 6, 24
# Never text of the corpus, since a report gets shared.
_EXAMPLES = (
    "One of the oldest questions is how to cut a text into pieces, and it took 1,250 tries.",
    "def mean(values):\n    return sum(values) / len(values)",
)


def compare_corpus(
    corpus: CorpusLike,
    vocab_size: int,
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
    sample_mb: float = 30,
    held_out_mb: float | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> CorpusComparison:
    """Train each algorithm on the same text at one size, and measure it on held-out text.

    Args:
        corpus: Paths, a `Corpus`, or a mapping from a name to its documents.
        vocab_size: The ids that each may learn, 300 or more.
        held_out: Text to measure on, in the same forms. By default a tenth of each file.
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
        sample_mb: The most text to train the tokenizers on.
        held_out_mb: The most text to measure on. By default 6, or 24 with `by`.
        seed: Decides the split and the samples, and is the first of the models' seeds.
        progress: Whether to show progress on standard error. By default only on a terminal.

    Example:
        >>> texts = [f"{n} {word}" for n in range(20) for word in dir(str)]
        >>> result = compare_corpus({"names": texts}, 300)
        >>> [each.name for each in result.tokenizers]
        ['Trie, in words', 'Trie, phrases', 'BPE', 'Unigram', 'WordPiece']
    """
    vocab_size = checked_int(vocab_size, "the vocabulary size", SMALLEST_SIZE)
    seed = checked_int(seed, "the seed", 0, 2**64 - 1)
    lineup = Lineup(
        vocab_size,
        default_group(vocab_size) if digits is None else checked_group(digits),
        TrainingOptions(phrases=True, phrase_share=phrase_share).share_of_phrases(Config()),
        checked_flag(all_algorithms, "all_algorithms"),
        checked_flag(unsplit_bpe, "unsplit_bpe"),
        seed,
    )
    timed = checked_flag(timed, "timed")
    if pretrain is not None:
        pretraining.check_request(pretrain, seeds)
    budgets = _budgets(sample_mb, held_out_mb, pretrain, by)
    shown = _EXAMPLES if examples is None else [examples] if isinstance(examples, str) else examples
    shown = list(map(checked_text, shown))
    reader = Reader(corpus, by if held_out is None else None)
    named = None if held_out is None else Reader(held_out, by)
    added = open_others(others)
    folder = None if save is None else saving.prepare(save, lineup.names)

    total = reader.total_bytes + (named.total_bytes if named else 0)
    with progress_bar("Reading", total or None, shown=progress) as report:
        sample = draw(reader, named, budgets, seed, report)
    if pretrain:
        pretraining.check_text(sample, pretrain)
    trained, notes = lineup.train(sample.training, progress)
    if folder:
        saving.save_all(trained, folder)
    entries = [*trained, *[byte_entry()] * all_algorithms, *added]
    measured = measure_all(entries, sample, timed, progress)
    amounts = {name: _amount(texts) for name, texts in sample.held_out.items()}

    records = list((named or reader).records.values())
    if len(records) > 1 and len(set(records)) == 1:
        measured = [with_premiums(each, sample.whole_bytes) for each in measured]
        notes.append(
            f"Each {by} has {records[0]:,} records, so the text is taken to be parallel. If they "
            "are not translations of each other, ignore what each pays against the cheapest."
        )
    setup = None
    if pretrain:
        # Bits per byte compare only if each model has to predict every byte.
        lossless = [place for place, each in enumerate(measured) if not each.overall.losses]
        setup, bits, more = pretraining.pretrain_all(
            [entries[i] for i in lossless], sample, pretrain, range(seed, seed + seeds), progress
        )
        notes += more + [
            f"{each.name} has {each.vocab_size:,} ids, so its model has another size and compute."
            for each in map(measured.__getitem__, lossless)
            if each.vocab_size != vocab_size
        ]
        for place, runs in zip(lossless, bits, strict=True):
            measured[place] = with_bits(measured[place], runs, [a.bytes for a in amounts.values()])
    return CorpusComparison(
        verdict=verdict(measured, by, setup),
        vocab_size=vocab_size,
        digits=lineup.digits,
        seed=seed,
        training_files=reader.names,
        training=_amount(sample.training),
        by=by,
        held_out=amounts,
        pretraining=setup,
        tokenizers=measured,
        examples=[TextComparison(text, split_all(entries, text), []) for text in shown],
        notes=[*sample.notes, *notes, *others_notes(added)],
    )


def _budgets(
    sample_mb: float, held_out_mb: float | None, pretrain: int | None, by: str | None
) -> Budgets:
    if held_out_mb is None:
        held_out_mb = _HELD_OUT_MB_BY_FIELD if by else _HELD_OUT_MB
    for name, budget in (("training", sample_mb), ("held-out", held_out_mb)):
        if not 0 < budget < math.inf:
            raise ValueError(f"the MB of {name} text must be a number above 0, not {budget}")
    # What is held out may be drawn for pretraining too, and is then taken away.
    for_models = pretraining.BYTES_A_TOKEN * pretrain + held_out_mb * 1e6 if pretrain else 0
    return Budgets(sample_mb * 1e6, held_out_mb * 1e6, for_models)


def _amount(texts: list[str]) -> Amount:
    return Amount(len(texts), sum(len(text.encode()) for text in texts))
