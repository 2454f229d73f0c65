"""Reads a file from a web server, whether or not the server supports range requests."""

import contextlib
import hashlib
import re
from dataclasses import dataclass
from typing import Any

from ...support.errors import FileError
from ...support.naming import public_name
from .reader import Fetch, RemoteObject
from .retrying import retrying
from .stores import stamp_of

_SILENT_SECONDS = 120
_HEAD_BYTES = 4096
# This matches what cannot be sent in an address as it is spelled. No signature can cover such an
# address, so it is safe to quote.
_NEEDS_QUOTING = re.compile(r'[^!-~]|["<>]|%(?![0-9A-Fa-f]{2})|^[^?]*/\.\.?/')


def web_options(url: str) -> dict[str, Any]:
    """Returns fsspec's options for each web address in `url`, which may be a `::` chain."""
    client = {"encoded": True, "get_client": _client}
    return dict.fromkeys(re.findall("(?:^|::)(https?)://", url), client)


async def _client(**options: Any) -> Any:
    """Returns an aiohttp session that sends each address as it is spelled, where that is possible.

    By default aiohttp rewrites the percent escapes in an address, which breaks a signed URL.
    """
    import aiohttp

    def request(method: str, url: Any, **others: Any) -> Any:
        if _NEEDS_QUOTING.search(str(url)):
            url = type(url)(str(url))
        return aiohttp.ClientRequest(method, url, **others)

    defaults: dict[str, Any] = {"requote_redirect_url": False, "request_class": request}
    return aiohttp.ClientSession(**defaults | options)


@dataclass(frozen=True, repr=False)
class WebObject(RemoteObject):
    """Describes a file on a web server, and reads it as a stream.

    fsspec's seekable file is not used. It needs range requests, and it would join parts of two
    versions if the file were replaced during the read.
    """

    system: Any

    @classmethod
    def probed(cls, system: Any, url: str, location: str) -> "WebObject":
        """Requests the first bytes of a file, to learn its size, its version and if ranges work.

        This uses a GET like the later reads, because the answer to a HEAD may describe other bytes.
        """
        try:
            stream = _open_stream(system, location, 0, _HEAD_BYTES)
        except Exception as error:
            if getattr(error, "status", None) != 416:
                raise
            # The status 416 for a range at offset 0 means that the file is empty.
            return cls(url, location, 0, None, location, 1, system)
        with stream:
            size, stamp, head = _total_size(stream.r), stamp_of(stream.r.headers), b""
            if size is None:
                raise FileError(public_name(url), "has no known size: download it first")
            if (encoding := stream.r.headers.get("Content-Encoding") or "identity") != "identity":
                problem = f"is served in the encoding {encoding}: download it first"
                raise FileError(public_name(url), problem)
            while len(head) < _HEAD_BYTES and (more := stream.read(_HEAD_BYTES - len(head))):
                head += more
        # A query may select the file, or may only be a signature. So the identity omits the query,
        # and has a checksum of the first bytes instead.
        identity = public_name(str(stream.r.url)), size, stamp, hashlib.sha256(head).digest()
        ranges = size if stream.r.status == 206 else 1
        return cls(url, location, size, stamp, identity, ranges, system)

    def connect(self, stack: contextlib.ExitStack) -> Fetch:
        stream: Any = None

        def fetch(start: int, stop: int) -> bytes:
            nonlocal stream
            if stream is None or stream.r.content.at_eof() or not _can_reach(stream, start):
                stack.close()
                stream = stack.enter_context(_open_stream(self.system, self.location, start, stop))
                if self._differs_from(stream.r):
                    problem = "changed while it was read. Wait until it is final."
                    raise FileError(public_name(self.url), problem)
            # A server without ranges sends the file from its start, so earlier bytes are dropped.
            while stream.loc < start and stream.read(min(start - stream.loc, 2**20)):
                pass
            # This returns the bytes that have arrived so far, so a broken transfer resumes from the
            # point where it broke.
            data: bytes = stream.read(stop - start)
            if not data:
                raise ConnectionError("the transfer ended early")
            if stream.loc == self.size and stream.read(1):
                raise self.wrong_size()
            return data

        return fetch

    def has_changed(self) -> bool:
        def ask() -> bool:
            with _open_stream(self.system, self.location, 0, 1) as stream:
                return self._differs_from(stream.r)

        return self.size > 0 and retrying(self.url, ask)

    def _differs_from(self, response: Any) -> bool:
        """Returns whether a response shows another version or size than the probe did."""
        stamp = stamp_of(response.headers)
        is_other = bool(stamp and self.stamp and stamp != self.stamp)
        return is_other or _total_size(response) not in (None, self.size)


def _open_stream(system: Any, url: str, start: int, stop: int) -> Any:
    """Requests the bytes `[start, stop)`, and returns fsspec's streaming file.

    The result's `r` is the HTTP response, and its `loc` is the offset of the next byte in the file.
    That offset is 0 if the server ignored the range.
    """
    import aiohttp

    asked = {"Accept-Encoding": "identity", "Range": f"bytes={start}-{stop - 1}"}
    # By default aiohttp allows 300 seconds for a whole transfer, however large.
    timeout = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=_SILENT_SECONDS)
    # Passing any size keeps fsspec from making another request to learn it.
    stream = system.open(
        url,
        block_size=0,
        size=1,
        headers=system.kwargs.get("headers", {}) | asked,
        timeout=system.kwargs.get("timeout", timeout),
        auto_decompress=False,
    )
    stream.loc = start if stream.r.status == 206 else 0
    return stream


def _can_reach(stream: Any, start: int) -> bool:
    """Returns whether an open stream can be reused to read from the offset `start`."""
    return bool(stream.loc == start if stream.r.status == 206 else stream.loc <= start)


def _total_size(response: Any) -> int | None:
    """Returns the size of the whole file according to a response's headers, or None."""
    header = "Content-Range" if response.status == 206 else "Content-Length"
    total = response.headers.get(header, "").rpartition("/")[2]
    return int(total) if total.isdecimal() else None
