"""Keeps the control tokens that someone typed into a chat as text.

A `Marker` wraps each in two marks before the template runs, and `encode_marked` cuts the rendered
chat at them. The ids are those of transformers' own scheme. Its marks are real characters, which it
deletes from messages. Ours are lone surrogates, which no text has.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..core.engine import Encoded, Engine
from ..core.plan import Recognize
from . import compat

_OPEN, _CLOSE = "\udbf0", "\udbf1"
_MARK = re.compile(f"[{_OPEN}{_CLOSE}]")
_MODEL_ROLES = ("assistant", "model")


class Marks(NamedTuple):
    typed: tuple[str, ...]  # What can stand between two marks.
    are_counted: bool = False  # Whether offsets count the marks too.
    are_stock: bool = False  # Whether the marks are transformers' own, as in a processor's chats.


class Marker:
    """For one call. It remembers what it has marked."""

    def __init__(self, engine: Engine, control_tokens: tuple[str, ...]) -> None:
        self._engine, self._tokens = engine, control_tokens
        self._pattern = _any_of(control_tokens)
        self._typed: set[str] | None = None
        config = engine.definition.config
        self._normalizes = config.lowercase or config.normalization != "none"

    def marks(self) -> Marks | None:
        """None if the chats have no mark."""
        return None if self._typed is None else Marks(tuple(sorted(self._typed)))

    def mark_message(self, message: dict[str, Any], *, spare_model: bool) -> Any:
        return self.mark(message, trusted=spare_model and message.get("role") in _MODEL_ROLES)

    def mark(self, value: Any, *, trusted: bool = False) -> Any:
        """A copy, with the control tokens marked in each of its strings."""
        if isinstance(value, str):
            text = _MARK.sub("\ufffd", value)
            return text if trusted else self._mark_text(text)
        mark = functools.partial(self.mark, trusted=trusted)
        if isinstance(value, dict):
            return {mark(key): mark(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            items = list(map(mark, value))
            return items if trusted else [*map(self._seal, items[:-1]), *items[-1:]]
        return value

    def _mark_text(self, text: str) -> str:
        parts, done = [], 0
        for begin, end in self._spans(text):
            self._typed = {*(self._typed or ()), text[begin:end]}
            parts += [text[done:begin], _OPEN, text[begin:end], _CLOSE]
            done = end
        return "".join([*parts, text[done:]])

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        done = 0
        for match in self._pattern.finditer(text):
            yield from self._respelled(text, done, match.start())
            yield match.span()
            done = match.end()
        yield from self._respelled(text, done, len(text))

    def _respelled(self, text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Where the normalizer would make a control token, as of `<END>` when it lowercases."""
        if not (self._normalizes and self._normalized_ids):
            return
        ids, _, spans = self._engine.encode_arrays((text[start:stop],), Recognize.ALL, offsets=True)
        for id_, (begin, end) in zip(ids.tolist(), (spans + start).tolist(), strict=True):
            if id_ in self._normalized_ids:
                typed = text[begin:end]
                yield end - len(typed.lstrip()), begin + len(typed.rstrip())

    @functools.cached_property
    def _normalized_ids(self) -> set[int]:
        added, ids = self._engine.definition.vocabulary.added, self._engine.added_ids
        return {ids[text] for text in self._tokens if added[ids[text]].normalized}

    def _seal(self, part: Any) -> Any:
        """Templates join the parts of a message, so the next one could finish a control token."""
        if isinstance(part, dict) and "text" in part:
            return part | {"text": self._seal(part["text"])}
        if not (
            isinstance(part, str) and (text := part.rstrip()).endswith(_beginnings(self._tokens))
        ):
            return part
        self._typed = self._typed or set()
        return text + _CLOSE + part[len(text) :]


def _with_our_marks(chat: str) -> str:
    start, end = compat.stock_marks()
    return _MARK.sub("\ufffd", chat).replace(start, _OPEN).replace(end, _CLOSE)


def encode_marked(
    engine: Engine, chats: Iterable[str], recognize: int, marks: Marks
) -> tuple[tuple[str, ...], Encoded]:
    """The texts that the offsets count in, and their tokens."""
    texts, counts = [], []
    ids, offsets = [np.empty(0, np.int32)], [np.empty((0, 2), np.int64)]
    for chat in map(_with_our_marks, chats) if marks.are_stock else chats:
        parts, length, count = list(_parts(engine, chat, marks)), 0, 0
        for start, text, is_typed in parts:
            found, _, spans = engine.encode_arrays(
                (text,),
                Recognize.NONE if is_typed else recognize,
                offsets=True,
                starts_text=start == 0,
                ends_text=start + len(text) == len(chat),
            )
            ids.append(found)
            offsets.append(spans + (start if marks.are_counted else length))
            length, count = length + len(text), count + len(found)
        texts.append(chat if marks.are_counted else "".join(text for _, text, _ in parts))
        counts.append(count)
    bounds = np.cumsum([0, *counts])
    return tuple(texts), Encoded(np.concatenate(ids), bounds, np.concatenate(offsets))


def _parts(engine: Engine, chat: str, marks: Marks) -> Iterator[tuple[int, str, bool]]:
    """Each stretch between marks: where it starts, its text, and whether it is a typed token."""
    done = 0
    for match in _marks_pattern(marks.typed).finditer(chat):
        yield done, chat[done : match.start()], False
        if group := match.lastindex:
            start = match.start(group)
            for text in _harmless_parts(engine, match[group]):
                yield start, text, True
                start += len(text)
        done = match.end()
    yield done, chat[done:], False


def _harmless_parts(engine: Engine, typed: str) -> list[str]:
    """A control token may be an ordinary piece too, which the text would then match."""
    config, own_id = engine.definition.config, engine.added_ids.get(typed)
    ids = engine.encode_arrays((typed,), Recognize.NONE, starts_text=False).ids.tolist()
    if own_id not in ids or (config.fallback == "unk" and typed == config.unk):
        return [typed]
    if len(typed) == 1:
        raise ValueError(
            f"a message holds the control token {typed!r}, which has no other spelling. Remove "
            "it, or pass sanitize_control_tokens=False"
        )
    return [typed[0], typed[1:]]


@functools.lru_cache(16)
def _any_of(texts: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)")


@functools.lru_cache(16)
def _beginnings(texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple({text[:end] for text in texts for end in range(1, len(text))})


def _marks_pattern(typed: tuple[str, ...]) -> re.Pattern[str]:
    """A template that splits a message leaves lone marks, and one that quotes it escapes them."""
    token = f"({_any_of(typed).pattern})"
    quoted = token.join(re.escape(ascii(mark)[1:-1]) for mark in (_OPEN, _CLOSE))
    return re.compile(f"{_OPEN}{token}{_CLOSE}|{quoted}|{_MARK.pattern}")
