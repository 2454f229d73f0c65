"""What a comparison found, in plain words."""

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
    """In bits per byte, seed by seed, as a share of the other's."""

    mean: float
    spread: float | None  # The standard deviation. None with one seed.

    @classmethod
    def between(cls, one: Measured, other: Measured) -> "Difference":
        pairs = zip(one.bits_per_byte_by_seed, other.bits_per_byte_by_seed, strict=True)
        shares = [first / second - 1 for first, second in pairs]
        return cls(statistics.mean(shares), statistics.stdev(shares) if shares[1:] else None)

    def in_words(self) -> str:
        words = f"{abs(self.mean):.1%} {'worse' if self.mean > 0 else 'better'}"
        if self.spread is None:
            return words
        doubt = ", which may be chance" if abs(self.mean) <= 2 * self.spread else ""
        return f"{words} (± {self.spread:.2%}{doubt})"


def baseline(measured: list[Measured]) -> Measured:
    """Others are set against the BPE that was trained, or else the first that loses no text."""
    lossless = (each for each in measured if not each.overall.losses)
    return _trained(measured).get(BPE) or next(lossless, measured[0])


def verdict(measured: list[Measured], by: str | None, setup: Pretraining | None) -> list[str]:
    if _trained(measured):
        return _on_trained(measured, by, setup)
    return _on_added(measured, by, setup)


def _trained(measured: list[Measured]) -> dict[str, Measured]:
    """Those that a user adds may have the same names, and are left out."""
    return {each.name: each for each in measured if each.training_seconds is not None}


def _on_trained(measured: list[Measured], by: str | None, setup: Pretraining | None) -> list[str]:
    trie, phrases, bpe = (_trained(measured)[name] for name in (TRIE, PHRASES, BPE))
    lines = [
        f"The trie takes {_tokens(trie, bpe)} than BPE on held-out text, and with phrases "
        f"{_tokens(phrases, bpe)}."
    ]
    saving = f"Phrases take {_tokens(phrases, trie)} than words."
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
        lines += _against_by_group("the trie", trie, bpe, by) + _premiums("the trie", trie, by)
    return lines


def _on_added(measured: list[Measured], by: str | None, setup: Pretraining | None) -> list[str]:
    base = baseline(measured)
    others = [each for each in measured if each is not base]
    lines = [_on_one(base, None), *(_on_one(each, base) for each in others)]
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
            lines += _against_by_group(each.name, each, base, by)
        lines += _premiums(base.name, base, by)
    return lines


def _on_one(measured: Measured, base: Measured | None) -> str:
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
    caution = (
        f"A tiny model proves little: this one read {setup.tokens:,} tokens, and is far from "
        "converged. It can reveal a bad vocabulary, but a gap of 1% may vanish or turn at your "
        "scale, and it says nothing of tasks such as arithmetic or code."
    )
    if setup.seeds == 1:
        caution += " With one seed, the size of chance is unknown."
    return caution


def _tokens(one: Measured, other: Measured) -> str:
    return f"{_more_or_fewer(one.overall.tokens / other.overall.tokens)} tokens"


def _more_or_fewer(ratio: float) -> str:
    return f"{abs(ratio - 1):.1%} {'more' if ratio > 1 else 'fewer'}"


def _range_by_group(measured: Measured, by: str) -> list[str]:
    rates = {n: row.bytes_per_token for n, row in measured.files.items() if row.bytes_per_token}
    if len(rates) < 2:
        return []
    lowest, *_, highest = sorted(rates, key=rates.__getitem__)
    return [
        f"By {by}, {measured.name} ranges from {rates[lowest]:.2f} bytes a token in {lowest} to "
        f"{rates[highest]:.2f} in {highest}."
    ]


def _against_by_group(subject: str, one: Measured, base: Measured, by: str) -> list[str]:
    ratios = {n: one.files[n].tokens / row.tokens for n, row in base.files.items() if row.tokens}
    if len(ratios) < 2:
        return []
    worst = max(ratios, key=ratios.__getitem__)
    median = statistics.median(ratios.values())
    return [
        f"By {by}, {subject} takes {_more_or_fewer(median)} tokens than {base.name} in the median, "
        f"and {_more_or_fewer(ratios[worst])} tokens in the worst, {worst}."
    ]


def _premiums(subject: str, measured: Measured, by: str) -> list[str]:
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
