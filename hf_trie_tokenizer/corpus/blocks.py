"""From a range of a stored file to UTF-8, in blocks or in lines."""

import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from ..support.files import refuse_lfs_pointer
from ..support.text import UTF8, as_utf8_blocks, codec_of
from ..support.threads import one_ahead
from .compression import compression_of, decompressed
from .inputs import File
from .names import COMPRESSED_SUFFIXES
from .reading import BLOCK_BYTES, Reading, too_long

_HEAD_BYTES = 4096


def plain_head(file: File) -> bytes | None:
    """The start of a file that is stored as UTF-8, so that its ranges can be read by themselves."""
    if file.name.lower().endswith(COMPRESSED_SUFFIXES):
        return None
    with file.open() as stored:
        head = stored.read(len(codecs.BOM_UTF8) + _HEAD_BYTES)
    is_plain = not compression_of(head) and codec_of(head) == UTF8
    return head.removeprefix(codecs.BOM_UTF8)[:_HEAD_BYTES] if is_plain else None


def peeked(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The start of the blocks, whatever their sizes, and all of them."""
    head = _head(blocks := filter(None, blocks))
    return head[:_HEAD_BYTES], itertools.chain([head], blocks)


def as_text_file(blocks: Iterator[bytes], newline: str | None = "") -> io.TextIOWrapper:
    """By default line ends stay as they are, and invalid bytes become surrogates."""
    buffered = io.BufferedReader(_BlockFile(blocks))
    return io.TextIOWrapper(buffered, "utf-8", "surrogateescape", newline=newline)


class _BlockFile(io.RawIOBase):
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
    """Not validated. Only a byte order mark at the start of the file is left out."""
    file = reading.file
    with _opened(reading) as stored:
        blocks = _stored_blocks(reading, stored)
        if reading.start:
            yield from blocks
            return
        head = _head(blocks)
        if reading.options.format != "text":
            refuse_lfs_pointer(file.name, head)
        if file.size < 10 and file.name.lower().endswith(COMPRESSED_SUFFIXES):
            raise ValueError(f"{file.name} is cut short: get a fresh copy")
        for _ in range(2):  # A server may compress what is compressed already.
            if codec := compression_of(head):
                blocks = decompressed(itertools.chain([head], blocks), codec, file.name)
                # A thread that waits for a server could not be interrupted.
                if reading.has_spare_core and not file.remote:
                    blocks = one_ahead(blocks)
                head = _head(blocks)
        yield from as_utf8_blocks(head, blocks)


def refuse_damaged_archive(reading: Reading) -> None:
    """Reads a compressed file to its end, for the error that this may raise."""
    with _opened(reading) as stored:
        head = _head(blocks := _stored_blocks(reading, stored))
        if codec := compression_of(head):
            for _ in decompressed(itertools.chain([head], blocks), codec, reading.file.name):
                pass


def line_runs(reading: Reading, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Gives runs of whole lines. The caller counts them, with `reading.take_lines`."""
    held, held_bytes = list[bytes](), 0
    limit = reading.options.max_record_bytes
    for block in blocks:
        # No block is longer than the limit, so only the line that began before it can be.
        first_end, last_end = block.find(b"\n") + 1, block.rfind(b"\n") + 1
        was_too_long = held_bytes > limit
        held_bytes += len(block[: first_end or None].rstrip(b"\r\n"))
        if held_bytes > limit:
            held.clear()
            if not was_too_long:
                reading.reject(too_long(limit), reading.next_line)
        if first_end:
            # A line that was too long leaves a blank one.
            start = first_end - 1 if held_bytes > limit else 0
            yield b"".join([*held, memoryview(block)[start:last_end]])
            held, held_bytes = [block[last_end:]], len(block) - last_end
        elif held_bytes <= limit:
            held.append(block)
    if last := b"".join(held):
        yield last


def numbered_lines(reading: Reading, blocks: Iterable[bytes]) -> Iterator[tuple[int, list[bytes]]]:
    """Gives runs of lines, each after the number of its first line."""
    for lines in map(lines_of, line_runs(reading, blocks)):
        yield reading.take_lines(len(lines)), lines


def lines_of(run: bytes) -> list[bytes]:
    return io.BytesIO(run).readlines()  # This is several times as fast as `split`.


def _opened(reading: Reading) -> BinaryIO:
    return reading.file.open(until=reading.stop)


def _stored_blocks(reading: Reading, stored: BinaryIO) -> Iterator[bytes]:
    file, start, stop = reading.file, reading.start, reading.stop
    is_paragraphs = file.format == "text" and reading.options.split == "paragraph"
    separator = re.compile(rb"\n\r?\n" if is_paragraphs else rb"\n")
    # A range owns what follows each separator that starts in it.
    if start and not (start := _end_of_separator(stored, separator, start, stop)):
        return
    reading.first_byte = reading.position = start
    yield from _blocks_until(reading, stored, stop)
    # The last record is followed a step at a time, so that an endless one is refused early.
    while stop < file.size:
        ahead = min(stop + BLOCK_BYTES, file.size)
        end = _end_of_separator(stored, separator, stop, ahead)
        yield from _blocks_until(reading, stored, end or ahead)
        stop = file.size if end else ahead


def _blocks_until(reading: Reading, stored: BinaryIO, stop: int) -> Iterator[bytes]:
    stored.seek(reading.position)
    while reading.position < stop:
        if not (block := stored.read(min(BLOCK_BYTES, stop - reading.position))):
            raise ValueError(f"{reading.file.name} became shorter while it was read")
        reading.position += len(block)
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
