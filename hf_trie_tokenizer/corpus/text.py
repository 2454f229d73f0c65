"""Plain text: a document is a file, a line or a paragraph."""

import codecs
import itertools
import re
from collections.abc import Iterator

from ..support.text import NOT_TEXT, is_binary
from .blocks import numbered_lines, refuse_damaged_archive, utf8_blocks
from .names import is_source_code
from .reading import BLOCK_BYTES, BadRecordError, Batch, Fault, Reading, not_utf8, too_long

# Decoding shrinks its buffer afterwards. With parts of a megabyte that fragments the heap, and
# memory grows with the document.
_PART_BYTES = 2**14
_JSON_OBJECT = rb'\{\s*"(?:[^"\\\n]|\\.)*"\s*:'


class _BadFileError(Exception):
    """With a `BadRecordError` and its line."""


def read(reading: Reading) -> Iterator[Batch]:
    split = reading.options.split
    try:
        if split == "file":
            yield from _whole(reading)
        else:
            yield from (_lines if split == "line" else _paragraphs)(reading)
    except _BadFileError as error:
        reading.reject(*error.args)
        refuse_damaged_archive(reading)  # Damage can show as bad text long before a checksum fails.


def _whole(reading: Reading) -> Iterator[Batch]:
    parts = _decoded(reading)
    start, size = [], 0
    for part in parts:
        start.append(part)
        if (size := size + len(part)) > BLOCK_BYTES:
            break
    else:
        yield Batch(["".join(start)])
        return
    if reading.options.skip_bad:
        # A part cannot be taken back, so a long file is checked before any of it is given out.
        for _ in parts:
            pass
        start, parts = [], _decoded(reading)
    for part in itertools.chain(start, parts):
        yield Batch([part], ends_document=False)
    yield Batch([""])


def _decoded(reading: Reading) -> Iterator[str]:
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


def _lines(reading: Reading) -> Iterator[Batch]:
    for first, lines in numbered_lines(reading, _with_lf(_text_blocks(reading))):
        texts = (_text(reading, line, number) for number, line in enumerate(lines, first))
        yield Batch(list(filter(None, texts)))


def _paragraphs(reading: Reading) -> Iterator[Batch]:
    held: list[bytes] = []
    start, size, limit = 0, 0, reading.options.max_record_bytes
    runs = numbered_lines(reading, _with_lf(_text_blocks(reading)))
    for first, lines in itertools.chain(runs, [(0, [b"\n"])]):
        texts = []
        for number, line in enumerate(lines, first):
            if line.isspace():
                if held:
                    texts.append(_text(reading, b"".join(held), start))
                held, size = [], 0
            elif size <= limit:
                start = start if held else number
                held.append(line)
                if (size := size + len(line)) > limit:
                    held = []
                    reading.reject(too_long(limit), start)
        yield Batch(list(filter(None, texts)))


def _text(reading: Reading, record: bytes, first_line: int) -> str | None:
    try:
        return record.decode().removesuffix("\n")
    except UnicodeDecodeError as error:
        reading.reject(not_utf8(error), first_line + record.count(b"\n", 0, error.start))
        return None


def _with_lf(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """CRLF and CR become LF."""
    after_cr = False
    for block in filter(None, blocks):
        rest, after_cr = block.removeprefix(b"\n") if after_cr else block, block.endswith(b"\r")
        yield rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in rest else rest


def _text_blocks(reading: Reading) -> Iterator[bytes]:
    """Almost anything can be read as text, so look for signs that it is something else."""
    blocks = utf8_blocks(reading)
    head = next(blocks, b"")
    if reading.start == 0 and reading.options.format is None:
        if _holds_records(reading, head[:65536]):
            raise ValueError(
                f"{reading.file.name}: this looks like JSONL or a JSON array, but its name says "
                "plain text. Use --input-format jsonl with --field, or else --input-format text "
                "(format= and field= in Python)."
            )
        if head.startswith(b"PAR1\x15"):
            raise _other_format(reading, "Parquet")
        if is_binary(head):
            raise _other_format(reading, NOT_TEXT)
    yield head
    yield from blocks


def _holds_records(reading: Reading, head: bytes) -> bool:
    """Whatever their fields."""
    lines = head.strip().splitlines()[:100]
    is_object = [re.match(rb"\s*" + _JSON_OBJECT, line) is not None for line in lines]
    if sum(is_object) > max(1, len(lines) / 2):
        return True
    if is_source_code(reading.file.name) and not reading.file.name.endswith(".jl"):
        # A notebook or a source map is one object, and is meant as text.
        field = re.escape(reading.options.fields[0].encode("utf-8", "replace"))
        return any(is_object[:1]) and re.search(rb'"%b": ?"' % field, lines[0]) is not None
    return any(is_object[:1]) or re.match(rb"\s*\[\s*" + _JSON_OBJECT, head) is not None


def _other_format(reading: Reading, kind: str) -> Exception:
    explanation = (
        f"this looks like {kind}, but its name says plain text. Leave it out, save it as UTF-8, "
        "or name the format with --input-format (format= in Python)"
    )
    if reading.options.split == "file" and kind is NOT_TEXT:
        return _BadFileError(BadRecordError(Fault.FILE_NOT_TEXT, explanation), 1)
    return ValueError(f"{reading.file.name}: {explanation}.")
