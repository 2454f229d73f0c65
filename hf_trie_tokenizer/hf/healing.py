"""Token healing for `generate`."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

from transformers import BatchEncoding

from ..core.config import templates
from ..core.healing import HealedPrompt
from .calls import TrieCalls
from .state import State


class HealingProcessor:
    """Makes each row write the rest of its prompt. It keeps no state, so beams may be reordered."""

    def __init__(self, prompts: list[HealedPrompt], width: int) -> None:
        self._prompts, self._width = prompts, width
        self._most_steps = max(len(prompt.rest) for prompt in prompts)

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        if input_ids.shape[1] >= self._width + self._most_steps:
            return scores
        # For beams and for several samples, `generate` repeats each row where it stands.
        copies, others = divmod(len(input_ids), len(self._prompts))
        if others or input_ids.shape[1] < self._width:
            raise ValueError(
                "this processor is for other prompts: give generate all that heal gave"
            )
        healed = scores.clone()
        for row, generated in enumerate(input_ids[:, self._width :].tolist()):
            if allowed := self._prompts[row // copies].allowed(generated):
                allowed = [id_ for id_ in allowed if id_ < scores.shape[1]]
                kept = scores[row, allowed]
                healed[row] = -math.inf
                # A ban, such as on repeated n-grams, must not stop the prompt's own text.
                healed[row, allowed] = 0 if kept.isneginf().all() else kept
        return healed


def _as_batch(given: Any) -> list[Any]:
    if isinstance(given, str):
        return [given]
    rows = [each.tolist() if hasattr(each, "tolist") else each for each in given]
    return [rows] if rows and isinstance(rows[0], int) else rows


class TrieHealing(TrieCalls):
    def heal(self, prompts: Any, *, add_special_tokens: bool = True) -> BatchEncoding[Any]:
        """Prepare prompts that may end inside a token, for `model.generate(**healed)`.

        Their last tokens are taken back, and the model writes that text again as it would have in
        training. So each output row decodes to its whole prompt and more.

        Args:
            prompts: A text, a list of texts or of rows of ids, or what this tokenizer gave for
                texts or chats.
            add_special_tokens: Whether a text gets the tokens that its template starts with.

        Returns:
            Left-padded `input_ids` and `attention_mask` for PyTorch, and a `logits_processor`.

        Example:
            >>> core = build(["It", " is", " import", " important"], Config(eos="</s>"))
            >>> TrieTokenizer.from_core(core).heal("It is importa")["input_ids"]
            tensor([[0, 1]])
        """
        import torch
        from transformers import LogitsProcessorList

        state = self._trie_state
        core = state.core
        first = [text for text, _ in templates(core.config)[0]] if add_special_tokens else ["$A"]
        start = [core.id(text) for text in first[: first.index("$A")]]
        healed = [
            core.heal(start + self._text_ids(state, each))
            if isinstance(each, str)
            else core.heal(each)
            for each in _unpadded(state, prompts)
        ]
        if not healed:
            raise ValueError("there are no prompts to heal")
        rows = [each.ids or [_first_id_of(state, "bos", "eos")] for each in healed]
        width = max(map(len, rows))
        pad = [_first_id_of(state, "pad", "eos", "bos")] if min(map(len, rows)) < width else []
        masks = [[0] * (width - len(row)) + [1] * len(row) for row in rows]
        return BatchEncoding(
            {
                "input_ids": torch.tensor([pad * (width - len(row)) + row for row in rows]),
                "attention_mask": torch.tensor(masks),
                "logits_processor": LogitsProcessorList([HealingProcessor(healed, width)]),
            }
        )

    def _text_ids(self, state: State, text: str) -> Any:
        if self._has_hooks:
            return self.encode(text, add_special_tokens=False)
        call = self._resolved_call(state, {"add_special_tokens": False}, only_ids=True)
        return call.ids(self, text, None)


def _unpadded(state: State, prompts: Any) -> list[Any]:
    """Each a text, or a list of ids."""
    if isinstance(prompts, Mapping):
        rows = _as_batch(prompts["input_ids"])
        masks = _as_batch(prompts.get("attention_mask", [[1] * len(row) for row in rows]))
        return list(map(list, map(itertools.compress, rows, masks)))
    rows, pad = _as_batch(prompts), _role_id(state, "pad")
    if any(isinstance(row, Mapping) for row in rows):
        raise TypeError("heal takes no messages: give it the result of apply_chat_template")
    if pad not in (_role_id(state, "bos"), _role_id(state, "eos")) and any(
        isinstance(row, list) and pad in row for row in rows
    ):
        raise ValueError("these ids are padded: give heal the attention_mask with them")
    return rows


def _first_id_of(state: State, *roles: str) -> int:
    for role in roles:
        if (id_ := _role_id(state, role)) is not None:
            return id_
    names = " or ".join(f"{role}_token" for role in roles)
    raise ValueError(f"healing these prompts needs a {names}: set one")


def _role_id(state: State, role: str) -> int | None:
    return state.id_of(state.named[f"{role}_token"])
