"""The part of `TrieTokenizer` for chats, where only the template writes turn markers."""

import re
from typing import Any

import numpy as np

from ..formats.chat_templates import without_guard
from . import compat
from .base import CHANGE_LOCK
from .calls import TrieCalls
from .layout import Layout, Rows
from .marks import Marks, with_marks
from .state import State
from .typed_tokens import ChatRules, Rendering, UnclearTokensError, in_model_turns, typed_error

_MOST_TEMPLATES = 16  # A server may be given a new template with each request.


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
        """As in the base class, but only the template can open or end a turn.

        A control token in the data stays text, except that the assistant's messages may hold those
        that are no turn markers. A string cannot keep that apart, so with `tokenize=False` a typed
        turn marker is a `ValueError`.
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
        with CHANGE_LOCK:  # A renaming changes both of these at once.
            state, template = self._trie_state, self.get_chat_template(chat_template, tools)
        template = without_guard(template)  # An exported template's guard is for other programs.
        chats, is_batched = _as_chats(conversation)

        variables = state.special_tokens_map
        kwargs = self._data_keywords(kwargs)
        kwargs["add_generation_prompt"] = add_generation_prompt
        kwargs["continue_final_message"] = continue_final_message
        # The chat is rendered more than once, which would exhaust an iterator of tools.
        rendering = Rendering(chats, tools and list(tools), documents, kwargs)
        asked = sanitize_control_tokens

        def rendered() -> tuple[list[str], list[Any], Marks | None]:
            texts, spans = rendering.render(template, variables, masks=return_assistant_tokens_mask)
            if self.sanitize_control_tokens if asked is None else asked:
                rules = self._chat_rules(state, template)
                if not tokenize:
                    rules.refuse_typed_markers(rendering, texts)
                elif any(typed := rules.typed_spans(rendering, texts, trusts_model=asked is None)):
                    return list(map(with_marks, texts, typed)), spans, Marks.OURS
            return texts, spans, None

        try:
            texts, spans, marks = rendered()
        except UnclearTokensError:  # A date in the template may have changed between renderings.
            texts, spans, marks = rendered()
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
            else self._call_under(state, text, None, keywords)
        )
        if return_assistant_tokens_mask:
            masks = _assistant_masks(encoded.encodings, spans)
            encoded["assistant_masks"] = masks if is_batched or return_tensors else masks[0]
            encoded.convert_to_tensors(return_tensors)
        return encoded if return_dict else encoded["input_ids"]

    def _data_keywords(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Leaves out each keyword that only repeats one of the tokenizer's own tokens."""
        own = self._trie_state.special_tokens_map
        return {
            name: value
            for name, value in keywords.items()
            if name not in own or str(value) != own[name]
        }

    def _chat_rules(self, state: State, template: str) -> ChatRules:
        listed = self.chat_control_tokens
        key = template, None if listed is None else tuple(listed)
        if (rules := state.chat_rules.get(key)) is None:
            if len(state.chat_rules) >= _MOST_TEMPLATES:
                state.chat_rules.clear()
            rules = ChatRules(state.engine, template, state.special_tokens_map, listed)
            state.chat_rules[key] = rules
        return rules

    def _checked_for_processor(
        self, template: str, chats: Any, tools: Any, documents: Any, keywords: Any
    ) -> tuple[Any, ...]:
        """Takes a processor's data, in which transformers has marked the tokens that it found.

        The template is not ours to change there. So this takes the marks off the tokens that the
        assistant may write, and refuses the chat if any other token has escaped them.
        """
        state, (start, end) = self._trie_state, compat.stock_marks()
        rules = self._chat_rules(state, template)
        marked = re.compile(f"{start}([^{start}{end}]*){end}")

        def unmarked(found: re.Match[str]) -> str:
            return found[0] if found[1] in rules.tokens.markers else found[1]

        chats = [in_model_turns(chat, lambda text: marked.sub(unmarked, text)) for chat in chats]
        rendering = Rendering(chats, tools, documents, keywords)
        texts, _ = rendering.render(template, state.special_tokens_map)
        for text, spans in zip(texts, rules.typed_spans(rendering, texts, True), strict=True):
            for begin, stop in spans:
                if text[begin - 1 : begin] != start or text[stop : stop + 1] != end:
                    raise typed_error(text[begin:stop], "which a processor cannot keep as text")
        return chats, tools, documents, keywords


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
    # A token of spaces alone would have an empty span if it were trimmed.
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
