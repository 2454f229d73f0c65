"""Expands the files, folders, globs and URLs that a user names into a list of distinct files."""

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
    """Describes one local or remote file of a corpus, as it was when it was found."""

    name: str  # This is the name for messages. A URL's credentials and query are removed.
    size: int
    format: str
    # This is an absolute path, or the path within a remote store.
    location: str = field(repr=False)
    stamp: str | None  # This identifies the version: a modification time, an ETag or the like.
    # This is the ctime of a local file. It changes even if a copy preserves the modification time.
    status_time: int | None = None
    remote: RemoteObject | None = field(default=None, repr=False, compare=False)

    def open(self, *, until: int = 0) -> BinaryIO:
        """Opens the stored bytes for reading. A remote file reads ahead to about offset `until`."""
        if self.remote is None:
            return Path(self.location).open("rb")
        # The import is deferred, because local files do not need fsspec.
        from .remote.file import RemoteFile

        return cast(BinaryIO, RemoteFile(self.remote, until))

    def has_changed(self) -> bool:
        """Returns whether the file's size or stamp has changed since the file was found."""
        if self.remote is not None:
            return self.remote.has_changed()
        status = Path(self.location).stat()
        return (status.st_size, str(status.st_mtime_ns)) != (self.size, self.stamp)

    def refuse_if_changed(self) -> None:
        """Raises a `ValueError` if the file has changed since it was found."""
        if self.has_changed():
            raise ValueError(f"{self.name} changed during the run. Start again once it is final.")


class _Found(NamedTuple):
    """Holds a file with the keys that sort it and detect duplicates of it."""

    file: File
    path: str  # This is the full path or URL, by which files are sorted.
    identity: Hashable  # This and `folder` are the same however the path is spelled.
    folder: str


def format_by_name(name: str) -> str | None:
    """Returns the format that a name implies, or None for an unsupported one such as `.zip`."""
    suffix = suffix_of(name)
    return None if suffix in NOT_READ else SUFFIX_FORMATS.get(suffix, "text")


def find_files(
    inputs: list[str], format: str | None
) -> tuple[list[File], list[list[int]], Counter[str]]:
    """Expands the inputs into files, in reading order. No file appears twice.

    Returns the files, the indices of the inputs that lead to each file, and the number of files
    that were left out for each cause. If `format` is given, it overrides the files' names.
    """
    if not inputs or "" in inputs:
        raise ValueError("an input is missing: name a file, a folder, a glob or a URL")
    chosen: dict[Hashable, _Found] = {}
    named_by: dict[Hashable, list[int]] = {}
    hidden: set[str] = set()
    commits: Commits = {}
    set_aside: defaultdict[Kind, dict[Hashable, File]] = defaultdict(dict)
    left_out: Counter[str] = Counter()
    for number, given in enumerate(inputs):
        found, is_folder = _expand_input(given, format, hidden, commits)
        shown = public_name(given) if is_url(given) else given
        if not found:
            raise FileNotFoundError(f"{shown} holds or matches no file, hidden ones aside")
        for each, kind, is_read in _choose_files(shown, found, is_folder, format):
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


def _choose_files(
    given: str, found: list[_Found], is_folder: bool, format: str | None
) -> list[tuple[_Found, Kind, bool]]:
    """Applies the rule for folders to the files of the input `given`.

    Returns each file with its kind, and with whether it is to be read. Raises a `ValueError` if the
    chosen files are unreadable, mix held-out data with other data, or are copies of each other.
    """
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


def _expand_input(
    given: str, format: str | None, hidden: set[str], commits: Commits
) -> tuple[list[_Found], bool]:
    """Returns the sorted files of one input, and whether the input is a folder.

    The hidden entries that are skipped are added to `hidden`.
    """
    if is_url(given) and not re.fullmatch(r"(file|local)://((?!::).)*", given):
        listing = Listing(given, commits)
        found = (_remote_file(each, format) for each in listing.objects(hidden))
        return _sorted_by_path(found), listing.is_folder
    if is_url(given):
        import fsspec

        given = fsspec.core.url_to_fs(given)[1]
    if not os.path.lexists(given):
        given = os.path.expanduser(given)  # noqa: PTH111 (Path raises for an unknown user.)
    return _sorted_by_path(_local_files(given, format, hidden)), Path(given).is_dir()


