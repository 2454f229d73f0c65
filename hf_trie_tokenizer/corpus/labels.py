"""Reads a record's label, which is the field that `--by` names to group the records."""

from typing import Any

from .fields import MISSING, values_at

NO_LABEL = "(none)"


def label_of(record: Any, field: str) -> str:
    """Returns the value of `field` as text, or `NO_LABEL` if it is absent, null or empty.

    The field may be a path, such as `metadata.language`. If the path leads to several values, the
    first is used.
    """
    value = next(iter(values_at(record, field)), None)
    if value is MISSING or value in (None, ""):
        return NO_LABEL
    # `json_records.DECODER` reads integers as floats, and 1.0 must give the same label as 1.
    return f"{value:.15g}" if isinstance(value, float) else str(value)
