"""What an export tells its user."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class ExportReport:
    path: Path
    checked: list[str]
    notes: list[str]
    differing_characters: dict[str, list[str]] = field(default_factory=dict)
