"""Finding the files of a source: one file, a folder, or a model on the Hugging Face Hub."""

import functools
import os
import re
from pathlib import Path, PurePosixPath
from typing import Any

from ..support.errors import FileError
from ..support.files import parse_json, read_limited

_FILE_SUFFIXES = (".json", ".txt", ".model", ".vocab", ".tiktoken", ".spm")


class Source:
    def __init__(self, name: str | os.PathLike[str]) -> None:
        self.name, path = os.fspath(name), Path(name).expanduser()
        if not self.name:
            raise ValueError("the source is empty: give a file, a folder or a Hub name")
        self.file = path if path.exists() and not path.is_dir() else None
        self.folder = path.parent if self.file else path if path.is_dir() else None
        is_hub_name = isinstance(name, str) and re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name)
        if not self.folder and (not is_hub_name or path.suffix in _FILE_SUFFIXES):
            raise FileNotFoundError(f"{name} does not exist")

    def find(self, file_name: str) -> Path | None:
        if self.folder is None:
            return self._download(file_name)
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
        names = [name for name in self._hub_files if PurePosixPath("/", name).match(f"/{pattern}")]
        return [path for name in sorted(names) if (path := self._download(name))]

    @functools.cached_property
    def _hub_files(self) -> list[str]:
        """Where the Hub gives no list, as when offline, the files that were downloaded before."""
        import huggingface_hub as hub

        try:
            return hub.list_repo_files(self.name)
        except Exception:  # The HTTP client's own errors have no narrower base.
            cached = hub.try_to_load_from_cache(self.name, "tokenizer_config.json")
            folder = Path(cached).parent if isinstance(cached, str) else None
            return [p.relative_to(folder).as_posix() for p in folder.rglob("*")] if folder else []

    def _download(self, file_name: str) -> Path | None:
        import huggingface_hub as hub
        from huggingface_hub import errors

        try:
            return Path(hub.hf_hub_download(self.name, file_name))
        except errors.LocalEntryNotFoundError as error:
            # A file that could not be fetched must not pass for one that the model lacks.
            status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
            is_known_absent = hub.try_to_load_from_cache(self.name, file_name) is not None
            if status in (403, 404) or is_known_absent or hub.is_offline_mode():
                return None
            raise OSError(
                f"{self.name} is no local path, and the Hub could not be reached: {error.__cause__}"
            ) from error
        except errors.EntryNotFoundError:
            return None
        except (errors.HfHubHTTPError, errors.HFValidationError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise FileNotFoundError(
                f"{self.name} is no local path, and no Hub model that you can read ({reason}). "
                "For a gated or private model, run `hf auth login`."
            ) from error
