"""Implements `apply_chat_template`, so that only the template can open or end a turn.

`typed_tokens.py` finds the control tokens that came from the chat's data, and defines the terms
used here. `marks.py` then encodes those tokens as ordinary text.
"""

import re
from typing import Any

import numpy as np

from ..formats.schema import without_guard
from . import compat
from .base import CHANGE_LOCK
from .calls import TrieCalls
from .layout import Layout, Rows
from .marks import Marks, with_marks
from .state import State
from .typed_tokens import (
    ChatRules,
    TemplateInputs,
    UnclearTokensError,
    map_assistant_strings,
    typed_token_error,
)

# The cache of `ChatRules` is emptied at this size, because a server may be given a new template
# with each request.
_MAX_CACHED_TEMPLATES = 16


class TrieChats(TrieCalls):
    """Adds `apply_chat_template` to `TrieCalls`."""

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
        """Renders a chat as transformers does, but lets only the template open or end a turn.

        A control token in the chat's data is encoded as ordinary text. The exception is the
        assistant's messages, in which control tokens other than turn markers keep their ids. A
        string cannot express that difference, so with `tokenize=False` a turn marker in the data
        raises a `ValueError`.
        """
        if return_assistant_tokens_mask and not (return_dict and tokenize):
            raise ValueError(
                "return_assistant_tokens_mask needs return_dict=True and tokenize=True"
            )
        if continue_final_message and (add_generation_prompt or return_assistant_tokens_mask):
            raise ValueError(
                "continue_final_message cannot go with add_generation_prompt, or with "
                "return_assistant_tokens_mask"
            )
        # `rename` changes the state and the template together, so read both under the lock.
        with CHANGE_LOCK:
            state, template = self._trie_state, self.get_chat_template(chat_template, tools)
        # An exported template contains a check for typed tokens, which is meant for programs that
        # lack this package. Here it would refuse chats that can be encoded safely.
        template = without_guard(template)
        chats, is_batched = _as_chats(conversation)

        variables = state.special_tokens_map
        kwargs = self._data_keywords(kwargs)
        kwargs["add_generation_prompt"] = add_generation_prompt
        kwargs["continue_final_message"] = continue_final_message
        # The chat is rendered more than once, which would exhaust an iterator of tools.
        template_inputs = TemplateInputs(chats, tools and list(tools), documents, kwargs)
        sanitizes = sanitize_control_tokens
        if sanitizes is None:
            sanitizes = self.sanitize_control_tokens
        # Passing True in the call makes the assistant's control tokens ordinary text too.
        trusts_assistant = sanitize_control_tokens is None

        def render_and_mark() -> tuple[list[str], list[Any], Marks | None]:
            """Returns each chat's text, the assistant's spans, and the kind of marks inserted."""
            texts, spans = template_inputs.render(
                template, variables, masks=return_assistant_tokens_mask
            )
            if sanitizes:
                rules = self._chat_rules(state, template)
                if not tokenize:
                    rules.refuse_typed_markers(template_inputs, texts)
                elif any(typed := rules.typed_spans(template_inputs, texts, trusts_assistant)):
                    return list(map(with_marks, texts, typed)), spans, Marks.OURS
            return texts, spans, None

        try:
            texts, spans, marks = render_and_mark()
        # A template that prints the date renders differently if the date changes between two
        # renderings, so try once more.
        except UnclearTokensError:
            texts, spans, marks = render_and_mark()
        text = texts if is_batched else texts[0]
        if not tokenize:
            return text

        keywords = {"padding": padding, "truncation": truncation, "max_length": max_length}
        keywords |= {"add_special_tokens": False, "return_tensors": return_tensors}
        keywords |= tokenizer_kwargs or {}
        keywords["sanitize_control_tokens"] = marks
        encoded = (
            self(text, **keywords)
            if self._has_hooks
            else self._call_with_state(state, text, None, keywords)
        )
        if return_assistant_tokens_mask:
            masks = _assistant_masks(encoded.encodings, spans)
            encoded["assistant_masks"] = masks if is_batched or return_tensors else masks[0]
            encoded.convert_to_tensors(return_tensors)
        return encoded if return_dict else encoded["input_ids"]

    def _data_keywords(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Returns the template keywords that count as data, and so may not write control tokens.

        A keyword that merely repeats a special token, as `eos_token=tokenizer.eos_token` does, is
        dropped. The template then gets the tokenizer's own value, which is trusted.
        """
        special_tokens = self._trie_state.special_tokens_map
        return {
            name: value
            for name, value in keywords.items()
            if name not in special_tokens or str(value) != special_tokens[name]
        }

    def _chat_rules(self, state: State, template: str) -> ChatRules:
        """Returns the `ChatRules` of a template, from the cache in `state` if they are there."""
        listed = self.chat_control_tokens
        key = template, None if listed is None else tuple(listed)
        if (rules := state.chat_rules.get(key)) is None:
            if len(state.chat_rules) >= _MAX_CACHED_TEMPLATES:
                state.chat_rules.clear()
            rules = ChatRules(state.engine, template, state.special_tokens_map, listed)
            state.chat_rules[key] = rules
        return rules

    def _checked_for_processor(
        self, template: str, chats: Any, tools: Any, documents: Any, keywords: Any
    ) -> tuple[Any, ...]:
        """Applies the rule for control tokens to the chats that a processor is about to render.

        transformers has already put its marks around the control tokens that it found in the data.
        The processor renders the template itself, so only the data can be changed here. This method
        removes the marks from the tokens that the assistant may write, and raises a `ValueError` if
        any other typed token is unmarked. It returns the chats, tools, documents and keywords.
        """
        state, (start, end) = self._trie_state, compat.stock_marks()
        rules = self._chat_rules(state, template)
        marked = re.compile(f"{start}([^{start}{end}]*){end}")

        def unmarked(found: re.Match[str]) -> str:
            return found[0] if found[1] in rules.tokens.markers else found[1]

        chats = [
            map_assistant_strings(chat, lambda text: marked.sub(unmarked, text)) for chat in chats
        ]
        template_inputs = TemplateInputs(chats, tools, documents, keywords)
        texts, _ = template_inputs.render(template, state.special_tokens_map)
        for text, spans in zip(texts, rules.typed_spans(template_inputs, texts, True), strict=True):
            for begin, stop in spans:
                if text[begin - 1 : begin] != start or text[stop : stop + 1] != end:
                    raise typed_token_error(
                        text[begin:stop], "which a processor cannot keep as text"
                    )
        return chats, tools, documents, keywords


def _as_chats(conversation: Any) -> tuple[list[Any], bool]:
    """Returns a list of chats, and whether `conversation` was a batch and not a single chat."""
    is_list = isinstance(conversation, (list, tuple))
    if is_list and not conversation:
        raise ValueError("Cannot apply chat template to an empty conversation")
    is_batched = is_list and (
        isinstance(conversation[0], (list, tuple)) or hasattr(conversation[0], "messages")
    )
    chats = conversation if is_batched else [conversation]
    return list(map(compat.normalized_chat, chats)), is_batched


def _assistant_masks(encodings: Any, spans: list[Any]) -> list[list[int]]:
    """Returns a mask for each row, with 1 for the tokens that overlap the assistant's text.

    `spans` has, for each chat, the character ranges that the template's `{% generation %}` blocks
    wrote.
    """
    # Use untrimmed offsets, since trimming leaves a token that is only spaces with an empty span.
    options = encodings.layout.options._replace(trims_offsets=False)
    rows = Rows(Layout(encodings.layout.engine, options), encodings.inputs(), wants_offsets=True)
    offsets, masks = rows.flat("offset_mapping"), []
    for row, sample in enumerate(rows.samples):
        starts, ends = offsets[rows.bounds[row] : rows.bounds[row + 1]].T
        mask = np.zeros(len(starts), bool)
        for start, end in spans[sample]:
            mask |= (starts < end) & (ends > start)
        masks.append(mask.astype(int).tolist())
    return masks
