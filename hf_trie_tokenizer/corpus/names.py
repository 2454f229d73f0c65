"""Tells a file's format and compression from its name, and recognizes source code."""

import re

from ..support.naming import is_url

FORMATS = ("text", "jsonl", "json", "csv", "tsv", "raw-tsv", "parquet", "arrow")
UNKNOWN_FORMAT = "unknown"  # No reader handles such a file, so it is left out or refused.
COMPRESSED_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".xz", ".bz2")
# `.jl` is not listed, because Julia source files use it too. JSON lines under that name are not
# misread, since the text reader recognizes and refuses them.
SUFFIX_FORMATS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".jsonlines", ".ldjson", ".json"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".arrow": "arrow",
    ".csv": "csv",
    ".tsv": "tsv",
}
# Files with these suffixes have no reader, and would be misread as plain text.
NOT_READ = (
    *(".pdf", ".warc", ".wet", ".xls", ".xlsx"),
    *(".tar", ".tgz", ".zip", ".7z", ".rar", ".lz4", ".lzma"),
)
_SOURCE_CODE = re.compile(
    r"\.(py[ixw]?|ipynb|[ch](pp|xx|c)?|cuh?|rs|go|java|kt|scala|swift|[cm]?[jt]sx?|map|vue|rb|php"
    r"|cs|p[lm]|lua|r|jl|hs|exs?|dart|zig|sql|(ba|z)?sh|bat|ps1|s?css|toml|ya?ml|ini|cfg|lock|cmake|proto)"
)


def unpacked_name(name: str) -> str:
    """Returns the last component of a path or URL, without a compression suffix such as `.gz`."""
    last = (name.partition("?")[0] if is_url(name) else name).rpartition("/")[2]
    return last.rpartition(".")[0] if last.lower().endswith(COMPRESSED_SUFFIXES) else last


def without_part_number(name: str) -> str:
    """Removes an ending such as `.001` or `-part2`, which marks one part of a split file."""
    return re.sub(r"[._-](part)?\d+$", "", name)


def suffix_of(name: str) -> str:
    """Returns the suffix that tells a file's format, in lower case, or "" if there is none.

    A compression suffix and a part number are ignored, so `code.JSONL.001.gz` gives `.jsonl`.
    """
    whole = without_part_number(unpacked_name(name).lower())
    return whole[whole.rfind(".") :] if "." in whole[1:] else ""


def is_source_code(name: str) -> bool:
    return _SOURCE_CODE.fullmatch(suffix_of(name)) is not None
