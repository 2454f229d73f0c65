"""From what a user names to a list of files, each of them once."""

import errno
import functools
import glob
import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from ..support.naming import is_url, public_name
from ..support.sequences import shared_length
from .folders import Kind, held_out_pair, kind_of, kind_to_read
from .names import (
    NOT_READ,
    SUFFIX_FORMATS,
    UNKNOWN_FORMAT,
    suffix_of,
    unpacked_name,
    without_part_number,
)
from .remote.hub import Commits
from .remote.listing import Listing
from .remote.reader import RemoteObject


@dataclass(frozen=True)
class File:
    name: str  # As the user would write it, but without a URL's secrets.
    size: int
    format: str
    location: str = field(repr=False)  # An absolute path, or what the store calls it.
    stamp: str | None  # The time of modification, an ETag or the like, if the store has one.
    status_time: int | None = None  # Moves on even where a copy preserves the stamp.
    remote: RemoteObject | None = field(default=None, repr=False, compare=False)

    def open(self, *, until: int = 0) -> BinaryIO:
        """`until` is how far it is worth reading ahead."""
        if self.remote is None:
            return Path(self.location).open("rb")
        from .remote.file import RemoteFile  # It imports fsspec, which local files do not need.

        return cast(BinaryIO, RemoteFile(self.remote, until))

    def has_changed(self) -> bool:
        """Whether it was written to since it was found."""
        if self.remote is not None:
            return self.remote.has_changed()
        status = Path(self.location).stat()
        return (status.st_size, str(status.st_mtime_ns)) != (self.size, self.stamp)


class _Found(NamedTuple):
    file: File
    path: str  # Its name in full, by which it is sorted.
    identity: Hashable  # The same however the path is spelled, and so is `folder`.
    folder: str


def format_by_name(name: str) -> str | None:
    """None for a kind of file that would be misread as plain text."""
    suffix = suffix_of(name)
    return None if suffix in NOT_READ else SUFFIX_FORMATS.get(suffix, "text")


def find_files(
    inputs: list[str], format: str | None
) -> tuple[list[File], list[list[int]], Counter[str]]:
    """Gives the files, the numbers of the inputs that name each, and what was left out."""
    if not inputs or "" in inputs:
        raise ValueError("an input is missing: name a file, a folder, a glob or a URL")
    chosen: dict[Hashable, _Found] = {}
    named_by: dict[Hashable, list[int]] = {}
    hidden: set[str] = set()
    commits: Commits = {}
    set_aside: defaultdict[Kind, dict[Hashable, File]] = defaultdict(dict)
    left_out: Counter[str] = Counter()
    for number, given in enumerate(inputs):
        found, is_folder = _search(given, format, hidden, commits)
        shown = public_name(given) if is_url(given) else given
        if not found:
            raise FileNotFoundError(f"{shown} holds or matches no file, hidden ones aside")
        for each, kind, is_read in _choose(shown, found, is_folder, format):
            if not is_read:
                set_aside[kind][each.identity] = each.file
                continue
            named_by.setdefault(each.identity, []).append(number)
            if chosen.setdefault(each.identity, each) is not each:
                left_out["further names of a file that is read already"] += 1
    _refuse_copies(list(chosen.values()), of_any_format=False)
    for kind, by_identity in set_aside.items():
        # Another input may have asked for a file that its folder leaves out.
        if unread := [file for identity, file in by_identity.items() if identity not in chosen]:
            example = Path(max(unread, key=lambda file: file.size).name).name
            left_out[f"{kind}, such as {example}"] = len(unread)
    files = [each.file for each in chosen.values()]
    left_out += Counter({"hidden files and folders": len(hidden)})
    return files, list(named_by.values()), left_out


def _choose(
    given: str, found: list[_Found], is_folder: bool, format: str | None
) -> list[tuple[_Found, Kind, bool]]:
    """Give each file of one input with its kind, and with whether it is to be read."""
    paths = {each.path for each in found}
    kinds = [(each, kind_of(each.path, each.file.format, paths)) for each in found]
    sizes: dict[Kind, list[int]] = {}
    for each, kind in kinds:
        sizes.setdefault(kind, []).append(each.file.size)
    main = kind_to_read(sizes)
    data = [each for each, kind in kinds if kind is main]
    if unknown := [each.file for each in data if each.file.format == UNKNOWN_FORMAT]:
        raise ValueError(
            f"{unknown[0].name} is not plain text, JSON, CSV, Parquet or Arrow, going by its "
            "name. Convert or unpack it, leave it out with a glob, or name the format with "
            "--input-format (format= in Python)."
        )
    if main in (Kind.RECORDS, Kind.TEXT) and (is_folder or len(sizes) > 1):
        _refuse_held_out(given, data)
    if main is Kind.RECORDS:
        _refuse_copies(data, of_any_format=True)
    wanted = {main, Kind.TEXT, Kind.CODE} if format == "text" else {main}
    return [(each, kind, kind in wanted) for each, kind in kinds]


