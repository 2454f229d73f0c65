"""A file on a web server, which may not offer ranges."""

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
# An address with one of these cannot be sent as it is spelled, so no signature covers it.
_NEEDS_QUOTING = re.compile(r'[^!-~]|["<>]|%(?![0-9A-Fa-f]{2})|^[^?]*/\.\.?/')


def web_options(url: str) -> dict[str, Any]:
    """Gives fsspec's options for the web addresses in `url`, which may be a chain of several."""
    client = {"encoded": True, "get_client": _client}
    return dict.fromkeys(re.findall("(?:^|::)(https?)://", url), client)


async def _client(**options: Any) -> Any:
    """By default aiohttp rewrites the escapes in an address, which breaks its signature."""
    import aiohttp

    def request(method: str, url: Any, **others: Any) -> Any:
        if _NEEDS_QUOTING.search(str(url)):
            url = type(url)(str(url))
        return aiohttp.ClientRequest(method, url, **others)

    defaults: dict[str, Any] = {"requote_redirect_url": False, "request_class": request}
    return aiohttp.ClientSession(**defaults | options)


@dataclass(frozen=True, repr=False)
class WebObject(RemoteObject):
    """fsspec's seekable file needs ranges, and would join parts of two versions of a file."""

    system: Any

    @classmethod
    def probed(cls, system: Any, url: str, location: str) -> "WebObject":
        """By a GET like those that will read it: the answer to a HEAD may be about other bytes."""
        try:
            stream = _stream(system, location, 0, _HEAD_BYTES)
        except Exception as error:
            if getattr(error, "status", None) != 416:
                raise
            return cls(url, location, 0, None, location, 1, system)  # It is empty.
        with stream:
            size, stamp, head = _total_size(stream.r), stamp_of(stream.r.headers), b""
            if size is None:
                raise FileError(public_name(url), "has no known size: download it first")
            if (encoding := stream.r.headers.get("Content-Encoding") or "identity") != "identity":
                problem = f"is served in the encoding {encoding}: download it first"
                raise FileError(public_name(url), problem)
            while len(head) < _HEAD_BYTES and (more := stream.read(_HEAD_BYTES - len(head))):
                head += more
        # A query may choose the file, or only sign for it.
        identity = public_name(str(stream.r.url)), size, stamp, hashlib.sha256(head).digest()
        ranges = size if stream.r.status == 206 else 1
        return cls(url, location, size, stamp, identity, ranges, system)

    def connect(self, stack: contextlib.ExitStack) -> Fetch:
        stream: Any = None

        def fetch(start: int, stop: int) -> bytes:
            nonlocal stream
            if stream is None or stream.r.content.at_eof() or not _leads_to(stream, start):
                stack.close()
                stream = stack.enter_context(_stream(self.system, self.location, start, stop))
                if self._differs_from(stream.r):
                    problem = "changed while it was read. Wait until it is final."
                    raise FileError(public_name(self.url), problem)
            # Without ranges, the way to a byte is through all those before it.
            while stream.loc < start and stream.read(min(start - stream.loc, 2**20)):
                pass
            # This gives what has arrived, so a broken transfer goes on from where it broke.
            data: bytes = stream.read(stop - start)
            if not data:
                raise ConnectionError("the transfer ended early")
            if stream.loc == self.size and stream.read(1):
                raise self.wrong_size()
            return data

        return fetch

    def has_changed(self) -> bool:
        def ask() -> bool:
            with _stream(self.system, self.location, 0, 1) as stream:
                return self._differs_from(stream.r)

        return self.size > 0 and retrying(self.url, ask)

    def _differs_from(self, response: Any) -> bool:
        stamp = stamp_of(response.headers)
        is_other = bool(stamp and self.stamp and stamp != self.stamp)
        return is_other or _total_size(response) not in (None, self.size)


def _stream(system: Any, url: str, start: int, stop: int) -> Any:
    """Asks for a range. `loc` of the result is its place in the file, and `r` is the response."""
    import aiohttp

    asked = {"Accept-Encoding": "identity", "Range": f"bytes={start}-{stop - 1}"}
    # By default aiohttp allows 300 seconds for a whole transfer, however large.
    timeout = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=_SILENT_SECONDS)
    # With a size, whichever it is, fsspec does not ask for one.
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


def _leads_to(stream: Any, start: int) -> bool:
    return bool(stream.loc == start if stream.r.status == 206 else stream.loc <= start)


def _total_size(response: Any) -> int | None:
    header = "Content-Range" if response.status == 206 else "Content-Length"
    total = response.headers.get(header, "").rpartition("/")[2]
    return int(total) if total.isdecimal() else None
