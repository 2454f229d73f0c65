"""What steers `generate` while it writes the ends of healed prompts. This module needs torch."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from transformers import StoppingCriteria, StopStringCriteria

from ..core.coverings import Coverings
from ..core.engine import Engine
from . import compat


class HealingProcessor:
    """Makes each row write the rest of its prompt. It keeps no state, so beams may be reordered."""

    def __init__(self, engine: Engine, input_ids: Any, coverings: list[Coverings]) -> None:
        self._engine, self._input_ids, self._coverings = engine, input_ids, coverings
        self._width = input_ids.shape[1]
        self._most_steps = max(each.depth for each in coverings)

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        self._check_prompts(input_ids)
        if input_ids.shape[1] >= self._width + self._most_steps:
            return scores
        criteria = compat.running_stopping_criteria()
        for place, each in enumerate(criteria):
            if isinstance(each, StopStringCriteria):
                criteria[place] = _StopInNewText(each, self)
        healed = scores.clone()
        for row, (coverings, generated) in enumerate(self._rows(input_ids)):
            if allowed := coverings.allowed(generated):
                allowed = [id_ for id_ in allowed if id_ < scores.shape[1]]
                kept = scores[row, allowed]
                healed[row] = -math.inf
                # A ban, such as on repeated n-grams, must not stop the prompt's own text.
                healed[row, allowed] = 0 if kept.isneginf().all() else kept
        return healed

    def stops_in_prompt(self, input_ids: Any, stop_strings: tuple[str, ...]) -> Iterator[int]:
        """Gives the rows whose last token has text of the prompt, and no stop string after that."""
        if input_ids.shape[1] > self._width + self._most_steps:
            return
        stops = [stop.encode() for stop in stop_strings]
        for row, (coverings, generated) in enumerate(self._rows(input_ids)):
            place, overlap = coverings.covered_by(generated) or (None, 0)
            if place == len(generated) - 1:
                text = self._text(input_ids[row, -max(map(len, stops)) :])
                new_start = len(text) - len(self._text(generated[-1:])) + overlap
                if not any(stop in text[max(0, new_start + 1 - len(stop)) :] for stop in stops):
                    yield row
            elif coverings.allowed(generated):
                yield row

    def _text(self, ids: Any) -> bytes:
        return self._engine.decode(ids, skip_unknown=True, starts_text=False)

    def _rows(self, input_ids: Any) -> Iterator[tuple[Coverings, list[int]]]:
        """For beams and for several samples, `generate` repeats each row where it stands."""
        copies = len(input_ids) // len(self._coverings)
        for row, generated in enumerate(input_ids[:, self._width :].tolist()):
            yield self._coverings[row // copies], generated

    def _check_prompts(self, input_ids: Any) -> None:
        copies = len(input_ids) // len(self._coverings)
        prompts = self._input_ids.to(input_ids.device).repeat_interleave(copies, 0)
        if not input_ids[:, : self._width].equal(prompts):
            raise ValueError(
                "the rows being generated do not start with the input_ids that heal gave. Give "
                "generate all that heal gave, unchanged. With an encoder-decoder, or an assistant "
                "that has another tokenizer, call the tokenizer instead of heal"
            )


class _StopInNewText(StoppingCriteria):
    """Lets a stop string end a row only where it ends after the prompt, as without healing."""

    def __init__(self, criteria: StopStringCriteria, processor: HealingProcessor) -> None:
        self._criteria, self._processor = criteria, processor

    def __call__(self, input_ids: Any, scores: Any, **keywords: Any) -> Any:
        is_done = self._criteria(input_ids, scores, **keywords)
        for row in self._processor.stops_in_prompt(input_ids, self._criteria.stop_strings):
            is_done[row] = False
        return is_done


class HealedIds(torch.Tensor):  # type: ignore[misc]
    """The ids of healed prompts, which refuse a call of `generate` that would not heal them.

    Such a call never runs the processor, so only the ids can notice it. A copy on another device
    is of this class too, and every other operation gives a plain tensor.
    """

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if call := compat.calling_generate():
            _check_call(call)
        result = function(*_plain(args), **{k: _plain(v) for k, v in (kwargs or {}).items()})
        is_move = function in (torch.Tensor.to, torch.Tensor.cpu, torch.Tensor.cuda)
        return result.as_subclass(cls) if is_move and isinstance(args[0], cls) else result


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return value.as_subclass(torch.Tensor) if isinstance(value, HealedIds) else value


def _check_call(call: compat.GenerateCall) -> None:
    if call.is_paged:
        raise ValueError(
            'cache_implementation="paged" ignores logits_processor, so the end of each healed '
            "prompt would be lost. Choose another cache, or call the tokenizer instead of heal"
        )
    if call.has_token_healing:
        raise ValueError("token_healing would rewrite the ids that heal gave. Set it to False")
    if not any(isinstance(each, HealingProcessor) for each in call.logits_processors):
        raise ValueError(
            "generate got the input_ids of heal without its logits_processor, so the end of each "
            "prompt would be lost. Call generate(**healed), and append any processors of your own "
            'to healed["logits_processor"]'
        )
