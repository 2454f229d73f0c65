"""Encodes a rendered chat in which each typed control token stands between two marks.

The ids are those of transformers' own scheme, which cuts the chat at the marks. Its marks are real
characters, which it deletes from messages. Ours are lone surrogates, which no text has.
"""

import enum
import re
from collections.abc import Iterable, Iterator

import numpy as np

from ..core.engine import Encoded, Engine
from ..core.plan import Recognize
from . import compat

Span = tuple[int, int]

_OPEN, _CLOSE = "\udbf0", "\udbf1"
_MARK = re.compile(f"[{_OPEN}{_CLOSE}]")


class Marks(enum.Enum):
    OURS = enum.auto()
    STOCK = enum.auto()  # A processor's chats have these.


def with_marks(chat: str, typed: Iterable[Span]) -> str:
    # Any surrogate is encoded as U+FFFD, so this replacement changes no id.
    chat, parts, done = _MARK.sub("\ufffd", chat), [], 0
    for begin, end in typed:
        parts += [chat[done:begin], _OPEN, chat[begin:end], _CLOSE]
        done = end
    return "".join([*parts, chat[done:]])


def encode_marked(
    engine: Engine, chats: Iterable[str], recognize: int, marks: Marks
) -> tuple[tuple[str, ...], Encoded]:
    """Gives the chats without their marks, and their tokens with offsets into those."""
    texts, counts = [], []
    ids, offsets = [np.empty(0, np.int32)], [np.empty((0, 2), np.int64)]
    for chat in chats:
        parts = list(_parts(engine, chat, marks))
        length = count = 0
        for number, (text, is_typed) in enumerate(parts):
            found, _, spans = engine.encode_arrays(
                (text,),
                Recognize.NONE if is_typed else recognize,
                offsets=True,
                starts_text=number == 0,
                ends_text=number == len(parts) - 1,
            )
            ids.append(found)
            offsets.append(spans + length)
            length, count = length + len(text), count + len(found)
        texts.append("".join(text for text, _ in parts))
        counts.append(count)
    bounds = np.cumsum([0, *counts])
    return tuple(texts), Encoded(np.concatenate(ids), bounds, np.concatenate(offsets))


def _parts(engine: Engine, chat: str, marks: Marks) -> Iterator[tuple[str, bool]]:
    """Gives each stretch between marks, and whether it is a typed token."""
    start, end = compat.stock_marks() if marks is Marks.STOCK else (_OPEN, _CLOSE)
    # The stretches are at the even places, and the marks between them.
    parts = re.split(f"([{start}{end}])", chat)
    for at in range(0, len(parts), 2):
        is_enclosed = at > 0 and parts[at - 1] == start and parts[at + 1 : at + 2] == [end]
        # A processor's template can split a message, and so leave lone marks around its own text.
        if is_enclosed and (marks is Marks.OURS or parts[at] in engine.added_ids):
            yield from ((text, True) for text in _harmless_parts(engine, parts[at]))
        else:
            yield parts[at], False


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
