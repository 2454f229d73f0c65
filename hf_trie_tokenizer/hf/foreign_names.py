"""Interprets token names as other tokenizers spell them, such as `Ġthe` and `▁the`."""

import re
from collections.abc import Iterator

from ..core.config import Config
from ..formats.byte_level import from_byte_level
from ..support.text import utf8


def foreign_meanings(name: str, config: Config) -> Iterator[bytes]:
    """Yields the bytes that `name` could stand for in other tokenizers, in order of preference.

    It knows SentencePiece's `▁` and `<0x0A>`, GPT-2's byte-level alphabet, the `</w>` that ends a
    word in some BPE vocabularies, and WordPiece's `##`. The caller takes the first that is a piece.
    """
    if "▁" in name:
        yield utf8(name.replace("▁", " "))
    if config.wordpiece:
        return
    if (byte := re.fullmatch("<0x([0-9A-F]{2})>", name)) and config.fallback == "bytes":
        yield bytes.fromhex(byte[1])
    bare = name.removesuffix("</w>")
    word_end = b" " if bare != name else b""
    # In the byte-level alphabet `é` is the byte 0xE9, but a name of one character more likely means
    # that character. The exceptions are the signs for space, line feed and tab, and a vocabulary
    # that matches bytes.
    may_be_byte_level = len(name) > 1 or name in "ĠĊĉ" or config.match == "byte"
    if may_be_byte_level and (data := from_byte_level(bare)):
        yield data + word_end
    if bare:
        yield utf8(bare) + word_end
    if name.startswith("##") and config.add_prefix_space:
        yield utf8(name[2:])
