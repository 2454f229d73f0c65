"""From a corpus to a folder of shards."""

import contextlib
import dataclasses
import errno
import operator
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...corpus.corpus import Corpus, Inputs
from ...corpus.inputs import is_url
from ...corpus.reading import TOO_LONG
from ...formats import trie_vocab
from ...support.files import write_atomically
from ...support.threads import thread_count
from .. import manifest
from ..manifest import Manifest
from . import schedule
from .encoding import Encoding
from .job import Job, Layout, Unit, divide
from .workers import Workers, default_count, start_workers
from .workspace import RESULTS, Journal, discard, locked, publish

DEFAULT_SHARD_SIZE = 100_000_000
_SHORT_RUN_BYTES = 2**28

_Start = Callable[[], contextlib.AbstractContextManager[Workers]]


def shard(
    corpus: Corpus | Inputs,
    out: str | os.PathLike[str],
    *,
    tokenizer: Any = None,
    format: str = "megatron",
    shard_size: int = DEFAULT_SHARD_SIZE,
    validation: float = 0.0,
    seed: int = 0,
    bos: bool = False,
    eos: bool = True,
    bits: int | None = None,
    allow_special: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool | None = None,
) -> Manifest:
    """Tokenize a corpus into the folder `out`, and return the manifest.

    The bytes do not depend on `workers` or `ray`. The same call resumes an interrupted run.
    """
    if workers is not None and operator.index(workers) < 1:
        raise ValueError(f"workers must be 1 or more, not {workers}")
    if ray is not None and not (isinstance(ray, str) and ray):
        raise ValueError(f'ray must be the address of a cluster, or "auto", not {ray!r}')
    if isinstance(shard_size, str):
        raise TypeError(f"shard_size is a number of tokens, such as 10**8, not {shard_size!r}")
    layout = Layout(format, operator.index(shard_size), float(validation), operator.index(seed))
    encoding = Encoding.choose(tokenizer, bos=bos, eos=eos, bits=bits, allow_special=allow_special)
    corpus = corpus if isinstance(corpus, Corpus) else Corpus(corpus)
    folder = _output_folder(out, corpus)
    units = divide(corpus)
    if ray is None:
        cores = workers or default_count()
        workers = min(cores, len(units))
        # Where the input cannot be divided enough, the spare cores help with the matching.
        encoding = dataclasses.replace(encoding, threads=thread_count(cores // workers))
    job = Job(encoding, layout, corpus.options, folder.absolute() / manifest.SCRATCH_FOLDER)

    def start() -> contextlib.AbstractContextManager[Workers]:
        return start_workers(job, workers, ray)

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            if (folder / manifest.FILE_NAME).exists():
                _check_finished(job, corpus, units, start, progress)
            else:
                _make(job, corpus, units, start, progress)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        advice = f"{error.strerror}. Make room, and run the same again to resume."
        raise OSError(error.errno, advice, str(folder)) from None
    result = manifest.read_manifest(folder)
    for split in ("train", "validation") if validation else ():
        if split not in result["splits"]:
            warnings.warn(f"no document fell in the {split} split: change the share", stacklevel=2)
    return result


def _output_folder(out: str | os.PathLike[str], corpus: Corpus) -> Path:
    if is_url(os.fspath(out)):
        raise ValueError(f"{out} is a URL: write to a local or mounted folder, and then upload it")
    folder = Path(out)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file: name a folder for the shards")
    for given in corpus.inputs:
        if folder.resolve().is_relative_to(Path(given).resolve()):
            raise ValueError(f"{folder} is within the input {given}: use a folder outside it")
    results = tuple(f"{folder.absolute() / name}{os.sep}" for name in RESULTS)
    for file in corpus.files:
        if (file.location + os.sep).startswith(results):
            raise ValueError(f"the input {file.name} is where the output goes: use another folder")
    return folder


def _make(job: Job, corpus: Corpus, units: list[Unit], start: _Start, shown: bool | None) -> None:
    scratch, out = job.scratch, job.scratch.parent
    is_publishing = (scratch / manifest.FILE_NAME).exists()
    if taken := [name for name in RESULTS if os.path.lexists(out / name) and not is_publishing]:
        raise ValueError(f"{out / taken[0]} is in the way: move it, or use another folder")
    request = manifest.describe_request(job, corpus)
    header = request | {
        "units": len(units),
        "stamps": [[file.stamp, file.status_time] for file in corpus.files],
    }
    journal = Journal(scratch, header)
    if not journal.receipts and journal.header != header:  # There is no work to go with.
        discard(scratch)
        journal = Journal(scratch, header)
    suspects = _check_resumable(job, corpus, units, journal, header)
    if suspects:
        with start() as workers:
            found = schedule.reread(job, suspects, workers, shown)
        for unit, receipt in zip(suspects, found, strict=True):
            if receipt != journal.receipts[unit.number]:
                raise _refusal(job, f"{_names(unit)} now holds other text")
    if not is_publishing:
        journal.amend(header)
        _check_shards(scratch, manifest.describe_splits(journal.shards))
        try:
            with start() as workers:
                schedule.run(job, units, journal, workers, shown)
        except ValueError:
            # The user will mend the input, and should not have to clear up after a short run.
            done = sum(units[number].size for number in journal.receipts)
            if done < _SHORT_RUN_BYTES and not any(journal.shards.values()):
                discard(scratch)
            raise
        _conclude(job, corpus, request, journal)
    publish(scratch, out)


def _conclude(job: Job, corpus: Corpus, request: Manifest, journal: Journal) -> None:
    receipts = [receipt for _, receipt in sorted(journal.receipts.items())]
    result = request | manifest.describe_reading(corpus, receipts)
    result |= manifest.describe_splits(journal.shards)
    if not result["documents"]:
        discard(job.scratch)
        causes = "".join(f"; {cause}: {count:,}" for cause, count in result["skipped"].items())
        raise ValueError(f"the inputs hold no text{causes}")
    copy = job.scratch / manifest.TOKENIZER_FOLDER
    copy.mkdir(exist_ok=True)
    for leftover in copy.iterdir():
        leftover.unlink()
    write_atomically(
        copy / trie_vocab.FILE_NAME, trie_vocab.dumps(job.encoding.tokenizer._definition)
    )
    write_atomically(job.scratch / manifest.FILE_NAME, manifest.dumps(result))


def _check_resumable(
    job: Job, corpus: Corpus, units: list[Unit], journal: Journal, header: Manifest
) -> list[Unit]:
    """Returns the finished units whose files may have changed without showing it."""
    earlier = journal.header
    if difference := manifest.difference(earlier, header):
        raise _refusal(job, difference)
    limit = earlier["options"]["max_record_bytes"]
    if limit != job.options.max_record_bytes and any(
        receipt.skipped[TOO_LONG] for receipt in journal.receipts.values()
    ):
        raise _refusal(job, f"records over {limit >> 20:,} MB were skipped, and the limit rose")
    doubtful = set()
    for file, (stamp, status_time) in zip(corpus.files, earlier["stamps"], strict=True):
        if file.stamp != stamp:
            raise _refusal(job, f"the input {file.name} has been modified since")
        # On Windows, the status time is that of creation, and so shows no change.
        if stamp is None or file.status_time != status_time or sys.platform == "win32":
            doubtful.add(file)
    if earlier["units"] != len(units):
        raise _refusal(job, "the inputs were divided in another way")
    return [
        unit
        for unit in units
        if unit.number in journal.receipts and any(each.file in doubtful for each in unit.ranges)
    ]


def _check_finished(
    job: Job, corpus: Corpus, units: list[Unit], start: _Start, shown: bool | None
) -> None:
    """Asking again for shards that are there succeeds, if they are what the inputs give now."""
    out = job.scratch.parent
    earlier = manifest.read_manifest(out)
    discard(job.scratch)
    if difference := manifest.difference(earlier, manifest.describe_request(job, corpus)):
        raise _refusal(job, difference)
    _check_shards(out, earlier)
    with start() as workers:
        now = manifest.describe_reading(corpus, schedule.reread(job, units, workers, shown))
    if now["content_checksum"] != earlier["content_checksum"]:
        raise _refusal(job, "the inputs now hold other text")


def _check_shards(folder: Path, listing: Manifest) -> None:
    for file in manifest.files_of(listing):
        if problem := manifest.size_problem(folder, file):
            raise ValueError(f"{problem}. Restore it, or delete {folder} to start again.")


def _refusal(job: Job, difference: str) -> ValueError:
    out = job.scratch.parent
    if (out / manifest.FILE_NAME).exists():
        return ValueError(
            f"{out} holds the shards of another run: {difference}. Use another folder."
        )
    return ValueError(
        f"the run in {out} cannot be resumed: {difference}. Undo that, use another folder, or "
        f"delete {job.scratch} to start again."
    )


def _names(unit: Unit) -> str:
    first, last = unit.ranges[0].file.name, unit.ranges[-1].file.name
    return f"the input {first}" if first == last else f"an input from {first} to {last}"
