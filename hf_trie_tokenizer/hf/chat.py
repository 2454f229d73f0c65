"""Chats in which transformers has marked the control tokens that users typed."""

from collections.abc import Sequence
from typing import Any

from transformers.utils import chat_template_utils

from ..core.plan import Recognize
from .layout import Request
from .outputs import Columns
from .padding import pad_columns


def sanitized_columns(
    request: Request, names: Sequence[str], tensors: str | None
) -> tuple[Columns, list[int]]:
    """Like `make_columns`."""
    chats: Any = request.inputs.firsts
    if request.inputs.seconds or request.inputs.are_words or len(request.template(pair=False)) > 1:
        raise ValueError(
            "sanitize_control_tokens is for single chats, with add_special_tokens=False"
        )
    rows = [_encode_marked(request, chat) for chat in chats]
    if cut := request.truncation:
        room = cut.budget(0)
        rows = [
            row[max(0, len(row) - room) :] if cut.side == "left" else row[:room] for row in rows
        ]
    columns = {name: [[int(name == "attention_mask")] * len(row) for row in rows] for name in names}
    columns["input_ids"] = rows
    if request.padding and rows:
        columns = pad_columns(columns, request.padding, tensors)
    return columns, list(map(len, columns["input_ids"]))


def _encode_marked(request: Request, chat: str) -> list[int]:
    """transformers' own loop would give a prefix space to parts in the middle of the chat."""
    engine, ids = request.core._engine, list[int]()
    _, marked = chat_template_utils._get_control_token_patterns(tuple(engine.added_ids))
    parts = marked.split(chat)
    for place, part in enumerate(parts):
        is_typed = place % 2 == 1
        found, _, _ = engine.encoder.arrays(
            (part,),
            Recognize.NONE if is_typed else request.recognize,
            1,
            starts_text=not ids,
            ends_text=place == len(parts) - 1,
        )
        if is_typed and engine.added_ids.get(part) in found:
            raise ValueError(f"{part!r} cannot be sanitized: it is also an ordinary piece")
        ids += found.tolist()
    return ids