def _search(
    given: str, format: str | None, hidden: set[str], commits: Commits
) -> tuple[list[_Found], bool]:
    """The files of one input, in order, and whether the input is a folder."""
    if is_url(given) and not re.fullmatch(r"(file|local)://((?!::).)*", given):
        listing = Listing(given, commits)
        found = (_remote_file(each, format) for each in listing.objects(hidden))
        return _in_order(found), listing.is_folder
    if is_url(given):
        import fsspec

        given = fsspec.core.url_to_fs(given)[1]
    if not os.path.lexists(given):
        given = os.path.expanduser(given)  # noqa: PTH111 (Path would raise for an unknown user)
    return _in_order(_local_files(given, format, hidden)), Path(given).is_dir()


def _in_order(found: Iterator[_Found]) -> list[_Found]:
    """A glob with `**` gives a file by itself, and with each folder above it."""
    once = {each.path: each for each in found}
    return sorted(once.values(), key=lambda each: each.path.split("/"))


def _refuse_copies(found: list[_Found], *, of_any_format: bool) -> None:
    """Only reading both would tell whether they are equal, or which is the newer."""
    wholes = {(each.folder, unpacked_name(each.path)): each for each in found}
    seen: dict[tuple[str, str], _Found] = {}
    totals: dict[tuple[str, str], tuple[_Found, str]] = {}
    for each in found:
        name = unpacked_name(each.path)
        whole = wholes.get((each.folder, without_part_number(name)), each)
        if each.file.format != "text" and unpacked_name(whole.path) != name:
            raise ValueError(
                f"{each.file.name} looks like a part of {whole.file.name}. Choose the parts or "
                "the whole with a glob, or if they differ, rename one."
            )
        # Files that were saved again in another number of parts leave the old ones behind.
        if of_any_format and (numbered := re.match(r"(.*?)\d+-of-(\d+)", name)):
            first, total = totals.setdefault((each.folder, numbered[1]), (each, numbered[2]))
            if total != numbered[2]:
                raise _copies(first, each)
        if of_any_format and Path(name).suffix.lower() in SUFFIX_FORMATS:
            name = Path(name).stem
        first = seen.setdefault((each.folder, name), each)
        if Path(first.file.name).name != Path(each.file.name).name:
            raise _copies(first, each)


def _copies(first: _Found, second: _Found) -> ValueError:
    return ValueError(
        f"{first.file.name} and {second.file.name} look like two copies of the same documents. "
        "Choose one with a glob, or if they differ, rename one."
    )


def _refuse_held_out(given: str, found: list[_Found]) -> None:
    """Words in the folders that all the files share tell no file from another."""
    paths = [each.path for each in found]
    shared = paths[0].rfind("/", 0, shared_length(paths)) + 1
    names = {each.path[shared:]: each.file.name for each in found}
    if pair := held_out_pair(list(names)):
        raise ValueError(
            f"{given} has held-out data beside other data, such as {names[pair[0]]} beside "
            f"{names[pair[1]]}. Name the files that you want, or give a glob that matches only "
            "them, such as 'data/train*' or 'data/**/*.jsonl'."
        )


def _format(name: str, format: str | None) -> str:
    return format or format_by_name(name) or UNKNOWN_FORMAT


def _local_files(given: str, format: str | None, hidden: set[str]) -> Iterator[_Found]:
    resolved = functools.cache(os.path.realpath)

    def walk(path: Path, parents: tuple[tuple[int, int], ...]) -> Iterator[_Found]:
        status = path.stat()
        identity = status.st_dev, status.st_ino
        if stat.S_ISREG(status.st_mode):
            # With slashes, so that files sort and are recorded alike on every system.
            name, location = path.as_posix(), str(path.absolute())
            size, stamp = status.st_size, str(status.st_mtime_ns)
            file = File(name, size, _format(name, format), location, stamp, status.st_ctime_ns)
            # Some mounts give every file the inode 0, or use a number twice.
            same = (identity, size, stamp) if status.st_ino else path.resolve()
            yield _Found(file, name, same, resolved(path.parent))
        elif not stat.S_ISDIR(status.st_mode):
            raise ValueError(f"{path} is a pipe or a device: save what it gives to a file first")
        elif identity in parents:
            raise OSError(errno.ELOOP, "this link leads to a folder that holds it", str(path))
        else:
            for entry in path.iterdir():
                if entry.name.startswith("."):
                    hidden.add(str(entry))
                else:
                    yield from walk(entry, (*parents, identity))

    is_pattern = not os.path.lexists(given) and glob.escape(given) != given
    for match in glob.glob(given, recursive=True) if is_pattern else [given]:  # noqa: PTH207
        yield from walk(Path(match), ())


def _remote_file(remote: RemoteObject, format: str | None) -> _Found:
    name = public_name(remote.url)
    # A key in a store may hold `#` or `?`, which its public name stops at.
    is_web = remote.url.lower().startswith("http")
    chosen = format or format_by_name(name if is_web else remote.location) or _format(name, None)
    file = File(name, remote.size, chosen, remote.location, remote.stamp, None, remote)
    place = public_name(remote.location) if is_url(remote.location) else remote.location
    return _Found(file, remote.url, remote.identity, place.rpartition("/")[0])
