"""Reading ids as people write them, in bounded memory."""

import io
import itertools
import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from typing import BinaryIO, TextIO

from ..corpus.blocks import as_text_file
from ..support.errors import FileError
from ..support.text import as_utf8_blocks

_PART = 2**18  # The characters that are read, and parsed, at a time.
_OPENING = re.compile(r'\s*(\[|{\s*"ids"\s*:\s*\[)')
_STRING = r'"(?:[^"\\]++|\\.)*+"'
Runs = Iterator[list[int]]


def texts_in(file: BinaryIO, name: str) -> Iterator[tuple[str, Runs]]:
    """The ids of each text, after the words that say where they stand. Use them up in turn."""
    blocks = iter(lambda: file.read(io.DEFAULT_BUFFER_SIZE), b"")
    source = as_text_file(as_utf8_blocks(next(blocks, b""), blocks), newline=None)
    parts = _checked(_parts(source), name)
    with tempfile.SpooledTemporaryFile(_PART, "w+", encoding="utf-8") as start:
        is_one_text = _is_one_text(parts, start)  # type: ignore[arg-type]
        start.seek(0)
        parts = itertools.chain(_parts(start), parts)  # type: ignore[arg-type]
        if is_one_text:
            yield f"{name}: ", runs_of(parts)
        else:
            yield from ((f"{name}, line {n}: ", runs_of(line)) for n, line in _lines(parts))


def runs_of(parts: Iterable[str]) -> Runs:
    """The ids of one text, a run at a time. There is at least one run."""
    chunks = _gathered(parts)
    head = next(chunks)
    opening = _OPENING.match(head)
    if len(head) < _PART or (not opening and head.lstrip().startswith("{")):
        yield _parse("".join([head, *chunks]))
        return
    held = ""
    for chunk in itertools.chain([head[opening.end() if opening else 0 :]], chunks):
        inside, closing, rest = chunk.partition("]") if opening else (chunk, "", "")
        if opening and closing:
            yield _numbers(held + inside)
            _check_end(opening[1], itertools.chain([rest], chunks))
            return
        inside = held + inside
        end = max(len(inside.rstrip("-0123456789")), len(inside) - 64)
        yield _numbers(inside[:end])
        held = inside[end:]  # The last number may go on in the next chunk.
    if opening:
        raise ValueError("the list of ids has no end: the input may have been cut short")
    yield _numbers(held)


def _check_end(opening: str, rest: Iterator[str]) -> None:
    """What follows the ids must complete the JSON value. Its many strings are not kept."""
    outline, held = [opening, "]"], ""
    for chunk in rest:
        whole = re.match(f'(?:[^"]++|{_STRING})*+', held := held + chunk)
        end = whole.end() if whole else 0
        outline.append(re.sub(r'""(\s*,\s*""(?=\s*,))++', '""', re.sub(_STRING, '""', held[:end])))
        held = held[end:]
    try:
        json.loads("".join([*outline, held]))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON after the ids ({getattr(error, 'msg', error)})") from None


def _parts(source: TextIO) -> Iterator[str]:
    """Lines, and long ones in several parts."""
    return iter(lambda: source.readline(_PART), "")


def _checked(parts: Iterator[str], name: str) -> Iterator[str]:
    line = 1
    for part in parts:
        if not part.isascii() and re.search("[\ud800-\udfff]", part):
            raise FileError(name, "this is not UTF-8 text. Save the file as UTF-8.", line)
        line += part.endswith("\n")
        yield part


def _is_one_text(parts: Iterator[str], read: TextIO) -> bool:
    """Whether the lines are a column of ids, or one list or JSON value wrapped over them.

    The parts that it takes to tell are written to `read`.
    """
    single_ids = 0
    for part in parts:
        read.write(part)
        if (line := part.strip()).isdecimal():
            single_ids += 1
        elif line:
            return not single_ids and part.endswith("\n") and _wraps(line[0], line[-1])
    return single_ids != 1


def _wraps(first: str, last: str) -> bool:
    """Whether a line with these characters at its two ends goes on in the next."""
    return last == "," or (first in ("[", "{") and last not in ("]", "}"))


def _lines(parts: Iterator[str]) -> Iterator[tuple[int, Iterable[str]]]:
    """The parts of each line, after its number. Empty lines at the end are left out."""

    def line_from(first: str, may_wrap: bool) -> Iterator[str]:
        last = ""
        for part in itertools.chain([first], parts):
            yield part
            last = part.rstrip()[-1:] or last
            if part.endswith("\n"):
                break
        # A first line that is too long for `_is_one_text` to judge.
        if may_wrap and _wraps(first.lstrip()[:1], last):
            yield from parts

    done = 0
    for number, first in enumerate(parts, 1):
        if first != "\n":
            yield from ((empty, ()) for empty in range(done + 1, number))
            yield number, (line := line_from(first, not done))
            done = number
            for _ in line:
                pass


def _gathered(parts: Iterable[str]) -> Iterator[str]:
    """The same text in chunks, of which only the last is shorter than `_PART`."""
    held = io.StringIO()
    for part in parts:
        held.write(part)
        if held.tell() >= _PART:
            yield held.getvalue()
            held = io.StringIO()
    yield held.getvalue()


def _parse(text: str) -> list[int]:
    text = text.strip()
    if not text.startswith("{"):
        return _numbers(text[1:-1] if text[:1] + text[-1:] == "[]" else text)
    try:
        found = json.loads(text).get("ids")
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON ({error})") from None
    if not isinstance(found, list) or not all(type(id_) is int for id_ in found):
        raise ValueError('expected an object with "ids", a list of whole numbers')
    return found


def _numbers(text: str) -> list[int]:
    words = text.replace(",", " ").replace(";", " ").split()
    for word in itertools.filterfalse(re.compile("-?[0-9]{1,30}").fullmatch, words):
        raise ValueError(
            f"{word[:40]!r} is not an id: expected whole numbers between spaces or commas"
        )
    return list(map(int, words))
