"""Expands the URL of a file, a folder or a glob into remote objects."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from ...support.errors import FileError
from ...support.naming import public_name
from .hub import Commit, Commits
from .reader import RemoteObject
from .retrying import Result, retrying
from .stores import StoredObject, is_object_store, protocols
from .web import WebObject, web_options

# This maps each path in a file system to the details that fsspec gives for it.
Entries = dict[str, dict[str, Any]]


class Listing:
    """Lists the files that one URL leads to.

    `is_folder` tells whether the URL names a folder, as opposed to a file or a glob.
    `_literal_path` is the part of the path before the first component that has a wildcard.
    """

    def __init__(self, url: str, commits: Commits) -> None:
        self._url, self._has_answered = url, False
        self._system, self._path = retrying(url, self._connect, is_first_contact=True)
        # fsspec caches listings, which may be stale. The listing of a pinned Hub commit cannot be.
        if not (commits and "hf" in protocols(self._system)):
            self._system.invalidate_cache()
        self._is_web = "http" in protocols(self._system)
        self._commit = None
        if "hf" in protocols(self._system) and not self._path.startswith("buckets/"):
            self._commit = self._call_with_retries(
                lambda: Commit(self._system, self._path, commits)
            )
            self._path = self._commit.path
        # In a web address, a question mark starts the query.
        self._literal_path = self._path.partition("?")[0] if self._is_web else self._path
        if re.search(r"[*?[]", self._literal_path) and not self._exists_literally():
            self._literal_path = re.sub(r"/?[^/]*[*?[].*", "", self._literal_path)
            self.is_folder, self._matches = False, self._glob()
        else:
            info = self._info()
            self.is_folder, self._matches = _may_be_folder(self._system, info), {self._path: info}

    def objects(self, hidden: set[str]) -> Iterator[RemoteObject]:
        """Yields every file that matched or is in a matched folder.

        Hidden entries are added to `hidden` instead, and the markers of folders are dropped.
        """
        entries: Entries = {}
        for match, info in sorted(self._matches.items()):
            # A match may already be listed as part of a folder that matched.
            if match not in entries:
                is_folder = _may_be_folder(self._system, info)
                entries |= (self._tree(match) if is_folder else {}) | {match: info}
        parents = {name.rpartition("/")[0] for name in entries if not name.endswith("/")}
        for location, info in entries.items():
            below = location.removeprefix(self._literal_path.rstrip("/"))
            # S3's console, Hadoop and others mark a folder with an empty object.
            is_marker = location.endswith(("/", "_$folder$")) or location in parents
            if info["type"] == "directory" or (is_marker and info.get("size") == 0):
                continue
            if location != self._path and (entry := re.match(r".*?/\.[^/]*", below)):
                hidden.add(entry[0])
            else:
                yield self._call_with_retries(functools.partial(self._object, location, info))

    def _call_with_retries(self, call: Callable[[], Result]) -> Result:
        """Calls the server with retries, of which there are fewer until it has answered once."""
        answer = retrying(self._url, call, is_first_contact=not self._has_answered)
        self._has_answered = True
        return answer

    def _connect(self) -> tuple[Any, str]:
        import fsspec

        try:
            system, path = fsspec.core.url_to_fs(self._url, **web_options(self._url))
        except ImportError as error:
            raise FileError(public_name(self._url), f"needs another package: {error}") from None
        return system, path

    def _info(self) -> dict[str, Any]:
        """Returns the details of the path. A web address is a folder only if it ends in `/`."""
        if not self._is_web:
            return dict(self._call_with_retries(lambda: self._system.info(self._path)))
        is_index = self._path.endswith("/") and self._call_with_retries(
            lambda: self._system.isdir(self._path)
        )
        return {"type": "directory" if is_index else "file"}

    def _exists_literally(self) -> bool:
        """Returns whether a path with `?` or `[` is the name of an entry, and so is not a glob."""
        if "*" in self._literal_path:
            return False
        try:
            return bool(self._call_with_retries(lambda: self._system.info(self._path)))
        except FileNotFoundError:
            return False

    def _glob(self) -> Entries:
        """Returns the entries that match the path, by listing one level of folders at a time.

        fsspec's own `glob` ignores a folder that it fails to list, and so may silently lose files.
        """
        from fsspec.utils import glob_translate

        parts = self._path.rstrip("/").split("/")
        literal_parts = self._literal_path.count("/") + bool(
            self._literal_path or self._path.startswith("/")
        )
        root = f"{self._literal_path}/" if self._is_web else self._literal_path
        entries: Entries = {root: {"type": "directory"}}
        for count in range(literal_parts + 1, len(parts) + 1):
            is_recursive = "**" in parts[count - 1]
            matches = re.compile(
                glob_translate("/".join(parts if is_recursive else parts[:count]))
            ).match
            entries = {
                name: info
                for folder in _folders(entries)
                for name, info in (self._tree if is_recursive else self._children)(folder).items()
                if matches(name.rstrip("/"))
            }
            if is_recursive:
                break
        return _folders(entries) if self._path.endswith("/") else entries

    def _children(self, folder: str) -> Entries:
        """Returns the entries directly within a folder."""
        listed = self._call_with_retries(lambda: self._system.ls(folder, detail=True))
        return {
            name: info
            # An empty marker object may have the same name as its folder. Folders are sorted last,
            # so that the folder's entry is the one that stays.
            for info in sorted(listed, key=lambda info: info["type"] == "directory")
            if (name := info["name"]).rstrip("/") != folder.rstrip("/")
            # An index page also links to itself, with a query that changes the sort order.
            and not (self._is_web and "/?" in name)
        }

    def _tree(self, folder: str) -> Entries:
        """Returns all the entries within a folder, at any depth."""
        if is_object_store(self._system):  # An object store can list a whole tree in one call.
            return dict(
                self._call_with_retries(
                    lambda: self._system.find(folder, withdirs=True, detail=True)
                )
            )
        entries = self._children(folder)
        for name in _folders(entries):
            entries |= self._tree(name)
        return entries

    def _object(self, location: str, info: dict[str, Any]) -> RemoteObject:
        """Returns the `RemoteObject` for one listed file, of the subclass that suits the server."""
        if self._commit:
            return self._commit.file(location, info)
        url = self._url if location == self._path else self._system.unstrip_protocol(location)
        if self._is_web:
            return WebObject.probed(self._system, url, location)
        if info.get("size") is None and (info := self._system.info(location)).get("size") is None:
            raise FileError(public_name(url), "has no known size: download it first")
        return StoredObject.listed(self._system, url, location, info)


def _folders(entries: Entries) -> Entries:
    return {name: info for name, info in entries.items() if info["type"] == "directory"}


def _may_be_folder(system: Any, info: dict[str, Any]) -> bool:
    """Returns whether an entry is a folder, or an empty object that may be a folder's marker."""
    is_empty_key = info.get("size") == 0 and is_object_store(system)
    return bool(info["type"] == "directory" or (is_empty_key and "hf" not in protocols(system)))
