"""What a comparison found, in plain words."""

import statistics
from dataclasses import dataclass

from .results import BPE, PHRASES, TRIE, Measured, Pretraining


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
        is_noise = abs(self.mean) <= 2 * self.spread
        return f"{words} (± {self.spread:.2%}{', which may be chance' * is_noise})"


def verdict(measured: list[Measured], by: str | None, setup: Pretraining | None) -> list[str]:
    # Those that a user adds come last, and may have the same names.
    named = {each.name: each for each in reversed(measured)}
    trie, phrases, bpe = named[TRIE], named[PHRASES], named[BPE]
    lines = [
        f"The trie takes {_tokens(trie.overall.tokens, bpe.overall.tokens)} than BPE on held-out "
        f"text, and with phrases {_tokens(phrases.overall.tokens, bpe.overall.tokens)}."
    ]
    saving = f"Phrases take {_tokens(phrases.overall.tokens, trie.overall.tokens)} than words."
    if setup is None:
        lines += [
            "Model quality was not measured, and fewer tokens do not mean a better model. To "
            "measure it, add --pretrain TOKENS (pretrain= in Python).",
            f"{saving} What they cost was not measured here. In our own tests they train a "
            "slightly worse model than words do.",
        ]
    else:
        best = min(measured, key=lambda each: each.overall.bits_per_byte or float("inf"))
        lines += [
            "At equal compute, the trie's model is "
            f"{Difference.between(trie, bpe).in_words()} than BPE's in bits per byte, and with "
            f"phrases {Difference.between(phrases, bpe).in_words()}. The best is {best.name}.",
            f"{saving} Their model is {Difference.between(phrases, trie).in_words()}.",
            f"A tiny model proves little: this one read {setup.tokens:,} tokens, and is far from "
            "converged. It can reveal a bad vocabulary, but a gap of 1% may vanish or turn at your "
            "scale, and it says nothing of tasks such as arithmetic or code."
            + " With one seed, the size of chance is unknown."
            * (setup.seeds == 1),
        ]
    return lines + (_by_group(trie, bpe, by) if by and len(trie.files) > 1 else [])


def _tokens(own: float, other: float) -> str:
    return f"{abs(own / other - 1):.1%} {'more' if own > other else 'fewer'} tokens"


def _by_group(trie: Measured, bpe: Measured, by: str) -> list[str]:
    ratios = {name: row.tokens / bpe.files[name].tokens for name, row in trie.files.items()}
    worst = max(ratios, key=ratios.__getitem__)
    lines = [
        f"By {by}, the trie takes {_tokens(statistics.median(ratios.values()), 1)} than BPE in the "
        f"median, and {_tokens(ratios[worst], 1)} in the worst, {worst}."
    ]
    if premiums := {n: r.against_cheapest for n, r in trie.files.items() if r.against_cheapest}:
        cheapest, *_, dearest = sorted(premiums, key=premiums.__getitem__)
        lines.append(
            f"Each {by} has as many records. If they are translations of each other, then under "
            f"the trie {cheapest} is the cheapest, the median pays "
            f"{statistics.median(premiums.values()):.2f} times its tokens, and the dearest, "
            f"{dearest}, {premiums[dearest]:.2f} times."
        )
    return lines
