"""Suggests `skip_bad` for a bad record, and refuses a pass in which most records were skipped."""

import contextlib
from collections.abc import Iterator, Mapping

from .inputs import File
from .reading import Fault, SkippableError


class MostlyBadError(ValueError):
    """Reports that a pass skipped more bad records than it read documents."""


def refuse_mostly_bad(files: list[File], documents: int, skipped: Mapping[str, int]) -> None:
    """Raises `MostlyBadError` if a finished pass had more bad records than documents.

    `documents` must include the empty ones. Of the causes in `skipped`, only those in `Fault` count
    as bad records.
    """
    if (bad := sum(skipped.get(fault, 0) for fault in Fault)) > documents:
        causes = "; ".join(f"{each}: {skipped[each]:,}" for each in Fault if skipped.get(each))
        others = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
        raise MostlyBadError(
            f"most records of {files[0].name}{others} are bad, {bad:,} of {bad + documents:,} "
            f"({causes}). Check the field, the format and the encoding, or choose the good files "
            "with a glob. A run that skips nothing names the first bad record."
        )


@contextlib.contextmanager
def advising() -> Iterator[None]:
    """Turns a `SkippableError` into a `ValueError` that also suggests `--skip-bad`."""
    try:
        yield
    except SkippableError as error:
        raise ValueError(
            f"{error} If only a few records are bad, use --skip-bad to skip and count them "
            "(skip_bad=True in Python)."
        ) from None
