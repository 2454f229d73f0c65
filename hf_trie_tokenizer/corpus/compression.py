"""Detects gzip, xz, bzip2 and zstd from a file's first bytes, and decompresses the file."""

import bz2
import lzma
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from isal import igzip_lib

from .reading import BLOCK_BYTES

_SLICE_BYTES = 2**18


def _gzip() -> tuple[Any, Any]:
    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP), igzip_lib.IsalError


def _zstd() -> tuple[Any, type[Exception]]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    # Large dumps are often made with `zstd --long=31`, whose window is over the default limit.
    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
    return zstd.ZstdDecompressor(options=options), zstd.ZstdError


# A codec returns a new decompressor and the exception type that it raises for damaged data. One
# decompressor handles one member, which is one of the compressed streams that a file may
# concatenate.
Codec = Callable[[], tuple[Any, type[Exception]]]

_SIGNATURES: dict[bytes, Codec] = {
    rb"\x1f\x8b": _gzip,
    rb"\xfd7zXZ\x00": lambda: (lzma.LZMADecompressor(lzma.FORMAT_XZ), lzma.LZMAError),
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": lambda: (bz2.BZ2Decompressor(), OSError),
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": _zstd,  # pzstd starts with a skippable frame.
}


def compression_of(head: bytes) -> Codec | None:
    """Returns the codec whose signature starts `head`, or None if the data is not compressed."""
    return next((codec for mark, codec in _SIGNATURES.items() if re.match(mark, head)), None)


def decompressed(blocks: Iterator[bytes], codec: Codec, name: str) -> Iterator[bytes]:
    """Yields the decompressed content of every member, in blocks of at most `BLOCK_BYTES`.

    Zero bytes between members are skipped. Damaged or truncated data raises a `ValueError` that
    gives the file's `name`. `lzma.open` is not used, because it stops silently at padding or at a
    damaged member.
    """
    member = None
    # The end of each member copies the unused input. Small slices keep the total cost of those
    # copies linear, however many members there are.
    slices = (
        block[at : at + _SLICE_BYTES]
        for block in blocks
        for at in range(0, len(block), _SLICE_BYTES)
    )
    for data in slices:
        while data or (member and not member.needs_input):
            if member is None:
                if not (data := data.lstrip(b"\0")):
                    break
                # isal fails on some headers unless it gets them in one piece.
                while len(data) < _SLICE_BYTES // 2 and (more := next(slices, b"")):
                    data += more
                member, error_type = codec()
            try:
                block = member.decompress(data, BLOCK_BYTES)
            except error_type as error:
                raise ValueError(f"{name} is damaged ({error}): get a fresh copy") from None
            data, member = (member.unused_data, None) if member.eof else (b"", member)
            if block:
                yield block
    if member is not None:
        raise ValueError(f"{name} is cut short: get a fresh copy")
