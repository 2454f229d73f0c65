"""Holds the result of a training run, and measures how well it covers each source."""

import warnings
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..core.config import id_rules
from ..core.plan import Recognize
from ..core.vocabulary import as_text
from ..tokenizer import Tokenizer, engine_of
from .counting import Source
from .measures import Measures, measure

_TOLERATED_FALLBACK = 0.05  # A source with a larger share of fallback gets a warning.
_MAX_SOURCES_IN_WARNING = 5


@dataclass(frozen=True)
class Outcome:
    """A trained tokenizer, with what was read of each source.

    Attributes:
        tokenizer: The trained tokenizer.
        sources: What was read of each source, by name.
        fallback_shares: For each source, the share of its bytes that fall back to byte tokens. With
            `fallback="unk"`, it is the share of its tokens that are unknown.
    """

    tokenizer: Tokenizer
    sources: dict[str, Source]
    fallback_shares: dict[str, float]

    @classmethod
    def of(cls, tokenizer: Tokenizer, sources: dict[str, Source]) -> "Outcome":
        """Measures the sources' samples, and warns if too much of a source has no pieces."""
        shares = _fallback_shares(tokenizer, sources)
        uncovered = [name for name in shares if shares[name] > _TOLERATED_FALLBACK]
        if uncovered:
            uncovered.sort(key=lambda name: -shares[name])
            named, others = uncovered[:_MAX_SOURCES_IN_WARNING], uncovered[_MAX_SOURCES_IN_WARNING:]
            listed = ", ".join(f"{shares[name]:.0%} of {name!r}" for name in named)
            if others:
                listed += f", and much of {len(others):,} more"
            # A weight only moves ids between sources, so it cannot help where there is just one.
            advice = ", or give that more weight" if len(sources) > 1 else ""
            warnings.warn(
                f"there are no pieces for {listed}. Ask for more ids{advice}", stacklevel=4
            )
        return cls(tokenizer, sources, shares)

    @property
    def counted(self) -> int:
        """Returns how many bytes of text were learned from."""
        return sum(source.counted for source in self.sources.values())

    def measures(self, tokenizer: Tokenizer) -> Measures:
        """Estimates the totals of any tokenizer on the training text.

        The totals of each source's sample are scaled to that source's share of the text.
        """
        sums = np.zeros(4, object)
        for source in self.sources.values():
            found = measure(tokenizer, ((text, True) for text in source.sample))
            scale = source.share * self.counted / Fraction(found.bytes)
            sums += [number * scale for number in vars(found).values()]
        return Measures(*map(round, sums))


def _fallback_shares(tokenizer: Tokenizer, sources: dict[str, Source]) -> dict[str, float]:
    engine = engine_of(tokenizer)
    unknown = engine.find(id_rules(tokenizer.config)["unk"])
    contents = engine.definition.vocabulary.contents()
    # A piece that is not UTF-8 is a part of a character, so its bytes count as fallback.
    invalid_sizes = np.array([len(p) if p and as_text(p) is None else 0 for p in contents])
    shares = {}
    for name, source in sources.items():
        ids = engine.encode_arrays(tuple(source.sample), Recognize.ALL).ids
        if tokenizer.config.fallback == "bytes":
            share = invalid_sizes[ids].sum() / sum(map(len, source.sample))
        else:
            share = np.count_nonzero(ids == unknown) / max(1, len(ids))
        shares[name] = min(1.0, float(share))
    return shares
