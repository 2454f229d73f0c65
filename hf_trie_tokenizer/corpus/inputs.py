"""From what a user names to a list of files."""

import errno
import glob
import os
import re
import stat
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

from ..support.naming import is_url

FORMATS = ("text", "jsonl", "parquet")
COMPRESSED_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".xz", ".bz2")
_SUFFIX_FORMATS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}
_NOT_READ = (
    *(".csv", ".tsv", ".arrow", ".pdf", ".warc", ".wet"),
    *(".tar", ".tgz", ".zip", ".7z", ".rar", ".lz4", ".lzma"),
)
# What the Hub, `datasets`, Spark and the like put beside the data.
_ABOUT_THE_DATA = re.compile(
    r"(readme|licen[cs]e)(\.(md|txt|rst))?|dataset_(infos?|dict)\.json"
    r"|_success|_(common_)?metadata|_(started|committed)_\d+",
    re.IGNORECASE,
)
_REMOTE_STAMPS = ("ETag", "etag", "generation", "blob_id", "mtime", "LastModified", "created")


@dataclass(frozen=True)
class File:
    name: str  # As the user would write it.
    size: int
    format: str
    location: str  # An absolute path, or the path within `system`.
    stamp: str | None  # The time of modification, an ETag or the like, if the store has one.
    status_time: int | None = None  # Moves on even where a copy preserves the stamp.
    system: Any = None  # An fsspec file system.

    def open(self, *, seekable: bool = True) -> BinaryIO:
        if self.system is None:
            return Path(self.location).open("rb")
        options = {}
        if seekable:  # By default a store may read tens of megabytes ahead after each seek.
            options["block_size"] = 2**20
        elif "http" in self.system.protocol:  # One request, which is all that some servers offer.
            options["block_size"] = 0
        remote: BinaryIO = self.system.open(self.location, "rb", **options)
        return remote

    def has_changed(self) -> bool:
        """Whether it was written to since it was found."""
        if self.system is None:
            status = Path(self.location).stat()
            return (status.st_size, str(status.st_mtime_ns)) != (self.size, self.stamp)
        self.system.invalidate_cache(self.location)
        info = self.system.info(self.location)
        stamp = _remote_stamp(info)
        # A listing may tell more or less about a file than asking for that file does.
        is_comparable = stamp and self.stamp and stamp.split()[0] == self.stamp.split()[0]
        return info["size"] != self.size or bool(is_comparable and stamp != self.stamp)


def format_by_name(name: str) -> str | None:
    """None for a kind of file that would be misread as plain text."""
    path = PurePosixPath(name.lower().partition("?")[0] if is_url(name) else name.lower())
    suffix = (path.with_suffix("") if path.suffix in COMPRESSED_SUFFIXES else path).suffix
    return None if suffix in _NOT_READ else _SUFFIX_FORMATS.get(suffix, "text")


def find_files(inputs: list[str], format: str | None) -> tuple[list[File], Counter[str]]:
    """The files, and counts of what was left out of folders."""
    if not inputs or "" in inputs:
        raise ValueError("an input is missing: name a file, a folder, a glob or a URL")
    files: list[File] = []
    hidden: set[str] = set()
    left_out: Counter[str] = Counter()
    for given in inputs:
        search = _remote_files if is_url(given) else _local_files
        found = sorted(set(search(given, format, hidden)), key=lambda file: file.name.split("/"))
        if not found:
            raise FileNotFoundError(f"{given} holds or matches no file, hidden ones aside")
        data = [file for file in found if not _ABOUT_THE_DATA.fullmatch(Path(file.name).name)]
        if any(file.format != "text" for file in data):
            left_out["files about the data, such as a README"] += len(found) - len(data)
            found = data
        for surprise in _surprises(found):
            warnings.warn(f"{given} has {surprise}. To choose, use a glob.", stacklevel=3)
        files += found
    location, times = Counter(file.location for file in files).most_common(1)[0]
    if times > 1:
        warnings.warn(f"{location} is named {times} times, and is read each time", stacklevel=3)
    return files, left_out + Counter({"hidden files and folders": len(hidden)})


