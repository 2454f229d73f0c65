"""What a training gives: the tokenizer, and how well it serves each source."""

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

_TOLERATED_FALLBACK = 0.05
_MOST_NAMED = 5


@dataclass(frozen=True)
class Outcome:
    tokenizer: Tokenizer
    sources: dict[str, Source]
    # For each source, the share of its bytes that have no piece. Without byte fallback it is the
    # share of its tokens that are unknown.
    fallback_shares: dict[str, float]

    @classmethod
    def of(cls, tokenizer: Tokenizer, sources: dict[str, Source]) -> "Outcome":
        """Measures the samples, and warns of each source that has too few pieces."""
        shares = _fallback_shares(tokenizer, sources)
        poor = [name for name in shares if shares[name] > _TOLERATED_FALLBACK]
        if poor:
            poor.sort(key=lambda name: -shares[name])
            listed = ", ".join(f"{shares[name]:.0%} of {name!r}" for name in poor[:_MOST_NAMED])
            if poor[_MOST_NAMED:]:
                listed += f", and much of {len(poor) - _MOST_NAMED:,} more"
            warnings.warn(
                f"there are no pieces for {listed}. Ask for more ids, or give that more weight",
                stacklevel=4,
            )
        return cls(tokenizer, sources, shares)

    @property
    def counted(self) -> int:
        """The bytes that were learned from."""
        return sum(source.counted for source in self.sources.values())

    def measures(self, tokenizer: Tokenizer) -> Measures:
        """Measures any tokenizer on the samples, each of which counts by its source's share."""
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
    broken_sizes = np.array([len(p) if p and as_text(p) is None else 0 for p in contents])
    shares = {}
    for name, source in sources.items():
        ids = engine.encode_arrays(tuple(source.sample), Recognize.ALL).ids
        if tokenizer.config.fallback == "bytes":
            share = broken_sizes[ids].sum() / sum(map(len, source.sample))
        else:
            share = np.count_nonzero(ids == unknown) / max(1, len(ids))
        shares[name] = min(1.0, float(share))
    return shares
