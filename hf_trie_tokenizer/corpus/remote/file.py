"""Presents a remote object as a seekable file, with fsspec's read-ahead buffer."""

import contextlib
import functools

from fsspec.spec import AbstractBufferedFile

from ...support.naming import public_name
from .reader import REQUEST_BYTES, Fetch, RemoteObject
from .retrying import retrying

# Reading this far past the end of a range usually completes the range's last record.
_MIN_REQUEST_BYTES = 2**18


class RemoteFile(AbstractBufferedFile):  # type: ignore[misc]
    """Reads a remote object in large requests, and retries those that fail.

    It reads ahead only a little past the offset `until`, because another worker fetches the bytes
    that follow.
    """

    def __init__(self, remote: RemoteObject, until: int) -> None:
        self._remote, self._until = remote, until
        self._stack = contextlib.ExitStack()
        self._fetch: Fetch | None = None
        super().__init__(None, public_name(remote.url), size=remote.size, cache_type="readahead")

    def read(self, length: int = -1) -> bytes:
        # The cache fetches `blocksize` bytes beyond those that are asked for.
        request = min(REQUEST_BYTES, max(0, self._until - self.loc) + _MIN_REQUEST_BYTES)
        self.cache.blocksize = max(0, request - length)
        return bytes(super().read(length))

    def close(self) -> None:
        self._stack.close()
        super().close()

    def _fetch_range(self, start: int, end: int) -> bytearray:
        """Returns exactly the bytes `[start, end)`. fsspec calls this to fill its cache."""
        data = bytearray()
        while len(data) < end - start:
            request = functools.partial(self._request, start + len(data), end)
            data += retrying(self._remote.url, request)
        return data

    def _request(self, start: int, stop: int) -> bytes:
        """Makes one attempt to fetch `[start, stop)`, and returns at least the first byte of it.

        A failure closes the connection, so that the next attempt opens a new one.
        """
        try:
            self._fetch = self._fetch or self._remote.connect(self._stack)
            data = self._fetch(start, stop)
        except Exception:
            self._fetch = None
            self._stack.close()
            raise
        if len(data) == self.size:  # A store may ignore the range, and send the whole object.
            return data[start:stop]
        if not 0 < len(data) <= stop - start:
            raise self._remote.wrong_size()
        return data
