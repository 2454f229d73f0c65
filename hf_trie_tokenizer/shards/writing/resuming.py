"""Checks that earlier work in the output folder is what this run would make, before reusing it."""

import contextlib
import os
import shlex
import sys
from pathlib import Path

from ...corpus.reading import TOO_LONG
from ...formats import trie_vocab
from ...tokenizer import Tokenizer, built_in_like, engine_of, load
from .. import manifest
from ..manifest import Manifest
from ..verification import damaged_files, verify
from .description import describe_reading, describe_request, difference
from .holdout import require_splits
from .job import Unit
from .run import Run
from .schedule import retokenize
from .workspace import OUTPUT_NAMES, Journal, discard, in_the_way


def built_in_for(out: Path) -> Tokenizer:
    """Returns the built-in tokenizer, in the version that began any earlier work in `out`."""
    for folder in (out, out / manifest.SCRATCH_FOLDER):
        with contextlib.suppress(OSError, ValueError):  # The run itself reports a damaged folder.
            saved = trie_vocab.read(folder / manifest.TOKENIZER_FOLDER)
            if (earlier := built_in_like(saved)) is not None:
                return earlier
    return load()


def open_journal(run: Run) -> Journal:
    """Returns a new journal, or the journal of an interrupted run whose work is still valid.

    Raises a `ValueError` if the earlier work does not match this run, or if a file that no run made
    is where the output must go.
    """
    scratch, files = run.job.scratch, run.corpus.files
    is_publishing = (scratch / manifest.FILE_NAME).exists()
    for name in OUTPUT_NAMES:
        if os.path.lexists(run.out / name) and not is_publishing:
            raise in_the_way(run.out / name)
    header = describe_request(run.job, run.corpus) | {
        "units": len(run.units),
        "stamps": [[file.stamp, file.status_time] for file in files],
    }
    journal = Journal(scratch, header)
    # No unit was finished, so nothing is lost by starting again.
    if not journal.results and journal.header != header:
        discard(scratch)
        journal = Journal(scratch, header)
    if unverified_units := _check_resumable(run, journal, header):
        for unit, result in zip(unverified_units, retokenize(run, unverified_units), strict=True):
            if result != journal.results[unit.number]:
                raise _refusal(run, f"{_describe_inputs(unit)} now holds other text")
    if not is_publishing:
        journal.amend(header)
        made = [f for split in journal.shards.values() for s in split for f in s["files"]]
        if made and (problems := damaged_files(scratch, made, run.progress)):
            raise ValueError(f"{problems[0]}. Restore it, or delete {scratch} to start again.")
    return journal


def check_finished(run: Run) -> None:
    """Raises a `ValueError` unless the finished folder is intact and is what this run would make.

    This verifies every file, and tokenizes all the inputs again without writing.
    """
    earlier = manifest.read_manifest(run.out)
    discard(run.job.scratch)
    _check_same_request(run, earlier, describe_request(run.job, run.corpus))
    require_splits(run, earlier["splits"], earlier["documents"])
    try:
        verify(run.out, progress=run.progress)
    except ValueError as error:
        raise ValueError(
            f"{str(error).rstrip('.')}. Restore the folder, or delete it to start again."
        ) from None
    now = describe_reading(run.corpus, retokenize(run, run.units))
    if now["content_checksum"] != earlier["content_checksum"]:
        raise _refusal(run, "the inputs now hold other text")


def _check_same_request(run: Run, earlier: Manifest, now: Manifest) -> None:
    """Raises a `ValueError` if the tokenizer, options or inputs conflict with the earlier ones."""
    if not (cause := difference(earlier, now)):
        _check_same_markers(run, earlier, now)
        return
    tokenizer, version = run.job.encoder.tokenizer, earlier["tokenizer"]["version"]
    if (
        version in range(1, tokenizer.version)
        and tokenizer.at_version(version).fingerprint == earlier["tokenizer"]["fingerprint"]
    ):
        cause += f", whose at_version({version}) gives the earlier one"
    raise _refusal(run, cause)


def _check_same_markers(run: Run, earlier: Manifest, now: Manifest) -> None:
    """Raises a `ValueError` if documents would start or end with other tokens than before.

    The message names the flags that restore the earlier tokens, because those may have been
    defaults that the user never typed.
    """
    definition = engine_of(run.job.encoder.tokenizer).definition
    (bos, eos), (new_bos, new_eos) = (
        [manifest.marker_text(definition, request["options"][role]) for role in ("bos", "eos")]
        for request in (earlier, now)
    )
    changes, advice = [], []
    if bos != new_bos:
        changes.append(f"started with {bos or 'no token'}, and now with {new_bos or 'none'}")
        if bos is None:
            advice.append("pass --no-bos (bos=False)")
        elif bos == definition.config.bos:
            advice.append("pass --bos (bos=True)")
        else:
            advice.append("leave out --bos and --no-bos (bos=None)")
    if eos != new_eos:
        changes.append(f"ended with {eos or 'no token'}, and now with {new_eos or 'none'}")
        if eos is None:
            advice.append("pass --no-eos (eos=False)")
        else:
            advice.append(f"pass --end-token {shlex.quote(eos)} (end_token={eos!r})")
    if changes:
        remedy = f"To go on as before, {' and '.join(advice)}"
        raise _refusal(run, f"documents {'; they '.join(changes)}", remedy)


def _check_resumable(run: Run, journal: Journal, header: Manifest) -> list[Unit]:
    """Raises a `ValueError` if the journal is of another request, or an input was modified.

    Returns the finished units whose files may have changed although their size and stamp did not.
    The caller must tokenize those units again, and compare the results.
    """
    earlier = journal.header
    _check_same_request(run, earlier, header)
    limit = earlier["options"]["max_record_bytes"]
    if limit != run.job.reading.max_record_bytes and any(
        result.skipped[TOO_LONG] for result in journal.results.values()
    ):
        raise _refusal(run, f"records over {limit >> 20:,} MB were skipped, and the limit rose")
    doubtful = set()
    for file, (stamp, status_time) in zip(run.corpus.files, earlier["stamps"], strict=True):
        if file.stamp != stamp:
            raise _refusal(run, f"the input {file.name} has been modified since")
        # On Windows, ctime is the time of creation, so it does not show a change.
        if stamp is None or file.status_time != status_time or sys.platform == "win32":
            doubtful.add(file)
        # The run may have been started by an earlier release, which read some quotes and spaces in
        # tables differently.
        if file.format in ("csv", "tsv", "raw-tsv"):
            doubtful.add(file)
    if earlier["units"] != len(run.units):
        raise _refusal(run, "the inputs were divided in another way")
    return [
        unit
        for unit in run.units
        if unit.number in journal.results and any(each.file in doubtful for each in unit.ranges)
    ]


def _refusal(run: Run, cause: str, remedy: str | None = None) -> ValueError:
    """Returns the error for a folder, finished or not, whose work does not match this run."""
    if (run.out / manifest.FILE_NAME).exists():
        advice = f"{remedy}. Otherwise use" if remedy else "Use"
        return ValueError(
            f"{run.out} holds the shards of another run: {cause}. {advice} another folder."
        )
    advice = f"{remedy}. Otherwise" if remedy else "Undo that,"
    return ValueError(
        f"the run in {run.out} cannot be resumed: {cause}. {advice} use another folder, or "
        f"delete {run.job.scratch} to start again."
    )


def _describe_inputs(unit: Unit) -> str:
    """Describes the input files of a unit, for a message."""
    first, last = unit.ranges[0].file.name, unit.ranges[-1].file.name
    return f"the input {first}" if first == last else f"an input from {first} to {last}"
