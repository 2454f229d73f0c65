"""Defines the interface between the readers of a corpus and a file on any kind of server."""

import abc
import contextlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from ...support.errors import FileError
from ...support.naming import public_name

# Read-ahead makes requests of up to this size.
REQUEST_BYTES = 32 * 2**20

# A fetch takes a start and a stop offset, and returns the stored bytes between them. It may return
# only a prefix of those bytes.
Fetch = Callable[[int, int], bytes]


@dataclass(frozen=True, repr=False)
class RemoteObject(abc.ABC):
    """Holds what a listing reported about one file.

    It is pickled and sent to workers, so that they need not list anything themselves.
    """

    url: str  # This may contain credentials, so messages must show `public_name(url)`.
    location: str  # This is the path or address that the client is given.
    size: int
    # This identifies the file's version, if the server offers an ETag or the like.
    stamp: str | None
    identity: Hashable  # This is the same however the URL is spelled.
    # The file may be divided among workers into at most this many ranges.
    most_ranges: int

    @abc.abstractmethod
    def connect(self, stack: contextlib.ExitStack) -> Fetch:
        """Returns a function that fetches bytes, and registers what must be closed on `stack`.

        After a failed fetch, the caller closes the stack and calls this method again.
        """

    @abc.abstractmethod
    def has_changed(self) -> bool:
        """Returns whether the file on the server differs from the one that was listed."""

    def wrong_size(self) -> FileError:
        """Returns the error for a file whose content is not of the size that was listed."""
        return FileError(
            public_name(self.url),
            f"does not have the {self.size:,} bytes that its store reports. If it is being "
            "written, wait until it is final. If the store unpacks it on the way, download it",
        )
