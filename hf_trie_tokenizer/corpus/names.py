"""What a file's name tells of its contents."""

import re

from ..support.naming import is_url

FORMATS = ("text", "jsonl", "json", "csv", "tsv", "raw-tsv", "parquet", "arrow")
UNKNOWN_FORMAT = "unknown"  # No reader takes such a file, so it is left out or refused.
COMPRESSED_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".xz", ".bz2")
# Not `.jl`, which is Julia too. The text reader refuses records under any name.
SUFFIX_FORMATS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".jsonlines", ".ldjson", ".json"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".arrow": "arrow",
    ".csv": "csv",
    ".tsv": "tsv",
}
NOT_READ = (
    *(".pdf", ".warc", ".wet", ".xls", ".xlsx"),
    *(".tar", ".tgz", ".zip", ".7z", ".rar", ".lz4", ".lzma"),
)
_SOURCE_CODE = re.compile(
    r"\.(py[ixw]?|ipynb|[ch](pp|xx|c)?|cuh?|rs|go|java|kt|scala|swift|[cm]?[jt]sx?|map|vue|rb|php"
    r"|cs|p[lm]|lua|r|jl|hs|exs?|dart|zig|sql|(ba|z)?sh|bat|ps1|s?css|toml|ya?ml|ini|cfg|lock|cmake|proto)"
)


def unpacked_name(name: str) -> str:
    """The last part of a path or URL, without the suffix of its compression."""
    last = (name.partition("?")[0] if is_url(name) else name).rpartition("/")[2]
    return last.rpartition(".")[0] if last.lower().endswith(COMPRESSED_SUFFIXES) else last


def without_part_number(name: str) -> str:
    return re.sub(r"[._-](part)?\d+$", "", name)


def suffix_of(name: str) -> str:
    """In lower case, and from before the number of a part, as in `code.jsonl.001`."""
    whole = without_part_number(unpacked_name(name).lower())
    return whole[whole.rfind(".") :] if "." in whole[1:] else ""


def is_source_code(name: str) -> bool:
    return _SOURCE_CODE.fullmatch(suffix_of(name)) is not None
