"""Finds the control tokens in a rendered chat that came from its data and not from the template.

A "control token" is a special token, or an added token that the template uses. A "turn marker" is a
control token that opens or ends a turn. A control token is "typed" if the data wrote it, whether
through a message, a tool, a document or a keyword.

Searching the data would miss a token that the template assembles from several strings. Instead, the
chat is rendered a second time by an aliased copy of the template, in which one character of each of
the template's own tokens is replaced by a stand-in, its "alias". If the two renderings differ only
in those characters, the aliases show which tokens the template wrote. Every other control token
that the tokenizer finds in the plain rendering was typed.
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
from ..core.vocabulary import quote
from ..formats.chat_aliases import Aliases
from ..formats.chat_literals import Literals, longest_match_pattern
from ..formats.turn_markers import ChatTokens, chat_tokens
from .marks import Span

# This type lists the start and the text of some tokens in a rendered chat, in order of position.
TokenPositions = list[tuple[int, str]]

_ASSISTANT_ROLES = ("assistant", "model")
_UNCLEAR_MESSAGE = (
    "the chat template's own control tokens cannot be told from typed ones, because it looks for "
    "one that the chat holds, or renders the same chat in another way each time. Remove any such "
    "token from the chat, or pass sanitize_control_tokens=False."
)


class UnclearTokensError(ValueError):
    """Raised if no aliased copy of the template renders a chat as the template itself does."""


class TemplateInputs(NamedTuple):
    """Everything that a caller passes to a chat template. All of it counts as data."""

    chats: list[Any]
    tools: Any
    documents: Any
    keywords: dict[str, Any]

    def one_by_one(self) -> Iterator["TemplateInputs"]:
        """Yields the same inputs once for each chat of the batch, with only that chat."""
        return (
            TemplateInputs([chat], self.tools, self.documents, self.keywords) for chat in self.chats
        )

    def render(self, template: str, variables: Mapping[str, str], *, masks: bool = False) -> Any:
        """Returns the text of each chat, and with `masks` the spans that the assistant wrote."""
        return render_jinja_template(
            conversations=self.chats,
            tools=self.tools,
            documents=self.documents,
            chat_template=template,
            return_assistant_tokens_mask=masks,
            **{**variables, **self.keywords},
        )


class ChatRules:
    """Finds typed tokens in the chats of one template, for one tokenizer.

    Building it analyses the template, so a tokenizer caches it. `variables` holds the special
    tokens by name, such as `eos_token`, and `listed` is the tokenizer's `chat_control_tokens`.

    Attributes:
        tokens: The template's control tokens and turn markers.
    """

    def __init__(
        self,
        engine: Engine,
        template: str,
        variables: Mapping[str, str],
        listed: Collection[str] | None,
    ) -> None:
        literals = Literals(template)
        self.tokens = chat_tokens(literals, engine.definition, variables, listed)
        self._finder_arguments = engine, literals, self.tokens, variables

    @cached_property
    def _control_finder(self) -> "_TokenFinder":
        return _TokenFinder(*self._finder_arguments, self.tokens.control)

    @cached_property
    def _marker_finder(self) -> "_TokenFinder":
        return _TokenFinder(*self._finder_arguments, self.tokens.markers)

    def typed_spans(
        self, inputs: TemplateInputs, texts: list[str], trusts_assistant: bool
    ) -> list[list[Span]]:
        """Returns, for each chat, the spans of the control tokens that must be encoded as text.

        `texts` holds the plain rendering of each chat. With `trusts_assistant`, control tokens in
        the assistant's messages are allowed unless they are turn markers.
        """
        chats = zip(inputs.one_by_one(), texts, strict=True)
        return [self._typed_in_chat(chat, text, trusts_assistant) for chat, text in chats]

    def refuse_typed_markers(self, inputs: TemplateInputs, texts: list[str]) -> None:
        """Raises a `ValueError` if any of the rendered `texts` holds a typed turn marker."""
        for chat, text in zip(inputs.one_by_one(), texts, strict=True):
            trusted = self._template_markers(chat, text)
            for begin, end in self._marker_finder.typed_spans(text, trusted):
                raise typed_token_error(
                    text[begin:end], "which a string cannot keep as text, as tokenize=True does"
                )

    def _typed_in_chat(self, chat: TemplateInputs, text: str, trusts_assistant: bool) -> list[Span]:
        """Does the work of `typed_spans` for a single chat, whose plain rendering is `text`."""
        finder, markers = self._control_finder, self.tokens.markers
        trusted = finder.aliased_tokens(chat, text)
        typed = finder.typed_spans(text, trusted) if trusted is not None else []
        # One aliased rendering usually settles it. More are needed if that rendering differed from
        # the plain one, or if a token that it found may be one that the assistant is allowed.
        if trusted is None or (
            trusts_assistant and any(text[a:b] not in markers for a, b in typed)
        ):
            trusted = trusted or self._template_markers(chat, text)
            non_markers = self._trusted_non_markers(chat, text, trusts_assistant)
            typed = finder.typed_spans(text, sorted({*trusted, *non_markers}))
        # A template that sees a typed marker may omit its own, as when it adds `eos_token` only if
        # the message lacks one. The turn would then never end. So check that the rendering is the
        # same when the template cannot see the typed markers.
        typed_markers = markers.intersection(text[begin:end] for begin, end in typed)
        if typed_markers and self._marker_finder.aliased_tokens(chat, text, typed_markers) is None:
            raise UnclearTokensError(_UNCLEAR_MESSAGE)
        return typed

    def _trusted_non_markers(
        self, chat: TemplateInputs, text: str, trusts_assistant: bool
    ) -> TokenPositions:
        """Returns the control tokens, other than turn markers, that are allowed to keep their ids.

        Those are the template's, and with `trusts_assistant` the assistant's. The assistant's
        tokens are given aliases too, so the strings that the template searches its messages for,
        such as `</think>`, need the same aliases. Data can influence such a rendering, which is why
        it is never used to decide about a turn marker.
        """
        finder, control, markers = self._control_finder, self.tokens.control, self.tokens.markers
        written: set[str] = set()

        def aliased(part: str) -> str:
            written.update(longest_match_pattern(control).findall(part))
            return finder.aliased(part, markers)

        if trusts_assistant:
            chat = chat._replace(chats=[map_assistant_strings(chat.chats[0], aliased)])
        for in_patterns in (frozenset(written - markers), control, frozenset()):
            if (found := finder.aliased_tokens(chat, text, in_patterns)) is not None:
                return [each for each in found if each[1] not in markers]
        raise UnclearTokensError(_UNCLEAR_MESSAGE)

    def _template_markers(self, chat: TemplateInputs, text: str) -> TokenPositions:
        """Returns the turn markers that the template itself wrote in `text`."""
        # The second attempt is for a template that searches its own output for a marker. That
        # output has aliases, so the string that it searches for needs them too.
        for in_patterns in (frozenset(), self.tokens.markers):
            if (trusted := self._marker_finder.aliased_tokens(chat, text, in_patterns)) is not None:
                return trusted
        raise UnclearTokensError(_UNCLEAR_MESSAGE)


def typed_token_error(token: str, problem: str) -> ValueError:
    return ValueError(
        f"the chat's data holds the control token {quote(token)}, {problem}. Remove it, or pass "
        "sanitize_control_tokens=False if whoever wrote it may open and end turns."
    )


def map_assistant_strings(chat: Any, change: Callable[[str], str]) -> list[Any]:
    """Returns a copy of `chat` in which `change` is applied to the assistant's strings.

    Only dicts, lists and tuples are searched. That is safe, because callers use this to allow
    tokens: a token inside any other object is missed, and so stays ordinary text.
    """

    def changed(value: Any) -> Any:
        if isinstance(value, str):
            return change(value)
        if isinstance(value, dict):
            return {key: changed(item) for key, item in value.items()}
        return list(map(changed, value)) if isinstance(value, (list, tuple)) else value

    return [
        changed(each) if isinstance(each, dict) and each.get("role") in _ASSISTANT_ROLES else each
        for each in chat
    ]


class _TokenFinder:
    """Tells the template's occurrences of the `watched` control tokens from the typed ones."""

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
        self._aliased_template = lru_cache(32)(self._aliases.template)
        self._any_alias = longest_match_pattern(self._aliases.originals)
        self._is_watched = np.zeros(len(engine.definition.vocabulary), bool)
        self._is_watched[[engine.added_ids[text] for text in watched]] = True

    def aliased_tokens(
        self, chat: TemplateInputs, text: str, in_patterns: frozenset[str] = frozenset()
    ) -> TokenPositions | None:
        """Renders `chat` with the aliased template, and returns the tokens that have aliases.

        Returns None if the rendering fails, or differs from the plain `text` in more than its
        aliases. The tokens named in `in_patterns` also get aliases in the strings that the template
        searches for, such as the argument of `split`.
        """
        try:
            (aliased,), _ = chat.render(self._aliased_template(in_patterns), self._variables)
        except (jinja2.TemplateError, ValueError):
            return None
        if len(aliased) != len(text):
            return None
        trusted: TokenPositions = []

        def restored(found: re.Match[str]) -> str:
            alias, place = found[0], found.start()
            if alias == text[place]:
                return alias  # The data itself has this character, so it is no alias.
            trusted.extend(self._aliases.tokens_at(alias, place, text))
            return self._aliases.originals[alias]

        return sorted(trusted) if self._any_alias.sub(restored, aliased) == text else None

    def typed_spans(self, text: str, trusted: TokenPositions) -> list[Span]:
        """Returns the spans of the watched tokens in `text` that are not among `trusted`."""
        return list(self._typed_in_range(text, trusted, 0, len(text)))

    def _typed_in_range(
        self, text: str, trusted: TokenPositions, start: int, stop: int
    ) -> Iterator[Span]:
        """Yields the spans of the typed tokens in `text[start:stop]`, in order.

        It runs the tokenizer and does not search the string, so that it also finds a token that
        appears only after normalization.
        """
        engine, config = self._engine, self._engine.definition.config
        unknown = engine.added_ids[config.unk or ""] if config.fallback == "unk" else None
        ids, _, offsets = engine.encode_arrays((text[start:stop],), Recognize.ALL, offsets=True)
        (places,) = self._is_watched[ids].nonzero()
        scanned_to = start
        for id_, (begin, end) in zip(ids[places].tolist(), offsets[places].tolist(), strict=True):
            begin, end = max(scanned_to, start + begin), start + end
            first = bisect.bisect_left(trusted, (begin,))
            inside = trusted[first] if first < len(trusted) and trusted[first][0] < end else None
            if inside and engine.added_ids[inside[1]] == id_:
                continue
            if id_ == unknown and text[begin:end].strip() != config.unk:
                continue  # The id stands for unmatched text, and nobody typed the token.
            begin, end = _typed_part(text, begin, end, inside)
            # Encoding this token as text can uncover another token that it overlapped, so scan the
            # text on each side of it again.
            yield from self._typed_in_range(text, trusted, scanned_to, begin)
            yield begin, end
            scanned_to = end
        if scanned_to > start:
            yield from self._typed_in_range(text, trusted, scanned_to, stop)


def _typed_part(text: str, begin: int, end: int, trusted: tuple[int, str] | None) -> Span:
    """Narrows the span of a matched token to the part that was typed.

    It removes the whitespace that the token absorbed through `lstrip` or `rstrip`, and any overlap
    with the template's token `trusted`.
    """
    if stripped := text[begin:end].strip():
        begin = text.index(stripped, begin)
        end = begin + len(stripped)
    if trusted is None:
        return begin, end
    trusted_start, trusted_end = trusted[0], trusted[0] + len(trusted[1])
    if begin < trusted_start:
        return begin, min(end, trusted_start)
    return trusted_end, max(trusted_end, end)
