"""From a range of a stored file to UTF-8, in blocks or in lines."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from ..support.files import refuse_lfs_pointer
from ..support.text import UTF8, as_utf8_blocks, codec_of
from .compression import compression_of, decompressed
from .inputs import COMPRESSED_SUFFIXES, File
from .reading import BLOCK_BYTES, Reading, ReadOptions, too_long

_HEAD_BYTES = 4096


def is_divisible(file: File, options: ReadOptions) -> bool:
    """Whether ranges of a text or JSONL file can be read by themselves."""
    is_one_document = file.format == "text" and options.split == "file"
    if is_one_document or file.name.lower().endswith(COMPRESSED_SUFFIXES):
        return False
    with file.open() as stored:
        try:
            # The end comes first, or a cache might answer for a server that cannot seek.
            stored.seek(file.size - 1)
            stored.read(1)
            stored.seek(0)
        except (OSError, ValueError):
            return False
        head = stored.read(16)
    return not compression_of(head) and codec_of(head) == UTF8


def utf8_blocks(reading: Reading) -> Iterator[bytes]:
    """Not validated. Only a byte order mark at the start of the file is left out."""
    file = reading.file
    with file.open(seekable=(reading.start, reading.stop) != (0, file.size)) as stored:
        blocks = _stored_blocks(reading, stored)
        if reading.start:
            yield from blocks
            return
        head = _head(blocks)
        if reading.options.format != "text":
            refuse_lfs_pointer(file.name, head)
        if codec := compression_of(head):
            blocks = decompressed(itertools.chain([head], blocks), codec, file.name)
            head = _head(blocks)
        elif file.size < 10 and file.name.lower().endswith(COMPRESSED_SUFFIXES):
            raise ValueError(f"{file.name} is cut short: get a fresh copy")
        yield from as_utf8_blocks(head, blocks)


def refuse_damaged_archive(reading: Reading) -> None:
    """Reads a compressed file to its end, for the error that this may raise."""
    with reading.file.open(seekable=False) as stored:
        head = _head(blocks := _stored_blocks(reading, stored))
        if codec := compression_of(head):
            for _ in decompressed(itertools.chain([head], blocks), codec, reading.file.name):
                pass


def numbered_lines(reading: Reading, blocks: Iterable[bytes]) -> Iterator[tuple[int, list[bytes]]]:
    """Runs of lines with their ends, each after the number of its first line."""
    number, held, held_bytes = 1, [b""], 0
    limit = reading.options.max_record_bytes
    for block in blocks:
        lines = io.BytesIO(block).readlines()  # Several times faster than `split`.
        if not lines:
            continue
        was_too_long = held_bytes > limit
        held_bytes += len(lines[0].rstrip(b"\r\n"))
        if held_bytes <= limit:
            held.append(lines[0])
        elif not was_too_long:
            held.clear()
            reading.reject(too_long(limit), number)
        if not lines[0].endswith(b"\n"):
            continue
        lines[0] = b"".join(held) or b"\n"
        held = [b"" if lines[-1].endswith(b"\n") else lines.pop()]
        held_bytes = len(held[0])
        yield number, lines
        number += len(lines)
    if last := b"".join(held):
        yield number, [last]


def _stored_blocks(reading: Reading, stored: BinaryIO) -> Iterator[bytes]:
    file, start, stop = reading.file, reading.start, reading.stop
    is_paragraphs = file.format == "text" and reading.options.split == "paragraph"
    separator = re.compile(rb"\n\r?\n" if is_paragraphs else rb"\n")
    # A range owns what follows each separator that starts in it.
    if start and not (start := _end_of_separator(stored, separator, start, stop)):
        return
    reading.first_byte = reading.position = start
    request = BLOCK_BYTES if file.system is None else 8 * BLOCK_BYTES  # Each costs a round trip.
    # The last record is followed a step at a time, so that an endless one is refused early.
    while stop < file.size:
        ahead = min(stop + request, file.size)
        if end := _end_of_separator(stored, separator, stop, ahead):
            stop = end
            break
        yield from _blocks_until(reading, stored, stop := ahead, request)
    yield from _blocks_until(reading, stored, stop, request)


def _blocks_until(reading: Reading, stored: BinaryIO, stop: int, request: int) -> Iterator[bytes]:
    if stored.tell() != reading.position:
        stored.seek(reading.position)
    while reading.position < stop:
        if not (data := stored.read(min(request, stop - reading.position))):
            raise ValueError(f"{reading.file.name} became shorter while it was read")
        for at in range(0, len(data), BLOCK_BYTES):
            reading.position += len(block := data[at : at + BLOCK_BYTES])
            yield block


def _end_of_separator(stored: BinaryIO, separator: re.Pattern[bytes], start: int, stop: int) -> int:
    """Of the first that starts in the range. 0 if there is none."""
    for at in range(start, stop, 2**16):
        stored.seek(at)
        size = min(2**16, stop - at)
        if (found := separator.search(stored.read(size + 2))) and found.start() < size:
            return at + found.end()
    return 0


def _head(blocks: Iterator[bytes]) -> bytes:
    """Takes enough of the first blocks to tell what a file holds."""
    head = b""
    while len(head) < _HEAD_BYTES and (block := next(blocks, b"")):
        head += block
    return head
