"""Retrying what is transient, and reporting the rest without secrets."""

import errno
import re
import sys
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, TypeVar

from ...support.errors import FileError
from ...support.naming import public_name

Result = TypeVar("Result")

# The waits between so many attempts outlast the five minutes over which the Hub counts requests.
ATTEMPTS = 12
_ATTEMPTS_AT_FIRST_CONTACT = 3
_LONGEST_WAIT = 300
_TRANSIENT_STATUSES = {408, 429, *range(500, 600)} - {501, 505}


def retrying(url: str, call: Callable[[], Result], *, is_first_contact: bool = False) -> Result:
    """What `call` returns, or an `OSError` that can be pickled, which aiohttp's cannot.

    A host that gives no status at the first contact is probably misspelt, so that fails soon.
    """
    import tenacity

    # The jitter keeps the workers from all coming back at once.
    backoff = tenacity.wait_exponential(0.5, max=60) + tenacity.wait_random(0, 0.2)

    def wait(state: Any) -> float:
        return max(backoff(state), _asked_wait(state.outcome.exception()))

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
        raise _failure(url, error, attempts.statistics["attempt_number"]) from None


def _is_transient(error: BaseException) -> bool:
    """Each client has errors of its own for a broken connection, so those are all retried."""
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
    """s3fs and fsspec raise errors of their own from those that hold the status."""
    for each in (error, error.__cause__):
        response = getattr(each, "response", None)
        if isinstance(response, dict):  # botocore
            found = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        else:  # aiohttp and httpx
            found = getattr(each, "status", None) or getattr(response, "status_code", None)
        if isinstance(found, int) and found >= 400:
            return found
    code = getattr(error, "code", None)  # gcsfs
    return code if isinstance(code, int) and code >= 400 else None


def _asked_wait(error: Exception) -> int:
    headers = getattr(getattr(error, "response", error), "headers", None) or {}
    asked = str(headers.get("Retry-After", ""))
    return min(int(asked), _LONGEST_WAIT) if asked.isdecimal() else 0


def _failure(url: str, error: Exception, attempts: int) -> OSError:
    status = _status(error)
    said = str(error).replace(url, public_name(url))
    said = re.sub(r"\w+://[^\s'\"]+", lambda found: public_name(found[0]), said)
    cause = f"{type(error).__name__}: {' '.join(said.split()):.300}".rstrip(":. ")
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
