"""A remote object as a seekable file, which fsspec buffers."""

import contextlib
import functools

from fsspec.spec import AbstractBufferedFile

from ...support.naming import public_name
from .reader import REQUEST_BYTES, Fetch, RemoteObject
from .retrying import retrying

_LEAST_REQUEST = 2**18  # As a rule, this is enough for the end of a range's last record.


class RemoteFile(AbstractBufferedFile):  # type: ignore[misc]
    """Reads ahead, but hardly past `until`, since another worker fetches what follows."""

    def __init__(self, remote: RemoteObject, until: int) -> None:
        self._remote, self._until = remote, until
        self._stack = contextlib.ExitStack()
        self._fetch: Fetch | None = None
        super().__init__(None, public_name(remote.url), size=remote.size, cache_type="readahead")

    def read(self, length: int = -1) -> bytes:
        # The cache fetches `blocksize` bytes beyond those that are asked for.
        request = min(REQUEST_BYTES, max(0, self._until - self.loc) + _LEAST_REQUEST)
        self.cache.blocksize = max(0, request - length)
        return bytes(super().read(length))

    def close(self) -> None:
        self._stack.close()
        super().close()

    def _fetch_range(self, start: int, end: int) -> bytearray:
        data = bytearray()
        while len(data) < end - start:
            request = functools.partial(self._request, start + len(data), end)
            data += retrying(self._remote.url, request)
        return data

    def _request(self, start: int, stop: int) -> bytes:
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
