"""Reads files from a repository on the Hugging Face Hub, at one pinned commit.

The Hub limits the rate of requests, and of API calls most strictly, so this module makes few.
"""

import contextlib
from dataclasses import dataclass
from typing import Any

from .reader import Fetch, RemoteObject
from .stores import stamp_of

# A file is not divided into ranges smaller than this, because each range costs requests.
MIN_RANGE_BYTES = 64 * 2**20
# This maps a repository's type, name and revision to its commit hash. All the inputs of one corpus
# share the map, so they see the same commit.
Commits = dict[tuple[str, str, str], str | None]


class Commit:
    """Pins a path on the Hub to the commit that its revision currently points to.

    The attribute `path` is the same path at that commit. A commit's files cannot change, so its
    listing can be cached.
    """

    def __init__(self, system: Any, path: str, known: Commits) -> None:
        from huggingface_hub import HfApi

        self._system, self._repository = system, system.resolve_path(path)
        kind, name = self._repository.repo_type, self._repository.repo_id
        if (key := (kind, name, self._repository.revision)) not in known:
            api = HfApi(system.endpoint, token=system.token)
            known[key] = api.repo_info(name, repo_type=kind, revision=key[2]).sha
        self._sha = known[key]
        self._root = f"{'' if kind == 'model' else f'{kind}s/'}{name}@{self._sha}"
        self.path = f"{self._root}/{self._repository.path_in_repo}".rstrip("/")

    def file(self, location: str, info: dict[str, Any]) -> "HubObject":
        """Returns the object for the entry `location` of a listing, whose details are `info`."""
        from huggingface_hub import hf_hub_url

        repository, within = self._repository, location.removeprefix(f"{self._root}/")
        address = hf_hub_url(
            repository.repo_id,
            within,
            repo_type=repository.repo_type,
            revision=self._sha,
            endpoint=self._system.endpoint,
        )
        url, size = f"hf://{repository.root}/{within}", info["size"]
        # The identity omits the revision, because two revisions may hold the same file.
        identity = repository.repo_type, repository.repo_id, within, stamp_of(info)
        ranges = max(1, size // MIN_RANGE_BYTES)
        return HubObject(url, address, size, stamp_of(info), identity, ranges, self._system.token)


@dataclass(frozen=True, repr=False)
class HubObject(RemoteObject):
    """Describes a file at a fixed commit on the Hub. `location` is its download URL."""

    token: str | bool | None

    def connect(self, stack: contextlib.ExitStack) -> Fetch:
        """Fetches ranges by HTTP, because `HfFileSystem` lists a file's folder to open it."""
        from huggingface_hub import constants
        from huggingface_hub.utils import (  # type: ignore[attr-defined]
            build_hf_headers,
            hf_raise_for_status,
            http_backoff,
        )

        def fetch(start: int, stop: int) -> bytes:
            headers = build_hf_headers(token=self.token)
            headers |= {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
            timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
            response = http_backoff("GET", self.location, headers=headers, timeout=timeout)
            hf_raise_for_status(response)
            return bytes(response.content)

        return fetch

    def has_changed(self) -> bool:
        return False
