"""Defines `shard`, which checks its options, runs both passes and publishes the results."""

import contextlib
import operator
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ...corpus.corpus import Corpus, Paths
from ...corpus.skipping import MostlyBadError
from ...support.errors import checked_int
from ...support.files import DISK_FULL_ERRNOS, write_atomically
from ...tokenizer import TokenizerLike
from .. import manifest
from ..manifest import Manifest
from ..verification import verify
from .description import describe_reading, describe_request, describe_splits
from .encoding import DocumentEncoder
from .holdout import check_splits_early, require_splits
from .job import ShardOptions
from .locking import locked
from .resuming import built_in_for, check_finished, open_journal
from .run import Run
from .schedule import tokenize_and_assemble
from .tokenizer_name import checked_name
from .workspace import Journal, check_file_system, claim_scratch, discard, publish

DEFAULT_SHARD_SIZE = 100_000_000
_SHORT_RUN_BYTES = 2**28
_READERS_OF_16_BITS = {"nanogpt": "nanoGPT reads", "llmc": "llm.c and modded-nanogpt read"}


def shard(
    corpus: Corpus | Paths,
    out: str | os.PathLike[str],
    *,
    tokenizer: TokenizerLike | None = None,
    format: str = "megatron",
    shard_size: int = DEFAULT_SHARD_SIZE,
    validation: float = 0.0,
    seed: int = 0,
    bos: bool | None = None,
    eos: bool = True,
    bits: int | None = None,
    allow_special: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool | None = None,
    tokenizer_name: str | os.PathLike[str] | None = None,
    end_token: str | None = None,
) -> Manifest:
    """Tokenize a corpus into a folder of shards for training, and return its manifest.

    The same call resumes an interrupted run. The bytes do not depend on `workers` or `ray`.

    Args:
        corpus: A `Corpus`, or the paths for one.
        out: A local or mounted folder. The tokenizer is saved in its `tokenizer/`.
        tokenizer: A `Tokenizer`, a `TrieTokenizer` or a saved folder. By default the built-in one.
        format: "megatron", "datatrove", "nanogpt", "llmc" or "parquet".
        shard_size: The largest number of tokens in a shard. A document is never divided, so a
            longer document is a shard by itself.
        validation: The share of documents to hold out, below 1. A hash of each text decides.
        seed: The seed of the hash that chooses the validation documents.
        bos: Whether each document starts with the tokenizer's `bos`. By default it starts with
            the token that `Config.template` puts before a text, if there is one.
        eos: Whether each document ends with the end token.
        bits: The size of each id, 16 or 32. The default is the smallest that fits every id, but
            "nanogpt" and "llmc" use 32 bits only if you ask for them.
        allow_special: Whether text that spells a special token is that token.
        workers: The number of processes, by default one for each core. With `ray`, it is the
            largest number of tasks that are submitted at once.
        ray: The address of a Ray cluster to run on, or "auto".
        progress: Whether to show progress on standard error. By default only on a terminal.
        tokenizer_name: For "datatrove", the folder or Hub name that nanotron is to load.
        end_token: The special token that ends a document. By default it is the tokenizer's
            `document_end_token`, or else its `eos`.

    Raises:
        ValueError: If a record is bad, a split would be empty, or `out` holds the work of a
            run with another tokenizer, other options or other inputs.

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
    if tokenizer is None:
        tokenizer = built_in_for(Path(out))
    encoder = DocumentEncoder.choose(
        tokenizer, bos=bos, eos=eos, end_token=end_token, bits=bits, allow_special=allow_special
    )
    name = checked_name(encoder.tokenizer, tokenizer_name)
    options = ShardOptions(format, shard_size, float(validation), operator.index(seed), name)
    if bits is None and encoder.bits > 16 and format in _READERS_OF_16_BITS:
        raise ValueError(
            f"the tokenizer has {len(encoder.tokenizer):,} ids, and {_READERS_OF_16_BITS[format]} "
            "only 16 bits an id. Use another format, or if your reader takes 32 bits, "
            "say so with --bits 32 (bits=32 in Python)."
        )
    corpus = corpus if isinstance(corpus, Corpus) else Corpus(corpus)

    run = Run(corpus, out, encoder, options, workers, ray, progress)
    check_splits_early(run)
    with _locked_output(run):
        if (run.out / manifest.FILE_NAME).exists():
            check_finished(run)
            return manifest.read_manifest(run.out)
        check_file_system(run.out)
        journal = open_journal(run)
        # A manifest in the scratch folder means that a run was interrupted while publishing.
        if (run.job.scratch / manifest.FILE_NAME).exists():
            publish(run.job.scratch, run.out)
            return verify(run.out, progress=progress)
        with _discarding_short_run(run, journal):
            _save_tokenizer(run)
            tokenize_and_assemble(run, journal)
        _write_manifest(run, journal)
        publish(run.job.scratch, run.out)
    return manifest.read_manifest(run.out)


@contextlib.contextmanager
def _locked_output(run: Run) -> Iterator[None]:
    """Creates and locks the output folder, and adds advice on resuming to a full disk's error."""
    try:
        run.out.mkdir(parents=True, exist_ok=True)
        with locked(run.out):
            claim_scratch(run.job.scratch)
            yield
    except OSError as error:
        if error.errno not in DISK_FULL_ERRNOS:
            raise
        advice = f"{error.strerror}. Make room, and run the same again to resume."
        raise OSError(error.errno, advice, str(run.out)) from None


@contextlib.contextmanager
def _discarding_short_run(run: Run, journal: Journal) -> Iterator[None]:
    """Deletes the scratch folder if bad input stops a run that has done little work.

    The user will probably correct the input, after which the run could not resume. Without this,
    the user would have to delete the folder by hand.
    """
    try:
        yield
    except MostlyBadError:  # No run with these inputs and options can finish.
        discard(run.job.scratch)
        raise
    except ValueError:
        done = sum(run.units[number].size for number in journal.results)
        if done < _SHORT_RUN_BYTES and not any(journal.shards.values()):
            discard(run.job.scratch)
        raise


def _save_tokenizer(run: Run) -> None:
    """Saves the tokenizer in the scratch folder, early, so that a failure costs no work."""
    folder = run.job.scratch / manifest.TOKENIZER_FOLDER
    shutil.rmtree(folder, ignore_errors=True)
    run.job.encoder.tokenizer.save(folder)


def _write_manifest(run: Run, journal: Journal) -> None:
    """Writes the manifest into the scratch folder, or discards the run if a split is empty."""
    results = [result for _, result in sorted(journal.results.items())]
    content = describe_request(run.job, run.corpus) | describe_reading(run.corpus, results)
    content |= describe_splits(journal.shards)
    if not content["documents"]:
        discard(run.job.scratch)
        causes = "".join(f"; {cause}: {count:,}" for cause, count in content["skipped"].items())
        raise ValueError(f"the inputs hold no text{causes}")
    try:
        require_splits(run, content["splits"], content["documents"])
    # `check_splits_early` does not tokenize, so it misses texts that give no tokens.
    except ValueError:
        discard(run.job.scratch)
        raise
    write_atomically(run.job.scratch / manifest.FILE_NAME, manifest.dumps(content))
