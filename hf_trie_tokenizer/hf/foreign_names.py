"""Token names as other tokenizers spell them, such as `Ġthe` and `▁the`."""

import re
from collections.abc import Iterator

from ..core.config import Config
from ..formats.byte_level import from_byte_level
from ..support.text import utf8


def foreign_meanings(name: str, config: Config) -> Iterator[bytes]:
    """What a name that is none of ours stands for in the files that vocabularies come from."""
    if "▁" in name:
        yield utf8(name.replace("▁", " "))
    if config.wordpiece:
        return
    if (byte := re.fullmatch("<0x([0-9A-F]{2})>", name)) and config.fallback == "bytes":
        yield bytes.fromhex(byte[1])
    bare = name.removesuffix("</w>")
    word_end = b" " * (bare != name)
    # By itself `é` means that letter, and not the byte 0xE9, unless the pieces are bytes.
    if (len(name) > 1 or name in "ĠĊĉ" or config.match == "byte") and (
        data := from_byte_level(bare)
    ):
        yield data + word_end
    if bare:
        yield utf8(bare) + word_end
    if name.startswith("##") and config.add_prefix_space:
        yield utf8(name[2:])
