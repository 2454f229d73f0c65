"""Finds the values of a field in a record. A field is a key, or a path like `files[].content`."""

import functools
import re
from collections.abc import Iterable
from typing import Any

EACH = "[]"  # This step of a path leads to every element of a list.
# This sentinel stands for an absent key, whereas None stands for a JSON null.
MISSING: Any = object()


def checked_fields(given: str | Iterable[str]) -> tuple[str, ...]:
    """Validates the `field` argument of `Corpus`, and returns its fields without repeats."""
    fields = (given,) if isinstance(given, str) or not isinstance(given, Iterable) else tuple(given)
    if not fields or not all(isinstance(field, str) for field in fields):
        raise TypeError(f"field must be a str, or a list of them, not {given!r:.60}")
    return tuple(dict.fromkeys(fields))


@functools.lru_cache(256)
def first_steps(path: str) -> list[tuple[str, str]]:
    """Returns every way to split a path into a first key and the rest, longest key first.

    Because of that order, a key that contains a dot or brackets wins over a path that is spelled
    the same.
    """
    cuts = [found.start() for found in re.finditer(r"\.|\[\]", path)]
    return [(path[:cut], path[cut:].removeprefix(".")) for cut in [len(path), *reversed(cuts)]]


def values_at(value: Any, path: str) -> list[Any]:
    """Returns the values at a path within a JSON value, with `MISSING` for each absent key."""
    if isinstance(value, list | None) and path.startswith(EACH):
        value = value or []  # Parquet's writers give a null for a list that is missing.
        rest = path.removeprefix(EACH).removeprefix(".")
        return [found for each in value for found in values_at(each, rest)] if rest else value
    if isinstance(value, dict):
        for key, rest in first_steps(path):
            if key in value:
                return values_at(value[key], rest) if rest else [value[key]]
    return [None if value is None else MISSING]


def first_with_values(found: list[tuple[str, list[Any]]]) -> tuple[str, list[Any]]:
    """Chooses the field of a record to read, given pairs of a field and its values.

    Returns the first pair that has a value other than null or `MISSING`. If there is none, it
    returns the pair that best describes the record.
    """
    for field, values in found:
        if any(value is not None and value is not MISSING for value in values):
            return field, values
    # An empty list is preferred, because it means "no documents" and is not an error. A null comes
    # next, because it gives a more precise error than a missing key.
    return min(found, key=lambda each: (len(each[1]) > 0, MISSING in each[1]))
