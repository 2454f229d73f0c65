"""Encodes a rendered chat so that the control tokens typed in its data become ordinary text.

Each typed token is first enclosed in two marker characters, the "marks". The chat is then cut at
the marks, and the enclosed parts are encoded without recognizing added tokens. transformers uses
the same scheme, so the ids agree with its ids. Its marks are real characters, which it has to
delete from messages. Ours are lone surrogates, which valid text cannot contain.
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
    """Says which pair of characters encloses the typed tokens of a chat."""

    OURS = enum.auto()
    STOCK = enum.auto()  # These are transformers' marks, as in a chat that a processor rendered.


def with_marks(chat: str, typed: Iterable[Span]) -> str:
    """Returns `chat` with our marks around each `typed` span. The spans must be in order."""
    # Replace any marks that the chat contains already. That changes no id, because every lone
    # surrogate is encoded as U+FFFD anyway.
    chat = _MARK.sub("\ufffd", chat)
    parts, done = [], 0
    for begin, end in typed:
        parts += [chat[done:begin], _OPEN, chat[begin:end], _CLOSE]
        done = end
    return "".join([*parts, chat[done:]])


def encode_marked(
    engine: Engine, chats: Iterable[str], recognize: int, marks: Marks
) -> tuple[tuple[str, ...], Encoded]:
    """Encodes marked chats, and returns the chats without their marks and their tokens.

    The offsets refer to the returned texts. `recognize` says which added tokens to match outside
    the marks.
    """
    texts, counts = [], []
    ids, offsets = [np.empty(0, np.int32)], [np.empty((0, 2), np.int64)]
    for chat in chats:
        parts = list(_split_at_marks(engine, chat, marks))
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


def _split_at_marks(engine: Engine, chat: str, marks: Marks) -> Iterator[tuple[str, bool]]:
    """Yields each part of `chat` between marks, and whether the part belongs to a typed token."""
    start, end = compat.stock_marks() if marks is Marks.STOCK else (_OPEN, _CLOSE)
    # The pattern has a group, so the text is at the even indexes and the marks at the odd ones.
    parts = re.split(f"([{start}{end}])", chat)
    for index in range(0, len(parts), 2):
        is_enclosed = (
            index > 0 and parts[index - 1] == start and parts[index + 1 : index + 2] == [end]
        )
        # A processor's template may split a message and drop one mark of a pair. Two leftover marks
        # can then enclose the template's own text. So transformers' marks count only if they
        # enclose exactly one added token.
        if is_enclosed and (marks is Marks.OURS or parts[index] in engine.added_ids):
            yield from ((text, True) for text in _split_to_avoid_id(engine, parts[index]))
        else:
            yield parts[index], False


def _split_to_avoid_id(engine: Engine, typed: str) -> list[str]:
    """Splits a typed token into parts that cannot be encoded as that token's id.

    A control token can also be an ordinary piece, in which case its text would match that piece
    even with added tokens turned off. Encoding its first character separately prevents the match.
    """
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
