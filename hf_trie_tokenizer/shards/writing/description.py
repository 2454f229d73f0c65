"""What a run writes into its manifest, and how one request differs from another."""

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
    """The part of a manifest that is known before the run."""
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
    """The part that tells what the inputs held."""
    token_files = json.dumps([result.token_files for result in results])
    return {
        "content_checksum": hashlib.sha256(token_files.encode()).hexdigest(),
        "skipped": _total([corpus.left_out, *(result.skipped for result in results)]),
        "changed": _total([result.changed for result in results]),
    }


def describe_splits(shards: dict[str, list[dict[str, Any]]]) -> Manifest:
    def counts(entries: list[dict[str, Any]]) -> dict[str, int]:
        return {name: sum(entry[name] for entry in entries) for name in ("documents", "tokens")}

    splits = {split: counts(each) | {"shards": each} for split, each in shards.items() if each}
    return counts(list(splits.values())) | {"splits": splits}


def difference(then: Manifest, now: Manifest) -> str | None:
    """Says how a request differs from an earlier one, apart from the ids `bos` and `eos`.

    Inputs may have moved. The caller compares those two ids, since it knows their tokens.
    """
    fingerprints = [request["tokenizer"]["fingerprint"][:12] for request in (then, now)]
    if then["tokenizer"]["fingerprint"] != now["tokenizer"]["fingerprint"]:
        return "the tokenizer was {}, and is now {}".format(*fingerprints)
    for name in (*now["options"], "tokenizer_name"):
        if name in ("bos", "eos"):
            continue
        earlier, value = then["options"].get(name), now["options"].get(name)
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


def _describe_name(name: str | None) -> dict[str, str]:
    if name is None:
        return {}
    if (shown := public_name(name)) != name:  # A hash still tells one path from another.
        shown += f" ({hashlib.sha256(name.encode()).hexdigest()[:8]})"
    return {"tokenizer_name": shown}


def _total(counts: list[Counter[str]]) -> dict[str, int]:
    return dict(sorted(sum(counts, Counter[str]()).items()))
