"""Finds the control tokens in a rendered chat that the template did not write.

Nothing here searches the data for what is forbidden. The chat is rendered again, by a copy of the
template whose own tokens have aliases. Where that agrees with the plain rendering, the aliases show
which tokens are the template's, and any other that the tokenizer finds was typed.
"""

import bisect
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import jinja2
import numpy as np
from transformers.utils.chat_template_utils import render_jinja_template

from ..core.engine import Engine
from ..core.plan import Recognize
from ..core.vocabulary import brief
from ..formats.chat_aliases import Aliases
from ..formats.chat_literals import Literals, any_of
from ..formats.turn_markers import ChatTokens, chat_tokens
from .marks import Span

Own = list[tuple[int, str]]  # This has the start and the text of each token, in order.

_MODEL_ROLES = ("assistant", "model")
_UNCLEAR = (
    "the chat template's own control tokens cannot be told from typed ones, because it looks for "
    "one that the chat holds, or renders the same chat in another way each time. Remove any such "
    "token from the chat, or pass sanitize_control_tokens=False."
)


class UnclearTokensError(ValueError):
    """No copy of the template renders a chat as the template itself did."""


class Rendering(NamedTuple):
    """All that a caller gives to a template."""

    chats: list[Any]
    tools: Any
    documents: Any
    keywords: dict[str, Any]

    def one_by_one(self) -> Iterator["Rendering"]:
        return (Rendering([chat], self.tools, self.documents, self.keywords) for chat in self.chats)

    def render(self, template: str, variables: Mapping[str, str], *, masks: bool = False) -> Any:
        """Gives the text of each chat, and with `masks` the spans that the assistant wrote."""
        return render_jinja_template(
            conversations=self.chats,
            tools=self.tools,
            documents=self.documents,
            chat_template=template,
            return_assistant_tokens_mask=masks,
            **{**variables, **self.keywords},
        )


class ChatRules:
    """Holds what one template makes of one tokenizer's tokens."""

    def __init__(
        self,
        engine: Engine,
        template: str,
        variables: Mapping[str, str],
        listed: Collection[str] | None,
    ) -> None:
        literals = Literals(template)
        self.tokens = chat_tokens(literals, engine.definition, variables, listed)
        self._source = engine, literals, self.tokens, variables

    @cached_property
    def _control(self) -> "_Finder":
        return _Finder(*self._source, self.tokens.control)

    @cached_property
    def _markers(self) -> "_Finder":
        return _Finder(*self._source, self.tokens.markers)

    def typed_spans(
        self, rendering: Rendering, texts: list[str], trusts_model: bool
    ) -> list[list[Span]]:
        """Gives the spans of the control tokens that must stay text, in each plain rendering."""
        chats = zip(rendering.one_by_one(), texts, strict=True)
        return [self._typed_in_chat(chat, text, trusts_model) for chat, text in chats]

    def refuse_typed_markers(self, rendering: Rendering, texts: list[str]) -> None:
        for chat, text in zip(rendering.one_by_one(), texts, strict=True):
            for begin, end in self._markers.typed(text, self._own_markers(chat, text)):
                raise typed_error(
                    text[begin:end], "which a string cannot keep as text, as tokenize=True does"
                )

    def _typed_in_chat(self, chat: Rendering, text: str, trusts_model: bool) -> list[Span]:
        finder, markers = self._control, self.tokens.markers
        own = finder.own(chat, text)
        typed = finder.typed(text, own) if own is not None else []
        if own is None or (trusts_model and any(text[a:b] not in markers for a, b in typed)):
            own = own or self._own_markers(chat, text)
            typed = finder.typed(text, sorted({*own, *self._others(chat, text, trusts_model)}))
        # A template that sees a typed marker may leave out its own, and the turn would never end.
        typed_markers = markers.intersection(text[begin:end] for begin, end in typed)
        if typed_markers and self._markers.own(chat, text, typed_markers) is None:
            raise UnclearTokensError(_UNCLEAR)
        return typed

    def _others(self, chat: Rendering, text: str, trusts_model: bool) -> Own:
        """Gives the tokens other than turn markers that the template or the assistant wrote.

        The assistant's tokens get aliases too, and so must those that the template looks for in its
        messages, such as `</think>`. Data can steer such a rendering, and so it is never trusted
        about a turn marker.
        """
        finder, control, markers = self._control, self.tokens.control, self.tokens.markers
        written: set[str] = set()

        def aliased(part: str) -> str:
            written.update(any_of(control).findall(part))
            return finder.aliased(part, markers)

        if trusts_model:
            chat = chat._replace(chats=[in_model_turns(chat.chats[0], aliased)])
        for in_patterns in (frozenset(written - markers), control, frozenset()):
            if (found := finder.own(chat, text, in_patterns)) is not None:
                return [each for each in found if each[1] not in markers]
        raise UnclearTokensError(_UNCLEAR)

    def _own_markers(self, chat: Rendering, text: str) -> Own:
        # The second way serves a template that looks for a marker in the text that it has built.
        for in_patterns in (frozenset(), self.tokens.markers):
            if (own := self._markers.own(chat, text, in_patterns)) is not None:
                return own
        raise UnclearTokensError(_UNCLEAR)


