"""What a manifest must hold. Its checksum is documented, so other programs can write one too."""

import re
from typing import Any

from .formats import FORMATS, SPLITS, ids_offset, index_bytes

# A list gives the shape of each item, and the key `str` that of each value. An `int` is a count.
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
    """The error says what is wrong, and leaves it to the caller to name the file."""
    _check(manifest, _MANIFEST, "")
    format, bits = manifest["options"]["format"], manifest["options"]["bits"]
    if format not in FORMATS or bits not in (16, 32):
        raise ValueError(f"there are no {format!r:.40} shards of {bits} bits")
    for name, split in manifest["splits"].items():
        if name not in SPLITS:
            raise ValueError(f"{name!r:.40} is not the name of a split")
        for shard in split["shards"]:
            _check_files(shard, format, bits // 8)


def _check(value: Any, shape: Any, place: str) -> None:
    kind = shape if isinstance(shape, type) else type(shape)
    if kind not in (object, type(value)) or (kind is int and value < 0):
        raise ValueError(f"{place} cannot be {value!r:.60}")
    if kind is list:
        for index, item in enumerate(value):
            _check(item, shape[0], f"{place}[{index}]")
    elif kind is dict:
        for key, inner in (dict.fromkeys(value, shape[str]) if str in shape else shape).items():
            inside = f"{place}.{key}" if place else key
            if key not in value:
                raise ValueError(f"{inside} is missing")
            _check(value[key], inner, inside)


def _check_files(shard: dict[str, Any], format: str, width: int) -> None:
    files, documents, tokens = shard["files"], shard["documents"], shard["tokens"]
    if len(files) != len(FORMATS[format]):
        raise ValueError(f"a {format} shard cannot have {len(files)} files")
    for file, suffix in zip(files, FORMATS[format], strict=True):
        if not re.fullmatch(rf"(train|validation)/[0-9]{{1,20}}{re.escape(suffix)}", file["name"]):
            raise ValueError(f"it lists {file['name']!r:.100}, which is not a shard's name")
    # Readers map these files by the counts alone.
    mapped = [ids_offset(format) + tokens * width, index_bytes(format, documents)]
    sizes = [] if format == "parquet" else mapped
    if not 0 < documents <= tokens or sizes != [file["bytes"] for file in files[: len(sizes)]]:
        raise ValueError(
            f"{files[0]['name']} cannot hold {documents:,} documents and {tokens:,} tokens"
        )
