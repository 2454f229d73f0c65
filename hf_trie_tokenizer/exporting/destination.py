"""Decides what an export may replace, and moves the finished export into place.

An export is written in a hidden staging folder on the same file system as its destination, so that
it can be moved by renaming. That folder has a fixed name, so the next run finds and removes what a
killed run left.
"""

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ..formats.schema import CONFIG_FILE, STOCK_FILE
from ..support.errors import blame_file
from ..support.files import (
    DISK_FULL_ERRNOS,
    NO_LOCKS_ERRNOS,
    parse_json,
    read_limited,
    replace_file,
    sync_path,
)
from . import gguf_checksum
from .weights import is_weight_file

# The manifest maps the name of every other file of an exported folder to its SHA-256 checksum.
MANIFEST = "export_manifest.json"
_STAGING_NAME = ".exporting"


@contextlib.contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """Yields an empty staging folder, whose files are moved to `out` if the block succeeds.

    They replace the files of an earlier export, and other files in `out` stay. If the block raises,
    `out` is left as it was.

    Raises:
        FileExistsError: If the export would overwrite a file that no export wrote, delete the only
            weights, or stand beside weights that no export wrote.
    """
    if not out.is_dir() and (out.is_symlink() or out.exists()):
        raise _not_replaceable(out)
    # This refuses an unsuitable destination before the work is done. Publishing checks it again.
    _earlier_export_files(out)
    with _staging_path(out / _STAGING_NAME, out) as folder:
        folder.mkdir()
        yield folder
        _publish_folder(folder, out)


@contextlib.contextmanager
def new_gguf_file(out: Path) -> Iterator[Path]:
    """Yields a staging path, whose file is renamed to `out` if the block succeeds.

    Raises:
        FileExistsError: If `out` is anything but an unchanged earlier export, or if it has tensors
            and the new file has none.
    """
    _check_gguf_is_replaceable(out)
    with _staging_path(out.with_name(f".{out.name}{_STAGING_NAME}"), out) as path:
        yield path
        sync_path(path)
        # The file at `out` may have changed while the export was being written.
        _check_gguf_is_replaceable(out)
        if out.exists() and _has_tensors(out) and not _has_tensors(path):
            raise _would_lose_weights(out)
        replace_file(path, out)
        sync_path(out.parent)


def _not_replaceable(path: Path) -> FileExistsError:
    return FileExistsError(
        f"{path} exists, and an export replaces only an earlier export that is unchanged: move it "
        "away, or give another name"
    )


def _would_lose_weights(out: Path) -> FileExistsError:
    return FileExistsError(
        f"{out} is an export with weights, and the new export has none, so they would be lost: "
        "export the model's folder, or give another name"
    )


def _has_tensors(gguf_file: Path) -> bool:
    """Reads the number of tensors, which follows the magic number and the version in the header."""
    with gguf_file.open("rb") as file:
        file.seek(8)
        return int.from_bytes(file.read(8), "little") > 0


def _check_gguf_is_replaceable(out: Path) -> None:
    if not os.path.lexists(out):
        return
    if out.is_symlink() or not out.is_file() or not gguf_checksum.matches(out):
        raise _not_replaceable(out)


def _earlier_export_files(out: Path) -> list[Path]:
    """Returns the files in `out` that the manifest of an earlier export lists.

    A listed file may be missing, as after a killed run.

    Raises:
        FileExistsError: If the folder has visible files but no manifest, if a listed file was
            changed, or if the folder has weights that are not listed.
    """
    if not (manifest := out / MANIFEST).is_file():
        # A folder counts as empty in spite of `lost+found`, which a fresh volume has, and of hidden
        # entries such as the `.git` of a fresh clone.
        if any(path.name[0] != "." and path.name != "lost+found" for path in out.glob("*")):
            raise _not_replaceable(out)
        return []
    with blame_file(manifest, "is damaged ({}): delete its folder, or give another name"):
        listed = parse_json(read_limited(manifest), manifest)
        checksums = {out / name: checksum for name, checksum in listed.items()}
    found = [path for path in checksums if os.path.lexists(path)]
    for path in found:
        is_inside = path.resolve().is_relative_to(out.resolve())
        if not (is_inside and path.is_file() and _checksum(path) == checksums[path]):
            raise _not_replaceable(path)
    # Unlisted weights would be paired with the new tokenizer, or be loaded in place of the new
    # weights.
    for path in _weight_files_in(out):
        if path not in checksums:
            raise FileExistsError(
                f"{path} belongs to weights that no export wrote, and that may need the tokenizer "
                f"in {out}: move them away, or give another name"
            )
    return found