def typed_error(token: str, problem: str) -> ValueError:
    return ValueError(
        f"the chat's data holds the control token {brief(token)}, {problem}. Remove it, or pass "
        "sanitize_control_tokens=False if whoever wrote it may open and end turns."
    )


def in_model_turns(chat: Any, change: Callable[[str], str]) -> list[Any]:
    """Copies a chat, with a change to the strings of the assistant's messages.

    This only ever allows a token. So one that is in some other kind of object simply stays text.
    """

    def changed(value: Any) -> Any:
        if isinstance(value, str):
            return change(value)
        if isinstance(value, dict):
            return {key: changed(item) for key, item in value.items()}
        return list(map(changed, value)) if isinstance(value, (list, tuple)) else value

    return [
        changed(each) if isinstance(each, dict) and each.get("role") in _MODEL_ROLES else each
        for each in chat
    ]


class _Finder:
    """Finds where some of the control tokens, the `watched` ones, were typed."""

    def __init__(
        self,
        engine: Engine,
        literals: Literals,
        tokens: ChatTokens,
        variables: Mapping[str, str],
        watched: frozenset[str],
    ) -> None:
        self._engine, self._aliases = engine, Aliases(literals, tokens, watched)
        self.aliased = self._aliases.in_text
        self._variables = {name: self.aliased(text) for name, text in variables.items()}
        self._copy = lru_cache(32)(self._aliases.template)
        self._any_alias = any_of(self._aliases.originals)
        self._is_watched = np.zeros(len(engine.definition.vocabulary), bool)
        self._is_watched[[engine.added_ids[text] for text in watched]] = True

    def own(
        self, chat: Rendering, text: str, in_patterns: frozenset[str] = frozenset()
    ) -> Own | None:
        """Gives the tokens that have aliases in a copy, or None if it renders another text."""
        try:
            (aliased,), _ = chat.render(self._copy(in_patterns), self._variables)
        except (jinja2.TemplateError, ValueError):
            return None
        if len(aliased) != len(text):
            return None
        own: Own = []

        def restored(found: re.Match[str]) -> str:
            alias, place = found[0], found.start()
            if alias == text[place]:
                return alias  # The data itself has this character here.
            own.extend(self._aliases.tokens_at(alias, place, text))
            return self._aliases.originals[alias]

        return sorted(own) if self._any_alias.sub(restored, aliased) == text else None

    def typed(self, text: str, own: Own) -> list[Span]:
        return list(self._typed(text, own, 0, len(text)))

    def _typed(self, text: str, own: Own, start: int, stop: int) -> Iterator[Span]:
        """Asks the tokenizer, which also finds a token that only its normalizer would spell."""
        engine, config = self._engine, self._engine.definition.config
        unknown = engine.added_ids[config.unk or ""] if config.fallback == "unk" else None
        ids, _, offsets = engine.encode_arrays((text[start:stop],), Recognize.ALL, offsets=True)
        (places,) = self._is_watched[ids].nonzero()
        done = start
        for id_, (begin, end) in zip(ids[places].tolist(), offsets[places].tolist(), strict=True):
            begin, end = max(done, start + begin), start + end
            first = bisect.bisect_left(own, (begin,))
            inside = own[first] if first < len(own) and own[first][0] < end else None
            if inside and engine.added_ids[inside[1]] == id_:
                continue
            if id_ == unknown and text[begin:end].strip() != config.unk:
                continue  # This is an unknown character.
            begin, end = _typed_part(text, begin, end, inside)
            # A cut can uncover a token that this one overlapped, so the text around is read again.
            yield from self._typed(text, own, done, begin)
            yield begin, end
            done = end
        if done > start:
            yield from self._typed(text, own, done, stop)


def _typed_part(text: str, begin: int, end: int, own: tuple[int, str] | None) -> Span:
    """Leaves out the spaces that a token took, and a token of the template's that it overlaps."""
    if stripped := text[begin:end].strip():
        begin = text.index(stripped, begin)
        end = begin + len(stripped)
    if own is None:
        return begin, end
    own_start, own_end = own[0], own[0] + len(own[1])
    return (begin, min(end, own_start)) if begin < own_start else (own_end, max(own_end, end))
