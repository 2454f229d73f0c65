"""Parses the input of `hf-trie decode`, in bounded memory.

The ids of a text are plain numbers, a list in brackets, or a JSON object with the key "ids". The
input is read in *parts*: a part is one line, or a slice of a line that is too long to hold.
"""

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

_PART_SIZE = 2**18  # This many characters are read and parsed at a time.
_BATCH_SIZE = 2**16  # This many ids are decoded at a time.
_ID = re.compile("-?[0-9]{1,30}")
_NOT_IDS = 'expected an object with one "ids", a list of whole numbers'
IdBatches = Iterator[list[int]]


def texts_in(file: BinaryIO, name: str) -> Iterator[tuple[str, IdBatches]]:
    """Yields, for each text in a file, a prefix for error messages and the batches of its ids.

    All texts read from one stream, so the caller must consume each text before it takes the next.
    """
    blocks = iter(lambda: file.read(io.DEFAULT_BUFFER_SIZE), b"")
    source = as_text_file(as_utf8_blocks(next(blocks, b""), blocks), newline=None)
    parts = _checked_utf8(_parts(source), name)
    with tempfile.SpooledTemporaryFile(_PART_SIZE, "w+", encoding="utf-8") as lookahead:
        is_one_text = _is_one_text(parts, lookahead)  # type: ignore[arg-type]
        lookahead.seek(0)
        if is_one_text:
            buffered = iter(lambda: lookahead.read(_PART_SIZE), "")
            yield f"{name}: ", parse_ids(itertools.chain(buffered, parts))
        else:
            parts = itertools.chain(_parts(lookahead), parts)  # type: ignore[arg-type]
            for number, line in _lines(parts):
                yield f"{name}, line {number}: ", parse_ids(line)


def parse_ids(parts: Iterable[str]) -> IdBatches:
    """Yields the ids of one text in batches. A text without ids gives one empty batch."""
    parts = iter(parts)
    head = next(filter(None, map(str.lstrip, parts)), "")
    if head.startswith("{"):
        ids = _ids_in_object(itertools.chain([head], parts))
    else:
        # A list need not be JSON, since NumPy prints one without commas.
        inside = itertools.chain([head.removeprefix("[")], parts)
        ids = itertools.chain.from_iterable(_plain_ids(inside, is_list=head.startswith("[")))
    yield list(itertools.islice(ids, _BATCH_SIZE))
    while batch := list(itertools.islice(ids, _BATCH_SIZE)):
        yield batch


def _ids_in_object(parts: Iterable[str]) -> Iterator[int]:
    """Yields the numbers under the top-level key "ids" of a JSON object."""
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
    """Yields ijson's events for one JSON value that arrives in parts."""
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
        # Only the first line of ijson's message is kept, since the others quote the input.
        raise ValueError(f"not valid JSON ({str(error).splitlines()[0]})") from None


def _plain_ids(parts: Iterable[str], *, is_list: bool) -> IdBatches:
    """Yields the numbers between spaces, commas or semicolons, in one list for each part.

    With `is_list`, the caller has removed the opening bracket, and the closing one must end the
    text.
    """
    # The last word of a part is held back, since it may continue in the next part or close the
    # list. A word of 64 characters cannot be an id, so it is refused at once.
    last = ""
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
    """Returns an iterator over the lines of `source`, which cuts a long line into several parts."""
    return iter(lambda: source.readline(_PART_SIZE), "")


def _checked_utf8(parts: Iterator[str], name: str) -> Iterator[str]:
    """Passes the parts on, and refuses a surrogate, which stands for a byte that is not UTF-8."""
    line = 1
    for part in parts:
        if not part.isascii() and re.search("[\ud800-\udfff]", part):
            raise FileError(name, "this is not UTF-8 text. Save the file as UTF-8.", line)
        if part.endswith("\n"):
            line += 1
        yield part


def _is_one_text(parts: Iterator[str], lookahead: TextIO) -> bool:
    """Returns whether the whole input is one text, and not one text on each line.

    It is one text if it is a column of single ids, or if its first line continues on the next. The
    parts that are consumed to decide this are written to `lookahead`, so the caller can read them
    again.
    """
    single_ids = 0
    for part in parts:
        lookahead.write(part)
        if (line := part.strip()).isdecimal():
            single_ids += 1
        elif line:
            return (
                not single_ids
                and part.endswith("\n")
                and _continues_on_next_line(line[0], line[-1])
            )
    # An empty input is one empty text. A lone id is read as a line, like the output of `encode`.
    return single_ids != 1


def _continues_on_next_line(first: str, last: str) -> bool:
    """Returns whether a line with this first and last character continues on the next line."""
    return last == "," or (first in ("[", "{") and last not in ("]", "}"))


def _lines(parts: Iterator[str]) -> Iterator[tuple[int, Iterable[str]]]:
    """Yields the number and the parts of each line.

    An empty line is a text without ids, but empty lines at the end of the input are left out.
    """

    def line_from(first: str, may_wrap: bool) -> Iterator[str]:
        last = ""
        for part in itertools.chain([first], parts):
            yield part
            last = part.rstrip()[-1:] or last
            if part.endswith("\n"):
                break
        # `_is_one_text` cannot see the end of a first line that is longer than one part. If that
        # line turns out to continue, the rest of the input belongs to the same text.
        if may_wrap and _continues_on_next_line(first.lstrip()[:1], last):
            yield from parts

    previous_number = 0
    for number, first in enumerate(parts, 1):
        if not (first.isspace() and first.endswith("\n")):
            yield from ((empty, ()) for empty in range(previous_number + 1, number))
            line = line_from(first, may_wrap=previous_number == 0)
            yield number, line
            previous_number = number
            # Skip whatever the caller left unread, so that the next part starts a line.
            for _ in line:
                pass


def _numbers(words: list[str]) -> list[int]:
    """Converts words to ids, and refuses the first word that is not a whole number."""
    for word in itertools.filterfalse(_ID.fullmatch, words):
        raise ValueError(
            f"{word[:40]!r} is not an id: expected whole numbers between spaces or commas"
        )
    return list(map(int, words))
