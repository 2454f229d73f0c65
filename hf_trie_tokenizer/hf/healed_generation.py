"""Makes `generate` write the text that healing took back from each prompt. It needs torch.

`HealingProcessor` masks the logits until a row has *covered* that text, which means that its new
tokens reach the end of the prompt. It also adapts the stopping criteria of the running call, so
that no row ends inside its own prompt. `HealedIds` catches the calls that never run the processor.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from transformers import EosTokenCriteria, LogitsProcessorList, StoppingCriteria, StopStringCriteria

from ..core.coverings import Coverings
from ..tokenizer import Tokenizer, engine_of
from . import compat


class HealingProcessor:
    """A logits processor that lets each row choose only tokens that agree with its prompt's end.

    It finds each row's progress from the ids alone and keeps no state, so beams may be reordered
    and drafts may be rejected.

    Args:
        core: The tokenizer that healed the prompts.
        input_ids: The left-padded ids that healing kept.
        coverings: For each prompt, the sequences of ids that cover what was taken back.
    """

    def __init__(self, core: Tokenizer, input_ids: Any, coverings: list[Coverings]) -> None:
        self._core, self._input_ids, self._coverings = core, input_ids, coverings
        self._prompt_length = input_ids.shape[1]
        # Every row has covered its prompt by the time that it has this length.
        self._covered_length = self._prompt_length + max(each.depth for each in coverings)

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        call = compat.running_generate(self)
        self._check_prompts(input_ids, call)
        if input_ids.shape[1] >= self._covered_length:
            return scores
        if call is not None:
            self._adapt_stopping_criteria(call)
        masked = scores.clone()
        for row, (coverings, generated) in enumerate(self._rows(input_ids)):
            if allowed := coverings.allowed(generated):
                allowed = [id_ for id_ in allowed if id_ < scores.shape[1]]
                allowed_scores = scores[row, allowed]
                masked[row] = -math.inf
                # A ban, such as on repeated n-grams, must not forbid the prompt's own text.
                masked[row, allowed] = 0 if allowed_scores.isneginf().all() else allowed_scores
        return masked

    def has_uncovered_row(self, input_ids: Any) -> bool:
        """Tells whether some row has yet to write part of the text that was taken back."""
        return any(coverings.allowed(generated) for coverings, generated in self._rows(input_ids))

    def rows_ending_in_prompt(self, input_ids: Any) -> Iterator[tuple[int, int]]:
        """Yields each row whose last token repeats text of the prompt.

        With the row's number comes the count of that token's bytes which are new text. The count
        is 0 unless the token runs past the end of the prompt.
        """
        if input_ids.shape[1] > self._covered_length:
            return
        for row, (coverings, generated) in enumerate(self._rows(input_ids)):
            index, overlap = coverings.covered_by(generated) or (None, 0)
            if index == len(generated) - 1:
                yield row, max(0, len(self.decode(generated[-1:])) - overlap)
            elif coverings.allowed(generated):
                yield row, 0

    def decode(self, ids: Any) -> bytes:
        """Returns the bytes of ids from the middle of a row."""
        return engine_of(self._core).decode(ids, skip_unknown=True, starts_text=False)

    def _adapt_stopping_criteria(self, call: compat.RunningGenerate) -> None:
        """Keeps a call from ending a row inside its prompt. A second call changes nothing."""
        criteria = call.stopping_criteria
        for index, each in enumerate(criteria):
            if isinstance(each, StopStringCriteria):
                criteria[index] = _StopStringInNewText(each, self)
            elif isinstance(each, EosTokenCriteria):
                criteria[index] = _EosInNewText(each, self)
        if not any(isinstance(each, _LengthLimitCheck) for each in criteria):
            criteria.append(_LengthLimitCheck(call.max_length, self))

    def _rows(self, input_ids: Any) -> Iterator[tuple[Coverings, list[int]]]:
        """Yields, for each row, the coverings of its prompt and the ids generated so far."""
        # For beams and for several samples, `generate` puts the copies of a prompt side by side.
        copies = len(input_ids) // len(self._coverings)
        for row, generated in enumerate(input_ids[:, self._prompt_length :].tolist()):
            yield self._coverings[row // copies], generated

    def _check_prompts(self, input_ids: Any, call: compat.RunningGenerate | None) -> None:
        """Raises unless the prompts that are being continued are exactly the healed ones."""
        copies = len(input_ids) // len(self._coverings)
        prompts = self._input_ids.to(input_ids.device).repeat_interleave(copies, 0)
        if not input_ids[:, : self._prompt_length].equal(prompts):
            raise ValueError(
                "the rows being generated do not start with the input_ids that heal gave. Give "
                "generate all that heal gave, unchanged. With an encoder-decoder, or an assistant "
                "that has another tokenizer, call the tokenizer instead of heal"
            )
        # The ids of an unhealed prompt start with the healed ones, so they pass the test above.
        if call is not None and call.prompt_length != self._prompt_length:
            raise ValueError(
                "generate got the logits_processor of heal with longer input_ids than heal gave, "
                "so the end of each prompt would be written twice. Call generate(**healed). A "
                "pipeline tokenizes the prompt itself, and so cannot heal it"
            )


class HealingProcessorList(LogitsProcessorList):
    """The `logits_processor` that `heal` returns. It may also be one item of another list."""

    def __call__(self, input_ids: Any, scores: Any) -> Any:  # type: ignore[override]
        # An outer list refuses an item whose signature has more than these two parameters, as the
        # signature of the base class does.
        return super().__call__(input_ids, scores)


class _StopStringInNewText(StoppingCriteria):
    """Lets a stop string end a row only where it ends after the prompt, as without healing."""

    def __init__(self, criteria: StopStringCriteria, processor: HealingProcessor) -> None:
        self._criteria, self._processor = criteria, processor
        self._stop_strings = [stop.encode() for stop in criteria.stop_strings]

    def __call__(self, input_ids: Any, scores: Any, **keywords: Any) -> Any:
        is_done = self._criteria(input_ids, scores, **keywords)
        for row, new_bytes in self._processor.rows_ending_in_prompt(input_ids):
            if not self._has_stop_string(input_ids[row], new_bytes):
                is_done[row] = False
        return is_done

    def _has_stop_string(self, row: Any, new_bytes: int) -> bool:
        """Tells whether a stop string ends within the last `new_bytes` bytes of a row."""
        # Each token is at least one byte, so this many tokens hold the longest stop string.
        text = self._processor.decode(row[-max(map(len, self._stop_strings)) :])
        new_start = len(text) - new_bytes
        return any(stop in text[max(0, new_start + 1 - len(stop)) :] for stop in self._stop_strings)


class _EosInNewText(StoppingCriteria):
    """Keeps an `eos_token_id` that is text, such as a newline, from firing on the prompt."""

    def __init__(self, criteria: EosTokenCriteria, processor: HealingProcessor) -> None:
        self._criteria, self._processor = criteria, processor

    def __call__(self, input_ids: Any, scores: Any, **keywords: Any) -> Any:
        is_done = self._criteria(input_ids, scores, **keywords)
        for row, new_bytes in self._processor.rows_ending_in_prompt(input_ids):
            if new_bytes == 0:
                is_done[row] = False
        return is_done


class _LengthLimitCheck(StoppingCriteria):
    """Raises if the length limit ends a row before it has covered its prompt. It stops no row."""

    def __init__(self, max_length: int, processor: HealingProcessor) -> None:
        self._max_length, self._processor = max_length, processor

    def __call__(self, input_ids: Any, scores: Any, **keywords: Any) -> Any:
        if input_ids.shape[1] >= self._max_length and self._processor.has_uncovered_row(input_ids):
            raise ValueError(
                "the length limit ended a row before it had written the end of its healed prompt "
                "again. Those tokens count towards the limit, so raise max_new_tokens"
            )
        return input_ids.new_zeros(len(input_ids), dtype=torch.bool)


# These operations return the same ids, at most on another device or with another integer type.
_COPYING_OPERATIONS = (
    *(torch.Tensor.to, torch.Tensor.cpu, torch.Tensor.cuda, torch.Tensor.pin_memory),
    *(torch.Tensor.long, torch.Tensor.int, torch.Tensor.contiguous),
    *(torch.Tensor.clone, torch.clone, torch.Tensor.detach, torch.detach),
    torch.Tensor.__deepcopy__,
)


class HealedIds(torch.Tensor):  # type: ignore[misc]
    """The ids of healed prompts, which refuse a call of `generate` that would not heal them.

    Such a call never runs the processor, so only the ids can notice it. A copy of the ids is of
    this class too, and every other operation gives a plain tensor.
    """

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if call := compat.calling_generate():
            _check_call(call)
        result = function(*_plain(args), **{k: _plain(v) for k, v in (kwargs or {}).items()})
        if function in _COPYING_OPERATIONS and args and isinstance(args[0], cls):
            return result.as_subclass(cls)
        return result

    def __reduce_ex__(self, protocol: Any) -> Any:
        return as_healed_ids, (_plain(self),)


def as_healed_ids(input_ids: Any) -> Any:
    """Returns a view of a tensor as `HealedIds`. Pickles of those ids name this function."""
    return input_ids.as_subclass(HealedIds)


def _plain(value: Any) -> Any:
    """Replaces each `HealedIds` in an argument with a plain tensor over the same memory."""
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return value.as_subclass(torch.Tensor) if isinstance(value, HealedIds) else value


def _check_call(call: compat.GenerateCall) -> None:
    """Raises if this call of `generate` would continue the shortened ids without healing them."""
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
