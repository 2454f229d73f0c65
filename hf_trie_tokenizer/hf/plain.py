"""The fast path to rows, for the commonest calls: single texts, cut at the end if at all.

The kernel fills the ids, the masks, the template and the padding in one call.
"""

from collections.abc import Sequence
from typing import Any

from ..core.engine import Engine
from ..core.plan import OutputColumn
from ..support.threads import threads_for
from .request import Request
from .truncation import Truncation


def cuts_plainly(cut: Truncation | None) -> bool:
    return not cut or (cut.side == "right" and cut.strategy != "only_second" and not cut.stride)


class PlainRows:
    """All that follows from a request but for its texts. It does not keep the engine alive."""

    def __init__(self, request: Request, names: Sequence[str], wants_arrays: bool) -> None:
        padding, cut = request.padding, request.truncation
        self._recognize, self._pad_to = request.recognize, padding and padding.target
        self._limit = cut.budget(len(request.template(pair=False)) - 1) if cut else None
        pads_left = bool(padding and padding.side == "left")
        columns = [_column(request, name) for name in names]
        self._format = request.engine.row_format(columns, pads_left, wants_arrays)

    def columns(self, engine: Engine, texts: Any) -> tuple[list[Any], int]:
        """The named columns, and the length of the longest row."""
        return engine.encode_columns(
            texts, self._recognize, threads_for(*texts), self._limit, self._format, self._pad_to
        )


def _column(request: Request, name: str) -> OutputColumn:
    texts, token_types = zip(*request.template(pair=False), strict=True)
    values = {
        "input_ids": [request.engine.added_ids.get(text, 0) for text in texts],
        "token_type_ids": list(token_types),
        "attention_mask": [1] * len(texts),
        "special_tokens_mask": [int(text != "$A") for text in texts],
    }[name]
    middle = texts.index("$A")
    constant = None if name == "input_ids" else values[middle]
    filler = request.padding.fillers()[name] if request.padding else 0
    return OutputColumn(values[:middle], constant, values[middle + 1 :], filler)
