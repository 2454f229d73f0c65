"""Reads plain text, in which a document is a whole file, a line or a paragraph."""

import codecs
import itertools
import re
from collections.abc import Iterator

from ..support.text import NOT_TEXT, is_binary
from .blocks import numbered_lines, refuse_damaged_archive, utf8_blocks
from .names import is_source_code
from .reading import BLOCK_BYTES, BadRecordError, Batch, Fault, Reading, not_utf8, too_long

# Text is decoded in parts of this size. Python's decoder shrinks its output buffer afterwards. With
# parts of a megabyte that fragments the heap, and memory grows with the document.
_PART_BYTES = 2**14
# This matches the start of a JSON object, up to the colon after its first key.
_JSON_OBJECT = rb'\{\s*"(?:[^"\\\n]|\\.)*"\s*:'


class _BadFileError(Exception):
    """Rejects a whole text file. Its arguments are a `BadRecordError` and a line number."""


def read(reading: Reading) -> Iterator[Batch]:
    """Yields the documents in the reading's range, divided as the option `split` says."""
    split = reading.options.split
    try:
        if split == "file":
            yield from _read_whole_file(reading)
        else:
            yield from (_read_lines if split == "line" else _read_paragraphs)(reading)
    except _BadFileError as error:
        reading.reject(*error.args)
        # Damage to a compressed file can show as bad text long before a checksum fails, and such
        # damage must not be skipped.
        refuse_damaged_archive(reading)


def _read_whole_file(reading: Reading) -> Iterator[Batch]:
    """Yields a file as one document, in parts if it has over `BLOCK_BYTES` characters."""
    parts = _decoded_parts(reading)
    first_parts, size = [], 0
    for part in parts:
        first_parts.append(part)
        if (size := size + len(part)) > BLOCK_BYTES:
            break
    else:
        yield Batch(["".join(first_parts)])
        return
    if reading.options.skip_bad:
        # A part that was yielded cannot be taken back. So a long file is validated to its end
        # first, and then read again.
        for _ in parts:
            pass
        first_parts, parts = [], _decoded_parts(reading)
    for part in itertools.chain(first_parts, parts):
        yield Batch([part], ends_document=False)
    yield Batch([""])


def _decoded_parts(reading: Reading) -> Iterator[str]:
    """Yields the text of a file in small parts, and raises `_BadFileError` at invalid UTF-8."""
    decoder, line = codecs.getincrementaldecoder("utf-8")(), 1
    try:
        for block in _text_blocks(reading):
            for at in range(0, len(block), _PART_BYTES):
                yield decoder.decode(part := block[at : at + _PART_BYTES])
                line += part.count(b"\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise _BadFileError(not_utf8(error, Fault.FILE_NOT_UTF8), line) from None


def _read_lines(reading: Reading) -> Iterator[Batch]:
    """Yields each line that is not empty as a document, without its line end."""
    for first, lines in numbered_lines(reading, _with_lf(_text_blocks(reading))):
        texts = (_decode_record(reading, line, number) for number, line in enumerate(lines, first))
        yield Batch(list(filter(None, texts)))


def _read_paragraphs(reading: Reading) -> Iterator[Batch]:
    """Yields each run of lines between blank lines as a document."""
    paragraph: list[bytes] = []
    start_line, size = 0, 0
    limit = reading.options.max_record_bytes
    chunks = numbered_lines(reading, _with_lf(_text_blocks(reading)))
    # An extra blank line at the end completes the last paragraph.
    for first, lines in itertools.chain(chunks, [(0, [b"\n"])]):
        texts = []
        for number, line in enumerate(lines, first):
            if line.isspace():
                if paragraph:
                    texts.append(_decode_record(reading, b"".join(paragraph), start_line))
                paragraph, size = [], 0
            elif size <= limit:
                start_line = start_line if paragraph else number
                paragraph.append(line)
                if (size := size + len(line)) > limit:
                    paragraph = []
                    reading.reject(too_long(limit), start_line)
        yield Batch(list(filter(None, texts)))


def _decode_record(reading: Reading, record: bytes, first_line: int) -> str | None:
    """Decodes a line or a paragraph. If it is not UTF-8, this rejects it and returns None."""
    try:
        return record.decode().removesuffix("\n")
    except UnicodeDecodeError as error:
        reading.reject(not_utf8(error), first_line + record.count(b"\n", 0, error.start))
        return None


def _with_lf(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Converts CRLF and CR to LF, including a CRLF that is split between two blocks."""
    after_cr = False
    for block in filter(None, blocks):
        rest = block.removeprefix(b"\n") if after_cr else block
        after_cr = block.endswith(b"\r")
        yield rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in rest else rest


def _text_blocks(reading: Reading) -> Iterator[bytes]:
    """Yields a file's UTF-8 blocks, after checking that the file is not in some other format.

    Almost any file can be read as text without an error, so this looks for signs of JSON records,
    Parquet and binary data. The check is skipped if the user named the format.
    """
    blocks = utf8_blocks(reading)
    head = next(blocks, b"")
    if reading.start == 0 and reading.options.format is None:
        if _looks_like_json_records(reading, head[:65536]):
            raise ValueError(
                f"{reading.file.name}: this looks like JSONL or a JSON array, but its name says "
                "plain text. Use --input-format jsonl with --field, or else --input-format text "
                "(format= and field= in Python)."
            )
        if head.startswith(b"PAR1\x15"):
            raise _wrong_format_error(reading, "Parquet")
        if is_binary(head):
            raise _wrong_format_error(reading, NOT_TEXT)
    yield head
    yield from blocks


def _looks_like_json_records(reading: Reading, head: bytes) -> bool:
    """Returns whether the start of a file looks like JSONL or like a JSON array of objects.

    In general the objects need not have the wanted field. Source code is an exception: unless most
    of its lines start an object, its first line must have that field.
    """
    lines = head.strip().splitlines()[:100]
    is_object = [re.match(rb"\s*" + _JSON_OBJECT, line) is not None for line in lines]
    if sum(is_object) > max(1, len(lines) / 2):
        return True
    if is_source_code(reading.file.name) and not reading.file.name.endswith(".jl"):
        # A notebook or a source map is one JSON object, but is meant to be read as text.
        field = re.escape(reading.options.fields[0].encode("utf-8", "replace"))
        return any(is_object[:1]) and re.search(rb'"%b": ?"' % field, lines[0]) is not None
    return any(is_object[:1]) or re.match(rb"\s*\[\s*" + _JSON_OBJECT, head) is not None


def _wrong_format_error(reading: Reading, kind: str) -> Exception:
    """Returns the error for a file that is named as text but looks like `kind`.

    The error can be skipped only for binary data in a file that would be one document.
    """
    explanation = (
        f"this looks like {kind}, but its name says plain text. Leave it out, save it as UTF-8, "
        "or name the format with --input-format (format= in Python)"
    )
    if reading.options.split == "file" and kind is NOT_TEXT:
        return _BadFileError(BadRecordError(Fault.FILE_NOT_TEXT, explanation), 1)
    return ValueError(f"{reading.file.name}: {explanation}.")
