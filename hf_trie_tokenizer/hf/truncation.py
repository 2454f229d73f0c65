"""Chooses the tokens that go into each row, by the truncation rules of the `tokenizers` library."""

import itertools
from typing import NamedTuple

from ..core.plan import Window, longest_first


class Truncation(NamedTuple):
    """Describes how samples are truncated.

    Attributes:
        strategy: "longest_first", "only_first" or "only_second".
        max_length: The most tokens that a row may have, including the template's.
        stride: The number of tokens by which consecutive windows of a text overlap.
        side: The side from which tokens are removed, "left" or "right".
    """

    strategy: str
    max_length: int
    stride: int
    side: str

    def budget(self, template_tokens: int) -> int:
        """Returns how many tokens of text fit in a row beside the template's special tokens."""
        room = self.max_length - template_tokens
        if room < 0:
            raise ValueError(
                f"max_length={self.max_length} leaves no room for the {template_tokens} special "
                "tokens that the template adds"
            )
        if self.stride < 0:
            raise ValueError(f"stride must be 0 or more, not {self.stride}")
        return room

    def first_window(self, whole: Window, budget: int) -> Window:
        """Returns the tokens that are kept of a sample, `whole`, that has more than `budget`."""
        first, first_count, second, second_count, is_pair = whole
        strategy, _, stride, side = self
        if not is_pair and strategy != "only_second":
            first_kept, second_kept = budget, 0
        elif strategy == "longest_first" or budget == 0:
            first_kept, second_kept = longest_first(first_count, second_count, budget)
        elif strategy == "only_second" and is_pair and first_count < budget:
            first_kept, second_kept = first_count, budget - first_count
        elif strategy == "only_first" and second_count < budget:
            first_kept, second_kept = budget - second_count, second_count
        elif not is_pair:
            raise ValueError('truncation="only_second" needs a second text')
        else:
            # Keep the words "too short": the zero-shot pipeline looks for them, and then retries
            # without truncation.
            raise ValueError(
                f'truncation="{strategy}" cannot reach max_length={self.max_length}: the text to '
                "cut is too short"
            )

        if 0 < first_kept <= stride and first_kept < first_count:
            raise self._stride_error(first_kept)
        if 0 < second_kept <= stride and second_kept < second_count:
            raise self._stride_error(second_kept)
        if side == "left":
            first, second = first + first_count - first_kept, second + second_count - second_kept
        return first, first_kept, second, second_kept, is_pair

    def _stride_error(self, kept: int) -> ValueError:
        return ValueError(
            f"stride={self.stride} must be less than the {kept} tokens kept of a truncated text"
        )

    def all_windows(self, whole: Window, first_window: Window) -> list[Window]:
        """Returns every window of a truncated sample, in the stock class's order.

        Each text is divided into parts of the length that it has in `first_window`. Every part of
        the first text is combined with every part of the second.
        """
        first, first_count, second, second_count, is_pair = whole
        firsts = self._parts(first, first_count, first_window[1])
        seconds = self._parts(second, second_count, first_window[3])
        later = [
            *itertools.product(firsts[1:], seconds),
            *itertools.product(firsts[:1], seconds[1:]),
        ]
        return [first_window, *[(*of_first, *of_second, is_pair) for of_first, of_second in later]]

    def _parts(self, start: int, count: int, kept: int) -> list[tuple[int, int]]:
        """Divides a text's `count` tokens into overlapping parts of at most `kept` tokens.

        Returns the start and the length of each part.
        """
        if kept >= count:
            return [(start, count)]
        if kept == 0:
            return [(start, 0), (start, count)]
        places = range(0, count - self.stride, kept - self.stride)
        parts = [(place, min(kept, count - place)) for place in places]
        if self.side == "left":
            return [(start + count - place - size, size) for place, size in parts]
        return [(start + place, size) for place, size in parts]