def _sorted_by_path(found: Iterator[_Found]) -> list[_Found]:
    """Sorts files by path, and drops the repeats that a glob with `**` produces."""
    once = {each.path: each for each in found}
    return sorted(once.values(), key=lambda each: each.path.split("/"))


def _refuse_copies(found: list[_Found], *, of_any_format: bool) -> None:
    """Raises a `ValueError` if the names suggest that two files hold the same documents.

    Examples are `a.jsonl` beside `a.jsonl.gz`, and a file beside its numbered parts. With
    `of_any_format`, `a.csv` beside `a.parquet` counts too. Neither file is chosen automatically,
    because the names do not tell whether the two are equal, or which is newer.
    """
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
        # Saving a dataset again in another number of parts leaves the old parts behind.
        if of_any_format and (numbered := re.match(r"(.*?)\d+-of-(\d+)", name)):
            first, total = totals.setdefault((each.folder, numbered[1]), (each, numbered[2]))
            if total != numbered[2]:
                raise _copies_error(first, each)
        if of_any_format and Path(name).suffix.lower() in SUFFIX_FORMATS:
            name = Path(name).stem
        first = seen.setdefault((each.folder, name), each)
        if Path(first.file.name).name != Path(each.file.name).name:
            raise _copies_error(first, each)


def _copies_error(first: _Found, second: _Found) -> ValueError:
    return ValueError(
        f"{first.file.name} and {second.file.name} look like two copies of the same documents. "
        "Choose one with a glob, or if they differ, rename one."
    )


def _refuse_held_out(given: str, found: list[_Found]) -> None:
    """Raises a `ValueError` if the files include both a held-out split and other data.

    The folders that all the files share are ignored, so a corpus may lie in a folder named `test`.
    """
    paths = [each.path for each in found]
    shared = paths[0].rfind("/", 0, shared_length(paths)) + 1
    names = {each.path[shared:]: each.file.name for each in found}
    if pair := held_out_pair(list(names)):
        raise ValueError(
            f"{given} has held-out data beside other data, such as {names[pair[0]]} beside "
            f"{names[pair[1]]}. Name the files that you want, or give a glob that matches only "
            "them, such as 'data/train*' or 'data/**/*.jsonl'."
        )


def _file_format(name: str, format: str | None) -> str:
    return format or format_by_name(name) or UNKNOWN_FORMAT


def _local_files(given: str, format: str | None, hidden: set[str]) -> Iterator[_Found]:
    """Yields the files under a local path or glob, and adds skipped hidden entries to `hidden`."""
    resolved = functools.cache(os.path.realpath)

    def walk(path: Path, parents: tuple[tuple[int, int], ...]) -> Iterator[_Found]:
        status = path.stat()
        identity = status.st_dev, status.st_ino
        if stat.S_ISREG(status.st_mode):
            # Names use forward slashes, so that files sort and are recorded alike on every system.
            name, location = path.as_posix(), str(path.absolute())
            size, stamp = status.st_size, str(status.st_mtime_ns)
            file = File(name, size, _file_format(name, format), location, stamp, status.st_ctime_ns)
            # The inode alone cannot identify a file, because some mounts give every file the inode
            # 0, or use a number twice.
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
    """Describes a remote object as a file of the corpus."""
    name = public_name(remote.url)
    # A key in an object store may contain `#` or `?`. The public name is cut off there, so the
    # format is taken from the key itself.
    is_web = remote.url.lower().startswith("http")
    chosen = (
        format or format_by_name(name if is_web else remote.location) or _file_format(name, None)
    )
    file = File(name, remote.size, chosen, remote.location, remote.stamp, None, remote)
    place = public_name(remote.location) if is_url(remote.location) else remote.location
    return _Found(file, remote.url, remote.identity, place.rpartition("/")[0])