def _surprises(files: list[File]) -> Iterator[str]:
    """What a user who names a whole folder may not expect to be read."""
    plain = [file.name for file in files if file.format == "text"]
    if 0 < len(plain) < len(files):
        yield f"plain text beside JSONL or Parquet, and that is read too, such as {plain[0]}"
    # Among plain text, such as source code, these words seldom name a split.
    names = [file.name for file in files if file.format != "text"]
    shared = os.path.commonprefix(names).rfind("/") + 1  # noqa: RUF071
    words = {name: set(re.findall("[a-z]+", name[shared:].lower())) for name in names}
    held_out = [name for name in names if words[name] & {"test", "validation", "valid", "val"}]
    if held_out and any("train" in words[name] for name in words.keys() - held_out):
        yield f"held-out data beside training data, and that is read too, such as {held_out[0]}"


def _format(name: str, format: str | None) -> str:
    if chosen := format or format_by_name(name):
        return chosen
    raise ValueError(
        f"{name} is not plain text, JSONL or Parquet, going by its name. Convert or unpack it, or "
        "name the format with --input-format (format= in Python)."
    )


def _local_files(given: str, format: str | None, hidden: set[str]) -> Iterator[File]:
    def walk(path: Path, parents: tuple[tuple[int, int], ...]) -> Iterator[File]:
        status = path.stat()
        if stat.S_ISREG(status.st_mode):
            # With slashes, so that files sort and are recorded alike on every system.
            name, location = path.as_posix(), str(path.absolute())
            times = str(status.st_mtime_ns), status.st_ctime_ns
            yield File(name, status.st_size, _format(name, format), location, *times)
        elif not stat.S_ISDIR(status.st_mode):
            raise ValueError(f"{path} is a pipe or a device: save what it gives to a file first")
        elif (identity := (status.st_dev, status.st_ino)) in parents:
            raise OSError(errno.ELOOP, "this link leads to a folder that holds it", str(path))
        else:
            for entry in path.iterdir():
                if entry.name.startswith("."):
                    hidden.add(str(entry))
                else:
                    yield from walk(entry, (*parents, identity))

    if not os.path.lexists(given):
        given = os.path.expanduser(given)  # noqa: PTH111 (Path would raise for an unknown user)
    is_pattern = not os.path.lexists(given) and glob.escape(given) != given
    for match in glob.glob(given, recursive=True) if is_pattern else [given]:  # noqa: PTH207
        yield from walk(Path(match), ())


def _remote_files(given: str, format: str | None, hidden: set[str]) -> Iterator[File]:
    import fsspec

    try:
        system, path = fsspec.core.url_to_fs(given)
    except ImportError as error:
        raise ValueError(f"{given} needs another package: {error}") from None
    system.invalidate_cache()
    # In a web address, a question mark starts the query.
    wildcards = "*[" if given.startswith("http") else "*[?"
    is_pattern = any(mark in path for mark in wildcards) and not system.exists(path)
    matches = system.glob(path, detail=True) if is_pattern else {path: system.info(path)}
    for match, info in matches.items():
        is_folder = info["type"] == "directory" or (match.endswith("/") and system.isdir(match))
        for location, each in (
            system.find(match, detail=True) if is_folder else {match: info}
        ).items():
            name = given if location == path else system.unstrip_protocol(location)
            if location != path and (entry := re.match(r".*?/\.[^/]*", _below(path, location))):
                hidden.add(entry[0])
                continue
            details = each if each.get("size") is not None else system.info(location)
            if details.get("size") is None:
                raise ValueError(f"{name} has no known size: download it first")
            stamp = _remote_stamp(details)
            yield File(name, details["size"], _format(name, format), location, stamp, None, system)


def _below(pattern: str, location: str) -> str:
    """The part of a path that the user did not spell out, from the slash before it."""
    spelled = re.sub(r"[^/]*[*?[].*", "", pattern).rstrip("/")
    return location.removeprefix(spelled)


def _remote_stamp(info: dict[str, Any]) -> str | None:
    return next((f"{key} {info[key]}" for key in _REMOTE_STAMPS if info.get(key)), None)
