"""An object in S3, Cloud Storage or any other of fsspec's file systems."""

import contextlib
from dataclasses import dataclass
from typing import Any

from ...support.errors import FileError
from ...support.naming import public_name
from .reader import Fetch, RemoteObject
from .retrying import retrying

_OBJECT_STORES = {"s3", "gs", "abfs", "hf"}
_STAMPS = ("ETag", "etag", "generation", "blob_id", "mtime", "LastModified", "created")


def protocols(system: Any) -> set[str]:
    """Of the class, since a cache in front of a store answers for that store."""
    named = type(system).protocol
    return {named} if isinstance(named, str) else set(named)


def is_object_store(system: Any) -> bool:
    return bool(protocols(system) & _OBJECT_STORES)


def stamp_of(info: dict[str, Any]) -> str | None:
    return next((f"{key} {info[key]}" for key in _STAMPS if info.get(key)), None)


@dataclass(frozen=True, repr=False)
class StoredObject(RemoteObject):
    system: Any

    @classmethod
    def listed(cls, system: Any, url: str, location: str, info: dict[str, Any]) -> "StoredObject":
        # Cloud Storage reports the packed size of such an object, but sends it unpacked.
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
        # A listing may tell more or less about a file than asking for that file does.
        is_comparable = stamp and self.stamp and stamp.split()[0] == self.stamp.split()[0]
        return info["size"] != self.size or bool(is_comparable and stamp != self.stamp)
