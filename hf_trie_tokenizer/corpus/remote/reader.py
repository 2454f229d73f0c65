"""What the readers of a corpus need from a file on any kind of server."""

import abc
import contextlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from ...support.errors import FileError
from ...support.naming import public_name

REQUEST_BYTES = 32 * 2**20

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
