"""Finding the files of a source: one file, a folder, or a model on the Hugging Face Hub."""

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

_FILE_SUFFIXES = (".json", ".txt", ".model", ".vocab", ".tiktoken", ".spm")


class Source:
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
        self.file = path if is_local and not path.is_dir() else None
        self.folder = path.parent if self.file else path if is_local else None

    def find(self, file_name: str) -> Path | None:
        if self.folder is None:
            return self._download(file_name) if file_name in self._hub_files else None
        return path if (path := self.folder / file_name).is_file() else None

    def json(self, file_name: str) -> dict[str, Any]:
        """Empty where there is no such file."""
        path = self.find(file_name)
        content = parse_json(read_limited(path), path) if path else {}
        if not isinstance(content, dict):
            raise FileError(path, "should hold a JSON object. Restore it, or remove it.")
        return content

    def matching(self, pattern: str) -> list[Path]:
        if self.folder:
            return sorted(path for path in self.folder.glob(pattern) if path.is_file())
        names = [n for n in self._hub_files if PurePosixPath("/", n).match(f"/{pattern}")]
        return list(map(self._download, sorted(names)))

    @functools.cached_property
    def _hub_files(self) -> set[str]:
        """Only this says that a file is absent. A file that cannot be fetched is an error."""
        import huggingface_hub as hub

        if hub.is_offline_mode():
            names = self._cached_files()
        else:
            with self._blaming_hub():
                names = hub.list_repo_files(self.name, revision=self._revision)
        paths = [path for path in map(PurePosixPath, names) if path.is_relative_to(self._subfolder)]
        return {str(path.relative_to(self._subfolder)) for path in paths}

    def _cached_files(self) -> list[str]:
        """The cache must know of the config, whether or not the model has one."""
        import huggingface_hub as hub

        config = str(self._subfolder / CONFIG_FILE)
        if hub.try_to_load_from_cache(self.name, config, revision=self._revision) is None:
            raise OSError(
                f"{self.name} is no local path, the Hub is switched off (HF_HUB_OFFLINE), and the "
                f"cache lacks its {CONFIG_FILE}"
            )
        with self._blaming_hub():
            folder = Path(
                hub.snapshot_download(
                    self.name, revision=self._revision, allow_patterns=[], local_files_only=True
                )
            )
        return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]

    def _download(self, file_name: str) -> Path:
        import huggingface_hub as hub

        with self._blaming_hub(file_name):
            name = str(self._subfolder / file_name)
            return Path(hub.hf_hub_download(self.name, name, revision=self._revision))

    @contextlib.contextmanager
    def _blaming_hub(self, file_name: str | None = None) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The HTTP client's own errors have no narrower base.
            cause = error if hasattr(error, "response") else error.__cause__ or error
            status = getattr(getattr(cause, "response", None), "status_code", None)
            reason = str(cause).strip().partition("\n")[0] or type(cause).__name__
            login = " For a gated or private model, run `hf auth login`."
            if file_name:
                problem = f"the {file_name} of {self.name} could not be downloaded ({reason})."
                raise OSError(problem + login * (status in (401, 403))) from error
            if status in (401, 403, 404) or isinstance(error, ValueError):
                problem = f"is no local path, and no Hub model that you can read ({reason})."
                raise FileNotFoundError(f"{self.name} {problem}{login}") from error
            raise OSError(
                f"{self.name} is no local path, and the Hub could not be reached: {reason}. To use "
                "files that were downloaded before, set HF_HUB_OFFLINE=1."
            ) from error
