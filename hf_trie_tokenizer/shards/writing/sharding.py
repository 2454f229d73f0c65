"""From a corpus to a folder of shards."""

import contextlib
import errno
import operator
import os
import shutil
import warnings
from collections.abc import Iterator

from ...corpus.corpus import Corpus, Paths
from ...support.errors import checked_int
from ...support.files import write_atomically
from ...tokenizer import TokenizerLike
from .. import manifest
from ..manifest import Manifest
from .description import describe_reading, describe_request, describe_splits
from .encoding import DocumentEncoder
from .job import ShardOptions
from .resuming import check_finished, open_journal
from .run import Run
from .schedule import tokenize_and_assemble
from .workspace import Journal, discard, locked, publish

DEFAULT_SHARD_SIZE = 100_000_000
_SHORT_RUN_BYTES = 2**28


def shard(
    corpus: Corpus | Paths,
    out: str | os.PathLike[str],
    *,
    tokenizer: TokenizerLike | None = None,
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
    """Tokenize a corpus into a folder of shards for training, and return its manifest.

    The same call resumes an interrupted run. The bytes do not depend on `workers` or `ray`.

    Args:
        corpus: A `Corpus`, or the paths for one.
        out: A local or mounted folder. The tokenizer is saved in its `tokenizer/`.
        tokenizer: A `Tokenizer`, a `TrieTokenizer` or a saved folder. By default the built-in one.
        format: "megatron", "datatrove", "nanogpt" or "parquet".
        shard_size: The most tokens in a shard. A document is never divided.
        validation: The share of documents to hold out, below 1. A hash of each text decides.
        seed: Changes that hash.
        bos: Whether each document starts with the tokenizer's `bos`. No template is applied.
        eos: Whether each ends with its `eos`.
        bits: 16 or 32 for each id. By default the fewest that fit.
        allow_special: Whether text that spells a special token is that token.
        workers: How many processes, by default one for each core. With `ray`, the most tasks.
        ray: The address of a Ray cluster to run on, or "auto".
        progress: Whether to show progress on standard error. By default only on a terminal.

    Raises:
        ValueError: If a record is bad, or `out` holds the work of another request.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("data.txt").write_text("Hello world")
        >>> manifest = shard("data.txt", "my-shards")
        >>> manifest["documents"], manifest["tokens"]
        (1, 3)
    """
    workers = None if workers is None else checked_int(workers, "workers", 1)
    if ray is not None and not (isinstance(ray, str) and ray):
        raise ValueError(f'ray must be the address of a cluster, or "auto", not {ray!r}')
    shard_size = checked_int(shard_size, "the shard size", 1)
    options = ShardOptions(format, shard_size, float(validation), operator.index(seed))
    encoder = DocumentEncoder.choose(
        tokenizer, bos=bos, eos=eos, bits=bits, allow_special=allow_special
    )
    corpus = corpus if isinstance(corpus, Corpus) else Corpus(corpus)

    run = Run(corpus, out, encoder, options, workers, ray, progress)
    with _holding_output(run):
        if (run.out / manifest.FILE_NAME).exists():
            check_finished(run)
        else:
            journal = open_journal(run)
            if not (run.job.scratch / manifest.FILE_NAME).exists():
                with _discarding_short_run(run, journal):
                    _save_tokenizer(run)
                    tokenize_and_assemble(run, journal)
                _write_manifest(run, journal)
            publish(run.job.scratch, run.out)

    result = manifest.read_manifest(run.out)
    for split in ("train", "validation") if validation else ():
        if split not in result["splits"]:
            warnings.warn(f"no document fell in the {split} split: change the share", stacklevel=2)
    return result


@contextlib.contextmanager
def _holding_output(run: Run) -> Iterator[None]:
    try:
        run.out.mkdir(parents=True, exist_ok=True)
        with locked(run.out):
            yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        advice = f"{error.strerror}. Make room, and run the same again to resume."
        raise OSError(error.errno, advice, str(run.out)) from None


@contextlib.contextmanager
def _discarding_short_run(run: Run, journal: Journal) -> Iterator[None]:
    """The user will mend the input, and should not have to clear up after a short run."""
    try:
        yield
    except ValueError:
        done = sum(run.units[number].size for number in journal.results)
        if done < _SHORT_RUN_BYTES and not any(journal.shards.values()):
            discard(run.job.scratch)
        raise


def _save_tokenizer(run: Run) -> None:
    """Before the long work, in case it cannot be saved."""
    folder = run.job.scratch / manifest.TOKENIZER_FOLDER
    shutil.rmtree(folder, ignore_errors=True)
    run.job.encoder.tokenizer.save(folder)


def _write_manifest(run: Run, journal: Journal) -> None:
    results = [result for _, result in sorted(journal.results.items())]
    made = describe_request(run.job, run.corpus) | describe_reading(run.corpus, results)
    made |= describe_splits(journal.shards)
    if not made["documents"]:
        discard(run.job.scratch)
        causes = "".join(f"; {cause}: {count:,}" for cause, count in made["skipped"].items())
        raise ValueError(f"the inputs hold no text{causes}")
    write_atomically(run.job.scratch / manifest.FILE_NAME, manifest.dumps(made))
