"""Prints the commands' output.

A user's text is printed as text: the functions that format it escape control characters, and never
read it as markup.
"""

import itertools
import json
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from ..support.display import TOKEN_COLOURS, escape_controls


def write(text: str, end: str = "\n") -> None:
    """Writes text to standard output as it is, without escaping control characters.

    A file or a pipe always gets UTF-8, whatever the locale is.
    """
    encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
    sys.stdout.buffer.write((text + end).encode(encoding, "backslashreplace"))


def json_text(value: object) -> str:
    """Returns `value` as JSON, in which everything beyond ASCII is escaped on a terminal."""
    return json.dumps(value, ensure_ascii=sys.stdout.isatty())


def write_json(value: object) -> None:
    write(json_text(value))


def write_facts(facts: Mapping[str, object], remarks: Iterable[str] = ()) -> None:
    """Prints labels and their values in two columns, and then each remark on its own line."""
    width = max(map(len, facts)) + 2
    for line in [*(f"{name:<{width}}{value}" for name, value in facts.items()), *remarks]:
        write(escape_controls(line))


def write_pieces(pieces: Iterable[str]) -> int:
    """Prints the pieces in alternating colours, or between bars, and returns their number."""
    from rich.console import Console
    from rich.text import Text

    console, line, count = Console(soft_wrap=True), Text(), 0
    has_colour = console.color_system is not None and not console.no_color
    for piece, background in zip(pieces, itertools.cycle(TOKEN_COLOURS), strict=False):
        line.append(escape_controls(piece), f"black on {background}")
        if piece.endswith("\n"):
            line.append("\n")
        elif not has_colour:
            line.append("|")
        count += 1
        # Printing in batches keeps the memory bounded for a long text.
        if count % 4096 == 0:
            console.print(line, end="")
            line = Text()
    console.print(line)
    return count


def write_styled(*results: Any) -> None:
    """Prints objects that rich can render, with an empty line between them.

    A terminal gets them in colour and fitted to its width. Any other output gets their `str`.
    """
    from rich.console import Console

    console = Console()
    for number, result in enumerate(results):
        with console.capture() as drawn:
            console.print(result if console.is_terminal else "", end="")
        if number:
            write("")
        write((drawn.get() or str(result)).rstrip("\n"))


def write_stderr(message: str) -> None:
    """Prints a note, a warning or an error to standard error, with control characters escaped."""
    print(escape_controls(message, keep="\n"), file=sys.stderr)
