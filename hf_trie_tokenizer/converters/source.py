"""Finds the files of a source, which is one file, a folder, or a model on the Hugging Face Hub."""

import contextlib
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from ..formats.schema import CONFIG_FILE
from ..support.errors import FileError
from ..support.files import parse_json, read_limited

# A name with one of these suffixes is taken for a local file, even if that file does not exist.
_FILE_SUFFIXES = (".json", ".txt", ".model", ".vocab", ".tiktoken", ".spm")


class Source:
    """Gives access to a source's files by name, and downloads those of a Hub model on demand.

    `file` is the file that the user named, if any. `folder` is the local folder that was named or
    that holds `file`. Both are None for a Hub name.
    """

    def __init__(
        self,
        name: str | os.PathLike[str],
        revision: str | None = None,
        subfolder: str | None = None,
    ) -> None:
        self.name, path = os.fspath(name), Path(name).expanduser()
        if not self.name:
            raise ValueError("the source is empty: give a file, a folder or a Hub name")
        self._revision, self._subfolder = revision, PurePosixPath(subfolder or "")
        is_hub_name = isinstance(name, str) and re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name)
        is_local = path.exists() or not is_hub_name or path.suffix in _FILE_SUFFIXES
        path /= self._subfolder
        if is_local and not path.exists():
            raise FileNotFoundError(f"{path if subfolder else name} does not exist")
        if is_local and revision is not None:
            raise ValueError(f"revision is for a name on the Hub, and {name} is a local path")
        self.file: Path | None = None
        self.folder: Path | None = None
        if is_local and path.is_dir():
            self.folder = path
        elif is_local:
            self.file, self.folder = path, path.parent

    def find(self, file_name: str) -> Path | None:
        """Returns a local path to the source's file of that name, or None if there is none."""
        if self.folder is None:
            return self._download(file_name) if file_name in self._hub_files else None
        return path if (path := self.folder / file_name).is_file() else None

    def json(self, file_name: str) -> dict[str, Any]:
        """Returns the object in one of the source's JSON files, or {} if there is no such file."""
        path = self.find(file_name)
        content = parse_json(read_limited(path), path) if path else {}
        if not isinstance(content, dict):
            raise FileError(path, "should hold a JSON object. Restore it, or remove it.")
        return content

    def matching(self, pattern: str) -> list[Path]:
        """Returns sorted local paths to the source's files that match a glob pattern."""
        if self.folder:
            return sorted(path for path in self.folder.glob(pattern) if path.is_file())
        names = [n for n in self._hub_files if PurePosixPath("/", n).match(f"/{pattern}")]
        return list(map(self._download, sorted(names)))

    @functools.cached_property
    def _hub_files(self) -> set[str]:
        """Lists the files of the Hub model, relative to the subfolder.

        A file counts as absent only if this list lacks it, and never because its download failed.
        Otherwise a network error would pass for a model without a config, and give other ids. In
        offline mode the list comes from the cache, with the limit that `_cached_files` states.
        """
        import huggingface_hub as hub

        if hub.is_offline_mode():
            names = self._cached_files()
        else:
            with self._explain_hub_errors():
                names = hub.list_repo_files(self.name, revision=self._revision)
        paths = [path for path in map(PurePosixPath, names) if path.is_relative_to(self._subfolder)]
        return {str(path.relative_to(self._subfolder)) for path in paths}

    def _cached_files(self) -> list[str]:
        """Lists the model's files in the local cache, for use when HF_HUB_OFFLINE is set.

        The cache must hold the tokenizer's config, or a record that the model has none. Otherwise a
        config that was never downloaded would be silently ignored. Any other file that the cache
        lacks counts as absent, as it does for `AutoTokenizer`.
        """
        import huggingface_hub as hub

        config = str(self._subfolder / CONFIG_FILE)
        if hub.try_to_load_from_cache(self.name, config, revision=self._revision) is None:
            raise OSError(
                f"{self.name} is no local path, the Hub is switched off (HF_HUB_OFFLINE), and the "
                f"cache lacks its {CONFIG_FILE}"
            )
        # With no patterns, this call only finds the model's folder, however few files it holds.
        with self._explain_hub_errors():
            folder = Path(
                hub.snapshot_download(
                    self.name, revision=self._revision, allow_patterns=[], local_files_only=True
                )
            )
        return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]

    def _download(self, file_name: str) -> Path:
        import huggingface_hub as hub

        with self._explain_hub_errors(file_name):
            name = str(self._subfolder / file_name)
            return Path(hub.hf_hub_download(self.name, name, revision=self._revision))

    @contextlib.contextmanager
    def _explain_hub_errors(self, file_name: str | None = None) -> Iterator[None]:
        """Turns the Hub client's errors into an OSError that says what failed and what to do.

        `file_name` is the file that is being downloaded, or None while files are being listed.
        """
        try:
            yield
        except Exception as error:  # The HTTP client's errors have no narrower base class.
            cause = error if hasattr(error, "response") else error.__cause__ or error
            status = getattr(getattr(cause, "response", None), "status_code", None)
            reason = str(cause).strip().partition("\n")[0] or type(cause).__name__
            login_advice = " For a gated or private model, run `hf auth login`."
            if file_name:
                problem = f"the {file_name} of {self.name} could not be downloaded ({reason})."
                if status in (401, 403):
                    problem += login_advice
                raise OSError(problem) from error
            if status in (401, 403, 404) or isinstance(error, ValueError):
                problem = f"is no local path, and no Hub model that you can read ({reason})."
                raise FileNotFoundError(f"{self.name} {problem}{login_advice}") from error
            raise OSError(
                f"{self.name} is no local path, and the Hub could not be reached: {reason}. To use "
                "files that were downloaded before, set HF_HUB_OFFLINE=1."
            ) from error
