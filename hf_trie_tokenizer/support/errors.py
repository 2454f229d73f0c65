"""Checks arguments, and raises errors that name the file, argument or library at fault."""

import contextlib
import math
import numbers
import operator
import os
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any


class FileError(ValueError):
    """An error for a file that cannot be used.

    The message is the path, then the line number if there is one, and then `problem`, as in "a.txt
    is empty".
    """

    def __init__(self, path: object, problem: str, line: int | None = None) -> None:
        super().__init__(path, problem, line)
        self.path, self.problem, self.line = path, problem, line

    def __str__(self) -> str:
        if self.line:
            return f"{self.path}, line {self.line}: {self.problem}"
        return f"{self.path} {self.problem}"


@contextlib.contextmanager
def blame_file(path: object, problem: str) -> Iterator[None]:
    """Turns the errors that malformed content causes into a FileError for `path`.

    This lets a reader index into a parsed file without checking each step. The original error's
    text fills the `{}` in `problem`.
    """
    try:
        yield
    except FileError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise FileError(path, problem.format(cause)) from error


@contextlib.contextmanager
def blame_library(subject: str) -> Iterator[None]:
    """Turns any failure of another library into a ValueError that names `subject`.

    Libraries written in Rust raise plain Exceptions, and their panics derive only from
    BaseException.
    """
    try:
        yield
    except (FileError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise ValueError(f"{subject} fails in its own library: {error!s:.300}") from error


def checked_flag(value: object, name: str) -> bool:
    """Returns the argument called `name` as a bool, and refuses a string such as "false"."""
    if value not in (True, False):
        raise TypeError(f"{name} must be True or False, not {value!r:.60}")
    return bool(value)


def checked_int(value: Any, name: str, least: int, most: int | None = None) -> int:
    """Returns the argument called `name` as an int, if it lies from `least` to `most` inclusive.

    NumPy's integers are accepted, and bools are not.
    """
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r:.60}")
    if value < least or (most is not None and value > most):
        allowed = f"{least:,} or more" if most is None else f"from {least:,} to {most:,}"
        raise ValueError(f"{name} must be {allowed}, not {value}")
    return operator.index(value)


def refuse_dataframe(given: object, name: str) -> None:
    """Refuses a DataFrame or a Dataset in place of one column, since it yields no texts."""
    # Look at the class, because a pandas Series has an attribute for each label of its index.
    kind = type(given)
    if kind is not list and (hasattr(kind, "columns") or hasattr(kind, "column_names")):
        raise TypeError(
            f'{name} cannot be a whole {kind.__name__}: give one column, such as table["text"]'
        )


def checked_weights(weights: Mapping[Any, Any], noun: str) -> list[Fraction]:
    """Returns `exact_weights`, unless all are 0. `noun` names what is weighted, for the error."""
    exact = exact_weights(weights)
    if not any(exact):
        raise ValueError(f"every weight is 0: give at least one {noun} a share")
    return exact


def exact_weights(weights: Mapping[Any, Any]) -> list[Fraction]:
    """Returns the mapping's values as fractions. Each must be finite and 0 or more."""
    for name, weight in weights.items():
        if isinstance(weight, bool) or not isinstance(weight, numbers.Real):
            raise TypeError(f"the weight of {name} must be a number, not {weight!r:.60}")
        if not 0 <= float(weight) < math.inf:
            raise ValueError(f"the weight of {name} must be finite and 0 or more, not {weight}")
    # Convert from the decimal digits, so that 0.7 and 0.3 are in the exact ratio of 7 to 3.
    return [Fraction(repr(float(weight))) for weight in weights.values()]


def count_from_environment(name: str) -> int | None:
    """Returns the positive integer in an environment variable, or None if it is unset or empty."""
    setting = os.environ.get(name, "").strip()
    if setting and not (setting.isdecimal() and int(setting) >= 1):
        raise ValueError(f"{name} must be a whole number, 1 or more, not {setting!r}")
    return int(setting) if setting else None
