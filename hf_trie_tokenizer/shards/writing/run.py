"""Plans one call of `shard`: its job, its units of work and its workers."""

import dataclasses
import functools
import os
from pathlib import Path

from ...corpus import Corpus
from ...support.naming import is_url
from ...support.threads import thread_count
from ..manifest import SCRATCH_FOLDER
from .encoding import DocumentEncoder
from .job import Job, ShardOptions, divide
from .workers import default_count, start_workers
from .workspace import OUTPUT_NAMES


class Run:
    """Holds the plan of one call of `shard`. Making it writes nothing to disk.

    Unlike its `job`, a run stays in the coordinating process. `start_workers()` returns a context
    manager that gives the `Workers`.
    """

    def __init__(
        self,
        corpus: Corpus,
        out: str | os.PathLike[str],
        encoder: DocumentEncoder,
        options: ShardOptions,
        workers: int | None,
        ray: str | None,
        progress: bool | None,
    ) -> None:
        self.corpus, self.progress = corpus, progress
        self.out, self.units = _output_folder(out, corpus).absolute(), divide(corpus)
        if ray is None:
            cores = workers or default_count()
            workers = min(cores, len(self.units))
            # If there are fewer units than cores, each worker tokenizes with several threads.
            encoder = dataclasses.replace(encoder, threads=thread_count(cores // workers))
        self.job = Job(encoder, options, corpus.options, self.out / SCRATCH_FOLDER)
        self.start_workers = functools.partial(start_workers, self.job, workers, ray)


def _output_folder(out: str | os.PathLike[str], corpus: Corpus) -> Path:
    """Returns the output folder, which must be local and must not overlap the inputs."""
    if is_url(os.fspath(out)):
        raise ValueError(f"{out} is a URL: write to a local or mounted folder, and then upload it")
    folder = Path(out)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file: name a folder for the shards")
    for given in corpus.inputs:
        if folder.resolve().is_relative_to(Path(given).resolve()):
            raise ValueError(f"{folder} is within the input {given}: use a folder outside it")
    results = tuple(f"{folder.absolute() / name}{os.sep}" for name in OUTPUT_NAMES)
    for file in corpus.files:
        if (file.location + os.sep).startswith(results):
            raise ValueError(f"the input {file.name} is where the output goes: use another folder")
    return folder
