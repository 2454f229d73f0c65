"""Which tokens of each sample go into which row, by the rules of the Rust backend."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[Any]


class Truncation(NamedTuple):
    strategy: str  # "longest_first", "only_first" or "only_second".
    max_length: int
    stride: int
    side: str

    def budget(self, template_tokens: int) -> int:
        """How many tokens of text a row has room for."""
        room = self.max_length - template_tokens
        if room < 0:
            raise ValueError(
                f"max_length={self.max_length} leaves no room for the {template_tokens} special "
                "tokens that the template adds"
            )
        if self.stride < 0:
            raise ValueError(f"stride must be 0 or more, not {self.stride}")
        return room

    def check_stride(self, kept: int) -> None:
        if 0 < kept <= self.stride:
            raise ValueError(
                f"stride={self.stride} must be less than the {kept} tokens kept of a truncated text"
            )


class Rows(NamedTuple):
    """`starts` and `lengths` have a column for each of a sample's two texts."""

    samples: Ints
    starts: Ints
    lengths: Ints


def kept_lengths(lengths: Ints, is_pair: Ints, budgets: Ints, truncation: Truncation) -> Ints:
    first, second = lengths.T
    excess = np.maximum(first + second - budgets, 0)
    if truncation.strategy == "longest_first":
        # The shorter text keeps up to half, rounded down. On a tie, that is the first.
        shorter = np.minimum(np.minimum(first, second), budgets // 2)
        longer = np.minimum(np.maximum(first, second), budgets - shorter)
        kept = np.where(
            (first > second)[:, None],
            np.stack([longer, shorter], 1),
            np.stack([shorter, longer], 1),
        )
    else:
        target = int(truncation.strategy == "only_second")
        must_cut = (excess > 0) & (budgets > 0)
        if target and np.any(must_cut & ~is_pair):
            raise ValueError('truncation="only_second" needs a second text')
        if np.any(must_cut & (lengths[:, target] <= excess)):
            # The zero-shot pipeline recovers if it reads "too short".
            raise ValueError(
                f'truncation="{truncation.strategy}" cannot reach '
                f"max_length={truncation.max_length}: the text to cut is too short"
            )
        kept = lengths.copy()
        kept[:, target] -= excess
        kept[budgets == 0] = 0
    if truncation.stride and (sizes := kept[(kept < lengths) & (kept > 0)]).size:
        truncation.check_stride(int(sizes.min()))
    return kept


def first_windows(lengths: Ints, kept: Ints, side: str) -> Rows:
    return Rows(np.arange(len(lengths)), lengths - kept if side == "left" else 0 * kept, kept)


def all_windows(lengths: Ints, kept: Ints, truncation: Truncation) -> Rows:
    is_cut, rows = (kept < lengths).any(axis=1), []
    for sample in np.flatnonzero(is_cut).tolist():
        sizes, keeps = lengths[sample].tolist(), kept[sample].tolist()
        firsts, seconds = (_windows(*each, truncation) for each in zip(sizes, keeps, strict=True))
        order = [
            (firsts[0], seconds[0]),
            *itertools.product(firsts[1:], seconds),
            *itertools.product(firsts[:1], seconds[1:]),
        ]
        rows += [(sample, a[0], b[0], a[1], b[1]) for a, b in order]
    whole = np.column_stack([np.arange(len(lengths)), 0 * lengths, lengths])[~is_cut]
    table = np.concatenate([whole, np.array(rows, np.int64).reshape(-1, 5)])
    table = table[table[:, 0].argsort(kind="stable")]
    return Rows(table[:, 0], table[:, 1:3], table[:, 3:])


def _windows(length: int, size: int, truncation: Truncation) -> list[tuple[int, int]]:
    """Each as a start and a length."""
    if size >= length:
        return [(0, length)]
    if size == 0:
        return [(0, 0), (0, length)]
    starts = range(0, length - truncation.stride, size - truncation.stride)
    windows = [(start, min(size, length - start)) for start in starts]
    return (
        [(length - start - n, n) for start, n in windows] if truncation.side == "left" else windows
    )
