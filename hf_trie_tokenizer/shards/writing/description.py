"""Builds the parts of a manifest, and compares the requests of two runs.

A request is what a run was asked to do: its tokenizer, its options and its inputs.
"""

import hashlib
import json
from collections import Counter
from pathlib import Path
from typing import Any

from ...core.config import fields_of
from ...corpus import Corpus
from ...support.naming import public_name, public_names
from ..manifest import FORMAT, FORMAT_VERSION, Manifest
from .job import Job
from .tokenizing import UnitResult


def describe_request(job: Job, corpus: Corpus) -> Manifest:
    """Returns the part of a manifest that is known before the run."""
    core, names = job.encoder.tokenizer, public_names(file.name for file in corpus.files)
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "tokenizer": {"fingerprint": core.fingerprint, "version": core.version, "size": len(core)},
        "options": {
            **fields_of(job.output, "format", "shard_size", "validation", "seed"),
            **fields_of(job.encoder, "bos", "eos", "bits", "allow_special"),
            "input_format": job.reading.format,
            "field": list(fields) if len(fields := job.reading.fields) > 1 else fields[0],
            **fields_of(job.reading, "split", "skip_bad", "max_record_bytes"),
            **_describe_name(job.output.tokenizer_name),
        },
        "inputs": [
            {"name": name, "bytes": file.size}
            for name, file in zip(names, corpus.files, strict=True)
        ],
    }


def describe_reading(corpus: Corpus, results: list[UnitResult]) -> Manifest:
    """Returns the part of a manifest that tells what the inputs held.

    `results` must be in the order of the units. The content checksum covers the counts and CRCs of
    all token files, so a later run can tell whether the inputs still give the same ids.
    """
    token_files = json.dumps([result.token_files for result in results])
    return {
        "content_checksum": hashlib.sha256(token_files.encode()).hexdigest(),
        "skipped": _total([corpus.left_out, *(result.skipped for result in results)]),
        "changed": _total([result.changed for result in results]),
    }


def describe_splits(shards: dict[str, list[dict[str, Any]]]) -> Manifest:
    """Returns the part of a manifest that lists each non-empty split's shards and totals."""

    def counts(entries: list[dict[str, Any]]) -> dict[str, int]:
        return {name: sum(entry[name] for entry in entries) for name in ("documents", "tokens")}

    splits = {split: counts(each) | {"shards": each} for split, each in shards.items() if each}
    return counts(list(splits.values())) | {"splits": splits}


def difference(old_request: Manifest, new_request: Manifest) -> str | None:
    """Describes the first way in which a request conflicts with an earlier one, or returns None.

    Inputs are compared by base name and size, so they may have moved to another folder. The ids
    `bos` and `eos` are left to the caller, which can name their tokens.
    """
    fingerprints = [
        request["tokenizer"]["fingerprint"][:12] for request in (old_request, new_request)
    ]
    if old_request["tokenizer"]["fingerprint"] != new_request["tokenizer"]["fingerprint"]:
        return "the tokenizer was {}, and is now {}".format(*fingerprints)
    for name in (*new_request["options"], "tokenizer_name"):
        if name in ("bos", "eos"):
            continue
        earlier, value = old_request["options"].get(name), new_request["options"].get(name)
        # These two options may be relaxed, to get past a record that stopped the run.
        if earlier != value and not (name in ("skip_bad", "max_record_bytes") and value > earlier):
            return f"{name} was {earlier!r}, and is now {value!r}"
    for old, new in zip(old_request["inputs"], new_request["inputs"], strict=False):
        if Path(old["name"]).name != Path(new["name"]).name:
            return f"the input {old['name']} stood where {new['name']} does now"
        if old["bytes"] != new["bytes"]:
            return f"the input {new['name']} had {old['bytes']:,} bytes, and now {new['bytes']:,}"
    old_count, new_count = len(old_request["inputs"]), len(new_request["inputs"])
    if old_count != new_count:
        return f"there were {old_count:,} inputs, and are now {new_count:,}"
    return None


def _describe_name(name: str | None) -> dict[str, str]:
    """Returns the manifest's option `tokenizer_name`, if there is one, without private folders."""
    if name is None:
        return {}
    if (shown := public_name(name)) != name:  # A hash keeps two shortened paths distinct.
        shown += f" ({hashlib.sha256(name.encode()).hexdigest()[:8]})"
    return {"tokenizer_name": shown}


def _total(counts: list[Counter[str]]) -> dict[str, int]:
    return dict(sorted(sum(counts, Counter[str]()).items()))
