"""Writes the verdict, the few sentences that open a corpus report and sum up its findings."""

import math
import statistics
from dataclasses import dataclass

from .results import BPE, PHRASES, TRIE, Measured, Pretraining
from .wording import share

_NO_MODELS = (
    "Model quality was not measured, and fewer tokens do not mean a better model. To measure it, "
    "add --pretrain TOKENS (pretrain= in Python)."
)


@dataclass(frozen=True)
class Difference:
    """Holds the relative difference in bits per byte between the models of two tokenizers.

    The difference is taken for each seed, so 0.01 means that the first model needs 1% more bits
    than the second. `spread` is the standard deviation over the seeds, or None if there is only
    one.
    """

    mean: float
    spread: float | None

    @classmethod
    def between(cls, one: Measured, other: Measured) -> "Difference":
        pairs = zip(one.bits_per_byte_by_seed, other.bits_per_byte_by_seed, strict=True)
        gaps = [first / second - 1 for first, second in pairs]
        return cls(statistics.mean(gaps), statistics.stdev(gaps) if len(gaps) > 1 else None)

    def in_words(self) -> str:
        """Phrases the difference, with a caveat if it is within two standard deviations of zero."""
        words = f"{abs(self.mean):.1%} {'worse' if self.mean > 0 else 'better'}"
        if self.spread is None:
            return words
        doubt = ", which may be chance" if abs(self.mean) <= 2 * self.spread else ""
        return f"{words} (± {self.spread:.2%}{doubt})"


def baseline(measured: list[Measured]) -> Measured:
    """Returns the tokenizer with which the others are compared.

    This is the BPE that was trained, or else the first lossless tokenizer, or else the first of
    all.
    """
    lossless = (each for each in measured if not each.overall.losses)
    return _trained_by_name(measured).get(BPE) or next(lossless, measured[0])


def verdict(measured: list[Measured], by: str | None, setup: Pretraining | None) -> list[str]:
    """Returns the paragraphs of the verdict.

    `by` is the field that groups the held-out text, if there is one. `setup` is None if no models
    were trained.
    """
    if _trained_by_name(measured):
        return _verdict_on_trained(measured, by, setup)
    return _verdict_on_added(measured, by, setup)


def _trained_by_name(measured: list[Measured]) -> dict[str, Measured]:
    """Maps names to the tokenizers that were trained for this comparison.

    Those that the user added are left out, since one of them could also be named "BPE".
    """
    return {each.name: each for each in measured if each.training_seconds is not None}


def _verdict_on_trained(
    measured: list[Measured], by: str | None, setup: Pretraining | None
) -> list[str]:
    """Compares the two tries with the BPE that was trained on the same text."""
    trie, phrases, bpe = (_trained_by_name(measured)[name] for name in (TRIE, PHRASES, BPE))
    lines = [
        f"The trie takes {_token_difference(trie, bpe)} than BPE on held-out text, and with "
        f"phrases {_token_difference(phrases, bpe)} than BPE."
    ]
    saving = f"Phrases take {_token_difference(phrases, trie)} than words."
    if setup is None:
        lines += [
            _NO_MODELS,
            f"{saving} What they cost was not measured here. In our own tests they train a "
            "slightly worse model than words do.",
        ]
    else:
        lines += [
            "At equal compute, the trie's model is "
            f"{Difference.between(trie, bpe).in_words()} than BPE's in bits per byte, and with "
            f"phrases {Difference.between(phrases, bpe).in_words()}. {_best_model(measured)}",
            f"{saving} Their model is {Difference.between(phrases, trie).in_words()}.",
            _caution(setup),
        ]
    if by:
        lines += _difference_by_group("the trie", trie, bpe, by) + _describe_premiums(
            "the trie", trie, by
        )
    return lines


