"""Reads and writes the manifest, which lists what a folder of shards was made from and holds."""

import hashlib
import json
from pathlib import Path
from typing import Any

from ..core.definition import Definition
from ..formats import trie_vocab
from ..support.errors import blame_file
from ..support.files import parse_json
from .manifest_schema import check_schema

FILE_NAME = "manifest.json"
SCRATCH_FOLDER = ".unfinished"
TOKENIZER_FOLDER = "tokenizer"
FORMAT = "hf-trie-shards"
FORMAT_VERSION = 1

Manifest = dict[str, Any]


def dumps(manifest: Manifest) -> bytes:
    """Returns the bytes of `manifest.json`, including the manifest's own checksum."""
    return json.dumps(manifest | {"sha256": _checksum(manifest)}, indent=1).encode() + b"\n"


def holds_shards(folder: Path) -> bool:
    """Returns whether a folder looks like the output of `shard`, even if unfinished or damaged.

    A file named `manifest.json` is not enough, because other programs use that name too.
    """
    if (folder / SCRATCH_FOLDER).is_dir():
        return True
    has_own_files = any((folder / name).is_dir() for name in (TOKENIZER_FOLDER, "train"))
    path = folder / FILE_NAME
    if not path.is_file():
        return has_own_files and any(folder.glob("train/000000.*"))
    return has_own_files or FORMAT.encode() in path.read_bytes()


def read_manifest(folder: Path) -> Manifest:
    """Returns a folder's manifest, after checking its version, its checksum and its schema.

    The result omits the manifest's own checksum. The shard files are not checked.
    """
    path = folder / FILE_NAME
    if not path.exists():
        if (folder / SCRATCH_FOLDER).exists():
            raise ValueError(
                f"the shards in {folder} are not finished. To resume, run shard again."
            )
        raise FileNotFoundError(f"{folder} has no {FILE_NAME}: name the folder that shard wrote")
    manifest: Manifest = parse_json(path.read_bytes(), path)
    check_format(manifest, path)
    if manifest.pop("sha256", None) != _checksum(manifest):
        raise ValueError(f"{path} is damaged or was edited: restore it from a copy")
    with blame_file(path, "is damaged or was edited: {}. Restore it from a copy."):
        check_schema(manifest)
    return manifest


def read_tokenizer_definition(folder: Path, manifest: Manifest) -> Definition:
    """Returns the definition of the tokenizer that made the shards, from the folder's copy.

    Raises a `ValueError` if the copy is missing, or if its fingerprint is not the manifest's.
    """
    copy = folder / TOKENIZER_FOLDER / trie_vocab.FILE_NAME
    if not copy.is_file():
        raise ValueError(f"{copy} is missing: save the tokenizer that made the shards there")
    definition = trie_vocab.read(copy)
    if definition.fingerprint != manifest["tokenizer"]["fingerprint"]:
        raise ValueError(f"{copy} is not the tokenizer that made the shards")
    return definition


def marker_text(maker: Definition, id_: object) -> str | None:
    """Returns the text of the token whose id a manifest stores as `bos` or `eos`, or None."""
    token = maker.vocabulary.added.get(id_) if isinstance(id_, int) else None
    return token.text if token else None


def check_format(saved: object, path: Path) -> None:
    """Raises a `ValueError` unless a manifest or a journal's header has this release's format."""
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise ValueError(f"{path} was not written by hf-trie shard")
    if (version := saved.get("format_version")) != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version!r:.20}, and this release reads version "
            f"{FORMAT_VERSION}. Upgrade hf-trie-tokenizer."
        )


def files_of(manifest: Manifest) -> list[dict[str, Any]]:
    """Returns the manifest's entry for every file of every shard."""
    shards = (shard for split in manifest["splits"].values() for shard in split["shards"])
    return [file for shard in shards for file in shard["files"]]


def size_problem(folder: Path, file: dict[str, Any]) -> str | None:
    """Returns a message if a listed file is missing or has the wrong size, and otherwise None."""
    path = folder / file["name"]
    if not path.is_file():
        return f"{path} is missing"
    size = path.stat().st_size
    return None if size == file["bytes"] else f"{path} has {size:,} bytes, not {file['bytes']:,}"


def _checksum(manifest: Manifest) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
