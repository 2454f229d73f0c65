"""A second field of each record, by which figures are broken down."""

from typing import Any

from .fields import MISSING, values_at

NO_LABEL = "(none)"


def label_of(record: Any, field: str) -> str:
    """The field may be a path, such as `metadata.language`. Of several values, the first counts."""
    value = next(iter(values_at(record, field)), None)
    if value is MISSING or value in (None, ""):
        return NO_LABEL
    # One of the JSON parsers reads every number as a float.
    return f"{value:.15g}" if isinstance(value, float) else str(value)
