"""hf-trie decode"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ..files import decode_text, parse_json
from .options import FilesOption, JsonOption, TokenizerOption, open_inputs, open_tokenizer
from .output import visible, write, write_json


def decode(
    tokenizer: TokenizerOption,
    ids: Annotated[
        list[str] | None, typer.Argument(help="Ids. With none, files or standard input.")
    ] = None,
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
        # One text may also be a JSON value over several lines, or a column of ids.
        is_wrapped = lines[0].lstrip()[:1] in ("[", "{") and not lines[0].rstrip().endswith(
            ("]", "}")
        )
        if is_wrapped or (
            len(lines) > 1 and all(re.fullmatch(r"\s*[0-9]*\s*", line) for line in lines)
        ):
            yield f"{name}: ", text
        else:
            yield from ((f"{name}, line {number}: ", line) for number, line in enumerate(lines, 1))


def _parse(line: str) -> list[int]:
    if line.lstrip().startswith("{"):
        found = parse_json(line.encode(), "the object").get("ids")
        if not isinstance(found, list) or not all(type(id_) is int for id_ in found):
            raise ValueError('expected an object with "ids", a list of whole numbers')
        return found
    words = re.findall(r"[^\s,;]+", line.strip().removeprefix("[").removesuffix("]"))
    for word in words:
        if not re.fullmatch(r"-?[0-9]{1,30}", word):
            raise ValueError(
                f"{word[:40]!r} is not an id: expected whole numbers between spaces or commas"
            )
    return list(map(int, words))
