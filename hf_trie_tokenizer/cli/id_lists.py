"""Reading ids as people write them, in bounded memory."""

import io
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, TextIO

import ijson

from ..corpus.blocks import as_text_file
from ..support.errors import FileError
from ..support.text import as_utf8_blocks

_PART = 2**18  # The characters that are read, and parsed, at a time.
_RUN = 2**16  # The ids that are decoded at a time.
_ID = re.compile("-?[0-9]{1,30}")
_NOT_IDS = 'expected an object with one "ids", a list of whole numbers'
Runs = Iterator[list[int]]


def texts_in(file: BinaryIO, name: str) -> Iterator[tuple[str, Runs]]:
    """The ids of each text, after the words that say where they stand. Use them up in turn."""
    blocks = iter(lambda: file.read(io.DEFAULT_BUFFER_SIZE), b"")
    source = as_text_file(as_utf8_blocks(next(blocks, b""), blocks), newline=None)
    parts = _checked(_parts(source), name)
    with tempfile.SpooledTemporaryFile(_PART, "w+", encoding="utf-8") as start:
        is_one_text = _is_one_text(parts, start)  # type: ignore[arg-type]
        start.seek(0)
        if is_one_text:
            yield f"{name}: ", runs_of(itertools.chain(iter(lambda: start.read(_PART), ""), parts))
        else:
            parts = itertools.chain(_parts(start), parts)  # type: ignore[arg-type]
            yield from ((f"{name}, line {n}: ", runs_of(line)) for n, line in _lines(parts))


def runs_of(parts: Iterable[str]) -> Runs:
    """The ids of one text, a run at a time. There is at least one run."""
    parts = iter(parts)
    head = next(filter(None, map(str.lstrip, parts)), "")
    if head.startswith("{"):
        ids = _ids_in_object(itertools.chain([head], parts))
    else:
        # A list need not be JSON, since NumPy prints one without commas.
        inside = itertools.chain([head.removeprefix("[")], parts)
        ids = itertools.chain.from_iterable(_plain_ids(inside, is_list=head.startswith("[")))
    yield list(itertools.islice(ids, _RUN))
    while run := list(itertools.islice(ids, _RUN)):
        yield run


def _ids_in_object(parts: Iterable[str]) -> Iterator[int]:
    events, depth, is_found = _json_events(parts), 0, False
    for event, value in events:
        if event in ("start_map", "end_map"):
            depth += 1 if event == "start_map" else -1
        elif depth == 1 and event == "map_key" and value == "ids":
            if is_found or next(events)[0] != "start_array":
                raise ValueError(_NOT_IDS)
            is_found = True
            for _, id_ in iter(events.__next__, ("end_array", None)):
                if type(id_) is not int:
                    raise ValueError(_NOT_IDS)
                yield id_
    if not is_found:
        raise ValueError(_NOT_IDS)


def _json_events(parts: Iterable[str]) -> Iterator[tuple[str, Any]]:
    events = ijson.sendable_list()
    # Without `use_float`, a number of thousands of digits makes ijson raise a `SystemError`.
    parser = ijson.basic_parse_coro(events, use_float=True)
    try:
        for part in parts:
            parser.send(part.encode())
            yield from events
            events.clear()
        parser.close()
    except (ijson.JSONError, UnicodeError) as error:
        # The lines after the first quote the input.
        raise ValueError(f"not valid JSON ({str(error).splitlines()[0]})") from None


def _plain_ids(parts: Iterable[str], *, is_list: bool) -> Runs:
    last = ""  # The last word so far may go on in the next part, or close the list.
    for part in parts:
        text = (last + part).replace(",", " ").replace(";", " ")
        words = text.split()
        last = words.pop() if words and len(words[-1]) < 64 else ""
        if text[-1:].isspace():
            last += " "
        yield _numbers(words)
    if is_list:
        if not last.rstrip().endswith("]"):
            raise ValueError("the list of ids has no end: the input may have been cut short")
        last = last.rstrip().removesuffix("]")
    yield _numbers(last.split())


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
        if not (first.isspace() and first.endswith("\n")):
            yield from ((empty, ()) for empty in range(done + 1, number))
            yield number, (line := line_from(first, not done))
            done = number
            for _ in line:
                pass


def _numbers(words: list[str]) -> list[int]:
    for word in itertools.filterfalse(_ID.fullmatch, words):
        raise ValueError(
            f"{word[:40]!r} is not an id: expected whole numbers between spaces or commas"
        )
    return list(map(int, words))
