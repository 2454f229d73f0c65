"""Chats in which transformers has marked the control tokens that users typed."""

import numpy as np

from ..core.engine import Encoded, Engine
from ..core.plan import Recognize
from . import compat


def encode_chats(engine: Engine, chats: list[str], recognize: int) -> Encoded:
    rows = [_encode_marked(engine, chat, recognize) for chat in chats]
    ids = np.array([id_ for row in rows for id_ in row], np.int32)
    return Encoded(ids, np.cumsum([0, *map(len, rows)]), None)


def _encode_marked(engine: Engine, chat: str, recognize: int) -> list[int]:
    """transformers' own loop would give a prefix space to parts in the middle of the chat."""
    ids, parts = list[int](), compat.split_at_typed_tokens(chat, tuple(engine.added_ids))
    for place, part in enumerate(parts):
        is_typed = place % 2 == 1
        found, _, _ = engine.encode_arrays(
            (part,),
            Recognize.NONE if is_typed else recognize,
            starts_text=not ids,
            ends_text=place == len(parts) - 1,
        )
        if is_typed and engine.added_ids.get(part) in found:
            raise ValueError(f"{part!r} cannot be sanitized: it is also an ordinary piece")
        ids += found.tolist()
    return ids
