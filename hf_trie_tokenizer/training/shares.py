"""Computes each source's share of the training text from the weights and the balance."""

import decimal
import numbers
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fractions import Fraction

from ..support.errors import exact_weights

_MAX_NAMES_SHOWN = 20


@dataclass(frozen=True)
class Mix:
    """Holds the `weights` and the `balance` that a user gave, and checks their values.

    A mix is false if neither was given. Every source then counts by its size.
    """

    weights: Mapping[str, float] | None = None
    balance: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.weights, Mapping | None):
            raise TypeError('weights must be a mapping from names, such as {"en": 0.5, "hi": 0.1}')
        self._exact_weights()
        if self.balance is None:
            return
        if isinstance(self.balance, bool) or not isinstance(self.balance, numbers.Real):
            raise TypeError(f"balance must be a number, not {self.balance!r:.60}")
        if not 0 <= self.balance <= 1:
            raise ValueError(f"balance must be from 0 to 1, such as 0.5, not {self.balance}")

    def __bool__(self) -> bool:
        return self.weights is not None or self.balance is not None

    def leaves_out(self, source: str) -> bool:
        """Returns whether a source has the weight 0, and so need not be read."""
        return self.weights is not None and self.weights.get(source) == 0

    def check_names(self, sources: Collection[str]) -> None:
        """Raises a `ValueError` unless the weights fit the names of the sources.

        This needs no sizes, so a mistake can be reported before the corpus is read.
        """
        weights = self._exact_weights()
        if unknown := [name for name in weights if name not in sources]:
            shown = ", ".join(map(repr, list(sources)[:_MAX_NAMES_SHOWN]))
            more = " and more" if len(sources) > _MAX_NAMES_SHOWN else ""
            raise ValueError(f"{unknown[0]!r} has a weight, but the sources are {shown}{more}")
        unnamed = [name for name in sources if name not in weights]
        if unnamed and sum(weights.values()) >= 1:
            raise ValueError(
                f"the weights add up to {float(sum(weights.values())):g}, which leaves nothing for "
                f"the source {unnamed[0]!r}. Give shares that add up to less than 1, or name every "
                "source: a weight of 0 leaves one out"
            )
        if weights and not unnamed and not any(weights.values()):
            raise ValueError("every weight is 0: give at least one source a share")
        if weights and not unnamed and self.balance is not None:
            raise ValueError("balance is for sources without a weight, and every source has one")

    def shares(self, sizes: Mapping[str, int]) -> dict[str, Fraction]:
        """Returns the share of each source that gets one, given the sizes. They add up to 1.

        If every source has a weight, only their ratios matter. Otherwise each weight is a share,
        and the other sources divide the rest by their sizes, raised to the power of `balance`.
        """
        self.check_names(sizes)
        shares = self._exact_weights()
        if empty := [name for name, weight in shares.items() if weight and not sizes[name]]:
            raise ValueError(f"the source {empty[0]!r} holds no text, and its weight is not 0")
        rest = 1 - sum(shares.values())
        balanced = {
            name: self._balanced_size(size)
            for name, size in sizes.items()
            if size and name not in shares
        }
        balanced_total = sum(balanced.values())
        shares |= {name: rest * size / balanced_total for name, size in balanced.items()}
        total = sum(shares.values())
        return {name: shares[name] / total for name in sizes if shares.get(name)}

    def _exact_weights(self) -> dict[str, Fraction]:
        weights = self.weights or {}
        return dict(zip(weights, exact_weights(weights), strict=True))

    def _balanced_size(self, size: int) -> Fraction:
        """Returns `size` to the power of the balance."""
        if self.balance is None:
            return Fraction(size)
        # A power of floats may differ in its last digit between machines, and a decimal one cannot.
        exponent = decimal.Decimal(repr(float(self.balance)))
        return Fraction(decimal.Context(prec=20).power(size, exponent))
