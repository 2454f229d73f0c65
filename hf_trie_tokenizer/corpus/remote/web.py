"""A file on a web server, which may not offer ranges."""

import contextlib
import hashlib
from dataclasses import dataclass
from typing import Any

from ...support.errors import FileError
from ...support.naming import public_name
from .reader import Fetch, RemoteObject
from .retrying import retrying
from .stores import stamp_of

_SILENT_SECONDS = 120
_HEAD_BYTES = 4096
_READABLE_ENCODINGS = ("", "identity", "gzip", "x-gzip", "zstd")


@dataclass(frozen=True, repr=False)
class WebObject(RemoteObject):
    system: Any
    encoding: str  # The one to ask for, in which the file has `size`.

    @classmethod
    def probed(cls, system: Any, url: str, location: str) -> "WebObject":
        """By a GET like those that will read it: the answer to a HEAD may be about other bytes."""
        # Cloud Storage unpacks a gzipped object, and gives no size, unless gzip is asked for.
        for encoding in ("identity", "gzip"):
            try:
                response = _Response(system, location, encoding, 0, _HEAD_BYTES)
            except Exception as error:
                if getattr(error, "status", None) != 416:
                    raise
                return cls(url, location, 0, None, location, 1, system, encoding)  # It is empty.
            with contextlib.closing(response):
                size = response.total
                if size is None and encoding == "gzip":
                    size, encoding = system.info(location)["size"], "identity"
                if size is None:
                    continue
                head = b""
                while len(head) < _HEAD_BYTES and (more := response.read(_HEAD_BYTES - len(head))):
                    head += more
            # A query may choose the file, or only sign for it.
            identity = response.address, size, response.stamp, hashlib.sha256(head).digest()
            ranges = size if response.is_range else 1
            return cls(url, location, size, response.stamp, identity, ranges, system, encoding)
        raise FileError(public_name(url), "has no known size: download it first")

    def connect(self, stack: contextlib.ExitStack) -> Fetch:
        response: _Response | None = None

        def fetch(start: int, stop: int) -> bytes:
            nonlocal response
            if response is None or not response.leads_to(start):
                stack.close()
                response = _Response(self.system, self.location, self.encoding, start, stop)
                stack.callback(response.close)
                if self._differs_from(response):
                    raise FileError(
                        public_name(self.url), "changed while it was read. Wait until it is final."
                    )
            # Without ranges, the way to a byte is through all those before it.
            while response.position < start:
                self._read(response, min(start - response.position, 2**20))
            data = self._read(response, stop - start)
            if response.position == self.size and response.read(1):
                raise self.wrong_size()
            return data

        return fetch

    def has_changed(self) -> bool:
        def ask() -> bool:
            response = _Response(self.system, self.location, self.encoding, 0, 1)
            with contextlib.closing(response):
                return self._differs_from(response)

        return self.size > 0 and retrying(self.url, ask)

    def _differs_from(self, response: "_Response") -> bool:
        is_other = bool(response.stamp and self.stamp and response.stamp != self.stamp)
        return is_other or response.total not in (None, self.size)

    @staticmethod
    def _read(response: "_Response", size: int) -> bytes:
        if data := response.read(size):
            return data
        raise ConnectionError("the transfer ended early")


class _Response:
    """The answer to a request for a range, not unpacked. It may hold the whole file instead."""

    def __init__(self, system: Any, url: str, encoding: str, start: int, stop: int) -> None:
        import aiohttp

        asked = {"Accept-Encoding": encoding, "Range": f"bytes={start}-{stop - 1}"}
        # By default aiohttp allows 300 seconds for a whole transfer, however large.
        timeout = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=_SILENT_SECONDS)
        # With a size, whichever it is, fsspec does not ask for one.
        self._stream = system.open(
            url,
            "rb",
            block_size=0,
            size=1,
            headers=system.kwargs.get("headers", {}) | asked,
            timeout=system.kwargs.get("timeout", timeout),
            auto_decompress=False,
        )
        answer = self._stream.r
        self.address, self.stamp = public_name(str(answer.url)), stamp_of(answer.headers)
        self.is_range = answer.status == 206
        self.position = start if self.is_range else 0
        self._end = self.position + (answer.content_length or stop - start)
        total = answer.headers.get("Content-Range" if self.is_range else "Content-Length", "")
        total = total.rpartition("/")[2]
        self.total = int(total) if total.isdecimal() else None
        if (sent := answer.headers.get("Content-Encoding", "").lower()) not in _READABLE_ENCODINGS:
            self.close()
            raise FileError(
                public_name(url), f"is served in the encoding {sent}: download it first"
            )

    def leads_to(self, start: int) -> bool:
        return self.position == start < self._end if self.is_range else self.position <= start

    def read(self, size: int) -> bytes:
        """What has arrived, so that a broken transfer goes on from where it broke."""
        data: bytes = self._stream.read(size)
        self.position += len(data)
        return data

    def close(self) -> None:
        self._stream.close()
