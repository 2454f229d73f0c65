"""The part of `TrieTokenizer` that keeps what people and tools write in a chat as text."""

import functools
from typing import Any

import numpy as np
from transformers.utils.chat_template_utils import render_jinja_template

from ..formats.chat_templates import literals
from . import compat
from .base import CHANGE_LOCK
from .calls import TrieCalls
from .layout import Layout, Rows
from .marking import Marker
from .state import State


class TrieChats(TrieCalls):
    def apply_chat_template(
        self,
        conversation: Any,
        tools: Any = None,
        documents: Any = None,
        chat_template: str | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        tokenize: bool = True,
        sanitize_control_tokens: bool | None = None,
        padding: Any = False,
        truncation: bool = False,
        max_length: int | None = None,
        return_tensors: Any = None,
        return_dict: bool = True,
        return_assistant_tokens_mask: bool = False,
        tokenizer_kwargs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> Any:
        """As in the base class, but a control token that is typed into a message stays text."""
        if return_assistant_tokens_mask and not (return_dict and tokenize):
            raise ValueError(
                "return_assistant_tokens_mask needs return_dict=True and tokenize=True"
            )
        if continue_final_message and (add_generation_prompt or return_assistant_tokens_mask):
            raise ValueError(
                "continue_final_message cannot go with add_generation_prompt, or with "
                "return_assistant_tokens_mask"
            )
        if sanitize_control_tokens and not tokenize:
            raise ValueError(
                "sanitize_control_tokens=True needs tokenize=True: a string has no ids"
            )
        with CHANGE_LOCK:  # A renaming changes both of these at once.
            state, template = self._state, self.get_chat_template(chat_template, tools)
        chats, is_batched = _as_chats(conversation)

        marker = None
        asked = sanitize_control_tokens
        if tokenize and (self.sanitize_control_tokens if asked is None else asked):
            marker = Marker(state.engine, self._control_tokens(state, template))
            spares = asked is None
            chats = [[marker.mark_message(m, spare_model=spares) for m in chat] for chat in chats]
            tools, documents = marker.mark(tools), marker.mark(documents)
            kwargs = {
                name: marker.mark(value, trusted=spares and name.endswith("_token"))
                for name, value in kwargs.items()
            }
        rendered: Any = render_jinja_template(
            conversations=chats,
            tools=tools,
            documents=documents,
            chat_template=template,
            return_assistant_tokens_mask=return_assistant_tokens_mask,
            continue_final_message=continue_final_message,
            add_generation_prompt=add_generation_prompt,
            **(state.special_tokens_map | kwargs),
        )
        texts, spans = rendered
        text = texts if is_batched else texts[0]
        if not tokenize:
            return text

        keywords = {"padding": padding, "truncation": truncation, "max_length": max_length}
        keywords |= {"add_special_tokens": False, "return_tensors": return_tensors}
        keywords |= tokenizer_kwargs or {}
        keywords["sanitize_control_tokens"] = marker and marker.marks()
        encoded = (
            self(text, **keywords) if self._has_hooks else self._call(state, text, None, keywords)
        )
        if return_assistant_tokens_mask:
            masks = _assistant_masks(encoded.encodings, spans)
            encoded["assistant_masks"] = masks if is_batched or return_tensors else masks[0]
            encoded.convert_to_tensors(return_tensors)
        return encoded if return_dict else encoded["input_ids"]

    def _control_tokens(self, state: State, chat_template: str) -> tuple[str, ...]:
        """Gives the special tokens, and the added ones that are listed or in the template."""
        definition = state.engine.definition
        special = tuple(definition.config.special_tokens)
        if len(special) == len(definition.vocabulary.added):
            return special
        ordinary = [
            token.text for token in definition.vocabulary.added.values() if not token.special
        ]
        if (listed := self.chat_control_tokens) is not None:
            return (*special, *(text for text in ordinary if text in listed))
        written = _written_text(chat_template)
        return (*special, *(text for text in ordinary if text in written and not text.isspace()))


@functools.lru_cache(16)
def _written_text(chat_template: str) -> str:
    return "\0".join(literals(chat_template))


def _as_chats(conversation: Any) -> tuple[list[Any], bool]:
    """Gives a list of chats, and whether a list of them was given."""
    is_list = isinstance(conversation, (list, tuple))
    if is_list and not conversation:
        raise ValueError("Cannot apply chat template to an empty conversation")
    is_batched = is_list and (
        isinstance(conversation[0], (list, tuple)) or hasattr(conversation[0], "messages")
    )
    chats = conversation if is_batched else [conversation]
    return list(map(compat.normalized_chat, chats)), is_batched


def _assistant_masks(encodings: Any, spans: list[Any]) -> list[list[int]]:
    """Gives 1 for each token that overlaps a span which the template marked as generated."""
    # The spans count in the chat as it was rendered, so these offsets keep its marks and spaces.
    options = encodings.layout.options
    marks = options.marks and options.marks._replace(are_counted=True)
    options = options._replace(marks=marks, trims_offsets=False)
    rows = Rows(Layout(encodings.layout.engine, options), encodings.inputs(), wants_offsets=True)
    offsets, masks = rows.flat("offset_mapping"), []
    for row, sample in enumerate(rows.samples):
        starts, ends = offsets[rows.bounds[row] : rows.bounds[row + 1]].T
        mask = np.zeros(len(starts), bool)
        for start, end in spans[sample]:
            mask |= (starts < end) & (ends > start)
        masks.append(mask.astype(int).tolist())
    return masks
