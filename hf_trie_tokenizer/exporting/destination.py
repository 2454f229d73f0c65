"""The place that an export goes to: what may be replaced there, and how the result gets its name.

An export is written in a hidden folder on the same file system as its destination. That folder has
a fixed name, so the next run finds and removes what a killed run left.
"""

import contextlib
import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ..formats.schema import CONFIG_FILE, STOCK_FILE
from ..support.errors import blame_file
from ..support.files import UNSUPPORTED, parse_json, read_limited, replace_file, sync_path
from . import gguf_checksum
from .weights import is_weight_file

# This file maps the name of each other file of an exported folder to its SHA-256.
MANIFEST = "export_manifest.json"
_STAGING = ".exporting"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextlib.contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """Gives an empty folder, whose files replace those of an earlier export in `out` at the end."""
    if not out.is_dir() and (out.is_symlink() or out.exists()):
        raise _in_the_way(out)
    _earlier_files(out)
    with _staging(out / _STAGING, out) as folder:
        folder.mkdir()
        yield folder
        _publish_folder(folder, out)


@contextlib.contextmanager
def new_gguf_file(out: Path) -> Iterator[Path]:
    """Gives a path to write to, whose file replaces an earlier export at `out` at the end."""
    _check_gguf_is_replaceable(out)
    with _staging(out.with_name(f".{out.name}{_STAGING}"), out) as path:
        yield path
        sync_path(path)
        _check_gguf_is_replaceable(out)
        if out.exists() and _has_tensors(out) and not _has_tensors(path):
            raise _would_lose_weights(out)
        replace_file(path, out)
        sync_path(out.parent)


def _in_the_way(path: Path) -> FileExistsError:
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
        raise _in_the_way(out)


def _earlier_files(out: Path) -> list[Path]:
    """Lists what remains of an earlier export in `out`. Raises if the folder is someone else's."""
    if not (manifest := out / MANIFEST).is_file():
        # A fresh volume has `lost+found`, and a fresh clone has `.git`.
        if any(path.name[0] != "." and path.name != "lost+found" for path in out.glob("*")):
            raise _in_the_way(out)
        return []
    with blame_file(manifest, "is damaged ({}): delete its folder, or give another name"):
        listed = parse_json(read_limited(manifest), manifest)
        digests = {out / name: digest for name, digest in listed.items()}
    found = [path for path in digests if os.path.lexists(path)]
    for path in found:
        is_inside = path.resolve().is_relative_to(out.resolve())
        if not (is_inside and path.is_file() and _digest(path) == digests[path]):
            raise _in_the_way(path)
    # Such weights would be paired with the new tokenizer, or be loaded in place of the new weights.
    for path in _weight_files_in(out):
        if path not in digests:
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


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _publish_folder(folder: Path, out: Path) -> None:
    """Moves the files to `out`, in an order that a kill may interrupt at any point.

    The manifest always covers the files that are there, old and new files are never there together,
    and tokenizer.json is there only with all the rest.
    """
    names = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    names.sort(key=lambda name: name == Path(STOCK_FILE))
    digests = {name.as_posix(): _digest(folder / name) for name in names}
    (folder / MANIFEST).write_text(json.dumps(digests, indent=2) + "\n")
    for name in [*names, Path(MANIFEST)]:
        sync_path(folder / name)

    earlier = _earlier_files(out)
    if any(map(is_weight_file, earlier)) and not any(map(is_weight_file, names)):
        raise _would_lose_weights(out)
    for path in (out / name for name in names):
        if os.path.lexists(path) and path not in earlier:
            raise _in_the_way(path)
    for path in sorted(earlier, key=lambda path: path != out / STOCK_FILE):
        path.unlink()
        _remove_empty([out / parent for parent in path.relative_to(out).parents[:-1]])
    for name in [Path(MANIFEST), *names]:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        replace_file(folder / name, out / name)
    for parent in {(out / name).parent for name in names}:
        sync_path(parent)


@contextlib.contextmanager
def _staging(folder: Path, out: Path) -> Iterator[Path]:
    """Gives an unused path in `folder`. At the end, the folders made for it go, if empty."""
    made = [parent for parent in folder.parents if not parent.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock, work = folder / "lock", folder / "work"
    # Windows and NFS cannot remove an open file, so the lock is closed before the cleanup runs.
    with contextlib.ExitStack() as cleanup, lock.open("ab") as file:
        _take_lock(file.fileno(), out)
        cleanup.callback(_remove_empty, [folder, *made])
        cleanup.callback(lock.unlink, missing_ok=True)
        shutil.rmtree(work, ignore_errors=True)
        try:
            work.mkdir()
            yield work / "export"
        except OSError as error:
            if error.errno in _NO_ROOM:
                raise OSError(
                    f"there is no room for {out} ({error.strerror or error}): free some space, or "
                    "export to another disk"
                ) from error
            raise
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _take_lock(descriptor: int, out: Path) -> None:
    """The system lets go when a run dies. A file system that has no locks is used without one."""
    from filelock import lock_descriptor

    try:
        is_taken = lock_descriptor(descriptor, blocking=False)
    except OSError as error:
        if error.errno not in (*UNSUPPORTED, errno.ENOLCK):
            raise
        return
    if not is_taken:
        raise ValueError(f"another export is writing to {out}: wait for it")


def _remove_empty(folders: list[Path]) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()
