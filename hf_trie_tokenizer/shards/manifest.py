"""The manifest: what a folder of shards was made from, and what it holds."""

import dataclasses
import hashlib
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from ..corpus import Corpus
from ..corpus.inputs import is_url
from ..support.files import parse_json
from .manifest_schema import check_shape
from .writing.job import Job
from .writing.tokenizing import Receipt

FILE_NAME = "manifest.json"
SCRATCH_FOLDER = ".unfinished"
TOKENIZER_FOLDER = "tokenizer"
FORMAT = "hf-trie-shards"
FORMAT_VERSION = 1

Manifest = dict[str, Any]


def describe_request(job: Job, corpus: Corpus) -> Manifest:
    """The part of a manifest that is known before the run."""
    encoding, reading = job.encoding, dataclasses.asdict(job.options)
    core = encoding.tokenizer
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "tokenizer": {"fingerprint": core.fingerprint, "version": core.version, "size": len(core)},
        "options": {
            **dataclasses.asdict(job.layout),
            **{name: getattr(encoding, name) for name in ("bos", "eos", "bits", "allow_special")},
            "input_format": reading.pop("format"),
            **reading,
        },
        "inputs": [{"name": _without_secrets(f.name), "bytes": f.size} for f in corpus.files],
    }


def describe_reading(corpus: Corpus, receipts: list[Receipt]) -> Manifest:
    """The part that tells what the inputs held."""
    spools = json.dumps([receipt.spools for receipt in receipts])
    return {
        "content_checksum": hashlib.sha256(spools.encode()).hexdigest(),
        "skipped": _total([corpus.left_out, *(receipt.skipped for receipt in receipts)]),
        "changed": _total([receipt.changed for receipt in receipts]),
    }


def describe_splits(shards: dict[str, list[dict[str, Any]]]) -> Manifest:
    def counts(entries: list[dict[str, Any]]) -> dict[str, int]:
        return {name: sum(entry[name] for entry in entries) for name in ("documents", "tokens")}

    splits = {split: counts(each) | {"shards": each} for split, each in shards.items() if each}
    return counts(list(splits.values())) | {"splits": splits}


def dumps(manifest: Manifest) -> bytes:
    return json.dumps(manifest | {"sha256": _checksum(manifest)}, indent=1).encode() + b"\n"


def holds_shards(folder: Path) -> bool:
    """Finished or not. Other programs write files named manifest.json too."""
    if (folder / SCRATCH_FOLDER).is_dir():
        return True
    has_own_files = any((folder / name).is_dir() for name in (TOKENIZER_FOLDER, "train"))
    path = folder / FILE_NAME
    if not path.is_file():
        return has_own_files and any(folder.glob("train/000000.*"))
    return has_own_files or FORMAT.encode() in path.read_bytes()


def read_manifest(folder: Path) -> Manifest:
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
    try:
        check_shape(manifest)
    except ValueError as error:
        raise ValueError(
            f"{path} is damaged or was edited: {error}. Restore it from a copy."
        ) from None
    return manifest


def check_format(saved: object, path: Path) -> None:
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise ValueError(f"{path} was not written by hf-trie shard")
    if (version := saved.get("format_version")) != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version!r:.20}, and this release reads version "
            f"{FORMAT_VERSION}. Upgrade hf-trie-tokenizer."
        )


def files_of(manifest: Manifest) -> list[dict[str, Any]]:
    shards = (shard for split in manifest["splits"].values() for shard in split["shards"])
    return [file for shard in shards for file in shard["files"]]


def size_problem(folder: Path, file: dict[str, Any]) -> str | None:
    path = folder / file["name"]
    if not path.is_file():
        return f"{path} is missing"
    size = path.stat().st_size
    return None if size == file["bytes"] else f"{path} has {size:,} bytes, not {file['bytes']:,}"


def difference(then: Manifest, now: Manifest) -> str | None:
    """How a request differs from an earlier one, if it does. Inputs may have moved."""
    fingerprints = [request["tokenizer"]["fingerprint"][:12] for request in (then, now)]
    if then["tokenizer"]["fingerprint"] != now["tokenizer"]["fingerprint"]:
        return "the tokenizer was {}, and is now {}".format(*fingerprints)
    for name, value in now["options"].items():
        earlier = then["options"][name]
        # These two may be loosened, to get past a record that stopped the run.
        if earlier != value and not (name in ("skip_bad", "max_record_bytes") and value > earlier):
            return f"{name} was {earlier!r}, and is now {value!r}"
    for old, new in zip(then["inputs"], now["inputs"], strict=False):
        if Path(old["name"]).name != Path(new["name"]).name:
            return f"the input {old['name']} stood where {new['name']} does now"
        if old["bytes"] != new["bytes"]:
            return f"the input {new['name']} had {old['bytes']:,} bytes, and now {new['bytes']:,}"
    if len(then["inputs"]) != len(now["inputs"]):
        return f"there were {len(then['inputs']):,} inputs, and are now {len(now['inputs']):,}"
    return None


def _total(counts: list[Counter[str]]) -> dict[str, int]:
    return dict(sorted(sum(counts, Counter[str]()).items()))


def _checksum(manifest: Manifest) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _without_secrets(name: str) -> str:
    """A manifest gets published, and a URL may hold a password or a signature."""
    secrets = r"(?<=://)[^/]*:[^/]*@|(?:(?<=http://)|(?<=https://))[^/]*@|\?.*"
    return re.sub(secrets, "", name) if is_url(name) else name
