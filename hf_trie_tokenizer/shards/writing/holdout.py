"""A run that asks for a validation split must get documents on both sides."""

from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence

from ...corpus.corpus import read
from ...corpus.reading import Reading
from ...corpus.skipping import advising, refuse_mostly_bad
from ...support.display import counted
from ..formats import SPLITS
from .run import Run
from .tokenizing import document_parts, hashed_start


def look_ahead(run: Run) -> None:
    """Reads, without tokenizing, until each split has a document: about 1 / share of them."""
    if not run.job.output.validation:
        return
    found: set[str] = set()
    documents, skipped = 0, Counter[str]()
    with advising():
        for texts in _starts_of_documents(run, skipped):
            sides = run.job.output.is_validation([text for text in texts if text]).tolist()
            found.update("validation" if is_held_out else "train" for is_held_out in set(sides))
            documents += len(sides)
            skipped["empty documents"] += len(texts) - len(sides)
            if len(found) == len(SPLITS):
                return
    refuse_mostly_bad(run.corpus.files, documents + skipped["empty documents"], skipped)
    if documents:  # Otherwise the run says what the inputs held instead.
        require_splits(run, found, documents)


def require_splits(run: Run, found: Collection[str], documents: int) -> None:
    share = run.job.output.validation
    for split in SPLITS if share else ():
        if split in found:
            continue
        ways = ["Add documents" if documents == 1 else "Change the share or the seed"]
        if any(_is_one_document(run, file.format) for file in run.corpus.files):
            ways.append("divide text files with --split line or paragraph (split= in Python)")
        raise ValueError(
            f"the {split} split would be empty: whole documents are held out, the share is "
            f"{share}, and the inputs have {counted(documents, 'document')}. "
            f"{', '.join(ways)}, or leave out --validation."
        )


def _starts_of_documents(run: Run, skipped: Counter[str]) -> Iterator[Sequence[str]]:
    for file, start, stop in (each for unit in run.units for each in unit.ranges):
        batches = read(Reading(file, start, stop, run.job.reading, skipped, Counter()))
        for batch in batches:
            if batch.ends_document:
                yield batch.texts
                continue
            yield [hashed_start(parts := document_parts(batch, batches))]
            if _is_one_document(run, file.format):
                break
            deque(parts, maxlen=0)


def _is_one_document(run: Run, format: str) -> bool:
    return format == "text" and run.job.reading.split == "file"
