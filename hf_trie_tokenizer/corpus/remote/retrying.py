"""Retries transient failures of remote calls, and reports other failures without credentials."""

import errno
import re
import sys
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, TypeVar

from ...support.errors import FileError
from ...support.naming import public_name

Result = TypeVar("Result")

# The waits between this many attempts add up to more than five minutes, which is the window of the
# Hub's rate limit.
ATTEMPTS = 12
_ATTEMPTS_AT_FIRST_CONTACT = 3
_MAX_WAIT_SECONDS = 300
_TRANSIENT_STATUSES = {408, 429, *range(500, 600)} - {501, 505}


def retrying(url: str, call: Callable[[], Result], *, is_first_contact: bool = False) -> Result:
    """Returns the result of `call`, and retries transient failures with exponential backoff.

    A client's final error becomes an `OSError` that names `url`. Unlike aiohttp's errors, that one
    can be pickled, so a worker can send it back.

    `is_first_contact` says that the host has never answered. If it gives no HTTP status, its name
    is probably misspelt, so only a few attempts are made.
    """
    import tenacity

    # The jitter keeps the workers from all coming back at once.
    backoff = tenacity.wait_exponential(0.5, max=60) + tenacity.wait_random(0, 0.2)

    def wait(state: Any) -> float:
        return max(backoff(state), _retry_after_seconds(state.outcome.exception()))

    def is_last(state: Any) -> bool:
        is_unknown = is_first_contact and not _status(state.outcome.exception())
        most = _ATTEMPTS_AT_FIRST_CONTACT if is_unknown else ATTEMPTS
        return bool(state.attempt_number >= most)

    retry = tenacity.retry_if_exception(_is_transient)
    attempts = tenacity.Retrying(retry=retry, stop=is_last, wait=wait, reraise=True)
    try:
        return attempts(call)
    except (FileError, MemoryError):
        raise
    except Exception as error:
        raise _as_os_error(url, error, attempts.statistics["attempt_number"]) from None


def _is_transient(error: BaseException) -> bool:
    """Returns whether another attempt might succeed.

    Each client library has its own exception types for a broken connection. So an error without an
    HTTP status is retried if its type is from outside the standard library.
    """
    if status := _status(error):
        return status in _TRANSIENT_STATUSES
    # fsspec and s3fs wrap a client's error in an `OSError`, or even in a `FileNotFoundError`.
    if type(error) in (OSError, FileNotFoundError) and error.__cause__:
        return _is_transient(error.__cause__)
    if isinstance(error, ValueError | FileNotFoundError):
        return False
    is_from_client = type(error).__module__.partition(".")[0] not in sys.stdlib_module_names
    return is_from_client or isinstance(error, ConnectionError | TimeoutError)


def _status(error: BaseException) -> int | None:
    """Returns the HTTP error status in a client's exception, or None if there is none.

    The exception's cause is examined too, because s3fs and fsspec wrap the one with the status.
    """
    for each in (error, error.__cause__):
        response = getattr(each, "response", None)
        if isinstance(response, dict):  # botocore gives the response as a dict.
            found = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        else:  # aiohttp has `status`, and httpx has `response.status_code`.
            found = getattr(each, "status", None) or getattr(response, "status_code", None)
        if isinstance(found, int) and found >= 400:
            return found
    code = getattr(error, "code", None)  # gcsfs keeps the status in `code`.
    return code if isinstance(code, int) and code >= 400 else None


def _retry_after_seconds(error: Exception) -> int:
    """Returns the seconds that a `Retry-After` header asks for, up to a limit, or else 0."""
    headers = getattr(getattr(error, "response", error), "headers", None) or {}
    asked = str(headers.get("Retry-After", ""))
    return min(int(asked), _MAX_WAIT_SECONDS) if asked.isdecimal() else 0


def _as_os_error(url: str, error: Exception, attempts: int) -> OSError:
    """Returns an `OSError` that gives the cause and advice, and shows no credentials."""
    status = _status(error)
    message = str(error).replace(url, public_name(url))
    message = re.sub(r"\w+://[^\s'\"]+", lambda found: public_name(found[0]), message)
    cause = f"{type(error).__name__}: {' '.join(message.split()):.300}".rstrip(":. ")
    if status in list(HTTPStatus):
        cause = f"the server answered {status} {HTTPStatus(status).phrase}"
    if _is_transient(error):
        code = errno.EIO
        advice = f"This was tried {attempts} times. Check the address, or run the same again later"
    elif status in (401, 403) or isinstance(error, PermissionError):
        code, advice = errno.EACCES, "Check the address and the credentials"
    elif status == 404 or isinstance(error, FileNotFoundError):
        code, cause, advice = errno.ENOENT, "no such file or folder", "Check the address"
    else:
        code, advice = errno.EIO, "Check the address and the client's configuration"
    return OSError(code, f"{cause}. {advice}", public_name(url))
