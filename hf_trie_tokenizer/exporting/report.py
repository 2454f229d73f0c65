"""Defines the report that `export` returns."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class ExportReport:
    """Says what an export wrote, what it checked, and which limits apply to the result.

    Attributes:
        path: The folder or the GGUF file that was written.
        checked: A sentence for each check that was run.
        notes: A sentence for each limit of the result, such as the files that were not copied.
        differing_characters: For an inexact export to transformers, the characters that the stock
            normalizer treats differently, by the context in which it does so.
    """

    path: Path
    checked: list[str]
    notes: list[str]
    differing_characters: dict[str, list[str]] = field(default_factory=dict)
