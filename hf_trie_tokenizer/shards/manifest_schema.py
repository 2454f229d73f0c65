"""Checks the structure of a manifest.

A valid checksum does not imply a valid structure. The checksum is documented, so other programs can
write a manifest too.
"""

import re
from typing import Any

from .formats import FORMATS, SPLITS, ids_offset, index_bytes

# In these schemas, a list holds the schema of every item. A dict with the key `str` allows any
# keys, and holds the schema of every value. `int` means a count, which cannot be negative, and
# `object` allows any value.
_COUNTS = {"documents": int, "tokens": int}
_SHARD = {**_COUNTS, "files": [{"name": str, "bytes": int, "sha256": str}]}
_MANIFEST = {
    "tokenizer": {"fingerprint": str, "version": int, "size": int},
    "options": {
        **{"format": str, "bits": int, "skip_bad": bool, "max_record_bytes": int},
        **dict.fromkeys(["shard_size", "validation", "seed", "bos", "eos"], object),
        **dict.fromkeys(["allow_special", "input_format", "field", "split"], object),
    },
    "inputs": [{"name": str, "bytes": int}],
    "content_checksum": str,
    "skipped": {str: int},
    "changed": {str: int},
    **_COUNTS,
    "splits": {str: {**_COUNTS, "shards": [_SHARD]}},
}


def check_schema(manifest: dict[str, Any]) -> None:
    """Raises a `ValueError` that says what is wrong. The caller adds the name of the file."""
    _check_value(manifest, _MANIFEST, "")
    format, bits = manifest["options"]["format"], manifest["options"]["bits"]
    if format not in FORMATS or bits not in (16, 32):
        raise ValueError(f"there are no {format!r:.40} shards of {bits} bits")
    for name, split in manifest["splits"].items():
        if name not in SPLITS:
            raise ValueError(f"{name!r:.40} is not the name of a split")
        for shard in split["shards"]:
            _check_files(shard, format, bits // 8)


def _check_value(value: Any, schema: Any, place: str) -> None:
    """Checks a value against a schema, recursively. `place` is the value's path, for messages."""
    kind = schema if isinstance(schema, type) else type(schema)
    if kind not in (object, type(value)) or (kind is int and value < 0):
        raise ValueError(f"{place} cannot be {value!r:.60}")
    if kind is list:
        for index, item in enumerate(value):
            _check_value(item, schema[0], f"{place}[{index}]")
    elif kind is dict:
        for key, inner in (dict.fromkeys(value, schema[str]) if str in schema else schema).items():
            inside = f"{place}.{key}" if place else key
            if key not in value:
                raise ValueError(f"{inside} is missing")
            _check_value(value[key], inner, inside)


def _check_files(shard: dict[str, Any], format: str, width: int) -> None:
    """Checks that a shard's file names and sizes fit its format and its counts."""
    files, documents, tokens = shard["files"], shard["documents"], shard["tokens"]
    if len(files) != len(FORMATS[format]):
        raise ValueError(f"a {format} shard cannot have {len(files)} files")
    for file, suffix in zip(files, FORMATS[format], strict=True):
        if not re.fullmatch(rf"(train|validation)/[0-9]{{1,20}}{re.escape(suffix)}", file["name"]):
            raise ValueError(f"it lists {file['name']!r:.100}, which is not a shard's name")
    # Readers memory-map these files by the counts alone, so the sizes must agree with the counts.
    mapped = [ids_offset(format) + tokens * width, index_bytes(format, documents)]
    sizes = [] if format == "parquet" else mapped
    if not 0 < documents <= tokens or sizes != [file["bytes"] for file in files[: len(sizes)]]:
        raise ValueError(
            f"{files[0]['name']} cannot hold {documents:,} documents and {tokens:,} tokens"
        )
