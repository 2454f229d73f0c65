"""Errors that say which file, argument or library is at fault."""

import contextlib
import math
import numbers
import operator
import os
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any


class FileError(ValueError):
    """A file cannot be used. `problem` completes a sentence whose subject is the file."""

    def __init__(self, path: object, problem: str, line: int | None = None) -> None:
        super().__init__(path, problem, line)
        self.path, self.problem, self.line = path, problem, line

    def __str__(self) -> str:
        return f"{self.path}{f', line {self.line}:' if self.line else ''} {self.problem}"


@contextlib.contextmanager
def blame_file(path: object, problem: str) -> Iterator[None]:
    """Lets a reader index into a file's structure freely. The cause fills `{}` in `problem`."""
    try:
        yield
    except FileError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise FileError(path, problem.format(cause)) from error


@contextlib.contextmanager
def blame_library(subject: str) -> Iterator[None]:
    """Rust libraries raise plain Exceptions, and their panics are not even those."""
    try:
        yield
    except (FileError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise ValueError(f"{subject} fails in its own library: {error!s:.300}") from error


def checked_flag(value: object, name: str) -> bool:
    """A string such as "false" must not pass for true."""
    if value not in (True, False):
        raise TypeError(f"{name} must be True or False, not {value!r:.60}")
    return bool(value)


def checked_int(value: Any, name: str, least: int, most: int | None = None) -> int:
    """NumPy's integers pass, and `True` does not."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r:.60}")
    if value < least or (most is not None and value > most):
        allowed = f"{least:,} or more" if most is None else f"from {least:,} to {most:,}"
        raise ValueError(f"{name} must be {allowed}, not {value}")
    return operator.index(value)


def refuse_table(given: object, name: str) -> None:
    """Refuses a table in place of a list. Iterating a DataFrame would give its column names."""
    # The class is asked, since a pandas Series has an attribute for each label of its index.
    kind = type(given)
    if kind is not list and (hasattr(kind, "columns") or hasattr(kind, "column_names")):
        raise TypeError(
            f'{name} cannot be a whole {kind.__name__}: give one column, such as table["text"]'
        )


def checked_weights(weights: Mapping[Any, Any], noun: str) -> list[Fraction]:
    exact = exact_weights(weights)
    if not any(exact):
        raise ValueError(f"every weight is 0: give at least one {noun} a share")
    return exact


def exact_weights(weights: Mapping[Any, Any]) -> list[Fraction]:
    for name, weight in weights.items():
        if isinstance(weight, bool) or not isinstance(weight, numbers.Real):
            raise TypeError(f"the weight of {name} must be a number, not {weight!r:.60}")
        if not 0 <= float(weight) < math.inf:
            raise ValueError(f"the weight of {name} must be finite and 0 or more, not {weight}")
    # By way of its digits, so that 0.7 and 0.3 are exactly 7 and 3.
    return [Fraction(repr(float(weight))) for weight in weights.values()]


def count_from_environment(name: str) -> int | None:
    setting = os.environ.get(name, "").strip()
    if setting and not (setting.isdecimal() and int(setting) >= 1):
        raise ValueError(f"{name} must be a whole number, 1 or more, not {setting!r}")
    return int(setting) if setting else None
