"""Retrying what is transient, and reporting the rest without secrets."""

import errno
import random
import re
import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import Any, TypeVar

from ...support.errors import FileError
from ...support.naming import public_name

Result = TypeVar("Result")

# In seconds. Together they outlast the five minutes over which the Hub counts requests.
WAITS = (0.5, 1, 2, 4, 8, 16, 30, 60, 60, 60, 60)
_LONGEST_WAIT = 300
_TRANSIENT_STATUSES = {408, 429, *range(500, 600)} - {501, 505}
# By name, since each client has classes of its own, and none need be installed.
_UNREACHABLE = {
    *("ConnectionRefusedError", "gaierror", "ClientConnectorError", "ConnectError"),
    *("EndpointConnectionError", "OfflineModeIsEnabled"),
}
_INTERRUPTED = {
    *("ConnectionError", "TimeoutError", "ClientConnectionError", "ClientPayloadError"),
    *("TransportError", "HTTPClientError", "IncompleteReadError"),
}


def retrying(url: str, call: Callable[[], Result], *, is_first_contact: bool = False) -> Result:
    """What `call` returns, or an `OSError` that can be pickled, which aiohttp's cannot.

    At the first contact a host that cannot be reached is probably misspelt, so that fails soon.
    """
    attempt = 0
    while True:
        try:
            return call()
        except (FileError, MemoryError):
            raise
        except Exception as error:
            kinds = {kind.__name__ for each in _causes(error) for kind in type(each).__mro__}
            is_broken = bool(kinds & (_INTERRUPTED | _UNREACHABLE))
            # aiohttp gives a transfer that broke off a status of its own making.
            status = None if is_broken else next(filter(None, map(_status, _causes(error))), None)
            is_transient = is_broken or status in _TRANSIENT_STATUSES
            waits = WAITS[:2] if is_first_contact and kinds & _UNREACHABLE else WAITS
            if not is_transient or attempt >= len(waits):
                raise _failure(url, error, status, attempt + 1 if is_transient else 0) from None
            # At random, so that workers do not all come back at once.
            wait = max(waits[attempt] * random.uniform(1, 1.25), _asked_wait(error))
        time.sleep(wait)
        attempt += 1


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """s3fs and fsspec raise errors of their own from those that tell what happened."""
    while error is not None:
        yield error
        error = error.__cause__


def _status(error: Any) -> int | None:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        found = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    else:  # httpx, aiohttp, gcsfs
        places = ((response, "status_code"), (error, "status"), (error, "code"))
        found = next(filter(None, (getattr(owner, name, None) for owner, name in places)), None)
    return found if isinstance(found, int) and found >= 400 else None


def _asked_wait(error: Exception) -> int:
    headers = getattr(getattr(error, "response", error), "headers", None) or {}
    asked = str(headers.get("Retry-After", ""))
    return min(int(asked), _LONGEST_WAIT) if asked.isdecimal() else 0


def _failure(url: str, error: Exception, status: int | None, attempts: int) -> OSError:
    said = str(error).replace(url, public_name(url))
    said = re.sub(r"\w+://[^\s'\"]+", lambda found: public_name(found[0]), said)
    cause = f"{type(error).__name__}: {' '.join(said.split()):.300}".rstrip(":. ")
    if status in list(HTTPStatus):
        cause = f"the server answered {status} {HTTPStatus(status).phrase}"
    if attempts:
        code = errno.EIO
        advice = f"This was tried {attempts} times. Check the address, or run the same again later"
    elif status in (401, 403) or isinstance(error, PermissionError):
        code, advice = errno.EACCES, "Check the address and the credentials"
    elif status == 404 or isinstance(error, FileNotFoundError):
        code, cause, advice = errno.ENOENT, "no such file or folder", "Check the address"
    else:
        code, advice = errno.EIO, "Check the address and the client's configuration"
    return OSError(code, f"{cause}. {advice}", public_name(url))
