"""Checks that both splits get documents when a run asks for a validation split."""

from collections import Counter, deque
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Any

from ...corpus.corpus import read
from ...corpus.reading import Reading
from ...corpus.skipping import advising, refuse_mostly_bad
from ...support.display import count_with_noun
from ..formats import SPLITS
from .run import Run
from .tokenizing import document_parts, hashed_prefix


def check_splits_early(run: Run) -> None:
    """Raises a `ValueError` before the run starts if a split would be empty.

    This reads documents, without tokenizing them, until each split has one. With a small validation
    share, that takes about `1 / share` documents.
    """
    if not run.job.output.validation:
        return
    found: set[str] = set()
    documents, skipped = 0, Counter[str]()
    with advising():
        for texts in _starts_of_documents(run, skipped):
            held_out = run.job.output.is_validation([text for text in texts if text]).tolist()
            found.update("validation" if is_held_out else "train" for is_held_out in set(held_out))
            documents += len(held_out)
            skipped["empty documents"] += len(texts) - len(held_out)
            if len(found) == len(SPLITS):
                return
    refuse_mostly_bad(run.corpus.files, documents + skipped["empty documents"], skipped)
    if documents:  # If there are no documents at all, the run itself gives a better error.
        require_splits(run, found, documents)


def require_splits(run: Run, found: Collection[str], documents: int) -> None:
    """Raises a `ValueError` if validation was asked for and a split is not among those `found`."""
    share = run.job.output.validation
    if not share:
        return
    for split in SPLITS:
        if split in found:
            continue
        remedies = ["Add documents" if documents == 1 else "Change the share or the seed"]
        if any(_is_one_document(run, file.format) for file in run.corpus.files):
            remedies.append("divide text files with --split line or paragraph (split= in Python)")
        raise ValueError(
            f"the {split} split would be empty: whole documents are held out, the share is "
            f"{share}, and the inputs have {count_with_noun(documents, 'document')}. "
            f"{', '.join(remedies)}, or leave out --validation."
        )


def _starts_of_documents(run: Run, skipped: Counter[str]) -> Iterator[Sequence[str]]:
    """Yields batches of documents. A long document is cut to the prefix that decides its split."""
    # The job's own cache stays empty here, because the job is yet to be sent to the workers.
    footer_cache: dict[Hashable, Any] = {}
    for file, start, stop in (each for unit in run.units for each in unit.ranges):
        reading = Reading(file, start, stop, run.job.reading, skipped, Counter())
        reading.footer_cache = footer_cache
        batches = read(reading)
        for batch in batches:
            if batch.ends_document:
                yield batch.texts
                continue
            yield [hashed_prefix(parts := document_parts(batch, batches))]
            if _is_one_document(run, file.format):
                break
            # This skips the rest of the long document.
            deque(parts, maxlen=0)


def _is_one_document(run: Run, format: str) -> bool:
    return format == "text" and run.job.reading.split == "file"
