"""What a comparison returns: its results, and the ways to show them."""

import dataclasses
import shutil
from typing import Any

from rich.console import Console, ConsoleOptions, RenderResult

from . import page, terminal
from .results import CorpusResults, TextResults


class _Shown:
    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        assert dataclasses.is_dataclass(self)
        return dataclasses.asdict(self)

    def to_html(self) -> str:
        """A whole page that needs no other file and no network."""
        return page.render(self, whole=True)

    def __str__(self) -> str:
        lines = terminal.render(self, shutil.get_terminal_size((120, 24)).columns)
        return "\n".join(line.plain.rstrip() for line in lines)

    __repr__ = __str__

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield from terminal.render(self, options.max_width)

    def _repr_html_(self) -> str:
        return page.render(self, whole=False)


class TextComparison(_Shown, TextResults):
    pass


class CorpusComparison(_Shown, CorpusResults):
    pass
