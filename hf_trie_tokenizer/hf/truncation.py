"""Which tokens of each sample go into which row, by the rules of the Rust backend."""

import itertools
from typing import NamedTuple

from ..core.plan import Window, longest_first


class Truncation(NamedTuple):
    strategy: str  # "longest_first", "only_first" or "only_second".
    max_length: int
    stride: int
    side: str

    def budget(self, template_tokens: int) -> int:
        """Gives how many tokens of text a row has room for."""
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
        """Cuts a sample that exceeds its budget."""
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
            # The zero-shot pipeline recovers if it reads "too short".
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
        """Gives every window of a sample, each text in parts as long as that of the first."""
        first, first_count, second, second_count, is_pair = whole
        firsts = self._parts(first, first_count, first_window[1])
        seconds = self._parts(second, second_count, first_window[3])
        later = [
            *itertools.product(firsts[1:], seconds),
            *itertools.product(firsts[:1], seconds[1:]),
        ]
        return [first_window, *[(*of_first, *of_second, is_pair) for of_first, of_second in later]]

    def _parts(self, start: int, count: int, kept: int) -> list[tuple[int, int]]:
        """Gives the start and the length of each part of one text's tokens."""
        if kept >= count:
            return [(start, count)]
        if kept == 0:
            return [(start, 0), (start, count)]
        places = range(0, count - self.stride, kept - self.stride)
        parts = [(place, min(kept, count - place)) for place in places]
        if self.side == "left":
            return [(start + count - place - size, size) for place, size in parts]
        return [(start + place, size) for place, size in parts]