def _weight_files_in(out: Path) -> Iterator[Path]:
    """Yields the weight files that would be used with the tokenizer in `out`.

    Hidden entries are skipped, and so is each subfolder that has a tokenizer of its own.
    """
    for folder, subfolders, files in os.walk(out):
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if not name.startswith(".") and not os.access(Path(folder, name, CONFIG_FILE), os.F_OK)
        ]
        paths = (Path(folder, name) for name in sorted(files) if not name.startswith("."))
        yield from filter(is_weight_file, paths)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _publish_folder(folder: Path, out: Path) -> None:
    """Moves the files of the staging folder to `out`, in an order that is safe to interrupt.

    Three things hold at every step. The manifest lists each exported file that is present. Files of
    the old and the new export are never present together. tokenizer.json is present only when the
    export is complete, since it is removed first and moved in last.
    """
    names = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    names.sort(key=lambda name: name == Path(STOCK_FILE))
    checksums = {name.as_posix(): _checksum(folder / name) for name in names}
    (folder / MANIFEST).write_text(json.dumps(checksums, indent=2) + "\n")
    for name in [*names, Path(MANIFEST)]:
        sync_path(folder / name)

    earlier = _earlier_export_files(out)
    if any(map(is_weight_file, earlier)) and not any(map(is_weight_file, names)):
        raise _would_lose_weights(out)
    for path in (out / name for name in names):
        if os.path.lexists(path) and path not in earlier:
            raise _not_replaceable(path)
    for path in sorted(earlier, key=lambda path: path != out / STOCK_FILE):
        path.unlink()
        _remove_if_empty([out / parent for parent in path.relative_to(out).parents[:-1]])
    for name in [Path(MANIFEST), *names]:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        replace_file(folder / name, out / name)
    for parent in {(out / name).parent for name in names}:
        sync_path(parent)


@contextlib.contextmanager
def _staging_path(folder: Path, out: Path) -> Iterator[Path]:
    """Creates and locks the staging `folder`, and yields an unused path inside it.

    On exit the staging folder is removed, and so is each parent that was created for it and is
    still empty. `out` serves only to name the destination in errors.
    """
    created_parents = [parent for parent in folder.parents if not parent.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock, work = folder / "lock", folder / "work"
    # Windows and NFS cannot remove an open file, so the lock is closed before the cleanup runs.
    with contextlib.ExitStack() as cleanup, lock.open("ab") as file:
        _take_lock(file.fileno(), out)
        cleanup.callback(_remove_if_empty, [folder, *created_parents])
        cleanup.callback(lock.unlink, missing_ok=True)
        shutil.rmtree(work, ignore_errors=True)
        try:
            work.mkdir()
            yield work / "export"
        except OSError as error:
            if error.errno in DISK_FULL_ERRNOS:
                raise OSError(
                    f"there is no room for {out} ({error.strerror or error}): free some space, or "
                    "export to another disk"
                ) from error
            raise
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _take_lock(descriptor: int, out: Path) -> None:
    """Locks the open file, or raises `ValueError` if another export holds the lock.

    The operating system releases the lock when a run dies. On a file system that has no locks, the
    export goes ahead without one.
    """
    from filelock import lock_descriptor

    try:
        is_acquired = lock_descriptor(descriptor, blocking=False)
    except OSError as error:
        if error.errno not in NO_LOCKS_ERRNOS:
            raise
        return
    if not is_acquired:
        raise ValueError(f"another export is writing to {out}: wait for it")


def _remove_if_empty(folders: list[Path]) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()