def _verdict_on_added(
    measured: list[Measured], by: str | None, setup: Pretraining | None
) -> list[str]:
    """Compares the user's own tokenizers with the baseline among them, when none was trained."""
    base = baseline(measured)
    others = [each for each in measured if each is not base]
    lines = [_describe_tokenizer(base, None), *(_describe_tokenizer(each, base) for each in others)]
    if setup is None:
        lines.append(_NO_MODELS)
    else:
        scores = [
            f"The model under {base.name} needs {base.overall.bits_per_byte:.3f} bits a byte."
        ]
        scores += [
            f"Under {each.name} it is {Difference.between(each, base).in_words()}."
            for each in others
            if each.bits_per_byte_by_seed
        ]
        lines += [" ".join(scores), _caution(setup)]
    if by:
        lines += _range_by_group(base, by)
        for each in others:
            lines += _difference_by_group(each.name, each, base, by)
        lines += _describe_premiums(base.name, base, by)
    return lines


def _describe_tokenizer(measured: Measured, base: Measured | None) -> str:
    """States one tokenizer's main figures, and compares its token count with `base` if given."""
    figures = measured.overall
    sentences = f"{measured.name} takes {figures.tokens:,} tokens"
    if base and base.overall.tokens:
        sentences += f", {_more_or_fewer(figures.tokens / base.overall.tokens)} than {base.name}"
    if figures.bytes_per_token:
        sentences += f", at {figures.bytes_per_token:.2f} bytes a token"
    sentences += "."
    if figures.cut_words is not None:
        sentences += f" It cuts {share(figures.cut_words)} of the words that are one piece."
    if figures.losses:
        sentences += f" It loses {' and '.join(figures.losses)}, which flatters its count."
    return sentences


def _best_model(measured: list[Measured]) -> str:
    best = min(measured, key=lambda each: each.overall.bits_per_byte or math.inf)
    return f"The best is {best.name}."


def _caution(setup: Pretraining) -> str:
    """Warns how little the score of a tiny model proves."""
    caution = (
        f"A tiny model proves little: this one read {setup.tokens:,} tokens, and is far from "
        "converged. It can reveal a bad vocabulary, but a gap of 1% may vanish or turn at your "
        "scale, and it says nothing of tasks such as arithmetic or code."
    )
    if setup.seeds == 1:
        caution += " With one seed, the size of chance is unknown."
    return caution


def _token_difference(one: Measured, other: Measured) -> str:
    return f"{_more_or_fewer(one.overall.tokens / other.overall.tokens)} tokens"


def _more_or_fewer(ratio: float) -> str:
    return f"{abs(ratio - 1):.1%} {'more' if ratio > 1 else 'fewer'}"


def _range_by_group(measured: Measured, by: str) -> list[str]:
    """Names the groups with the fewest and the most bytes per token, if there are several."""
    rates = {n: row.bytes_per_token for n, row in measured.files.items() if row.bytes_per_token}
    if len(rates) < 2:
        return []
    lowest, *_, highest = sorted(rates, key=rates.__getitem__)
    return [
        f"By {by}, {measured.name} ranges from {rates[lowest]:.2f} bytes a token in {lowest} to "
        f"{rates[highest]:.2f} in {highest}."
    ]


def _difference_by_group(subject: str, one: Measured, base: Measured, by: str) -> list[str]:
    """Compares the token counts of `one` and `base` in the median group and in the worst group."""
    ratios = {n: one.files[n].tokens / row.tokens for n, row in base.files.items() if row.tokens}
    if len(ratios) < 2:
        return []
    worst = max(ratios, key=ratios.__getitem__)
    median = statistics.median(ratios.values())
    return [
        f"By {by}, {subject} takes {_more_or_fewer(median)} tokens than {base.name} in the median, "
        f"and {_more_or_fewer(ratios[worst])} tokens in the worst, {worst}."
    ]


def _describe_premiums(subject: str, measured: Measured, by: str) -> list[str]:
    """For parallel text, states how many more tokens the other groups need than the cheapest."""
    premiums = {n: r.against_cheapest for n, r in measured.files.items() if r.against_cheapest}
    if len(premiums) < 2:
        return []
    cheapest, *_, dearest = sorted(premiums, key=premiums.__getitem__)
    return [
        f"Each {by} has as many records. If they are translations of each other, then under "
        f"{subject} {cheapest} is the cheapest, the median pays "
        f"{statistics.median(premiums.values()):.2f} times its tokens, and the dearest, "
        f"{dearest}, {premiums[dearest]:.2f} times."
    ]
