"""A remote object as a seekable file, read in few requests."""

import abc
import contextlib
import io
import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from ...support.errors import FileError
from ...support.naming import public_name
from .retrying import retrying

REQUEST_BYTES = 32 * 2**20
_LEAST_REQUEST = 2**18  # Enough for the end of a range's last record, as a rule.
_KEPT_BYTES = 2**21  # A reader looks ahead for the end of a record, and then goes back.

# Gives the stored bytes from a start to a stop, or at least the first of them.
Fetch = Callable[[int, int], bytes]


@dataclass(frozen=True, repr=False)
class RemoteObject(abc.ABC):
    """What a listing told of one file. It is sent to workers, which list nothing."""

    url: str  # As the user would write it, with any secrets.
    location: str  # What the client calls it.
    size: int
    stamp: str | None
    identity: Hashable  # The same however the URL is spelled.
    most_ranges: int

    @abc.abstractmethod
    def connect(self, stack: contextlib.ExitStack) -> Fetch:
        """After a failure the stack is closed, and this is called again."""

    @abc.abstractmethod
    def has_changed(self) -> bool: ...

    def wrong_size(self) -> FileError:
        return FileError(
            public_name(self.url),
            f"does not have the {self.size:,} bytes that its store reports. If it is being "
            "written, wait until it is final. If the store unpacks it on the way, download it",
        )


class RemoteFile(io.RawIOBase):
    """Reads ahead, but hardly past `until`."""

    def __init__(self, remote: RemoteObject, until: int) -> None:
        self._remote, self._until = remote, until
        self._stack = contextlib.ExitStack()
        self._fetch: Fetch | None = None
        self._held, self._held_from, self._position = bytearray(), 0, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._remote.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start, total = self._position, self._remote.size
        stop = total if size < 0 else min(start + size, total)
        if start >= stop:
            return b""
        if not 0 <= start - self._held_from <= len(self._held):
            self._held, self._held_from = bytearray(), start
        while (end := self._held_from + len(self._held)) < stop:
            spent = max(0, start - self._held_from - _KEPT_BYTES)
            del self._held[:spent]
            self._held_from += spent
            ahead = min(end + REQUEST_BYTES, max(end, self._until) + _LEAST_REQUEST)
            self._held += self._request(end, min(max(stop, ahead), total))
        self._position = stop
        return bytes(memoryview(self._held)[start - self._held_from : stop - self._held_from])

    def close(self) -> None:
        self._disconnect()
        super().close()

    def _request(self, start: int, stop: int) -> bytes:
        def attempt() -> bytes:
            try:
                self._fetch = self._fetch or self._remote.connect(self._stack)
                return self._fetch(start, stop)
            except Exception:
                self._disconnect()
                raise

        data = retrying(self._remote.url, attempt)
        if len(data) == self._remote.size:  # A store may pass over the range that was asked for.
            return data[start:]
        if not 0 < len(data) <= stop - start:
            raise self._remote.wrong_size()
        return data

    def _disconnect(self) -> None:
        self._fetch = None
        self._stack.close()
