"""Computes the probability of a choice, given the text of a context that may end inside a token.

The model is given the ids that healing keeps. The ids that follow them in the finished text spell
the rest of the context and then the choice. Their probability is divided by the probability of that
rest alone, which is the sum over every sequence that covers it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.coverings import Coverings

Row = tuple[int, ...]
Score = tuple[float, bool]  # This is a log-probability, and whether the choice is a greedy match.


@dataclass
class Pass:
    """One row to run through the model, and the probabilities that its output supplies.

    Attributes:
        row: The ids that follow the question's given ids.
        choices: The indices of the choices that are scored from this row.
        stems: The stems of covering sequences that are scored from this row.
    """

    row: Row
    choices: list[int] = field(default_factory=list)
    stems: list[Row] = field(default_factory=list)


class Question:
    """Scores the choices that follow one context, with as few forward passes as possible.

    Each choice is the ids of the finished text that follow `given`.

    Attributes:
        given: The ids of the context that healing kept.
        passes: The rows to run. No row is a prefix of another, since a causal model's output for
            the longer row includes its output for the shorter.
    """

    def __init__(self, given: Row, coverings: Coverings, choices: Iterable[Row]) -> None:
        self.given, self._coverings, self._choices = given, coverings, list(choices)
        stems = list(coverings.stems())
        rows = {*stems, *(choice[:-1] for choice in self._choices)}
        self.passes: list[Pass] = []
        passes = {}
        # In descending order, a row that is a prefix of others comes directly after one of them.
        for row in sorted(rows, reverse=True):
            if not self.passes or self.passes[-1].row[: len(row)] != row:
                self.passes.append(Pass(row))
            passes[row] = self.passes[-1]
        for stem in stems:
            passes[stem].stems.append(stem)
        for index, choice in enumerate(self._choices):
            passes[choice[:-1]].choices.append(index)
        self._passes_left = len(self.passes)
        self._joint_scores: dict[int, Score] = {}
        self._covering_log_probs: list[float] = []

    def read(self, done: Pass, log_probs: Any) -> list[Score] | None:
        """Takes the output of one pass, and returns every choice's score after the last pass.

        Until then it returns None. `log_probs` is a tensor with the distribution of the next token
        after `given`, and after each id of the row. The passes may be read in any order.
        """
        for stem in done.stems:
            last_ids = _within_output(self._coverings.last_ids(stem), log_probs)
            ending = float(log_probs[len(stem), last_ids].logsumexp(0))
            self._covering_log_probs.append(_log_prob(stem, log_probs) + ending)
        for index in done.choices:
            choice = self._choices[index]
            is_greedy = self._is_greedy(choice, log_probs)
            self._joint_scores[index] = _log_prob(choice, log_probs), is_greedy
        self._passes_left -= 1
        if self._passes_left:
            return None
        log_divisor = 0.0  # If healing took nothing back, there is nothing to divide by.
        if self._covering_log_probs:
            log_divisor = float(np.logaddexp.reduce(self._covering_log_probs))
        scores = [self._joint_scores[index] for index in range(len(self._choices))]
        return [(joint - log_divisor, is_greedy) for joint, is_greedy in scores]

    def _is_greedy(self, choice: Row, log_probs: Any) -> bool:
        """Tells whether greedy generation from the healed context would write these ids."""
        best = log_probs[: len(choice)].argmax(-1).tolist()
        for index in range(len(choice)):
            if not (allowed := self._coverings.allowed(choice[:index])):
                break
            allowed = _within_output(allowed, log_probs)
            best[index] = allowed[int(log_probs[index, allowed].argmax())]
        return tuple(best) == choice


def _log_prob(ids: Row, log_probs: Any) -> float:
    """Returns the log-probability that the model writes these ids after the given ones."""
    return float(log_probs[list(range(len(ids))), list(ids)].sum())


def _within_output(ids: list[int], log_probs: Any) -> list[int]:
    """Leaves out the ids for which the model has no logit, such as tokens added after training."""
    return [id_ for id_ in ids if id_ < log_probs.shape[1]]
