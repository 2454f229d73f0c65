"""From a URL, which may name a folder or be a glob, to remote objects."""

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

Entries = dict[str, dict[str, Any]]


class Listing:
    """The files that one URL gives. `is_folder` tells whether it names a folder, with no glob."""

    def __init__(self, url: str, commits: Commits) -> None:
        self._url, self._has_answered = url, False
        self._system, self._path = retrying(url, self._connect, is_first_contact=True)
        if not (commits and "hf" in protocols(self._system)):  # A commit's listing stays true.
            self._system.invalidate_cache()
        self._is_web = "http" in protocols(self._system)
        self._commit = None
        if "hf" in protocols(self._system) and not self._path.startswith("buckets/"):
            self._commit = self._ask(lambda: Commit(self._system, self._path, commits))
            self._path = self._commit.path
        # In a web address, a question mark starts the query.
        self._spelled = self._path.partition("?")[0] if self._is_web else self._path
        if re.search(r"[*?[]", self._spelled) and not self._exists_as_spelled():
            self._spelled = re.sub(r"/?[^/]*[*?[].*", "", self._spelled)
            self.is_folder, self._matches = False, self._glob()
        else:
            info = self._info()
            self.is_folder, self._matches = _may_be_folder(self._system, info), {self._path: info}

    def objects(self, hidden: set[str]) -> Iterator[RemoteObject]:
        entries: Entries = {}
        for match, info in sorted(self._matches.items()):
            if match not in entries:  # Or else it is in a folder that matched too.
                is_folder = _may_be_folder(self._system, info)
                entries |= (self._tree(match) if is_folder else {}) | {match: info}
        parents = {name.rpartition("/")[0] for name in entries if not name.endswith("/")}
        for location, info in entries.items():
            below = location.removeprefix(self._spelled.rstrip("/"))
            # S3's console, Hadoop and others mark a folder with an empty object.
            is_marker = location.endswith(("/", "_$folder$")) or location in parents
            if info["type"] == "directory" or (is_marker and info.get("size") == 0):
                continue
            if location != self._path and (entry := re.match(r".*?/\.[^/]*", below)):
                hidden.add(entry[0])
            else:
                yield self._ask(functools.partial(self._object, location, info))

    def _ask(self, call: Callable[[], Result]) -> Result:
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
        if not self._is_web:
            return dict(self._ask(lambda: self._system.info(self._path)))
        is_index = self._path.endswith("/") and self._ask(lambda: self._system.isdir(self._path))
        return {"type": "directory" if is_index else "file"}

    def _exists_as_spelled(self) -> bool:
        if "*" in self._spelled:
            return False
        try:
            return bool(self._ask(lambda: self._system.info(self._path)))
        except FileNotFoundError:
            return False

    def _glob(self) -> Entries:
        """fsspec's own passes over a folder that it fails to list, and so may lose files."""
        from fsspec.utils import glob_translate

        parts = self._path.rstrip("/").split("/")
        spelled = self._spelled.count("/") + bool(self._spelled or self._path.startswith("/"))
        entries: Entries = {self._spelled + "/" * self._is_web: {"type": "directory"}}
        for count in range(spelled + 1, len(parts) + 1):
            is_deep = "**" in parts[count - 1]
            matches = re.compile(
                glob_translate("/".join(parts if is_deep else parts[:count]))
            ).match
            entries = {
                name: info
                for folder in _folders(entries)
                for name, info in (self._tree if is_deep else self._children)(folder).items()
                if matches(name.rstrip("/"))
            }
            if is_deep:
                break
        return _folders(entries) if self._path.endswith("/") else entries

    def _children(self, folder: str) -> Entries:
        listed = self._ask(lambda: self._system.ls(folder, detail=True))
        return {
            name: info
            # A marker may have the name of its folder, and must not take its place.
            for info in sorted(listed, key=lambda info: info["type"] == "directory")
            if (name := info["name"]).rstrip("/") != folder.rstrip("/")
            # An index page also links to itself, in other orders.
            and not (self._is_web and "/?" in name)
        }

    def _tree(self, folder: str) -> Entries:
        if is_object_store(self._system):  # These list a whole tree at once.
            return dict(self._ask(lambda: self._system.find(folder, withdirs=True, detail=True)))
        entries = self._children(folder)
        for name in _folders(entries):
            entries |= self._tree(name)
        return entries

    def _object(self, location: str, info: dict[str, Any]) -> RemoteObject:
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
    is_empty_key = info.get("size") == 0 and is_object_store(system)
    return bool(info["type"] == "directory" or (is_empty_key and "hf" not in protocols(system)))
