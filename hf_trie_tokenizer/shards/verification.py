"""Checks a folder of shards against its manifest, and against a tokenizer."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ..core.growth import Compatibility, compatibility
from ..support.progress import progress_bar
from ..support.threads import thread_count
from ..tokenizer import Tokenizer, TokenizerLike, as_tokenizer, engine_of
from .formats import SPLITS
from .manifest import Manifest, files_of, read_manifest, read_tokenizer_definition, size_problem

_PROBLEMS_SHOWN = 10


def verify(
    folder: str | os.PathLike[str],
    *,
    tokenizer: TokenizerLike | None = None,
    progress: bool | None = None,
) -> Manifest:
    """Check every file of a folder of shards against its manifest, and return the manifest.

    Args:
        folder: A folder that `shard` wrote.
        tokenizer: A `Tokenizer`, a `TrieTokenizer` or a saved folder. If it is given, each id must
            mean the same in it as in the tokenizer that made the shards.
        progress: Whether to show progress on standard error. By default only on a terminal.

    Raises:
        ValueError: If a file is missing, damaged or not listed, or an id means something else.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("data.txt").write_text("Hello world")
        >>> shard("data.txt", "my-shards") == verify("my-shards", tokenizer=load())
        True
    """
    path = Path(folder)
    manifest = read_manifest(path)
    read_tokenizer_definition(path, manifest)
    if tokenizer is not None:
        verdict = tokenizer_compatibility(path, manifest, as_tokenizer(tokenizer))
        if not verdict.is_valid:
            raise ValueError(f"the shards in {path} are not valid for it: {verdict.reason}")
    listed = {path / file["name"] for file in files_of(manifest)}
    # Training jobs glob these folders, so they would also read a file that is not listed.
    present = (each for split in SPLITS for each in (path / split).glob("[!.]*") if each.is_file())
    problems = [f"{each} is not in the manifest" for each in sorted(set(present) - listed)]
    problems += damaged_files(path, files_of(manifest), progress)
    if problems:
        more = len(problems) - _PROBLEMS_SHOWN
        lines = problems[:_PROBLEMS_SHOWN]
        if more > 0:
            lines.append(f"and {more:,} more")
        raise ValueError("\n  ".join([f"the shards in {path} are damaged:", *lines]))
    return manifest


def damaged_files(folder: Path, files: list[dict[str, Any]], progress: bool | None) -> list[str]:
    """Returns a message for each file that lacks the size or the checksum listed in its entry."""
    problems, done = [], 0
    pool = ThreadPoolExecutor(thread_count())
    try:
        with progress_bar("Verifying", sum(f["bytes"] for f in files), shown=progress) as report:
            found = pool.map(lambda file: _file_problem(folder, file), files)
            for file, problem in zip(files, found, strict=True):
                if problem:
                    problems.append(problem)
                done += file["bytes"]
                report(done)
    finally:
        pool.shutdown(cancel_futures=True)
    return problems


def tokenizer_compatibility(folder: Path, manifest: Manifest, reader: Tokenizer) -> Compatibility:
    """Tells whether the shards' ids keep their meaning under the tokenizer `reader`."""
    return compatibility(read_tokenizer_definition(folder, manifest), engine_of(reader).definition)


def _file_problem(folder: Path, file: dict[str, Any]) -> str | None:
    if problem := size_problem(folder, file):
        return problem
    path = folder / file["name"]
    with path.open("rb") as opened:
        is_same = hashlib.file_digest(opened, "sha256").hexdigest() == file["sha256"]
    return None if is_same else f"{path} does not match its checksum"
