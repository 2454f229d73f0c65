"""The probability of a choice, given the text of a context that may end inside a token.

The model is given the ids that healing keeps. The ids that follow in the finished text spell the
rest of the context and then the choice. Their probability is divided by that of the rest alone,
which is the sum over every sequence that covers it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.coverings import Coverings

Row = tuple[int, ...]
Score = tuple[float, bool]


@dataclass
class Pass:
    """One row for the model to read after the given ids, and what its output is needed for."""

    row: Row
    choices: list[int] = field(default_factory=list)
    stems: list[Row] = field(default_factory=list)


class Question:
    """Scores the choices that follow one context, from as few forward passes as will do.

    Attributes:
        given: The ids that stay.
        passes: The rows to run. No row starts with another, whose output it would repeat.
    """

    def __init__(self, given: Row, coverings: Coverings, choices: Iterable[Row]) -> None:
        self.given, self._coverings, self._choices = given, coverings, list(choices)
        stems = list(coverings.stems())
        rows = {*stems, *(choice[:-1] for choice in self._choices)}
        self.passes: list[Pass] = []
        passes = {}
        # In this order, a row that starts others comes directly after one of those.
        for row in sorted(rows, reverse=True):
            if not self.passes or self.passes[-1].row[: len(row)] != row:
                self.passes.append(Pass(row))
            passes[row] = self.passes[-1]
        for stem in stems:
            passes[stem].stems.append(stem)
        for place, choice in enumerate(self._choices):
            passes[choice[:-1]].choices.append(place)
        self._unread = len(self.passes)
        self._joint: dict[int, Score] = {}
        self._covering: list[float] = []

    def read(self, done: Pass, log_probs: Any) -> list[Score] | None:
        """Takes the output of a pass, and gives the score of each choice once that was the last.

        `log_probs` is a tensor with the distribution after `given`, and after each id of the row.
        """
        for stem in done.stems:
            last_ids = _known(self._coverings.last_ids(stem), log_probs)
            ending = float(log_probs[len(stem), last_ids].logsumexp(0))
            self._covering.append(_log_prob(stem, log_probs) + ending)
        for place in done.choices:
            choice = self._choices[place]
            self._joint[place] = _log_prob(choice, log_probs), self._is_greedy(choice, log_probs)
        self._unread -= 1
        if self._unread:
            return None
        total = float(np.logaddexp.reduce(self._covering)) if self._covering else 0.0
        scores = map(self._joint.__getitem__, range(len(self._choices)))
        return [(joint - total, is_greedy) for joint, is_greedy in scores]

    def _is_greedy(self, choice: Row, log_probs: Any) -> bool:
        """Tells whether greedy generation from the healed context would write these ids."""
        best = log_probs[: len(choice)].argmax(-1).tolist()
        for place in range(len(choice)):
            if not (allowed := self._coverings.allowed(choice[:place])):
                break
            allowed = _known(allowed, log_probs)
            best[place] = allowed[int(log_probs[place, allowed].argmax())]
        return tuple(best) == choice


def _log_prob(ids: Row, log_probs: Any) -> float:
    return float(log_probs[list(range(len(ids))), list(ids)].sum())


def _known(ids: list[int], log_probs: Any) -> list[int]:
    """Leaves out the ids for which the model has no output, as it may not for added tokens."""
    return [id_ for id_ in ids if id_ < log_probs.shape[1]]
