"""Reads a byte range of a stored file as UTF-8, in blocks or in whole lines.

This module decompresses and transcodes. It also moves both ends of a range to record boundaries, so
that workers can read the ranges of one file without losing or repeating a record.
"""

import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from ..support.files import refuse_lfs_pointer
from ..support.text import UTF8, as_utf8_blocks, codec_of
from ..support.threads import prefetch
from .compression import compression_of, decompressed
from .inputs import File
from .names import COMPRESSED_SUFFIXES
from .reading import BLOCK_BYTES, Reading, too_long

_HEAD_BYTES = 4096


def plain_head(file: File) -> bytes | None:
    """Returns the first bytes of a file, or None if it is compressed or is UTF-16 or UTF-32.

    Only an uncompressed UTF-8 file can be read from an offset in the middle. A byte order mark is
    not part of the result.
    """
    if file.name.lower().endswith(COMPRESSED_SUFFIXES):
        return None
    with file.open() as stored:
        head = stored.read(len(codecs.BOM_UTF8) + _HEAD_BYTES)
    is_plain = not compression_of(head) and codec_of(head) == UTF8
    return head.removeprefix(codecs.BOM_UTF8)[:_HEAD_BYTES] if is_plain else None


def peeked(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Returns up to `_HEAD_BYTES` from the start of `blocks`, and an iterator over all the data."""
    head = _read_head(blocks := filter(None, blocks))
    return head[:_HEAD_BYTES], itertools.chain([head], blocks)


def as_text_file(blocks: Iterator[bytes], newline: str | None = "") -> io.TextIOWrapper:
    """Wraps blocks of UTF-8 in a text file object.

    Invalid bytes are decoded to surrogates, so that the caller can report them with a line number.
    `newline` has the same meaning as in `open`. Its default leaves line ends unchanged.
    """
    buffered = io.BufferedReader(_BlockFile(blocks))
    return io.TextIOWrapper(buffered, "utf-8", "surrogateescape", newline=newline)


class _BlockFile(io.RawIOBase):
    """Presents an iterator of blocks as a readable binary file."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._block = filter(None, blocks), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._block.readinto(buffer):
            return count
        self._block = io.BytesIO(next(self._blocks, b""))
        return self._block.readinto(buffer)


def utf8_blocks(reading: Reading) -> Iterator[bytes]:
    """Yields the content of the reading's range, decompressed and transcoded to UTF-8.

    The bytes are not validated, and a block may end inside a character. A byte order mark is
    removed only at the start of the file. A range that starts later must be in a file that
    `plain_head` accepts.
    """
    file = reading.file
    with _open_stored(reading) as stored:
        blocks = _stored_blocks(reading, stored)
        if reading.start:
            yield from blocks
            return
        head = _read_head(blocks)
        if reading.options.format != "text":
            refuse_lfs_pointer(file.name, head)
        if file.size < 10 and file.name.lower().endswith(COMPRESSED_SUFFIXES):
            raise ValueError(f"{file.name} is cut short: get a fresh copy")
        for _ in range(2):  # A server may compress a file that is already compressed.
            if codec := compression_of(head):
                blocks = decompressed(itertools.chain([head], blocks), codec, file.name)
                # Remote files get no background thread, because Ctrl-C could not interrupt a thread
                # that is waiting for a server.
                if reading.has_spare_core and not file.remote:
                    blocks = prefetch(blocks)
                head = _read_head(blocks)
        yield from as_utf8_blocks(head, blocks)


def refuse_damaged_archive(reading: Reading) -> None:
    """Decompresses a file to its end, and raises a `ValueError` if the file is damaged."""
    with _open_stored(reading) as stored:
        head = _read_head(blocks := _stored_blocks(reading, stored))
        if codec := compression_of(head):
            for _ in decompressed(itertools.chain([head], blocks), codec, reading.file.name):
                pass


def line_chunks(reading: Reading, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Regroups blocks into chunks of whole lines, and rejects lines that are over the size limit.

    The caller must pass each chunk's number of lines to `reading.take_lines` before it asks for the
    next chunk. Otherwise errors would give the wrong line number.
    """
    pending, pending_bytes = list[bytes](), 0
    limit = reading.options.max_record_bytes
    for block in blocks:
        # No block is longer than the limit, so only a line that began in an earlier block can
        # exceed the limit.
        first_end, last_end = block.find(b"\n") + 1, block.rfind(b"\n") + 1
        was_too_long = pending_bytes > limit
        pending_bytes += len(block[: first_end or None].rstrip(b"\r\n"))
        if pending_bytes > limit:
            pending.clear()
            if not was_too_long:
                reading.reject(too_long(limit), reading.next_line)
        if first_end:
            # A skipped line is replaced by a blank line, so that later lines keep their numbers.
            start = first_end - 1 if pending_bytes > limit else 0
            yield b"".join([*pending, memoryview(block)[start:last_end]])
            pending, pending_bytes = [block[last_end:]], len(block) - last_end
        elif pending_bytes <= limit:
            pending.append(block)
    if last := b"".join(pending):
        yield last


def numbered_lines(reading: Reading, blocks: Iterable[bytes]) -> Iterator[tuple[int, list[bytes]]]:
    """Yields each chunk of whole lines as its first line number and a list of lines."""
    for lines in map(lines_of, line_chunks(reading, blocks)):
        yield reading.take_lines(len(lines)), lines


def lines_of(chunk: bytes) -> list[bytes]:
    """Splits a chunk after each LF. The lines keep their line ends."""
    return io.BytesIO(chunk).readlines()  # `readlines` is several times as fast as `split`.


def _open_stored(reading: Reading) -> BinaryIO:
    return reading.file.open(until=reading.stop)


def _stored_blocks(reading: Reading, stored: BinaryIO) -> Iterator[bytes]:
    """Yields the stored bytes of the records that belong to the reading's range.

    A separator is a line end, or a blank line if the records are paragraphs. A record belongs to
    the range in which the separator before it starts. The first record belongs to the range at
    offset 0.
    """
    file, start, stop = reading.file, reading.start, reading.stop
    is_paragraphs = file.format == "text" and reading.options.split == "paragraph"
    separator = re.compile(rb"\n\r?\n" if is_paragraphs else rb"\n")
    if start and not (start := _end_of_separator(stored, separator, start, stop)):
        return
    reading.first_byte = reading.position = start
    yield from _blocks_until(reading, stored, stop)
    # The last record may extend past the range. Its end is searched for one block at a time, so
    # that the caller can refuse a huge record without reading all of it.
    while stop < file.size:
        ahead = min(stop + BLOCK_BYTES, file.size)
        end = _end_of_separator(stored, separator, stop, ahead)
        yield from _blocks_until(reading, stored, end or ahead)
        stop = file.size if end else ahead


def _blocks_until(reading: Reading, stored: BinaryIO, stop: int) -> Iterator[bytes]:
    """Yields the bytes from `reading.position` to `stop`, and advances that position."""
    stored.seek(reading.position)
    while reading.position < stop:
        if not (block := stored.read(min(BLOCK_BYTES, stop - reading.position))):
            raise ValueError(f"{reading.file.name} became shorter while it was read")
        reading.position += len(block)
        yield block


def _end_of_separator(stored: BinaryIO, separator: re.Pattern[bytes], start: int, stop: int) -> int:
    """Returns the offset after the first separator that starts in `[start, stop)`, or else 0."""
    for at in range(start, stop, 2**16):
        stored.seek(at)
        size = min(2**16, stop - at)
        # A separator has up to three bytes, so two more bytes complete one that starts at the end.
        if (found := separator.search(stored.read(size + 2))) and found.start() < size:
            return at + found.end()
    return 0


def _read_head(blocks: Iterator[bytes]) -> bytes:
    """Consumes and joins blocks until there are enough bytes to detect a format."""
    head = b""
    while len(head) < _HEAD_BYTES and (block := next(blocks, b"")):
        head += block
    return head
