"""From what a user names to a list of files, each of them once."""

import errno
import functools
import glob
import os
import re
import shlex
import stat
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from ..support.naming import is_url, public_name
from ..support.sequences import shared_length
from .held_out import is_training_text, refuse_held_out
from .names import (
    NOT_READ,
    SUFFIX_FORMATS,
    is_source_code,
    suffix_of,
    unpacked_name,
    without_part_number,
)
from .remote.hub import Commits
from .remote.listing import Listing
from .remote.reader import RemoteObject

# What the Hub, `datasets`, Spark and the like put beside the data.
_ABOUT_THE_DATA = re.compile(
    r"(readme|licen[cs]e)(\.(md|txt|rst))?|dataset_(infos?|dict)\.json"
    r"|_success|_(common_)?metadata|_(started|committed)_\d+",
    re.IGNORECASE,
)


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
    left_out: Counter[str] = Counter()
    for number, given in enumerate(inputs):
        found, is_folder = _search(given, format, hidden, commits)
        shown = public_name(given) if is_url(given) else given
        if not found:
            raise FileNotFoundError(f"{shown} holds or matches no file, hidden ones aside")
        data = [each for each in found if not _ABOUT_THE_DATA.fullmatch(Path(each.path).name)]
        records = [each for each in data if each.file.format != "text"]
        if is_folder:  # First, or the glob that another refusal gives would take them in.
            _refuse_held_out(shown, records or data)
            if not (format or records):
                _refuse_scripts_beside_text(shown, data)
        if records:
            left_out["files about the data, such as a README"] += len(found) - len(data)
            found = data
            _refuse_copies(records, of_any_format=True)
            _refuse_text_among_records(shown, is_folder, [each.file for each in data])
        for each in found:
            named_by.setdefault(each.identity, []).append(number)
            if chosen.setdefault(each.identity, each) is not each:
                left_out["further names of a file that is read already"] += 1
    _refuse_copies(list(chosen.values()), of_any_format=False)
    files = [each.file for each in chosen.values()]
    left_out += Counter({"hidden files and folders": len(hidden)})
    return files, list(named_by.values()), left_out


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


def _refuse_text_among_records(given: str, is_folder: bool, files: list[File]) -> None:
    """It is a script or a log as a rule, and may hold a key."""
    if plain := next((file for file in files if file.format == "text"), None):
        records = Path(next(file.name for file in files if file.format != "text"))
        ending = records.name[records.name.lower().rfind(suffix_of(records.name)) :]
        folder = glob.escape(given.rstrip("/")) + "/**/" if is_folder else ""
        example = shlex.quote(folder + "*" + re.sub(r"(?<=[._-])\d+", "*", ending))
        raise ValueError(
            f"{given} has plain text beside files of records, such as {plain.name}. To leave it "
            f"out, use a glob {'such as' if is_folder else 'that ends in'} {example}. To read "
            "both kinds, give an input for each. To read every file in one way, name the format "
            "with --input-format (format= in Python)."
        )


def _refuse_scripts_beside_text(given: str, found: list[_Found]) -> None:
    shared = _shared_folders_length(found)
    texts = [each.file.name for each in found if is_training_text(each.path[shared:])]
    scripts = [each.file.name for each in found if is_source_code(each.path)]
    if texts and scripts:
        raise ValueError(
            f"{given} has source code beside {texts[0]}, such as {scripts[0]}. To leave it out, "
            "name the data or use a glob. To read every file, add --input-format text (format= "
            "in Python)."
        )


def _shared_folders_length(found: list[_Found]) -> int:
    """Counts the characters of the folders that all the paths start with."""
    paths = [each.path for each in found]
    return paths[0].rfind("/", 0, shared_length(paths)) + 1 if paths else 0


def _refuse_copies(found: list[_Found], *, of_any_format: bool) -> None:
    """Only reading both would tell whether they are equal, or which is the newer."""
    wholes = {(each.folder, unpacked_name(each.path)): each for each in found}
    seen: dict[tuple[str, str], _Found] = {}
    for each in found:
        name = unpacked_name(each.path)
        whole = wholes.get((each.folder, without_part_number(name)), each)
        if each.file.format != "text" and unpacked_name(whole.path) != name:
            raise ValueError(
                f"{each.file.name} looks like a part of {whole.file.name}. Choose the parts or "
                "the whole with a glob, or if they differ, rename one."
            )
        if of_any_format and Path(name).suffix.lower() in SUFFIX_FORMATS:
            name = Path(name).stem
        first = seen.setdefault((each.folder, name), each)
        if Path(first.file.name).name != Path(each.file.name).name:
            raise ValueError(
                f"{first.file.name} and {each.file.name} look like two copies of the same "
                "documents. Choose one with a glob, or if they differ, rename one."
            )


def _refuse_held_out(given: str, found: list[_Found]) -> None:
    """Words in the folders that all the files share tell no file from another."""
    shared = _shared_folders_length(found)
    if len(found) > 1:
        folder = found[0].path[:shared] or given
        formats = {each.path[shared:]: each.file.format for each in found}
        refuse_held_out(public_name(folder) if is_url(folder) else folder, formats)


def _format(name: str, format: str | None) -> str:
    if chosen := format or format_by_name(name):
        return chosen
    raise ValueError(
        f"{name} is not plain text, JSON, CSV or Parquet, going by its name. Convert or unpack "
        "it, or name the format with --input-format (format= in Python)."
    )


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
