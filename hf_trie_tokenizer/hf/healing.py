"""Adds `heal` to `TrieTokenizer`, which prepares prompts and a logits processor for `generate`."""

import itertools
from collections.abc import Mapping
from typing import Any

from transformers import BatchEncoding

from ..core.healing import HealedPrompt, leading_ids
from ..tokenizer import Tokenizer, coverings_of, engine_of
from .calls import TrieCalls
from .state import State


def heal_encoded(core: Tokenizer, text: str, ids: list[int], allow_special: bool) -> HealedPrompt:
    """Heals a prompt from its text if `core` encodes that text to `ids`, and otherwise from `ids`.

    The text is the better source, since ids do not record what a normalizer or an added token
    removed. But a subclass may change a text before it is encoded, and then only the ids are right.
    """
    if core.tokenize(text, allow_special=allow_special) == ids:
        return core.heal(text, allow_special=allow_special)
    return core.heal(ids)


def _as_batch(given: Any) -> list[Any]:
    """Returns one prompt or many as a list, in which each array or tensor has become a list."""
    if isinstance(given, str):
        return [given]
    rows = [each.tolist() if hasattr(each, "tolist") else each for each in given]
    return [rows] if rows and isinstance(rows[0], int) else rows


class TrieHealing(TrieCalls):
    """The part of `TrieTokenizer` that heals prompts."""

    def heal(self, prompts: Any, *, add_special_tokens: bool = True) -> BatchEncoding[Any]:
        """Prepare prompts that may end inside a token, for `model.generate(**healed)`.

        The last tokens of each prompt are taken back, and the model writes that text again with the
        tokens that it would have seen in training. So each output row starts with its whole prompt.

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

        from .healed_generation import HealingProcessor, HealingProcessorList, as_healed_ids

        state = self._trie_state
        core, engine = state.core, engine_of(state.core)
        start = leading_ids(engine) if add_special_tokens else []
        rows, coverings = [], []
        for prompt in _unpadded(state, prompts):
            if isinstance(prompt, str):
                ids = self._text_ids(state, prompt)
                healed = heal_encoded(core, prompt, ids, not self.split_special_tokens)
                row = start + healed.ids
            else:
                healed = core.heal(prompt)
                row = healed.ids
            rows.append(row or [_first_id_of(state, "bos", "eos")])
            coverings.append(coverings_of(healed))
        if not rows:
            raise ValueError("there are no prompts to heal")
        width = max(map(len, rows))
        # Rows of equal length need no padding, and so no token to pad with.
        pad = [_first_id_of(state, "pad", "eos", "bos")] if min(map(len, rows)) < width else []
        masks = [[0] * (width - len(row)) + [1] * len(row) for row in rows]
        input_ids = torch.tensor([pad * (width - len(row)) + row for row in rows])
        processor = HealingProcessor(core, input_ids.clone(), coverings)
        # If nothing was taken back, then no way of generating can lose it.
        if any(each.depth for each in coverings):
            input_ids = as_healed_ids(input_ids)
        return BatchEncoding(
            {
                "input_ids": input_ids,
                "attention_mask": torch.tensor(masks),
                "logits_processor": HealingProcessorList([processor]),
            }
        )

    def _text_ids(self, state: State, text: str) -> Any:
        """Returns a text's ids without the template, through any overrides of a subclass."""
        if self._has_hooks:
            return self.encode(text, add_special_tokens=False)
        call = self._resolved_call(state, {"add_special_tokens": False}, only_ids=True)
        return call.ids(self, text, None)


def _unpadded(state: State, prompts: Any) -> list[Any]:
    """Returns each prompt as a text, or as a list of ids without its padding."""
    if isinstance(prompts, Mapping):
        rows = _as_batch(prompts["input_ids"])
        masks = _as_batch(prompts.get("attention_mask", [[1] * len(row) for row in rows]))
        return [list(kept) for kept in map(itertools.compress, rows, masks)]
    rows, pad = _as_batch(prompts), _role_id(state, "pad")
    if any(isinstance(row, Mapping) for row in rows):
        raise TypeError("heal takes no messages: give it the result of apply_chat_template")
    # A padding token that is also BOS or EOS may be a real part of a prompt.
    is_only_padding = pad not in (_role_id(state, "bos"), _role_id(state, "eos"))
    if is_only_padding and any(isinstance(row, list) and pad in row for row in rows):
        raise ValueError("these ids are padded: give heal the attention_mask with them")
    return rows


def _first_id_of(state: State, *roles: str) -> int:
    """Returns the id of the first of these roles that the tokenizer has a token for."""
    for role in roles:
        if (id_ := _role_id(state, role)) is not None:
            return id_
    names = " or ".join(f"{role}_token" for role in roles)
    raise ValueError(f"healing these prompts needs a {names}: set one")


def _role_id(state: State, role: str) -> int | None:
    return state.id_of(state.named[f"{role}_token"])
