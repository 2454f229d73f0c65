"""Skipping is for a few bad records. Where most are bad, it is neither advised nor allowed."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping

from .inputs import File
from .readers import most_ranges, read
from .reading import BudgetSpentError, Fault, Reading, ReadOptions, SkippableError

_SAMPLES = 8
_SAMPLE_BYTES = 2**20
_SAMPLE_RECORDS = 5000


class MostlyBadError(ValueError):
    pass


def refuse_mostly_bad(files: list[File], documents: int, skipped: Mapping[str, int]) -> None:
    """For the end of a pass. `documents` includes the empty ones."""
    if (bad := _bad(skipped)) > documents:
        causes = "; ".join(f"{each}: {skipped[each]:,}" for each in Fault if skipped.get(each))
        others = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
        raise MostlyBadError(
            f"most records of {files[0].name}{others} are bad, {bad:,} of {bad + documents:,} "
            f"({causes}). Check the field, the format and the encoding, or choose the good files "
            "with a glob. A run that skips nothing names the first bad record."
        )


@contextlib.contextmanager
def advising(files: list[File], options: ReadOptions) -> Iterator[None]:
    """Adds the advice to skip to a bad record's error, if samples show that it would work."""
    try:
        yield
    except SkippableError as error:
        advice = " To skip and count such records, use --skip-bad (skip_bad=True in Python)."
        raise ValueError(f"{error}{advice if _seem_good(files, options) else ''}") from None


def _bad(skipped: Mapping[str, int]) -> int:
    return sum(skipped.get(fault, 0) for fault in Fault)


def _seem_good(files: list[File], options: ReadOptions) -> bool:
    options = dataclasses.replace(options, skip_bad=True)
    count = min(len(files), _SAMPLES)
    good = bad = 0.0
    try:
        for file in (files[index * len(files) // count] for index in range(count)):
            ranges = min(_SAMPLES // count, most_ranges(file, options))
            for index in range(ranges):
                start, stop = index * file.size // ranges, (index + 1) * file.size // ranges
                more_good, more_bad = _estimate(file, start, stop, options, is_divided=ranges > 1)
                good, bad = good + more_good, bad + more_bad
    except (ValueError, OSError):  # What cannot be skipped would end the run as well.
        return False
    return good >= max(bad, 1)


def _estimate(
    file: File, start: int, stop: int, options: ReadOptions, *, is_divided: bool
) -> tuple[float, float]:
    """The good and the bad records of a range, going by its start."""
    is_cut = is_divided and file.format != "parquet"
    end = min(stop, start + _SAMPLE_BYTES) if is_cut else stop
    reading = Reading(file, start, end, options, Counter(), Counter(), _SAMPLE_BYTES)
    good, reached = 0, end
    try:
        for texts, ends_document, _ in read(reading):
            good += len(texts) * ends_document
            if good + _bad(reading.skipped) > _SAMPLE_RECORDS:
                raise BudgetSpentError
    except BudgetSpentError:
        if file.format == "text" and options.split == "file":
            return 1 - _bad(reading.skipped), _bad(reading.skipped)
        reached = min(end, reading.position)
    scale = (stop - start) / (reached - start) if reached > start else 1
    return good * scale, _bad(reading.skipped) * scale
