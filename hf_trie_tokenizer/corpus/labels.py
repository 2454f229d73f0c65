"""A second field of each record, by which figures are broken down."""

from typing import Any

NO_LABEL = "(none)"


def label_of(record: Any, field: str) -> str:
    """Dots lead into nested objects, as in `metadata.language`."""
    if not isinstance(record, dict):
        return NO_LABEL
    if field not in record:
        outer, dot, inner = field.partition(".")
        return label_of(record.get(outer), inner) if dot else NO_LABEL
    if (value := record[field]) in (None, ""):
        return NO_LABEL
    # One of the JSON parsers reads every number as a float.
    return f"{value:.15g}" if isinstance(value, float) else str(value)
