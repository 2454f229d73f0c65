"""hf-trie decode"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ..support.text import decode_text
from .options import FilesOption, JsonOption, TokenizerOption, open_inputs, open_tokenizer
from .output import visible, write, write_json


def decode(
    ids: Annotated[
        list[str] | None, typer.Argument(help="Ids. With none, files or standard input.")
    ] = None,
    tokenizer: TokenizerOption = None,
    files: FilesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the text of ids: numbers between spaces or commas, a JSON list, or what encode prints.

    To a file or a pipe the output is the exact bytes, with no newline added.
    """
    core = open_tokenizer(tokenizer)
    for place, line in _lines(ids, files):
        try:
            data = core.detokenize_bytes(_parse(line))
        except ValueError as error:
            raise ValueError(f"{place}{error}") from None
        if as_json:
            write_json({"text": data.decode("utf-8", "replace")})
        elif sys.stdout.isatty():
            write(visible(data.decode("utf-8", "replace"), keep="\n\t"))
        else:
            sys.stdout.buffer.write(data)


def _lines(ids: list[str] | None, files: list[Path] | None) -> Iterator[tuple[str, str]]:
    """Each text's ids, after the words that say where they stand."""
    if ids:
        yield "", " ".join(ids)
    for name, file in open_inputs(files) if files or not ids else ():
        text = decode_text(file.read(), name)
        lines = re.split("\r\n|\r|\n", text.rstrip("\r\n"))
        if _is_one_text([line.strip() for line in lines if line.strip()]):
            yield f"{name}: ", text
        else:
            yield from ((f"{name}, line {number}: ", line) for number, line in enumerate(lines, 1))


def _is_one_text(lines: list[str]) -> bool:
    """Whether the lines are a column of ids, or one list or JSON value wrapped over them."""
    if len(lines) < 2:
        return False
    is_open = lines[0].startswith(("[", "{")) and not lines[0].endswith(("]", "}"))
    return is_open or lines[0].endswith(",") or all(line.isdecimal() for line in lines)


def _parse(line: str) -> list[int]:
    line = line.strip()
    if line.startswith("{"):
        try:
            found = json.loads(line).get("ids")
        except (ValueError, RecursionError) as error:
            raise ValueError(f"not valid JSON ({error})") from None
        if not isinstance(found, list) or not all(type(id_) is int for id_ in found):
            raise ValueError('expected an object with "ids", a list of whole numbers')
        return found
    words = re.findall(r"[^\s,;]+", line[1:-1] if line[:1] + line[-1:] == "[]" else line)
    for word in words:
        if not re.fullmatch(r"-?[0-9]{1,30}", word):
            raise ValueError(
                f"{word[:40]!r} is not an id: expected whole numbers between spaces or commas"
            )
    return list(map(int, words))
