"""Printing. Users' text stays text: no markup or escape sequence in it reaches the terminal."""

import itertools
import json
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from ..support.display import TOKEN_COLOURS, visible


def write(text: str, end: str = "\n") -> None:
    """UTF-8 to a file or a pipe, whatever the locale."""
    encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
    sys.stdout.buffer.write((text + end).encode(encoding, "backslashreplace"))


def json_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=sys.stdout.isatty())


def write_json(value: object) -> None:
    write(json_text(value))


def write_facts(facts: Mapping[str, object], remarks: Iterable[str] = ()) -> None:
    width = max(map(len, facts)) + 2
    for line in [*(f"{name:<{width}}{value}" for name, value in facts.items()), *remarks]:
        write(visible(line))


def write_pieces(pieces: Iterable[str]) -> int:
    """Returns how many there were."""
    from rich.console import Console
    from rich.text import Text

    console, line, count = Console(soft_wrap=True), Text(), 0
    has_colour = console.color_system is not None and not console.no_color
    for piece, background in zip(pieces, itertools.cycle(TOKEN_COLOURS), strict=False):
        line.append(visible(piece), f"black on {background}")
        line.append("\n" if piece.endswith("\n") else "" if has_colour else "|")
        if (count := count + 1) % 4096 == 0:
            console.print(line, end="")
            line = Text()
    console.print(line)
    return count


def write_styled(*results: Any) -> None:
    """What rich can draw: in colour and fitted on a terminal, and as its `str` elsewhere."""
    from rich.console import Console

    console = Console()
    for number, result in enumerate(results):
        with console.capture() as drawn:
            console.print(result if console.is_terminal else "", end="")
        write("\n" * bool(number) + (drawn.get() or str(result)).rstrip("\n"))


def tell(message: str) -> None:
    print(visible(message, keep="\n"), file=sys.stderr)
