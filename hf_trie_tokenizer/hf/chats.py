"""The part of `TrieTokenizer` that keeps what people and tools write in a chat as text."""

import functools
import inspect
from typing import Any

from transformers import PreTrainedTokenizer

from . import compat
from .calls import TrieCalls
from .marking import Marker
from .snapshots import on_snapshot

_APPLY = PreTrainedTokenizer.apply_chat_template
_PARAMETERS = tuple(inspect.signature(_APPLY).parameters)[1:-1]


class TrieChats(TrieCalls):
    _sanitizes_chats = True

    # A property, so that a pickle in which transformers' default was stored gets ours.
    @property
    def sanitize_control_tokens(self) -> bool:
        return self._sanitizes_chats

    @sanitize_control_tokens.setter
    def sanitize_control_tokens(self, wanted: bool) -> None:
        self._sanitizes_chats = wanted

    @on_snapshot
    @functools.wraps(_APPLY)
    def apply_chat_template(self, /, *args: Any, **kwargs: Any) -> Any:
        options = dict(**dict(zip(_PARAMETERS, args, strict=False)), **kwargs)
        if not options.get("tokenize", True):
            return _APPLY(self, **options)
        asked = options.pop("sanitize_control_tokens", None)
        wants_masks = options.get("return_assistant_tokens_mask")
        # These are set on the snapshot, and so hold for this call alone.
        self._spares_model, self._makes_masks = asked is None, bool(wants_masks)
        sanitizes = self.sanitize_control_tokens if asked is None else asked
        encoded: Any = _APPLY(self, sanitize_control_tokens=sanitizes, **options)
        if wants_masks:
            encoded.encodings.end_masking()
        return encoded

    def _mark_chat_inputs(
        self,
        chat_template: str,
        conversations: Any,
        tools: Any,
        documents: Any,
        template_kwargs: dict[str, Any],
        tokenize: bool,
        assistant_mask: bool,
    ) -> tuple[Any, ...]:
        if not tokenize:
            raise ValueError(
                "sanitize_control_tokens=True needs tokenize=True: a string has no ids"
            )
        marker, spares = (
            Marker(self._engine, self._get_control_tokens(chat_template)),
            self._spares_model,
        )
        chats = [
            [
                marker.mark_message(each, spare_model=spares)
                for each in getattr(chat, "messages", chat)
            ]
            for chat in conversations
        ]
        variables = {
            name: marker.mark(value, trusted=spares and name.endswith("_token"))
            for name, value in template_kwargs.items()
        }
        marked = chats, marker.mark(tools), marker.mark(documents), variables
        self._marker = marker
        return marked

    def _get_control_tokens(self, chat_template: str) -> tuple[str, ...]:
        """The base class's rule, without building an `AddedToken` for each."""
        definition = self._engine.definition
        special = tuple(definition.config.special_tokens)
        if len(special) == len(definition.vocabulary.added):
            return special
        ordinary = [
            token.text for token in definition.vocabulary.added.values() if not token.special
        ]
        if (listed := self.chat_control_tokens) is not None:
            return (*special, *(text for text in ordinary if text in listed))
        written = compat.template_text(chat_template)
        return (*special, *(text for text in ordinary if text in written and not text.isspace()))
