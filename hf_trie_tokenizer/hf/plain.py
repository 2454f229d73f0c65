"""The fast path to rows, for the commonest calls: single texts, cut at the end if at all."""

from collections.abc import Sequence
from typing import Any

from ..core.backend import default_backend
from ..support.threads import threads_for
from .request import Padding, Request
from .truncation import Ints


def is_plain(request: Request) -> bool:
    cut = request.truncation
    if cut and (cut.side != "right" or cut.strategy == "only_second" or cut.stride):
        return False
    return not (request.inputs.seconds or request.inputs.are_words or request.marks)


class PlainRows:
    def __init__(self, request: Request) -> None:
        self._engine, self._template = request.engine, request.template(pair=False)
        self._added = len(self._template) - 1
        self._middle = [text for text, _ in self._template].index("$A") if self._added else 0
        texts: Any = request.inputs.firsts
        threads = threads_for(*texts)
        limit = request.truncation.budget(self._added) if request.truncation else None
        self._arguments = texts, request.recognize, threads, limit

    def lists(self, names: Sequence[str]) -> tuple[dict[str, Any], list[int]]:
        """The named columns, and the length of each row."""
        rows = self._engine.encode_lists(*self._arguments)
        middle, added = self._middle, self._added
        if added:
            ids = self._values("input_ids")
            for row in rows:
                row[:0] = ids[:middle]
                row += ids[middle + 1 :]
        columns, lengths = {"input_ids": rows}, list(map(len, rows))
        for name in names[1:]:
            values = self._values(name)
            before, inner, after = values[:middle], [values[middle]], values[middle + 1 :]
            if values.count(values[middle]) == len(values):
                columns[name] = [inner * length for length in lengths]
            else:
                columns[name] = [before + inner * (length - added) + after for length in lengths]
        return columns, lengths

    def tables(self, names: Sequence[str], padding: Padding) -> dict[str, Ints] | None:
        """The named columns, padded. None if some row is longer than the padding goes."""
        ids, bounds, _ = self._engine.encode_arrays(*self._arguments)
        longest = int((bounds[1:] - bounds[:-1]).max()) + self._added
        if (width := padding.target(longest)) < longest:
            return None
        to_table, middle, fillers = default_backend().to_table, self._middle, padding.fillers()
        tables = {}
        for name in names:
            values = self._values(name)
            constant = None if name == "input_ids" else values[middle]
            row = values[:middle], constant, values[middle + 1 :], fillers[name]
            tables[name] = to_table(ids, bounds, *row, width, padding.side == "left")
        return tables

    def _values(self, name: str) -> list[int]:
        """What a column holds for each item of the template."""
        if name == "attention_mask":
            return [1] * len(self._template)
        if name == "input_ids":
            return [self._engine.added_ids.get(text, 0) for text, _ in self._template]
        if name == "token_type_ids":
            return [token_type for _, token_type in self._template]
        return [int(text != "$A") for text, _ in self._template]
