"""Reads an object in S3, in Cloud Storage or in any other file system that fsspec supports."""

import contextlib
from dataclasses import dataclass
from typing import Any

from ...support.errors import FileError
from ...support.naming import public_name
from .reader import Fetch, RemoteObject
from .retrying import retrying

_OBJECT_STORES = {"s3", "gs", "abfs", "hf"}
# Stores report an object's version under one of these keys. The first that is present is used.
_STAMPS = ("ETag", "etag", "generation", "blob_id", "mtime", "LastModified", "created")


def protocols(system: Any) -> set[str]:
    """Returns the URL schemes of an fsspec file system.

    They are read from the class, because an instance of a caching file system reports the schemes
    of the store behind it.
    """
    named = type(system).protocol
    return {named} if isinstance(named, str) else set(named)


def is_object_store(system: Any) -> bool:
    return bool(protocols(system) & _OBJECT_STORES)


def stamp_of(info: dict[str, Any]) -> str | None:
    """Returns a string that identifies an object's version, such as "ETag abc", or None."""
    return next((f"{key} {info[key]}" for key in _STAMPS if info.get(key)), None)


@dataclass(frozen=True, repr=False)
class StoredObject(RemoteObject):
    """Describes a file that is read through `system`, which is an fsspec file system."""

    system: Any

    @classmethod
    def listed(cls, system: Any, url: str, location: str, info: dict[str, Any]) -> "StoredObject":
        """Returns the object for the entry `location` of a listing, whose details are `info`."""
        # Cloud Storage reports the compressed size of such an object, but sends it decompressed.
        if "gs" in protocols(system) and info.get("contentEncoding") == "gzip":
            raise FileError(public_name(url), "is served in the encoding gzip: download it first")
        store = repr((type(system), system.storage_args, system.storage_options))
        size = info["size"]
        return cls(url, location, size, stamp_of(info), (store, location), size, system)

    def connect(self, stack: contextlib.ExitStack) -> Fetch:
        uncached = {"cache_type": "none"} if is_object_store(self.system) else {}
        opened = self.system.open(self.location, "rb", block_size=2**20, **uncached)
        stack.enter_context(opened)

        def fetch(start: int, stop: int) -> bytes:
            if opened.tell() != start:
                opened.seek(start)
            data: bytes = opened.read(stop - start)
            if start + len(data) == self.size and opened.read(1):
                raise self.wrong_size()
            return data

        return fetch

    def has_changed(self) -> bool:
        self.system.invalidate_cache(self.location)
        info = retrying(self.url, lambda: self.system.info(self.location))
        stamp = stamp_of(info)
        # A listing and a request for one file may report different kinds of stamp. Only stamps of
        # the same kind can be compared.
        is_comparable = stamp and self.stamp and stamp.split()[0] == self.stamp.split()[0]
        return info["size"] != self.size or bool(is_comparable and stamp != self.stamp)
